#include "muster/registry/instance.h"

#include <stdlib.h>
#include <string.h>

#include "muster/base/text.h"
#include "packing.h"
#include "template.h"

static const char *const data_center_names[] = {"MyOwn", "Netflix", "Amazon"};

size_t pairs_size(struct pairs pairs)
{
    size_t size = pairs.count * sizeof(struct pair);
    for (size_t i = 0; i < pairs.count; i++)
        size += strlen(pairs.items[i].name) + strlen(pairs.items[i].value) + 2;
    return size;
}

/* `common` is the template's first member. */
static struct template *template_of(const struct instance *instance)
{
    return (struct template *)instance->common;
}

static const char *mark_host(const char *url, const char *host, char room[INSTANCE_SHORT_URL])
{
    bool is_short = url != NULL && strnlen(url, INSTANCE_SHORT_URL) < INSTANCE_SHORT_URL;
    const char *found = is_short && *host != '\0' ? strstr(url, host) : NULL;
    if (found == NULL)
        return url;
    char *mark = mempcpy(room, url, (size_t)(found - url));
    *mark = HOST_MARK;
    stpcpy(mark + 1, found + strlen(host));
    return room;
}

static const char *fill_in_host(const char *url, const char *host, char room[INSTANCE_SHORT_URL])
{
    const char *mark = url != NULL ? strchr(url, HOST_MARK) : NULL;
    /* The length guards against a URL that was no UTF-8, and so had a mark of its own. */
    if (mark == NULL || strlen(url) + strlen(host) > INSTANCE_SHORT_URL)
        return url;
    stpcpy(stpcpy(mempcpy(room, url, (size_t)(mark - url)), host), mark + 1);
    return room;
}

static struct template *template_for(const struct key *key, const struct instance_fields *fields)
{
    struct template_fields wanted = {*fields, .id_in_key = same_text(fields->text[INSTANCE_ID], key->id)};
    const char **text = wanted.common.text;
    char urls[INSTANCE_URLS][INSTANCE_SHORT_URL];
    for (size_t i = 0; i < INSTANCE_URLS; i++) {
        wanted.urls[i] = mark_host(text[INSTANCE_HOME_PAGE_URL + i], text[INSTANCE_HOST_NAME], urls[i]);
        text[INSTANCE_HOME_PAGE_URL + i] = NULL;
    }
    wanted.stated_id = wanted.id_in_key ? NULL : text[INSTANCE_ID];
    text[INSTANCE_ID] = text[INSTANCE_HOST_NAME] = text[INSTANCE_IP_ADDRESS] = NULL;
    return template_get(&wanted);
}

static size_t unshared_size(const struct key *key, const struct instance_fields *fields)
{
    size_t size = sizeof(struct instance) + sizeof *fields + pairs_size(fields->metadata) +
                  pairs_size(fields->data_center_metadata);
    for (size_t i = 0; i < INSTANCE_TEXT_COUNT; i++)
        size += i == INSTANCE_ID && same_text(fields->text[i], key->id) ? 0 : text_size(fields->text[i]);
    return size;
}

struct instance *instance_new(struct key *key, const struct instance_fields *fields)
{
    const char *host = fields->text[INSTANCE_HOST_NAME], *ip = fields->text[INSTANCE_IP_ADDRESS];
    size_t size = sizeof(struct instance) + text_size(host) + text_size(ip);
    struct template *template = template_for(key, fields);
    struct instance *instance = template != NULL ? malloc(size) : NULL;
    if (instance == NULL) {
        template_unref(template);
        return NULL;
    }
    *instance =
        (struct instance){1, (uint32_t)unshared_size(key, fields), key_ref(key), NULL, &template->fields.common};
    stpcpy(stpcpy(instance->host, host) + 1, ip);
    return instance;
}

