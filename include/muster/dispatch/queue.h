/* queue.h: the dispatcher's logic. A task goes through these:
 *
 *   acceptor queue    new tasks
 *   reprocess queue   tasks that failed and are tried again
 *   pending tasks     both, merged by id and in processing order: new tasks at the back, retries at the front
 *   work queue        the tasks that are due, in that order; an idle worker pulls a batch from it
 *
 * A batch goes as soon as any task is due or a full batch is pending, unless the traffic shaper holds it back. A task
 * waits while its id is in flight. At the bound the oldest sheddable task is dropped, even the new one, or
 * else the oldest of all; a merge drops nothing. Each task costs one allocation and amortised O(log n) time.
 *
 * No threads, locks, clock or system randomness: the same calls give the same results. `now` is never negative. */
#pragma once
#include "muster/base/err.h"
#include "muster/dispatch/task.h"

struct dispatch_queue;

/* NULL means out of memory. */
struct dispatch_queue *dispatch_queue_new(const struct dispatch_options *options);
void dispatch_queue_free(struct dispatch_queue *queue); /* batches in flight too; accepts NULL */

/* The only later call that allocates. After ERR_NOMEM nothing has changed. */
enum err dispatch_queue_submit(struct dispatch_queue *queue, const struct dispatch_task *task, mono_ms now);

/* When dispatch_queue_take is next worth calling: possibly in the past, and MONO_NEVER if nothing is queued or every
 * worker is busy. O(1). Any other call may change the answer. */
mono_ms dispatch_queue_next_work(const struct dispatch_queue *queue);

/* Work for one idle worker, valid until it is finished. After NULL, the next work is later than `now`. */
const struct dispatch_batch *dispatch_queue_take(struct dispatch_queue *queue, mono_ms now);

/* Retries are due at once, keep their order and their age, and merge with newer tasks of the same id. */
void dispatch_queue_finish(struct dispatch_queue *queue, const struct dispatch_batch *batch,
                           enum dispatch_result result, mono_ms now);

/* The receiver is back: ends the shaper's pause and its back-off. */
void dispatch_queue_resume(struct dispatch_queue *queue);

/* While this is on, no task waits for its due time. The shaper still applies. */
void dispatch_queue_set_flushing(struct dispatch_queue *queue, bool flushing);

/* Drops what has expired first. */
struct dispatch_stats dispatch_queue_stats(struct dispatch_queue *queue, mono_ms now);
