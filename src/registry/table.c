/* Where entries live: the index by key, the buckets, and the bounds on both. */
#include "table.h"

#include <stdlib.h>
#include <string.h>

/* Cancellations must be remembered even when the limit on instances is tiny. */
#define UNLISTED_MIN_COUNT 10000
#define UNLISTED_MIN_BYTES (16 << 20)

#define BUCKET_MIN_SLOTS 4
/* Entries lie all over the heap, and a walk that fetched them one by one would spend its time waiting for memory. */
#define PREFETCH_AHEAD 16

unsigned table_bucket_of(uint64_t key_digest)
{
    return (unsigned)(key_digest >> 56);
}

static unsigned bucket_of(const struct key *key)
{
    return key_is_named_rule(key) ? REGISTRY_RULE_BUCKET : table_bucket_of(key->digest);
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
    registry->ticked_at = registry->previous_stop = MONO_NEVER;
    registry->reviewed_at = LONG_AGO;
    pthread_mutex_init(&registry->lock, NULL);
    pthread_mutex_init(&registry->rules.pass_lock, NULL);
    return registry;
}

static void bucket_free(struct bucket *bucket)
{
    for (size_t slot = 0; slot < bucket->capacity; slot++) {
        struct entry *entry = bucket->slots[slot];
        if (entry == NULL)
            continue;
        instance_unref(entry->overlaid);
        record_release(&entry->record);
        free(entry);
    }
    free(bucket->slots);
}

void registry_free(struct registry *registry)
{
    if (registry == NULL)
        return;
    refusals_free(registry);
    for (size_t i = 0; i < registry->conflicts.count; i++)
        id_conflict_release(&registry->conflicts.untold[i]);
    for (size_t i = 0; i < RECORD_KINDS; i++)
        for (size_t bucket = 0; bucket < REGISTRY_ALL_BUCKETS; bucket++)
            bucket_free(&registry->tables[i].buckets[bucket]);
    for (size_t i = 0; i < registry->options.log_capacity && i <= registry->head; i++)
        change_release(&registry->log[i]);
    pthread_mutex_destroy(&registry->lock);
    pass_release(&registry->rules.pass);
    pthread_mutex_destroy(&registry->rules.pass_lock);
    free(registry->log);
    free(registry);
}

void registry_set_renewal_hook(struct registry *registry, registry_renewal_fn *hook, void *ctx)
{
    registry->renewal_hook = hook;
    registry->renewal_ctx = ctx;
}

void table_lock(struct registry *registry)
{
    pthread_mutex_lock(&registry->lock);
}

void table_unlock(struct registry *registry)
{
    pthread_mutex_unlock(&registry->lock);
}

uint64_t table_begin_write(struct registry *registry)
{
    table_lock(registry);
    return registry->head;
}

uint64_t table_end_write(struct registry *registry, uint64_t began)
{
    uint64_t head = registry->head;
    table_unlock(registry);
    if (head != began)
        followers_wake(registry);
    return head;
}

static struct entry **chain_of(const struct bucket *bucket, uint32_t hash)
{
    return &bucket->chains[hash * (uint64_t)bucket->capacity >> 32];
}

/* `name` is as in a key: "APP\0id\0". */
static struct entry *find_in(const struct bucket *bucket, const char *name, size_t size)
{
    uint32_t hash = (uint32_t)hash_seeded(name, size);
    struct entry *entry = bucket->capacity > 0 ? *chain_of(bucket, hash) : NULL;
    while (entry != NULL &&
           (entry->hash != hash || entry->record.key->size != size || memcmp(entry->record.key->app, name, size) != 0))
        entry = entry->next;
    return entry;
}

static struct entry *find(struct registry *registry, enum record_kind kind, const char *app, const char *id)
{
    char name[KEY_SIZE_MAX];
    size_t app_size = strlen(app) + 1, size = app_size + strlen(id) + 1;
    if (size > sizeof name)
        return NULL;
    memcpy(mempcpy(name, app, app_size), id, size - app_size);
    bool named_rule = kind == RECORD_RULE && *app != '\0';
    unsigned bucket = named_rule ? REGISTRY_RULE_BUCKET : table_bucket_of(hash_stable(name, size));
    return find_in(&registry->tables[kind].buckets[bucket], name, size);
}

struct entry *table_find(struct registry *registry, const char *app, const char *id)
{
    return find(registry, RECORD_INSTANCE, app, id);
}

struct entry *table_find_record(struct registry *registry, const char *app, const char *id)
{
    return find(registry, key_kind_of(app), app, id);
}

static void bucket_put(struct bucket *bucket, struct entry *entry)
{
    bucket->slots[entry->slot] = entry;
    struct entry **chain = chain_of(bucket, entry->hash);
    LL_PREPEND(*chain, entry);
}

/* Moves `first_free` to a free slot, making one if need be. False means out of memory. */
static bool find_free_slot(struct bucket *bucket)
{
    while (bucket->first_free < bucket->capacity && bucket->slots[bucket->first_free] != NULL)
        bucket->first_free++;
    if (bucket->first_free < bucket->capacity)
        return true;
    struct bucket full = *bucket;
    size_t capacity = BUCKET_MIN_SLOTS + full.capacity * 3 / 2;
    struct entry **slots = calloc(2 * capacity, sizeof *slots);
    if (slots == NULL)
        return false;
    *bucket = (struct bucket){slots, slots + capacity, capacity, full.first_free};
    for (size_t slot = 0; slot < full.capacity; slot++)
        bucket_put(bucket, full.slots[slot]);
    free(full.slots);
    return true;
}

