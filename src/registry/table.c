/* Where entries live: the index by key, the buckets, and the bounds on both. */
#include "table.h"

#include <stdlib.h>
#include <string.h>

/* Cancellations must be remembered even when the limit on instances is tiny. */
#define UNLISTED_MIN_COUNT 10000
#define UNLISTED_MIN_BYTES (16 << 20)

static void link_before(struct link *place, struct link *link)
{
    link->prev = place->prev;
    link->next = place;
    place->prev->next = link;
    place->prev = link;
}

static void link_remove(struct link *link)
{
    link->prev->next = link->next;
    link->next->prev = link->prev;
}

static unsigned bucket_of(const struct key *key)
{
    return (unsigned)(key->digest >> 56);
}

struct registry *registry_new(const struct registry_options *options)
{
    struct registry *registry = calloc(1, sizeof *registry);
    struct change *log = calloc(options->log_capacity, sizeof *log);
    if (registry == NULL || log == NULL) {
        free(registry);
        free(log);
        return NULL;
    }
    registry->options = *options;
    registry->log = log;
    registry->swept_at = MONO_NEVER;
    pthread_mutex_init(&registry->lock, NULL);
    registry->buckets->prev = registry->buckets->next = registry->buckets;
    for (size_t i = 1; i <= REGISTRY_BUCKETS; i++)
        link_before(registry->buckets, &registry->buckets[i]);
    return registry;
}

void registry_free(struct registry *registry)
{
    if (registry == NULL)
        return;
    struct entry *entry = registry->entries;
    HASH_CLEAR(hh, registry->entries);
    for (struct entry *next; entry != NULL; entry = next) {
        next = entry->hh.next;
        record_release(&entry->record);
        free(entry);
    }
    for (size_t i = 0; i < registry->options.log_capacity && i <= registry->head; i++)
        change_release(&registry->log[i]);
    pthread_mutex_destroy(&registry->lock);
    free(registry->log);
    free(registry);
}

void registry_set_hooks(struct registry *registry, struct registry_hooks hooks)
{
    registry->hooks = hooks;
}

void table_lock(struct registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    registry->head_at_lock = registry->head;
}

uint64_t table_unlock(struct registry *registry)
{
    uint64_t head = registry->head;
    bool changed = head != registry->head_at_lock;
    bool switched = registry->group_switched;
    struct moment switched_at = registry->switched_at;
    registry->group_switched = false;
    pthread_mutex_unlock(&registry->lock);
    if (changed && registry->hooks.changed != NULL)
        registry->hooks.changed(registry->hooks.ctx);
    if (switched)
        group_apply_all(registry, switched_at);
    return head;
}

struct entry *table_find(struct registry *registry, const char *app, const char *id)
{
    char name[KEY_SIZE_MAX];
    size_t app_size = strlen(app) + 1, id_size = strlen(id) + 1;
    if (app_size + id_size > sizeof name)
        return NULL;
    memcpy(name, app, app_size);
    memcpy(name + app_size, id, id_size);
    struct entry *entry;
    HASH_FIND(hh, registry->entries, name, app_size + id_size, entry);
    return entry;
}

struct entry *table_open(struct registry *registry, struct key *key)
{
    struct entry *entry;
    HASH_FIND(hh, registry->entries, key->app, key->size, entry);
    if (entry != NULL || (entry = calloc(1, sizeof *entry)) == NULL)
        return entry;
    HASH_ADD_KEYPTR(hh, registry->entries, key->app, key->size, entry);
    if (!HASH_ADDED(hh, entry)) {
        free(entry);
        return NULL;
    }
    entry->record.key = key_ref(key);
    entry->touched = INT64_MIN;
    entry->lease_from = entry->renewed = LEASE_NONE;
    entry->link.is_entry = true;
    link_before(&registry->buckets[bucket_of(key) + 1], &entry->link);
    return entry;
}

