/* Eviction, and the guard that suspends it when too many leases are late at once. */
#include "table.h"

/* Ordinary scheduling delay is no pause. */
#define PAUSE_TOLERANCE 250

struct sweep {
    struct walk walk;
    mono_ms pause;
    size_t leases, late, ended, unlisted_past_retention;
    bool holding;
};

static bool is_past_retention(const struct registry *registry, const struct entry *entry, mono_ms now)
{
    mono_ms idle = now - entry->touched;
    return idle > registry->options.retention && idle > lease_retention(&registry->options, &entry->record);
}

static void survey(struct walk *walk, struct entry *entry)
{
    struct sweep *sweep = (struct sweep *)walk;
    mono_ms now = walk->now.mono;
    if (!entry->listed) {
        sweep->unlisted_past_retention += is_past_retention(walk->registry, entry, now);
        return;
    }
    /* A paused process could take no heartbeats, so that time does not count against anyone. */
    if (sweep->pause > 0 && entry->lease_from < now)
        entry->lease_from = now - MAX(0, now - entry->lease_from - sweep->pause);
    sweep->leases += !entry->restored;
    sweep->late += lease_is_late(entry, now);
    sweep->ended += lease_has_ended(entry, now);
}

static void remove_if_due(struct walk *walk, struct entry *entry)
{
    const struct sweep *sweep = (struct sweep *)walk;
    struct registry *registry = walk->registry;
    if (entry->listed && (sweep->holding || !lease_has_ended(entry, walk->now.mono)))
        return;
    struct write write = {.now = walk->now, .author.origin = ORIGIN_SWEEP};
    if (entry->listed) {
        entry_commit(registry, entry, &entry->record, false, &write);
        registry->evictions++;
    } else if (is_past_retention(registry, entry, walk->now.mono) || table_unlisted_overflow(registry)) {
        entry_forget(registry, entry, &write);
    }
}

static void judge(struct guard *guard, const struct guard_options *options, const struct sweep *sweep)
{
    struct moment now = sweep->walk.now;
    /* Compared by the renewing share: in floating point, 1 - 0.9 is less than a tenth. */
    bool tripped = options->enabled && sweep->late > 0 && sweep->late >= options->min_late &&
                   (double)(sweep->leases - sweep->late) / (double)sweep->leases < options->renewal_threshold;
    if (tripped && !guard->tripped) {
        guard->tripped_at = now.mono;
        guard->released = false;
    }
    guard->tripped = tripped;

    mono_ms left = guard->tripped_at + options->max_hold - now.mono;
    bool holding = tripped && !guard->released && left > 0;
    guard->state = (struct guard_state){holding, sweep->late, sweep->leases, holding ? now.wall + left : 0};
}

void registry_sweep(struct registry *registry, struct moment now)
{
    struct sweep sweep = {.walk = {survey, NULL, registry, now}};
    if (registry->swept_at != MONO_NEVER) {
        mono_ms delay = now.mono - registry->swept_at - registry->options.sweep_interval;
        sweep.pause = delay > PAUSE_TOLERANCE ? delay : 0;
    }
    registry->swept_at = now.mono;
    table_walk(&sweep.walk, RECORD_INSTANCE);

    table_lock(registry);
    judge(&registry->guard, &registry->options.guard, &sweep);
    sweep.holding = registry->guard.state.holding;
    bool overflow = table_unlisted_overflow(registry);
    table_unlock(registry);

    sweep.walk.step = remove_if_due;
    if ((sweep.ended > 0 && !sweep.holding) || sweep.unlisted_past_retention > 0 || overflow)
        table_walk(&sweep.walk, RECORD_INSTANCE);
    group_sweep(registry, now);
}

void registry_release_guard(struct registry *registry)
{
    table_lock(registry);
    registry->guard.released = true;
    registry->guard.state.holding = false;
    registry->guard.state.until = 0;
    table_unlock(registry);
}
