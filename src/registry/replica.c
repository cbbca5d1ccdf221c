/* Whole records going to and coming from peers and the disk. */
#include "table.h"

/* No clock is further ahead than this. The bound moves with time, so a write can always get a stamp above one that was
 * accepted, and peers accept that in turn. */
#define STAMP_MAX_LEAD (MINUTES(60) * 24 * 365 * 1000)

/* Two peers date one renewal at most this far apart, unless a message was slow. */
#define SAME_RENEWAL 100

static struct replica copy_replica(const struct entry *entry, mono_ms now)
{
    struct replica replica = {.record = record_copy(&entry->record), .ages.idle = MAX(0, now - entry->touched)};
    bool registered = record_document(&entry->record) != NULL;
    replica.ages.kept = !registered && !entry->restored && entry->renewed != LONG_AGO;
    if (registered || replica.ages.kept) {
        replica.ages.lease = MAX(0, now - entry->renewed);
        replica.ages.restored = entry->restored;
        replica.ages.listed = entry->listed;
    }
    return replica;
}

enum err registry_export(struct registry *registry, const char *app, const char *id, struct moment now,
                         struct replica *replica)
{
    table_lock(registry);
    const struct entry *entry = table_find_record(registry, app, id);
    if (entry != NULL)
        *replica = copy_replica(entry, now.mono);
    table_unlock(registry);
    return entry != NULL ? ERR_OK : ERR_NOT_FOUND;
}

/* `leased` is the entry with its lease merged. A merge never evicts; the sweep does. So a new record that the sender
 * lists is listed here too, even if its lease has ended: the sender's guard may be holding it. */
static bool should_list(const struct registry *registry, const struct entry *leased, const struct record *next,
                        struct ages ages, mono_ms now)
{
    const struct instance *instance = next->registration.instance;
    if (instance == NULL)
        return false;
    if (leased->listed || (leased->record.registration.instance == NULL && ages.listed))
        return true;
    return !leased->restored && now - leased->renewed < lease_duration(&registry->options, instance);
}

/* A peer that knows no rules stamps a Java server's echo as it would any registration. A later stamp puts that right
 * on all nodes. */
static enum err undo_echo(struct registry *registry, const struct record *held, struct record *next, wall_ms now)
{
    struct registration *registration = &next->registration;
    if (registration->instance == NULL || held->registration.instance == NULL ||
        registration->dirty != held->registration.dirty ||
        stamp_compare(registration->stamp, held->registration.stamp) == 0)
        return ERR_OK;
    const struct registration given = *registration;
    enum err rc = effect_strip(registry, &held->registration, registration);
    if (registration->instance != given.instance || registration->reported != given.reported)
        registration->edit = record_next_stamp(next, now, registry->options.node_id);
    return rc;
}

static enum err merge_entry(struct registry *registry, struct entry *entry, const struct replica *replica,
                            bool has_lease, mono_ms dated, const struct write *write, struct errmsg *why)
{
    struct record next = record_copy(&entry->record);
    bool changed = record_merge(&next, &replica->record);
    if (write->from_first_protocol && undo_echo(registry, &entry->record, &next, write->now.wall) != ERR_OK) {
        record_release(&next);
        return err_nomem(why);
    }

    struct entry leased = *entry;
    if (has_lease)
        lease_merge(registry, &leased, replica->ages, dated, write->now);
    if (leased.restored && entry->record.registration.instance == NULL)
        leased.from_disk = write->author.origin == ORIGIN_DISK;
    bool listed = should_list(registry, &leased, &next, replica->ages, write->now.mono);

    enum err rc = table_check_room(registry, entry, &next, listed, why);
    bool fits = rc == ERR_OK;
    /* An instance whose newer document has no room leaves the listing, rather than stay with an old address or status.
     */
    bool kept = fits || (listed && entry->record.registration.instance != NULL);
    if (kept) {
        *entry = leased;
        entry->touched = MAX(entry->touched, dated - replica->ages.idle);
        struct write copying = *write;
        copying.offered = replica->record.attributions;
        if (changed || (listed && fits) != entry->listed)
            entry_commit(registry, entry, &next, listed && fits, &copying);
        else if (copying.offered != NULL && record_newest_time(&entry->record) != 0)
            entry_hear_of_requests(registry, entry, &copying);
    }
    if (!fits && (kept || changed)) {
        struct tally wanted = listed ? (struct tally){1, table_bytes_of(&next)} : (struct tally){0};
        refusal_add(registry, entry, kept ? &next : &replica->record, wanted, write->now.mono);
    }
    record_release(&next);
    return rc;
}

void registry_set_previous_stop(struct registry *registry, mono_ms stopped_at)
{
    table_lock(registry);
    registry->previous_stop = stopped_at;
    table_unlock(registry);
}

