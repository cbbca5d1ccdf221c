/* The copy's monotonic clock stands still: every write is at 0 and every sweep at 1. So no lease ever ends, while a
 * cancellation, which is retained for no time at all, goes with the next sweep. */
#include "region_copy.h"

#define WRITTEN_AT 0
#define SWEPT_AT 1
#define LOG_CAPACITY 4096

bool region_copy_init(struct region_copy *copy, size_t max_instances, size_t max_bytes)
{
    struct registry_options options = {.node_id = 1,
                                       .lease_multiplier = 1,
                                       .max_instances = max_instances,
                                       .max_bytes = max_bytes,
                                       .log_capacity = LOG_CAPACITY};
    *copy = (struct region_copy){.registry = registry_new(&options)};
    return copy->registry != NULL;
}

/* There is one writer, so the stamp's node id can serve as a counter within a millisecond. */
static struct stamp next_stamp(struct region_copy *copy, wall_ms now)
{
    copy->stamp = (struct stamp){now > copy->stamp.time ? now : copy->stamp.time, copy->stamp.node + 1};
    return copy->stamp;
}

static enum err merge(struct region_copy *copy, const struct record *record, wall_ms now, struct errmsg *why)
{
    struct write write = {.now = {WRITTEN_AT, now}, .author.origin = ORIGIN_JAVA_PEER};
    return registry_merge(copy->registry, &(struct replica){*record, {.listed = true}}, WRITTEN_AT, &write, why);
}

/* A record cannot be UP or OUT_OF_SERVICE while it has a different override (status_decide). Clients act on the status,
 * so the override is left out. */
static struct served as_servable(struct served served)
{
    if (served.status != served.override && (served.status == STATUS_UP || served.status == STATUS_OUT_OF_SERVICE))
        served.override = STATUS_UNKNOWN;
    if (served.dirty == DIRTY_ABSENT)
        served.dirty = 0;
    return served;
}

static bool already_serves(const struct region_copy *copy, const struct served *wanted)
{
    const struct key *key = wanted->instance->key;
    struct served held;
    if (registry_get(copy->registry, key->app, key->id, (struct moment){0}, &held, NULL) != ERR_OK)
        return false;
    bool same = held.status == wanted->status && held.override == wanted->override && held.dirty == wanted->dirty &&
                instance_equal(held.instance, wanted->instance);
    served_release(&held);
    return same;
}

/* The cancellation clears the old parts in the same change, even if their dirty time is the higher. */
enum err region_copy_put(struct region_copy *copy, const struct served *served, wall_ms now, struct errmsg *why)
{
    struct served wanted = as_servable(*served);
    if (already_serves(copy, &wanted))
        return ERR_OK;
    struct record record = {.key = wanted.instance->key, .cancellation.stamp = next_stamp(copy, now)};
    record.registration = (struct registration){
        .stamp = next_stamp(copy, now), .instance = wanted.instance, .dirty = wanted.dirty, .reported = wanted.status};
    if (wanted.override != STATUS_UNKNOWN)
        record.override = (struct override){next_stamp(copy, now), wanted.override, wanted.dirty - 1};
    return merge(copy, &record, now, why);
}

enum err region_copy_remove(struct region_copy *copy, const struct key *key, wall_ms now, struct errmsg *why)
{
    struct served held;
    if (registry_get(copy->registry, key->app, key->id, (struct moment){0}, &held, NULL) != ERR_OK)
        return ERR_OK;
    struct record record = {.key = held.instance->key, .cancellation.stamp = next_stamp(copy, now)};
    enum err rc = merge(copy, &record, now, why);
    served_release(&held);
    copy->removed = true;
    return rc;
}

struct pruning {
    struct region_copy *copy;
    const struct numbers *kept;
    wall_ms now;
    enum err rc;
    struct errmsg *why;
};

static void prune(void *ctx, const struct served *served, const struct lease *lease)
{
    (void)lease;
    struct pruning *pruning = ctx;
    const struct key *key = served->instance->key;
    if (pruning->rc == ERR_OK && !numbers_contain(pruning->kept, key->digest))
        pruning->rc = region_copy_remove(pruning->copy, key, pruning->now, pruning->why);
}

enum err region_copy_keep_only(struct region_copy *copy, const struct numbers *kept, wall_ms now, struct errmsg *why)
{
    struct pruning pruning = {copy, kept, now, ERR_OK, why};
    registry_visit(copy->registry, (struct moment){0}, prune, &pruning);
    return pruning.rc;
}

void region_copy_tidy(struct region_copy *copy, wall_ms now)
{
    if (copy->removed)
        registry_sweep(copy->registry, (struct moment){SWEPT_AT, now});
    copy->removed = false;
}

static void count(void *counts, const struct served *served, const struct lease *lease)
{
    (void)lease;
    ((size_t *)counts)[served->status]++;
}

void region_copy_hash(const struct region_copy *copy, char hash[WIRE_HASH_SIZE])
{
    size_t counts[STATUS_COUNT] = {0};
    registry_visit(copy->registry, (struct moment){0}, count, counts);
    wire_hash(hash, counts);
}
