/* supervisor.h: named periodic tasks, each run under a time-out. Unless the task has a fixed rate, the next run comes
 * `delay` after this one has ended or timed out. Every run counts as exactly one of:
 *
 *   success    it returned ERR_OK in time                    the delay returns to the interval
 *   failure    it returned an error in time                  unchanged, or doubled with `back_off_on_failure`
 *   time-out   it was still running, and is cancelled        doubled, up to timeout * backoff_bound
 *   rejection  it could not start: the last run ignores      unchanged
 *              its cancellation, or no worker came free
 *              within the time-out
 *
 * Failures, time-outs and rejections are logged. Thread-safe. Tasks run with no lock held, and may call everything here
 * but supervisor_stop and supervisor_free. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "muster/base/clock.h"
#include "muster/base/err.h"
#include "muster/schedule/cancel.h"

#define TASK_NAME_SIZE 96

/* Returns soon after `cancel` is requested, and clears any waker that it has set. */
typedef enum err supervised_fn(void *ctx, struct cancel *cancel, struct errmsg *why);

/* Every time here is finite: none may be MONO_NEVER. */
struct supervised {
    const char *name; /* copied; unique, and shorter than TASK_NAME_SIZE */
    supervised_fn *run;
    void *ctx;
    mono_ms interval; /* above 0 */
    mono_ms initial_delay;
    mono_ms timeout;        /* 0: the interval */
    unsigned backoff_bound; /* the delay never falls below the interval, so 0 means no back-off */
    bool back_off_on_failure;
    bool fixed_rate; /* runs that succeed start `interval` apart, however long they take; missed ones are skipped */
    bool own_worker; /* a thread of its own, so that other tasks cannot hold it up */
};

struct task_status {
    char name[TASK_NAME_SIZE];
    mono_ms interval, delay;
    uint64_t successes, timeouts, rejections, failures;
    struct errmsg last_error; /* of the last run that was no success, however long ago; "" if there was none */
};

struct supervisor;

/* Starts one thread for the timers and `workers` for the runs. NULL means that memory or threads ran out. */
struct supervisor *supervisor_new(struct clock *clock, unsigned workers);
/* Cancels the runs in progress, waits for them and starts no more. For the owner's thread; may be repeated. */
void supervisor_stop(struct supervisor *supervisor);
/* Stops first. Accepts NULL. */
void supervisor_free(struct supervisor *supervisor);

/* ERR_INVALID, ERR_CONFLICT (the name is taken), ERR_CANCELLED (stopped) or ERR_NOMEM, and then nothing has changed. */
enum err supervisor_add(struct supervisor *supervisor, const struct supervised *spec, struct errmsg *why);

/* Runs the task now, or as soon as the run in progress returns. ERR_NOT_FOUND for an unknown name. */
enum err supervisor_trigger(struct supervisor *supervisor, const char *name);

/* A new interval ends any back-off, and the next run comes no later than `interval` from now, or from the end of the
 * run in progress. ERR_NOT_FOUND, or ERR_INVALID unless it is above 0. */
enum err supervisor_set_interval(struct supervisor *supervisor, const char *name, mono_ms interval);

/* Every task, in the order they were added. The caller frees the array; NULL means out of memory. */
struct task_status *supervisor_snapshot(struct supervisor *supervisor, size_t *count);
