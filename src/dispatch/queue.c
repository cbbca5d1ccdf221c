#include "muster/dispatch/queue.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

#include "muster/base/random.h"
#include "pending.h"

/* The acceptor queue is drained at this length, which bounds the time that one drain takes. */
#define ACCEPTOR_MAX 256

/* One worker's batch; idle while its count is 0. */
struct worker {
    struct dispatch_batch batch;
    struct dispatch_task *tasks;
    mono_ms oldest;
};

/* Holds work back after a failure, for longer each time. */
struct traffic_shaper {
    struct random random;
    unsigned failures; /* in a row */
    mono_ms hold_until;
};

struct dispatch_queue {
    struct dispatch_options options;
    struct task_holder *acceptor_queue, *reprocess_queue;
    size_t acceptor_len;
    mono_ms input_due; /* the earliest due time in those two, leaving out ids that are in flight */
    struct pending pending;
    size_t blocked;      /* queued tasks whose id is in flight */
    int64_t front, back; /* the outermost places given out so far */
    struct traffic_shaper shaper;
    bool flushing;
    struct dispatch_stats stats;
    unsigned busy;
    struct worker workers[];
};

struct dispatch_queue *dispatch_queue_new(const struct dispatch_options *options)
{
    assert(options->max_pending > 0 && options->batch_size > 0 && options->workers > 0);
    struct dispatch_queue *queue = calloc(1, sizeof *queue + options->workers * sizeof(struct worker));
    if (queue == NULL)
        return NULL;
    queue->options = *options;
    queue->input_due = MONO_NEVER;
    queue->shaper.random = (struct random){options->seed};
    for (struct worker *worker = queue->workers; worker < queue->workers + options->workers; worker++) {
        worker->batch.tasks = worker->tasks = calloc(options->batch_size, sizeof *worker->tasks);
        if (worker->tasks == NULL) {
            dispatch_queue_free(queue);
            return NULL;
        }
    }
    return queue;
}

void dispatch_queue_free(struct dispatch_queue *queue)
{
    if (queue == NULL)
        return;
    pending_free(&queue->pending);
    for (unsigned i = 0; i < queue->options.workers; i++)
        free(queue->workers[i].tasks);
    free(queue);
}

static void unqueue(struct dispatch_queue *queue, struct task_holder *holder)
{
    pending_remove(&queue->pending, holder);
    queue->stats.queued--;
    queue->blocked -= holder->in_flight;
}

static void drop(struct dispatch_queue *queue, struct task_holder *holder, uint64_t *counter)
{
    ++*counter;
    unqueue(queue, holder);
    pending_release(&queue->pending, holder);
}

static void drain_input_queues(struct dispatch_queue *queue)
{
    for (struct task_holder *holder = queue->reprocess_queue; holder != NULL; holder = holder->next)
        pending_add(&queue->pending, holder);
    for (struct task_holder *holder = queue->acceptor_queue; holder != NULL; holder = holder->next)
        pending_add(&queue->pending, holder);
    queue->acceptor_queue = queue->reprocess_queue = NULL;
    queue->acceptor_len = 0;
    queue->input_due = MONO_NEVER;
}

static bool over_bound(const struct dispatch_queue *queue)
{
    return queue->stats.queued > queue->options.max_pending;
}

/* Afterwards every queued task is pending, none has expired and the bound holds. */
static void accept_and_drop(struct dispatch_queue *queue, mono_ms now)
{
    drain_input_queues(queue);
    struct task_holder *holder;
    while ((holder = pending_next_expired(&queue->pending, now)) != NULL)
        drop(queue, holder, &queue->stats.expired);
    while (over_bound(queue) && (holder = pending_next_to_shed(&queue->pending)) != NULL)
        drop(queue, holder, holder->task.sheddable ? &queue->stats.shed : &queue->stats.overflowed);
}