static bool is_empty(const struct record *record)
{
    return record_newest_time(record) == 0;
}

void table_close(struct registry *registry, struct entry *entry)
{
    if (entry != NULL && is_empty(&entry->record))
        table_drop(registry, entry);
}

void table_drop(struct registry *registry, struct entry *entry)
{
    table_discount(registry, entry);
    link_remove(&entry->link);
    HASH_DELETE(hh, registry->entries, entry);
    record_release(&entry->record);
    free(entry);
}

static size_t bytes_of(const struct record *record)
{
    const struct instance *instance = record->registration.instance;
    return sizeof(struct entry) + record->key->size + (instance != NULL ? instance->size : 0);
}

static void account(struct registry *registry, const struct entry *entry, int sign)
{
    const struct record *record = &entry->record;
    if (is_empty(record))
        return;
    struct tally *tally = entry->listed ? &registry->listed : &registry->unlisted;
    tally->count += (size_t)sign;
    tally->bytes += (size_t)sign * bytes_of(record);
    registry->digests.buckets[bucket_of(record->key)] ^= record_digest(record);
    if (!entry->listed && record->registration.instance != NULL)
        registry->digests.evicted ^= record->key->digest;
}

void table_count(struct registry *registry, const struct entry *entry)
{
    account(registry, entry, 1);
}

void table_discount(struct registry *registry, const struct entry *entry)
{
    account(registry, entry, -1);
}

bool table_unlisted_overflow(const struct registry *registry)
{
    const struct tally *tally = &registry->unlisted;
    return (tally->count > registry->options.max_instances && tally->count > UNLISTED_MIN_COUNT) ||
           (tally->bytes > registry->options.max_bytes && tally->bytes > UNLISTED_MIN_BYTES);
}

enum err table_check_room(const struct registry *registry, const struct entry *entry, const struct record *next,
                          bool listed, struct errmsg *why)
{
    const struct registry_options *options = &registry->options;
    if (!listed) {
        bool full = is_empty(&entry->record) && table_unlisted_overflow(registry);
        return full ? err_set(why, ERR_FULL, "no room for more cancelled or evicted records") : ERR_OK;
    }
    if (!entry->listed && registry->listed.count >= options->max_instances)
        return err_set(why, ERR_FULL, "the registry is full: muster.limits.instances is %zu", options->max_instances);
    size_t before = entry->listed ? bytes_of(&entry->record) : 0, after = bytes_of(next);
    if (after > before && registry->listed.bytes + (after - before) > options->max_bytes)
        return err_set(why, ERR_FULL, "the registry is full: muster.limits.registry-bytes is %zu", options->max_bytes);
    return ERR_OK;
}

/* Steps over one slice from `bookmark`, and moves it there. False at `end`. */
static bool walk_slice(struct walk *walk, struct link *bookmark, const struct link *end)
{
    struct link *link = bookmark->next;
    link_remove(bookmark);
    for (size_t steps = 0; link != end && steps < WALK_SLICE;) {
        struct link *next = link->next;
        if (link->is_entry) {
            walk->step(walk, (struct entry *)link);
            steps++;
        }
        link = next;
    }
    if (link == end)
        return false;
    link_before(link, bookmark);
    return true;
}

static void walk_buckets(struct walk *walk, unsigned from, unsigned to)
{
    struct link *heads = walk->registry->buckets, bookmark = {0};
    for (bool first = true, more = true; more; first = false) {
        table_lock(walk->registry);
        if (first)
            link_before(heads[from].next, &bookmark);
        more = walk_slice(walk, &bookmark, &heads[to]);
        table_unlock(walk->registry);
        if (walk->between != NULL)
            walk->between(walk);
    }
}

void table_walk_bucket(struct walk *walk, unsigned bucket)
{
    walk_buckets(walk, bucket, bucket + 1);
}

void table_walk(struct walk *walk)
{
    walk_buckets(walk, 0, REGISTRY_BUCKETS);
}
