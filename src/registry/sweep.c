/* The periodic sweep: eviction, the guard that suspends it when too many leases are late at once, and the
 * forgetting of unlisted records. */
#include "table.h"

#include <stdlib.h>

/* Ordinary scheduling delay is no pause. */
#define PAUSE_TOLERANCE 250

struct sweep {
    struct walk walk;
    mono_ms pause;
    size_t leases, late, ending;
};

void registry_tick(struct registry *registry, struct moment now)
{
    const struct registry_options *options = &registry->options;
    table_lock(registry);
    mono_ms last = registry->ticked_at != MONO_NEVER ? registry->ticked_at : now.mono;
    mono_ms delay = now.mono - last - (options->tick_interval > 0 ? options->tick_interval : options->sweep_interval);
    registry->paused += delay > PAUSE_TOLERANCE ? delay : 0;
    registry->ticked_at = MAX(last, now.mono);
    table_unlock(registry);
}

/* ---- Unlisted records ---- */

static void forget(struct walk *walk, struct entry *entry)
{
    entry_forget(walk->registry, entry, &(struct write){.now = walk->now, .author.origin = ORIGIN_SWEEP});
}

static void forget_if_past_retention(struct walk *walk, struct entry *entry)
{
    const struct registry_options *options = &walk->registry->options;
    mono_ms idle = walk->now.mono - entry->touched;
    if (idle > options->retention && idle > lease_retention(options, &entry->record))
        forget(walk, entry);
}

struct sized {
    mono_ms touched;
    size_t bytes;
};

struct trim {
    struct walk walk;
    struct buf sizes; /* of every unlisted record */
    mono_ms cutoff;
};

static void note_size(struct walk *walk, struct entry *entry)
{
    struct sized sized = {entry->touched, table_bytes_of(&entry->record)};
    if (!entry->listed)
        buf_add(&((struct trim *)walk)->sizes, &sized, sizeof sized);
}

static int compare_touched(const void *a, const void *b)
{
    mono_ms x = ((const struct sized *)a)->touched, y = ((const struct sized *)b)->touched;
    return (x > y) - (x < y);
}

/* A peer with more room must not hand it back in the next round of repair. */
static void forget_if_oldest(struct walk *walk, struct entry *entry)
{
    struct registry *registry = walk->registry;
    if (entry->listed || entry->touched > ((struct trim *)walk)->cutoff ||
        !table_unlisted_overflow(registry, registry->unlisted))
        return;
    struct record record = record_copy(&entry->record);
    mono_ms touched = entry->touched;
    forget(walk, entry);
    refusal_add(registry, NULL, &record, (struct tally){0}, touched);
    record_release(&record);
}

/* Forgets the oldest unlisted records until the rest fit; or any, if there is no memory to sort them in. */
static void trim_unlisted(struct registry *registry, struct tally unlisted, struct moment now)
{
    struct trim trim = {.walk = {note_size, NULL, registry, now}, .cutoff = MONO_NEVER};
    table_walk(&trim.walk, RECORD_INSTANCE);
    struct sized *sizes = (struct sized *)trim.sizes.data;
    size_t count = trim.sizes.failed ? 0 : trim.sizes.len / sizeof *sizes;
    if (count > 0)
        qsort(sizes, count, sizeof *sizes, compare_touched);
    for (size_t i = 0; i < count && table_unlisted_overflow(registry, unlisted); i++) {
        trim.cutoff = sizes[i].touched;
        unlisted = (struct tally){unlisted.count - 1, unlisted.bytes - MIN(unlisted.bytes, sizes[i].bytes)};
    }
    buf_free(&trim.sizes);

    /* Of those that share the last age, only as many go as must. */
    trim.walk.step = forget_if_oldest;
    trim.cutoff--;
    table_walk(&trim.walk, RECORD_INSTANCE);
    trim.cutoff++;
    table_walk(&trim.walk, RECORD_INSTANCE);
}

/* ---- Leases ---- */

static void survey(struct walk *walk, struct entry *entry)
{
    struct sweep *sweep = (struct sweep *)walk;
    mono_ms now = walk->now.mono;
    if (!entry->listed) {
        forget_if_past_retention(walk, entry);
        return;
    }
    if (sweep->pause > 0 && entry->lease_from < now)
        entry->lease_from = MIN(now, entry->lease_from + sweep->pause);
    sweep->leases += !entry->restored;
    sweep->late += lease_is_late(entry, now);
    sweep->ending += lease_is_doubtful(walk->registry, entry, DOUBT_ENDING, now);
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

bool registry_review(struct registry *registry, struct moment now)
{
    struct sweep sweep = {.walk = {survey, NULL, registry, now}};
    registry_tick(registry, now);
    table_lock(registry);
    sweep.pause = registry->paused;
    registry->paused = 0;
    table_unlock(registry);
    table_walk(&sweep.walk, RECORD_INSTANCE);
    table_walk(&(struct walk){forget_if_past_retention, NULL, registry, now}, RECORD_RULE);

    table_lock(registry);
    judge(&registry->guard, &registry->options.guard, &sweep);
    registry->reviewed_at = now.mono;
    bool holding = registry->guard.state.holding;
    struct tally unlisted = registry->unlisted;
    table_unlock(registry);

    if (table_unlisted_overflow(registry, unlisted))
        trim_unlisted(registry, unlisted, now);
    refusals_review(registry, now.mono);
    return sweep.ending > 0 && !holding;
}

struct eviction {
    struct walk walk;
    mono_ms ended_by;
};

static void evict_if_ended(struct walk *walk, struct entry *entry)
{
    struct registry *registry = walk->registry;
    mono_ms ended_by = MIN(((struct eviction *)walk)->ended_by, registry->reviewed_at);
    if (!entry->listed || registry->guard.state.holding || !lease_has_ended(entry, ended_by))
        return;
    entry_commit(registry, entry, &entry->record, false,
                 &(struct write){.now = walk->now, .author.origin = ORIGIN_SWEEP});
    registry->evictions++;
}

void registry_evict(struct registry *registry, mono_ms ended_by, struct moment now)
{
    struct eviction eviction = {{evict_if_ended, NULL, registry, now}, MAX(ended_by, LONG_AGO)};
    table_walk(&eviction.walk, RECORD_INSTANCE);
}

void registry_sweep(struct registry *registry, struct moment now)
{
    if (registry_review(registry, now))
        registry_evict(registry, now.mono, now);
}

void registry_release_guard(struct registry *registry)
{
    table_lock(registry);
    registry->guard.released = true;
    registry->guard.state.holding = false;
    registry->guard.state.until = 0;
    table_unlock(registry);
}
