/* scheduler.h: runs functions at set times: a delay heap and a pool of workers. A task never overlaps itself, and a
 * failed run never unschedules it. One idle worker watches the time and the others sleep.
 * Thread-safe. Tasks run with no lock held, and may call everything here but scheduler_stop and scheduler_free. */
#pragma once
#include "muster/base/clock.h"
#include "muster/base/err.h"

enum schedule_kind {
    SCHEDULE_ONCE,
    SCHEDULE_FIXED_RATE,  /* every `period` from the first run's time; runs that were missed are skipped */
    SCHEDULE_FIXED_DELAY, /* `period` after each run ends */
};

struct schedule {
    const char *name; /* for the log, which gets every failure; must outlive the task */
    enum schedule_kind kind;
    mono_ms delay;  /* until the first run; MONO_NEVER: until scheduler_move */
    mono_ms period; /* above 0, except for SCHEDULE_ONCE */
    enum err (*run)(void *ctx, struct errmsg *why);
    void *ctx;
};

/* When the next run comes, after one that was due at `due` and has ended at `now`. */
mono_ms schedule_next(enum schedule_kind kind, mono_ms period, mono_ms due, mono_ms now);

struct scheduler;
struct scheduled;

/* Starts `workers` threads called `name`. NULL means that memory or threads ran out. */
struct scheduler *scheduler_new(struct clock *clock, const char *name, unsigned workers);
/* Waits for the runs in progress and starts no more. Handles stay valid. For the owner's thread; may be repeated. */
void scheduler_stop(struct scheduler *scheduler);
/* Stops, and frees every task. Accepts NULL. */
void scheduler_free(struct scheduler *scheduler);

/* The handle is valid until scheduler_cancel or scheduler_free, even after a one-shot task has run. NULL means out of
 * memory. */
struct scheduled *scheduler_add(struct scheduler *scheduler, const struct schedule *schedule);

/* Sets the time of the next run (MONO_NEVER: none); a one-shot task that has run will run again. Never waits. */
void scheduler_move(struct scheduled *task, mono_ms when);

/* Frees the task. Waits for a run in progress, unless that run is the caller. Accepts NULL. */
void scheduler_cancel(struct scheduled *task);
