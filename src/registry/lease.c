/* How long leases and records last. */
#include "table.h"

/* Ages go on growing, and must stay within what a peer can read. */
#define AGE_MAX (INT64_C(1) << 50)

/* Renewals reach a peer in batches, so they are always a little behind. */
#define OVERDUE_SLACK SECONDS(1)

/* Peers are asked for this many sweeps before a lease ends, so that news can come from several nodes away. */
#define ENDING_SWEEPS 3

/* 2.5 intervals ride out one lost heartbeat, whatever duration the client gave. */
mono_ms lease_duration(const struct registry_options *options, const struct instance *instance)
{
    mono_ms asked = MAX(SECONDS(instance->common->duration_s), SECONDS(instance->common->renewal_interval_s) * 5 / 2);
    return (mono_ms)((double)asked * options->lease_multiplier);
}

/* Java counts a renewed lease twice, and sweeps once a minute. */
mono_ms lease_java_duration(const struct instance *instance)
{
    return 2 * SECONDS(instance != NULL ? instance->common->duration_s : INSTANCE_DEFAULT_DURATION_S) + MINUTES(1);
}

mono_ms lease_retention(const struct registry_options *options, const struct record *record)
{
    if (record->key->kind == RECORD_RULE)
        return ruling_in_force(&record->ruling) ? MONO_NEVER : options->retention;
    const struct instance *instance = record->registration.instance;
    mono_ms life = (instance != NULL ? lease_duration(options, instance) : 0) + 2 * options->sweep_interval;
    if (options->guard.enabled)
        life += options->guard.max_hold;
    if (record_override(record) != STATUS_UNKNOWN)
        life = MAX(life, lease_java_duration(instance));
    return MAX(options->retention, life);
}

static void set_renewal(struct entry *entry, mono_ms renewed, bool restored, struct moment now)
{
    entry->lease_from = entry->restored ? renewed : MAX(entry->lease_from, renewed);
    entry->renewed = renewed;
    entry->renewed_at = MAX(0, now.wall - (now.mono - renewed));
    entry->restored = restored;
    entry->touched = MAX(entry->touched, renewed);
}

void lease_renew(struct entry *entry, struct moment now)
{
    if (entry->restored || now.mono > entry->renewed)
        set_renewal(entry, now.mono, false, now);
}

void lease_hold(struct entry *entry, mono_ms now)
{
    entry->lease_from = MAX(entry->lease_from, now - entry->duration);
}

/* The latest that the unknown renewal behind a restored lease can have been. */
static mono_ms latest_unknown_renewal(const struct registry *registry, const struct entry *entry)
{
    return entry->from_disk ? MIN(entry->renewed, registry->previous_stop) : entry->renewed;
}

void lease_merge(const struct registry *registry, struct entry *entry, struct ages ages, mono_ms dated,
                 struct moment now)
{
    mono_ms renewed = dated - MIN(ages.lease, AGE_MAX);
    if (entry->restored && !ages.restored) {
        /* The peer may have missed the last heartbeats that this node took, so the lease starts no earlier. */
        mono_ms unknown = latest_unknown_renewal(registry, entry);
        if (renewed >= unknown || unknown < entry->renewed) {
            set_renewal(entry, MAX(renewed, unknown), renewed < unknown, now);
            lease_hold(entry, now.mono);
        }
    } else if (renewed > entry->renewed && !(ages.restored && entry->record.registration.instance != NULL)) {
        set_renewal(entry, renewed, ages.restored, now);
    }
}

bool lease_is_doubtful(const struct registry *registry, const struct entry *entry, enum doubt doubt, mono_ms now)
{
    if (!entry->listed)
        return doubt == DOUBT_EVICTED && entry->record.registration.instance != NULL;
    bool overdue = now - entry->renewed > entry->interval + OVERDUE_SLACK;
    if (doubt == DOUBT_ENDING)
        return lease_has_ended(entry, overdue ? now + ENDING_SWEEPS * registry->options.sweep_interval : now);
    return overdue || (entry->restored && latest_unknown_renewal(registry, entry) < entry->renewed);
}

bool lease_is_late(const struct entry *entry, mono_ms now)
{
    return !entry->restored && now - entry->lease_from > entry->interval * 3 / 2;
}

bool lease_has_ended(const struct entry *entry, mono_ms now)
{
    return now - entry->lease_from > entry->duration;
}

struct lease lease_describe(const struct entry *entry, mono_ms now)
{
    return (struct lease){
        .age = MAX(0, now - entry->renewed),
        .duration = entry->duration,
        .late = lease_is_late(entry, now),
        .restored = entry->restored,
        .sender = entry->sender,
    };
}

struct lease registry_past_lease(const struct registry *registry, const struct change *change)
{
    const struct instance *instance = change->served.instance;
    struct entry renewed_at_zero = {.interval = SECONDS(instance->common->renewal_interval_s),
                                    .duration = lease_duration(&registry->options, instance)};
    return lease_describe(&renewed_at_zero, change->time - change->served.renewed_at);
}

/* A lease that this ends gets one more sweep, in which the peers are asked about it. */
static void remeasure(struct walk *walk, struct entry *entry)
{
    const struct instance *instance = entry->record.registration.instance;
    if (instance == NULL)
        return;
    bool had_ended = lease_has_ended(entry, walk->now.mono);
    entry->duration = lease_duration(&walk->registry->options, instance);
    if (entry->listed && !had_ended)
        lease_hold(entry, walk->now.mono);
}

void registry_set_lease_multiplier(struct registry *registry, double multiplier, struct moment now)
{
    if (atomic_exchange(&registry->options.lease_multiplier, multiplier) != multiplier)
        table_walk(&(struct walk){remeasure, NULL, registry, now}, RECORD_INSTANCE);
}