static void task_merge(struct dispatch_task *task, const struct dispatch_task *other)
{
    task->flags |= other->flags;
    task->sheddable = task->sheddable && other->sheddable;
    task->due = MIN(task->due, other->due);
    task->expiry = MAX(task->expiry, other->expiry);
}

static void note_input_due(struct dispatch_queue *queue, const struct task_holder *holder)
{
    if (!holder->in_flight)
        queue->input_due = MIN(queue->input_due, holder->task.due);
}

static void accept_new(struct dispatch_queue *queue, struct task_holder *holder, const struct dispatch_task *task,
                       mono_ms now)
{
    holder->task = *task;
    holder->task.id = holder->id;
    holder->place = ++queue->back;
    holder->first = (struct submission){.time = now, .serial = holder->place};
    holder->stage = STAGE_ACCEPTED;
    DL_APPEND(queue->acceptor_queue, holder);
    note_input_due(queue, holder);
    queue->stats.queued++;
    queue->blocked += holder->in_flight;
    if (++queue->acceptor_len == ACCEPTOR_MAX || over_bound(queue))
        accept_and_drop(queue, now);
}

static void accept_merged(struct dispatch_queue *queue, struct task_holder *holder, const struct dispatch_task *task)
{
    queue->stats.merged++;
    if (holder->stage == STAGE_ACCEPTED) {
        task_merge(&holder->task, task);
        note_input_due(queue, holder);
        return;
    }
    pending_remove(&queue->pending, holder);
    task_merge(&holder->task, task);
    pending_add(&queue->pending, holder);
}

/* Never gives a holder whose task has expired, which a merge would revive. */
static struct task_holder *find_live(struct dispatch_queue *queue, const struct dispatch_task *task, mono_ms now)
{
    struct task_holder *holder = pending_find(&queue->pending, task);
    if (holder == NULL || holder->stage == STAGE_NONE || holder->task.expiry > now)
        return holder;
    accept_and_drop(queue, now);
    return pending_find(&queue->pending, task);
}

enum err dispatch_queue_submit(struct dispatch_queue *queue, const struct dispatch_task *task, mono_ms now)
{
    struct task_holder *holder = find_live(queue, task, now);
    if (holder == NULL && (holder = pending_create(&queue->pending, task)) == NULL)
        return ERR_NOMEM;
    if (holder->stage == STAGE_NONE)
        accept_new(queue, holder, task, now);
    else
        accept_merged(queue, holder, task);
    return ERR_OK;
}

mono_ms dispatch_queue_next_work(const struct dispatch_queue *queue)
{
    size_t available = queue->stats.queued - queue->blocked;
    if (available == 0 || queue->busy == queue->options.workers)
        return MONO_NEVER;
    bool full = queue->options.batch_size > 1 && available >= queue->options.batch_size;
    mono_ms due = full || queue->flushing ? 0 : MIN(queue->input_due, pending_due(&queue->pending));
    return MAX(due, queue->shaper.hold_until);
}

static void fill_batch(struct dispatch_queue *queue, struct worker *worker, mono_ms now)
{
    worker->oldest = MONO_NEVER;
    struct task_holder *holder;
    while (worker->batch.count < queue->options.batch_size &&
           (holder = pending_next_to_send(&queue->pending, now)) != NULL) {
        unqueue(queue, holder);
        holder->in_flight = true;
        holder->first_in_flight = holder->first;
        worker->tasks[worker->batch.count++] = holder->task;
        worker->oldest = MIN(worker->oldest, holder->first.time);
    }
}

const struct dispatch_batch *dispatch_queue_take(struct dispatch_queue *queue, mono_ms now)
{
    accept_and_drop(queue, now);
    if (dispatch_queue_next_work(queue) > now)
        return NULL;
    struct worker *worker = queue->workers;
    while (worker->batch.count > 0)
        worker++;
    fill_batch(queue, worker, now);
    queue->busy++;
    queue->stats.in_flight += worker->batch.count;
    return &worker->batch;
}

