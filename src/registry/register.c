/* What a registration from a client or a Java peer does to a record. */
#include "table.h"

/* Java's batches are retried for this long, and nothing in them says when a change was made. */
#define JAVA_ECHO SECONDS(30)

/* A stopping client reports DOWN and cancels from two threads, so the report can come this much later. */
#define LATE_REPORT SECONDS(10)

/* A stamp that is further ahead than this says nothing about when its write was made. */
#define PLAUSIBLE_SKEW MINUTES(60)

static bool is_recent(struct stamp stamp, wall_ms now)
{
    return stamp_exists(stamp) && now - stamp.time < JAVA_ECHO && stamp.time - now < PLAUSIBLE_SKEW;
}

/* Whether a registration was sent before the cancellation that has overtaken it. */
static bool predates_cancellation(const struct entry *entry, enum status status, int64_t dirty,
                                  const struct write *write)
{
    const struct cancellation *cancellation = &entry->record.cancellation;
    if (entry->record.registration.instance != NULL || !stamp_exists(cancellation->stamp))
        return false;
    mono_ms since = write->now.mono - entry->touched;
    if (status == STATUS_DOWN && since < LATE_REPORT)
        return true;
    return write->author.origin == ORIGIN_JAVA_PEER && dirty <= cancellation->dirty && since < JAVA_ECHO;
}

/* An override survives a slow restart. After a longer absence the id is taken to belong to a new instance. */
static bool outlived_override(const struct entry *entry, mono_ms now)
{
    const struct instance *instance = entry->record.registration.instance;
    mono_ms last_seen = instance != NULL && !entry->restored ? entry->renewed : entry->touched;
    return !entry->listed && !entry->told_to_register && record_override(&entry->record) != STATUS_UNKNOWN &&
           now - last_seen > lease_java_duration(instance);
}

/* An evicted document with a higher dirty time would win every merge against the new one, so it is cancelled. The
 * cancellation gets the lowest stamp that works, so that it does not discard a later override held by a peer. */
static void cancel_evicted(struct record *record, uint64_t node)
{
    struct override override = record->override;
    struct stamp stamp = {record->registration.stamp.time + 1, node};
    record_cancel(record, (struct cancellation){stamp, record->registration.dirty});
    if (stamp_exists(override.stamp))
        record->override = (struct override){{MAX(override.stamp.time, stamp.time) + 1, node}, override.status, 0};
}

/* Java, and clients that echo what they were served, send the override in place of the instance's own status. */
static bool is_report(const struct record *record, const struct served *given, enum origin origin)
{
    if (given->status == STATUS_UNKNOWN)
        return origin != ORIGIN_JAVA_PEER;
    return given->status != given->override && (origin != ORIGIN_JAVA_PEER || given->status != record_override(record));
}

static void set_document(struct record *record, const struct served *given, int64_t dirty, const struct write *write,
                         uint64_t node)
{
    const struct registration *held = &record->registration;
    struct registration next = {.instance = given->instance, .dirty = dirty, .reported = given->status};
    next.stamp = record_next_stamp(record, write->now.wall, node);
    if (!is_report(record, given, write->author.origin)) {
        next.report_missing = held->instance == NULL || held->dirty != dirty || held->report_missing;
        next.reported = next.report_missing ? STATUS_UNKNOWN : held->reported;
    }
    record_set_registration(record, next);
}

static void set_carried_override(struct record *record, enum status status, wall_ms now, uint64_t node)
{
    if (status != STATUS_UNKNOWN && record_override(record) == STATUS_UNKNOWN &&
        !is_recent(record->override.stamp, now))
        record->override = (struct override){record_next_stamp(record, now, node), status, record->registration.dirty};
}

static void apply(struct record *next, const struct entry *entry, const struct served *given, int64_t dirty,
                  const struct write *write, uint64_t node)
{
    wall_ms now = write->now.wall;
    bool from_client = write->author.origin == ORIGIN_CLIENT;
    if (from_client && !entry->listed && dirty < next->registration.dirty)
        cancel_evicted(next, node);
    if (dirty >= next->registration.dirty)
        set_document(next, given, dirty, write, node);
    if (from_client && outlived_override(entry, write->now.mono))
        next->override = (struct override){record_next_stamp(next, now, node), STATUS_UNKNOWN, dirty};
    set_carried_override(next, given->override, now, node);
}

static int64_t dirty_of(const struct served *given, const struct record *held, wall_ms now)
{
    return given->dirty != DIRTY_ABSENT ? given->dirty : MIN(MAX(now, held->registration.dirty + 1), DIRTY_MAX);
}

/* A Java server that has copied our listing takes a verdict for the instance's report, and may send it back. */
static bool echoes_verdict(const struct entry *entry, const struct served *given, const struct write *write)
{
    return write->author.origin == ORIGIN_JAVA_PEER && entry->context.verdict != VERDICT_NONE &&
           given->status == STATUS_DOWN && given->dirty == entry->record.registration.dirty;
}

static enum err register_entry(struct registry *registry, struct entry *entry, const struct served *given,
                               const struct write *write, struct errmsg *why)
{
    const struct record *held = &entry->record;
    int64_t dirty = dirty_of(given, held, write->now.wall);
    if (predates_cancellation(entry, given->status, dirty, write) || echoes_verdict(entry, given, write))
        return ERR_OK;

    struct record next = record_copy(held);
    apply(&next, entry, given, dirty, write, registry->options.node_id);
    enum err rc = table_check_room(registry, entry, &next, true, why);
    if (rc == ERR_OK) {
        lease_renew(entry, write->now);
        if (write->author.origin == ORIGIN_CLIENT)
            entry->sender = registry_address_hash(write->author.address);
        if (!entry->listed || record_digest(&next) != record_digest(held))
            entry_commit(registry, entry, &next, true, write);
    }
    record_release(&next);
    return rc;
}

static enum err register_from_java(struct registry *registry, struct entry *entry, const struct served *given,
                                   const struct write *write, struct errmsg *why)
{
    struct registration sent = {.instance = instance_ref(given->instance), .dirty = given->dirty};
    sent.reported = is_report(&entry->record, given, ORIGIN_JAVA_PEER) ? given->status : STATUS_UNKNOWN;
    enum err rc = effect_strip(registry, &entry->record.registration, &sent);
    struct served own = *given;
    own.instance = sent.instance;
    own.status = sent.reported != STATUS_UNKNOWN ? sent.reported : given->status;
    rc = rc == ERR_OK ? register_entry(registry, entry, &own, write, why) : err_nomem(why);
    instance_unref(sent.instance);
    return rc;
}

enum err registry_register(struct registry *registry, const struct served *given, struct write *write,
                           struct errmsg *why)
{
    uint64_t began = table_begin_write(registry);
    struct entry *entry = table_open(registry, given->instance->key);
    enum err rc = entry == NULL                              ? err_nomem(why)
                  : write->author.origin == ORIGIN_JAVA_PEER ? register_from_java(registry, entry, given, write, why)
                                                             : register_entry(registry, entry, given, write, why);
    table_close(registry, entry);
    write->sequence = table_end_write(registry, began);

    bool only_renewed = rc == ERR_OK && write->sequence == began;
    if (only_renewed && write->author.origin == ORIGIN_CLIENT && registry->renewal_hook != NULL)
        registry->renewal_hook(registry->renewal_ctx, given->instance->key, ORIGIN_CLIENT);
    return rc;
}