struct instance_fields *instance_unpack(const struct instance *instance, struct instance_unpacked *room)
{
    const struct template_fields *shared = &template_of(instance)->fields;
    const char **text = room->fields.text;
    room->fields = shared->common;
    text[INSTANCE_ID] = shared->id_in_key ? instance->key->id : shared->stated_id;
    text[INSTANCE_HOST_NAME] = instance->host;
    text[INSTANCE_IP_ADDRESS] = instance_ip(instance);
    for (size_t i = 0; i < INSTANCE_URLS; i++)
        text[INSTANCE_HOME_PAGE_URL + i] = fill_in_host(shared->urls[i], instance->host, room->urls[i]);
    return &room->fields;
}

struct instance *instance_ref(struct instance *instance)
{
    atomic_fetch_add(&instance->refs, 1);
    return instance;
}

void instance_unref(struct instance *instance)
{
    while (instance != NULL && atomic_fetch_sub(&instance->refs, 1) == 1) {
        struct instance *own = instance->own;
        key_unref(instance->key);
        template_unref(template_of(instance));
        free(instance);
        instance = own;
    }
}

struct name_slot {
    bool changed;
    UT_hash_handle hh;
};

/* Fills `merged` through an index of the names, so that the cost stays linear. False means out of memory. */
static bool merge_pairs(struct pairs old, struct pairs changes, struct pair *merged, struct name_slot *slots,
                        size_t *count)
{
    struct name_slot *index = NULL;
    bool complete = true;
    for (size_t i = 0; complete && i < old.count + changes.count; i++) {
        const struct pair *pair = i < old.count ? &old.items[i] : &changes.items[i - old.count];
        size_t len = strlen(pair->name);
        struct name_slot *slot;
        HASH_FIND(hh, index, pair->name, len, slot);
        if (slot == NULL) {
            slot = &slots[(*count)++];
            HASH_ADD_KEYPTR(hh, index, pair->name, len, slot);
            complete = HASH_ADDED(hh, slot);
        }
        if (!slot->changed)
            merged[slot - slots] = *pair;
        slot->changed = i >= old.count;
    }
    HASH_CLEAR(hh, index);
    return complete;
}

struct instance *instance_with_metadata(const struct instance *instance, struct pairs changes)
{
    struct instance_unpacked unpacked;
    struct instance_fields fields = *instance_unpack(instance, &unpacked);
    size_t room = fields.metadata.count + changes.count + 1, count = 0;
    struct pair *merged = calloc(room, sizeof *merged);
    struct name_slot *slots = calloc(room, sizeof *slots);
    struct instance *edited = NULL;
    if (merged != NULL && slots != NULL && merge_pairs(fields.metadata, changes, merged, slots, &count)) {
        fields.metadata = (struct pairs){merged, count};
        edited = instance_new(instance->key, &fields);
    }
    free(slots);
    free(merged);
    return edited;
}

struct instance *instance_overlay(struct instance *own, struct pairs changes)
{
    struct instance *overlaid = instance_with_metadata(own, changes);
    if (overlaid != NULL)
        overlaid->own = instance_ref(own);
    return overlaid;
}

const char *instance_zone(const struct instance *instance)
{
    const char *zone = pairs_find(instance->common->metadata, "zone");
    if (text_is_empty(zone))
        zone = pairs_find(instance->common->data_center_metadata, "availability-zone");
    return text_nonempty(zone);
}

bool instance_equal(const struct instance *a, const struct instance *b)
{
    return key_equal(a->key, b->key) && same_text(a->host, b->host) && same_text(instance_ip(a), instance_ip(b)) &&
           template_equal(&template_of(a)->fields, &template_of(b)->fields);
}

bool instance_same_vips(const struct instance *a, const struct instance *b)
{
    return a != NULL && b != NULL && same_text(a->common->text[INSTANCE_VIP], b->common->text[INSTANCE_VIP]) &&
           same_text(a->common->text[INSTANCE_SECURE_VIP], b->common->text[INSTANCE_SECURE_VIP]);
}

const char *pairs_find(struct pairs pairs, const char *name)
{
    for (size_t i = 0; i < pairs.count; i++)
        if (strcmp(pairs.items[i].name, name) == 0)
            return pairs.items[i].value;
    return NULL;
}

const char *data_center_name(enum data_center data_center)
{
    return data_center_names[data_center];
}