struct entry *table_open(struct registry *registry, struct key *key)
{
    struct bucket *bucket = &registry->tables[key->kind].buckets[bucket_of(key)];
    struct entry *entry = find_in(bucket, key->app, key->size);
    if (entry != NULL || !find_free_slot(bucket) || (entry = calloc(1, sizeof *entry)) == NULL)
        return entry;
    entry->record.key = key_ref(key);
    entry->touched = INT64_MIN;
    entry->lease_from = entry->renewed = entry->changed_at = entry->vips_since = LONG_AGO;
    entry->slot = (uint32_t)bucket->first_free;
    entry->hash = (uint32_t)hash_seeded(key->app, key->size);
    bucket_put(bucket, entry);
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
    struct bucket *bucket = &registry->tables[entry->record.key->kind].buckets[bucket_of(entry->record.key)];
    bucket->slots[entry->slot] = NULL;
    if (entry->slot < bucket->first_free)
        bucket->first_free = entry->slot;
    struct entry **chain = chain_of(bucket, entry->hash);
    LL_DELETE(*chain, entry);
    registry->attribution_bytes -= attributions_len(entry->record.attributions);
    record_release(&entry->record);
    free(entry);
}

size_t table_bytes_of(const struct record *record)
{
    size_t bytes = sizeof(struct entry) + record->key->size;
    if (record->key->kind == RECORD_RULE)
        return bytes + (record->ruling.rule != NULL ? record->ruling.rule->size : 0);
    return bytes + (record->registration.instance != NULL ? record->registration.instance->size : 0);
}

static void account_rules(struct rules *rules, const struct entry *entry, size_t sign)
{
    const struct record *record = &entry->record;
    rules->records += sign * key_is_named_rule(record->key);
    rules->groups += sign * (key_is_group(record->key) && ruling_in_force(&record->ruling));
    if (!entry->listed)
        return;
    enum status_reason reason = status_decide(record, entry->context).reason;
    rules->drained += sign * (reason == STATUS_BY_RULE || reason == STATUS_BY_GROUP);
    rules->overlaid += sign * (entry->overlaid != NULL);
}

static void account(struct registry *registry, const struct entry *entry, int sign)
{
    const struct record *record = &entry->record;
    if (is_empty(record))
        return;
    struct tally *tally = entry->listed ? &registry->listed : &registry->unlisted;
    account_rules(&registry->rules, entry, (size_t)sign);
    tally->count += (size_t)sign;
    tally->bytes += (size_t)sign * table_bytes_of(record);
    registry->digests.buckets[bucket_of(record->key)] ^= record_digest(record);
    if (!entry->listed && record_document(record) != NULL)
        registry->digests.evicted ^= record->key->digest;
}

void table_count(struct registry *registry, const struct entry *entry)
{
    refusal_remove(registry, entry->record.key);
    account(registry, entry, 1);
}

void table_discount(struct registry *registry, const struct entry *entry)
{
    account(registry, entry, -1);
}

bool table_unlisted_overflow(const struct registry *registry, struct tally unlisted)
{
    return unlisted.count > MAX(registry->options.max_instances, UNLISTED_MIN_COUNT) ||
           unlisted.bytes > MAX(registry->options.max_bytes, UNLISTED_MIN_BYTES);
}

enum err table_check_room(const struct registry *registry, const struct entry *entry, const struct record *next,
                          bool listed, struct errmsg *why)
{
    const struct registry_options *options = &registry->options;
    if (!listed) {
        bool full = is_empty(&entry->record) && table_unlisted_overflow(registry, registry->unlisted);
        return full ? err_set(why, ERR_FULL, "no room for more cancelled or evicted records") : ERR_OK;
    }
    if (!entry->listed && registry->listed.count >= options->max_instances)
        return err_set(why, ERR_FULL, "the registry is full: muster.limits.instances is %zu", options->max_instances);
    size_t before = entry->listed ? table_bytes_of(&entry->record) : 0, after = table_bytes_of(next);
    if (after > before && registry->listed.bytes + (after - before) > options->max_bytes)
        return err_set(why, ERR_FULL, "the registry is full: muster.limits.registry-bytes is %zu", options->max_bytes);
    return ERR_OK;
}

/* The next slot that a walk looks at. */
struct bookmark {
    const struct table *table;
    unsigned bucket;
    size_t slot;
};

static void walk_slice(struct walk *walk, struct bookmark *at, unsigned end)
{
    for (size_t steps = 0; at->bucket < end && steps < WALK_SLICE;) {
        const struct bucket *bucket = &at->table->buckets[at->bucket];
        if (at->slot == bucket->capacity) {
            *at = (struct bookmark){at->table, at->bucket + 1, 0};
            continue;
        }
        const struct entry *ahead =
            at->slot + PREFETCH_AHEAD < bucket->capacity ? bucket->slots[at->slot + PREFETCH_AHEAD] : NULL;
        if (ahead != NULL) {
            __builtin_prefetch(ahead);
            __builtin_prefetch(&ahead->duration);
        }
        struct entry *entry = bucket->slots[at->slot++];
        if (entry != NULL) {
            walk->step(walk, entry);
            steps++;
        }
    }
}

static void walk_buckets(struct walk *walk, enum record_kind kind, unsigned from, unsigned end)
{
    for (struct bookmark at = {&walk->registry->tables[kind], from, 0}; at.bucket < end;) {
        uint64_t began = table_begin_write(walk->registry);
        walk_slice(walk, &at, end);
        table_end_write(walk->registry, began);
        if (walk->between != NULL)
            walk->between(walk);
    }
}

void table_walk_bucket(struct walk *walk, enum record_kind kind, unsigned bucket)
{
    walk_buckets(walk, kind, bucket, bucket + 1);
}

void table_walk(struct walk *walk, enum record_kind kind)
{
    walk_buckets(walk, kind, 0, REGISTRY_ALL_BUCKETS);
}