enum err registry_merge(struct registry *registry, const struct replica *replica, mono_ms dated, struct write *write,
                        struct errmsg *why)
{
    struct replica mended;
    if (record_newest_time(&replica->record) - write->now.wall > STAMP_MAX_LEAD) {
        if (write->author.origin != ORIGIN_DISK)
            return err_set(why, ERR_INVALID,
                           "record %.100s/%.100s has a stamp more than 1,000 years ahead of this clock",
                           replica->record.key->app, replica->record.key->id);
        /* An earlier release accepted such stamps, and stored them. */
        mended = (struct replica){record_rewind(&replica->record, write->now.wall), replica->ages};
        replica = &mended;
    }
    const struct record *record = &replica->record;
    if (write->now.mono - dated + replica->ages.idle > lease_retention(&registry->options, record)) {
        write->sequence = registry_head(registry);
        return ERR_OK;
    }
    uint64_t began = table_begin_write(registry);
    struct entry *entry = table_open(registry, record->key);
    enum err rc;
    if (entry == NULL) {
        rc = err_nomem(why);
    } else if (record->key->kind == RECORD_RULE) {
        rc = rules_merge(registry, entry, record, dated - replica->ages.idle, write, why);
    } else {
        bool has_lease = record->registration.instance != NULL || (replica->ages.kept && !replica->ages.restored);
        rc = merge_entry(registry, entry, replica, has_lease, dated, write, why);
    }
    table_close(registry, entry);
    write->sequence = table_end_write(registry, began);
    return rc;
}

enum err registry_merge_lease(struct registry *registry, const char *app, const char *id, struct ages ages,
                              mono_ms dated, struct write *write)
{
    enum err rc = ERR_OK;
    struct key *renewed = NULL;
    uint64_t began = table_begin_write(registry);
    struct entry *entry = table_find(registry, app, id);
    if (entry == NULL || entry->record.registration.instance == NULL) {
        rc = refusal_renew(registry, app, id, write->now.mono) ? ERR_OK : ERR_NOT_FOUND;
    } else if (entry->listed) {
        mono_ms before = entry->renewed;
        lease_merge(registry, entry, ages, dated, write->now);
        if (entry->renewed > before + SAME_RENEWAL && registry->renewal_hook != NULL)
            renewed = key_ref(entry->record.key);
    } else {
        struct replica lease_only = {.record = {.key = entry->record.key}, .ages = ages};
        lease_only.ages.idle = ages.lease;
        rc = merge_entry(registry, entry, &lease_only, true, dated, write, NULL);
    }
    write->sequence = table_end_write(registry, began);
    if (renewed != NULL)
        registry->renewal_hook(registry->renewal_ctx, renewed, ORIGIN_MUSTER_PEER);
    key_unref(renewed);
    return rc;
}

void registry_digests(struct registry *registry, struct digests *digests)
{
    table_lock(registry);
    *digests = registry->digests;
    table_unlock(registry);
}

struct replica_walk {
    struct walk walk;
    replica_visit_fn *visit;
    void *ctx;
    enum doubt doubt;
    size_t count;
    struct replica replicas[WALK_SLICE];
};

static void collect(struct walk *walk, struct entry *entry)
{
    struct replica_walk *slice = (struct replica_walk *)walk;
    slice->replicas[slice->count++] = copy_replica(entry, walk->now.mono);
}

static void collect_doubtful(struct walk *walk, struct entry *entry)
{
    const struct replica_walk *slice = (struct replica_walk *)walk;
    if (lease_is_doubtful(walk->registry, entry, slice->doubt, walk->now.mono))
        collect(walk, entry);
}

static void hand_over(struct walk *walk)
{
    struct replica_walk *slice = (struct replica_walk *)walk;
    for (size_t i = 0; i < slice->count; i++) {
        slice->visit(slice->ctx, &slice->replicas[i]);
        record_release(&slice->replicas[i].record);
    }
    slice->count = 0;
}

void registry_visit_bucket(struct registry *registry, unsigned bucket, struct moment now, replica_visit_fn *visit,
                           void *ctx)
{
    struct replica_walk slice = {.walk = {collect, hand_over, registry, now}, .visit = visit, .ctx = ctx};
    for (enum record_kind kind = 0; kind < RECORD_KINDS; kind++)
        table_walk_bucket(&slice.walk, kind, bucket);
}

void registry_visit_doubtful(struct registry *registry, enum doubt doubt, struct moment now, replica_visit_fn *visit,
                             void *ctx)
{
    struct replica_walk slice = {.walk = {collect_doubtful, hand_over, registry, now}, .visit = visit, .ctx = ctx};
    slice.doubt = doubt;
    table_walk(&slice.walk, RECORD_INSTANCE);
}
