#include "muster/registry/instance.h"

#include <stdlib.h>
#include <string.h>

#include "muster/base/hash.h"
#include "muster/base/text.h"
#include "packing.h"

static const char *const data_center_names[] = {"MyOwn", "Netflix", "Amazon"};

size_t pairs_size(struct pairs pairs)
{
    size_t size = pairs.count * sizeof(struct pair);
    for (size_t i = 0; i < pairs.count; i++)
        size += strlen(pairs.items[i].name) + strlen(pairs.items[i].value) + 2;
    return size;
}

static bool same_text(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

struct instance *instance_new(struct key *key, const struct instance_fields *fields)
{
    /* The id is the longest text of most documents, and the key has it already. */
    bool id_in_key = same_text(fields->text[INSTANCE_ID], key->id);
    size_t first_packed = id_in_key ? INSTANCE_ID + 1 : INSTANCE_ID;

    size_t size = sizeof(struct instance) + pairs_size(fields->metadata) + pairs_size(fields->data_center_metadata);
    for (size_t i = first_packed; i < INSTANCE_TEXT_COUNT; i++)
        size += text_size(fields->text[i]);
    struct instance *instance = malloc(size);
    if (instance == NULL)
        return NULL;
    atomic_init(&instance->refs, 1);
    instance->size = (uint32_t)size;
    instance->key = key_ref(key);
    instance->own = NULL;
    instance->fields = *fields;

    struct pair *metadata = (struct pair *)(instance + 1), *data_center = metadata + fields->metadata.count;
    char *cursor = (char *)(data_center + fields->data_center_metadata.count);
    instance->fields.metadata = pack_pairs(metadata, &cursor, fields->metadata);
    instance->fields.data_center_metadata = pack_pairs(data_center, &cursor, fields->data_center_metadata);
    instance->fields.text[INSTANCE_ID] = key->id;
    for (size_t i = first_packed; i < INSTANCE_TEXT_COUNT; i++)
        instance->fields.text[i] = pack_text(&cursor, fields->text[i]);
    return instance;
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
    struct instance_fields fields = instance->fields;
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
    const char *zone = pairs_find(instance->fields.metadata, "zone");
    if (text_is_empty(zone))
        zone = pairs_find(instance->fields.data_center_metadata, "availability-zone");
    return text_nonempty(zone);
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

static bool same_port(struct port a, struct port b)
{
    return a.number == b.number && a.enabled == b.enabled;
}

bool instance_equal(const struct instance *a, const struct instance *b)
{
    const struct instance_fields *x = &a->fields, *y = &b->fields;
    for (size_t i = 0; i < INSTANCE_TEXT_COUNT; i++)
        if (!same_text(x->text[i], y->text[i]))
            return false;
    return same_text(a->key->app, b->key->app) && same_text(a->key->id, b->key->id) && same_port(x->port, y->port) &&
           same_port(x->secure_port, y->secure_port) && x->country_id == y->country_id &&
           x->renewal_interval_s == y->renewal_interval_s && x->duration_s == y->duration_s &&
           x->data_center == y->data_center && same_pairs(x->data_center_metadata, y->data_center_metadata) &&
           same_pairs(x->metadata, y->metadata);
}

bool instance_same_vips(const struct instance *a, const struct instance *b)
{
    return a != NULL && b != NULL && same_text(a->fields.text[INSTANCE_VIP], b->fields.text[INSTANCE_VIP]) &&
           same_text(a->fields.text[INSTANCE_SECURE_VIP], b->fields.text[INSTANCE_SECURE_VIP]);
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
