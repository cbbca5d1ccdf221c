/* dispatcher.h: worker threads around a dispatch queue, whose rules are in queue.h. Idle workers pull their own work
 * and sleep on a condition variable in between, so a due task reaches the processor in one thread hop.
 * Thread-safe; one lock, never held while the processor runs. The processor may submit, resume and read the stats. */
#pragma once
#include "muster/base/err.h"
#include "muster/dispatch/task.h"

/* Both borrow their argument for the call. */
typedef enum dispatch_result dispatch_batch_fn(void *ctx, const struct dispatch_batch *batch);
typedef enum dispatch_result dispatch_single_fn(void *ctx, const struct dispatch_task *task);

struct dispatcher;

/* Both start `options->workers` threads called `name`; the single-task form ignores `options->batch_size`. NULL means
 * that memory or threads ran out. */
struct dispatcher *dispatcher_new_batching(struct clock *clock, const char *name,
                                           const struct dispatch_options *options, dispatch_batch_fn *process,
                                           void *ctx);
struct dispatcher *dispatcher_new_single(struct clock *clock, const char *name, const struct dispatch_options *options,
                                         dispatch_single_fn *process, void *ctx);

/* Waits for the batches in flight, so cancel a blocked processor first, and hands out no more. For the owner's thread;
 * may be repeated. The other calls stay safe. */
void dispatcher_stop(struct dispatcher *dispatcher);
/* Stops, and drops what is queued. Accepts NULL. */
void dispatcher_free(struct dispatcher *dispatcher);

/* `now` is the clock's time, which the caller has read for the due time anyway. Wakes a worker only if the next work
 * moves earlier. ERR_NOMEM, or ERR_CANCELLED once stopped. */
enum err dispatcher_submit(struct dispatcher *dispatcher, const struct dispatch_task *task, mono_ms now);

/* The receiver is back: ends the shaper's pause and its back-off. */
void dispatcher_resume(struct dispatcher *dispatcher);

/* Resumes, and makes every task due until dispatcher_flush_wait returns. One flush at a time for each dispatcher. */
void dispatcher_flush_start(struct dispatcher *dispatcher);
/* True once nothing is queued or in flight; false at `deadline`, or when the dispatcher stops with tasks left. */
bool dispatcher_flush_wait(struct dispatcher *dispatcher, mono_ms deadline);

struct dispatch_stats dispatcher_stats(struct dispatcher *dispatcher);
