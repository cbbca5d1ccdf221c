#include "template.h"

#include <pthread.h>
#include <stdlib.h>

#include "muster/base/text.h"
#include "packing.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the table, and each template's `refs` */
static struct template *templates;                       /* by hash */

/* ---- Comparing ---- */

static bool same_texts(const char *const *a, const char *const *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!same_text(a[i], b[i]))
            return false;
    return true;
}

static bool same_pairs(struct pairs a, struct pairs b)
{
    if (a.count != b.count)
        return false;
    for (size_t i = 0; i < a.count; i++)
        if (!same_text(a.items[i].name, b.items[i].name) || !same_text(a.items[i].value, b.items[i].value))
            return false;
    return true;
}

struct scalars {
    int32_t values[9];
};

static struct scalars scalars_of(const struct template_fields *fields)
{
    const struct instance_fields *common = &fields->common;
    return (struct scalars){{common->port.number, common->port.enabled, common->secure_port.number,
                             common->secure_port.enabled, common->country_id, common->renewal_interval_s,
                             common->duration_s, (int32_t)common->data_center, fields->id_in_key}};
}

bool template_equal(const struct template_fields *a, const struct template_fields *b)
{
    struct scalars x = scalars_of(a), y = scalars_of(b);
    return memcmp(&x, &y, sizeof x) == 0 && same_texts(a->common.text, b->common.text, INSTANCE_TEXT_COUNT) &&
           same_texts(a->urls, b->urls, INSTANCE_URLS) && same_text(a->stated_id, b->stated_id) &&
           same_pairs(a->common.data_center_metadata, b->common.data_center_metadata) &&
           same_pairs(a->common.metadata, b->common.metadata);
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    uint64_t both[] = {hash, text != NULL ? hash_seeded(text, strlen(text)) : 0};
    return hash_seeded(both, sizeof both);
}

static uint64_t hash_pairs(uint64_t hash, struct pairs pairs)
{
    for (size_t i = 0; i < pairs.count; i++)
        hash = hash_text(hash_text(hash, pairs.items[i].name), pairs.items[i].value);
    return hash;
}

static uint64_t hash_of(const struct template_fields *fields)
{
    struct scalars scalars = scalars_of(fields);
    uint64_t hash = hash_text(hash_seeded(&scalars, sizeof scalars), fields->stated_id);
    for (size_t i = 0; i < INSTANCE_TEXT_COUNT; i++)
        hash = hash_text(hash, fields->common.text[i]);
    for (size_t i = 0; i < INSTANCE_URLS; i++)
        hash = hash_text(hash, fields->urls[i]);
    return hash_pairs(hash_pairs(hash, fields->common.data_center_metadata), fields->common.metadata);
}

/* ---- The table ---- */

static struct template *template_new(const struct template_fields *given, uint64_t hash)
{
    const struct instance_fields *common = &given->common;
    size_t size = sizeof(struct template) + text_size(given->stated_id) + pairs_size(common->metadata) +
                  pairs_size(common->data_center_metadata);
    for (size_t i = 0; i < INSTANCE_TEXT_COUNT; i++)
        size += text_size(common->text[i]);
    for (size_t i = 0; i < INSTANCE_URLS; i++)
        size += text_size(given->urls[i]);
    struct template *template = malloc(size);
    if (template == NULL)
        return NULL;
    *template = (struct template){*given, .refs = 1, .hash = hash};

    struct template_fields *copy = &template->fields;
    struct pair *metadata = (struct pair *)(template + 1), *data_center = metadata + common->metadata.count;
    char *cursor = (char *)(data_center + common->data_center_metadata.count);
    copy->common.metadata = pack_pairs(metadata, &cursor, common->metadata);
    copy->common.data_center_metadata = pack_pairs(data_center, &cursor, common->data_center_metadata);
    copy->stated_id = pack_text(&cursor, given->stated_id);
    for (size_t i = 0; i < INSTANCE_TEXT_COUNT; i++)
        copy->common.text[i] = pack_text(&cursor, common->text[i]);
    for (size_t i = 0; i < INSTANCE_URLS; i++)
        copy->urls[i] = pack_text(&cursor, given->urls[i]);
    return template;
}

static struct template *find(uint64_t hash)
{
    struct template *template;
    pthread_mutex_lock(&lock);
    HASH_FIND(hh, templates, &hash, sizeof hash, template);
    if (template != NULL)
        template->refs++;
    pthread_mutex_unlock(&lock);
    return template;
}

/* Two threads may each add the same fields. That costs only the memory of a second copy. */
struct template *template_get(const struct template_fields *fields)
{
    uint64_t hash = hash_of(fields);
    struct template *template = find(hash);
    if (template != NULL && template_equal(&template->fields, fields))
        return template;
    template_unref(template);
    if ((template = template_new(fields, hash)) == NULL)
        return NULL;
    pthread_mutex_lock(&lock);
    HASH_ADD(hh, templates, hash, sizeof hash, template);
    bool added = HASH_ADDED(hh, template);
    pthread_mutex_unlock(&lock);
    if (added)
        return template;
    free(template);
    return NULL;
}

void template_unref(struct template *template)
{
    if (template == NULL)
        return;
    pthread_mutex_lock(&lock);
    bool last = --template->refs == 0;
    if (last)
        HASH_DELETE(hh, templates, template);
    pthread_mutex_unlock(&lock);
    if (last)
        free(template);
}
