/* The listed instances, as readers get them. */
#include "table.h"

static struct served copy_served(const struct entry *entry)
{
    struct served served = entry_served(entry);
    return served_copy(&served);
}

enum err registry_get(struct registry *registry, const char *app, const char *id, struct moment now,
                      struct served *served, struct lease *lease)
{
    table_lock(registry);
    const struct entry *entry = table_find(registry, app, id);
    bool listed = entry != NULL && entry->listed;
    if (listed)
        *served = copy_served(entry);
    if (listed && lease != NULL)
        *lease = lease_describe(entry, now.mono);
    table_unlock(registry);
    return listed ? ERR_OK : ERR_NOT_FOUND;
}

uint32_t registry_address_hash(const char *address)
{
    return (uint32_t)hash_seeded(address, strlen(address)) | 1;
}

enum err registry_last_change(struct registry *registry, const char *app, const char *id, struct last_change *change)
{
    table_lock(registry);
    const struct entry *entry = table_find_record(registry, app, id);
    if (entry != NULL) {
        const struct record *record = &entry->record;
        *change = (struct last_change){entry->changed_in, entry->changed_at, entry->vips_since, record_digest(record),
                                       .served = entry->listed ? copy_served(entry) : (struct served){0}};
        change->by_rule = record->key->kind == RECORD_RULE ? ruling_in_force(&record->ruling)
                                                           : change->served.reason == STATUS_BY_RULE;
    }
    table_unlock(registry);
    return entry != NULL ? ERR_OK : ERR_NOT_FOUND;
}

void registry_refresh_renewals(struct registry *registry, struct served *items, size_t count)
{
    table_lock(registry);
    for (size_t i = 0; i < count; i++) {
        const struct key *key = items[i].instance->key;
        const struct entry *entry = table_find(registry, key->app, key->id);
        if (entry != NULL && entry->listed)
            items[i].renewed_at = entry->renewed_at;
    }
    table_unlock(registry);
}

struct listed_walk {
    struct walk walk;
    registry_visit_fn *visit;
    void *ctx;
    size_t count;
    struct served served[WALK_SLICE];
    struct lease leases[WALK_SLICE];
};

static void collect(struct walk *walk, struct entry *entry)
{
    struct listed_walk *slice = (struct listed_walk *)walk;
    if (!entry->listed)
        return;
    slice->served[slice->count] = copy_served(entry);
    slice->leases[slice->count++] = lease_describe(entry, walk->now.mono);
}

static void hand_over(struct walk *walk)
{
    struct listed_walk *slice = (struct listed_walk *)walk;
    for (size_t i = 0; i < slice->count; i++) {
        slice->visit(slice->ctx, &slice->served[i], &slice->leases[i]);
        served_release(&slice->served[i]);
    }
    slice->count = 0;
}

void registry_visit(struct registry *registry, struct moment now, registry_visit_fn *visit, void *ctx)
{
    struct listed_walk slice = {.walk = {collect, hand_over, registry, now}, .visit = visit, .ctx = ctx};
    table_walk(&slice.walk, RECORD_INSTANCE);
}

struct registry_stats registry_stats(struct registry *registry)
{
    table_lock(registry);
    struct registry_stats stats = {
        .listed = registry->listed.count,
        .records = registry->listed.count + registry->unlisted.count,
        .bytes = registry->listed.bytes + registry->unlisted.bytes,
        .refused = registry->refusals.instances,
        .renewals = registry->renewals,
        .evictions = registry->evictions,
        .id_conflicts = registry->conflicts.total,
        .guard = registry->guard.state,
    };
    table_unlock(registry);
    return stats;
}