static void reprocess(struct dispatch_queue *queue, struct task_holder *holder, const struct dispatch_task *task,
                      mono_ms now)
{
    if (holder->stage == STAGE_NONE) {
        holder->task = *task;
    } else {
        unqueue(queue, holder);
        task_merge(&holder->task, task);
        queue->stats.merged++;
    }
    holder->task.due = MIN(holder->task.due, now);
    holder->first = holder->first_in_flight;
    holder->place = --queue->front;
    holder->stage = STAGE_ACCEPTED;
    DL_PREPEND(queue->reprocess_queue, holder);
    note_input_due(queue, holder);
    queue->stats.queued++;
}

/* A newer task with the same id may now be sent. */
static struct task_holder *end_flight(struct dispatch_queue *queue, const struct dispatch_task *task)
{
    struct task_holder *holder = OWNER_OF(task->id, struct task_holder, id);
    holder->in_flight = false;
    if (holder->stage == STAGE_BLOCKED) {
        queue->blocked--;
        pending_remove(&queue->pending, holder);
        pending_add(&queue->pending, holder);
    }
    return holder;
}

static void hold_back(struct traffic_shaper *shaper, mono_ms pause, mono_ms ceiling, mono_ms now)
{
    for (unsigned i = 0; i < shaper->failures && pause < ceiling; i++)
        pause *= 2;
    pause = MIN(pause, ceiling);
    mono_ms until = now + random_between(&shaper->random, pause - pause / 2, pause);
    shaper->hold_until = MAX(shaper->hold_until, until);
    shaper->failures++;
}

static void shape_traffic(struct dispatch_queue *queue, enum dispatch_result result, mono_ms now)
{
    const struct dispatch_backoff *backoff = &queue->options.backoff;
    if (result == DISPATCH_SUCCESS)
        dispatch_queue_resume(queue);
    else if (result == DISPATCH_CONGESTION)
        hold_back(&queue->shaper, backoff->congestion_delay, backoff->ceiling, now);
    else if (result == DISPATCH_TRANSIENT_ERROR)
        hold_back(&queue->shaper, backoff->transient_delay, backoff->ceiling, now);
}

void dispatch_queue_finish(struct dispatch_queue *queue, const struct dispatch_batch *batch,
                           enum dispatch_result result, mono_ms now)
{
    accept_and_drop(queue, now);
    bool retry = result == DISPATCH_CONGESTION || result == DISPATCH_TRANSIENT_ERROR;
    /* Last first, since each retry goes in front of the one before. */
    for (size_t i = batch->count; i-- > 0;) {
        const struct dispatch_task *task = &batch->tasks[i];
        struct task_holder *holder = end_flight(queue, task);
        if (retry && task->expiry > now)
            reprocess(queue, holder, task, now);
        else if (retry)
            queue->stats.expired++;
        pending_release(&queue->pending, holder);
    }
    queue->stats.results[result] += batch->count;
    queue->stats.in_flight -= batch->count;
    queue->busy--;
    ((struct worker *)batch)->batch.count = 0;
    shape_traffic(queue, result, now);
    if (over_bound(queue))
        accept_and_drop(queue, now);
}

void dispatch_queue_resume(struct dispatch_queue *queue)
{
    queue->shaper.failures = 0;
    queue->shaper.hold_until = 0;
}

void dispatch_queue_set_flushing(struct dispatch_queue *queue, bool flushing)
{
    queue->flushing = flushing;
}

struct dispatch_stats dispatch_queue_stats(struct dispatch_queue *queue, mono_ms now)
{
    accept_and_drop(queue, now);
    struct dispatch_stats stats = queue->stats;
    stats.oldest = pending_oldest(&queue->pending);
    for (const struct worker *worker = queue->workers; worker < queue->workers + queue->options.workers; worker++)
        if (worker->batch.count > 0)
            stats.oldest = MIN(stats.oldest, worker->oldest);
    return stats;
}
