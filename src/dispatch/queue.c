#include "muster/dispatch/queue.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

#include "pending.h"
#include "shaper.h"

/* The acceptor queue is drained at this length, so that no call inherits much of the work that submissions put off. */
#define ACCEPTOR_MAX 256

/* One worker's batch; idle while its count is 0. */
struct slot {
    struct dispatch_batch batch;
    struct dispatch_task *tasks;
    mono_ms oldest;
};

struct dispatch_queue {
    struct dispatch_options options;
    struct entry *acceptor, *reprocess;
    size_t acceptor_len;
    mono_ms intake_due; /* the earliest due time in those two, leaving out ids that are in flight */
    struct pending pending;
    size_t blocked;      /* queued tasks whose id is in flight */
    int64_t front, back; /* the outermost places given out so far */
    struct shaper shaper;
    bool flushing;
    struct dispatch_stats stats;
    unsigned busy;
    struct slot slots[];
};

struct dispatch_queue *dispatch_queue_new(const struct dispatch_options *options)
{
    assert(options->max_pending > 0 && options->batch_size > 0 && options->workers > 0);
    struct dispatch_queue *queue = calloc(1, sizeof *queue + options->workers * sizeof(struct slot));
    if (queue == NULL)
        return NULL;
    queue->options = *options;
    queue->intake_due = MONO_NEVER;
    queue->shaper = (struct shaper){.backoff = options->backoff, .random = {options->seed}};
    for (struct slot *slot = queue->slots; slot < queue->slots + options->workers; slot++) {
        slot->batch.tasks = slot->tasks = calloc(options->batch_size, sizeof *slot->tasks);
        if (slot->tasks == NULL) {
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
        free(queue->slots[i].tasks);
    free(queue);
}

static void unqueue(struct dispatch_queue *queue, struct entry *entry)
{
    pending_unfile(&queue->pending, entry);
    queue->stats.queued--;
    queue->blocked -= entry->in_flight;
}

static void drop(struct dispatch_queue *queue, struct entry *entry, uint64_t *counter)
{
    ++*counter;
    unqueue(queue, entry);
    pending_release(&queue->pending, entry);
}

static void drain_intake(struct dispatch_queue *queue)
{
    for (struct entry *entry = queue->reprocess; entry != NULL; entry = entry->next)
        pending_file(&queue->pending, entry);
    for (struct entry *entry = queue->acceptor; entry != NULL; entry = entry->next)
        pending_file(&queue->pending, entry);
    queue->acceptor = queue->reprocess = NULL;
    queue->acceptor_len = 0;
    queue->intake_due = MONO_NEVER;
}

static bool over_bound(const struct dispatch_queue *queue)
{
    return queue->stats.queued > queue->options.max_pending;
}

/* Afterwards every queued task is filed, none has expired and the bound holds. */
static void settle(struct dispatch_queue *queue, mono_ms now)
{
    drain_intake(queue);
    struct entry *entry;
    while ((entry = pending_next_expired(&queue->pending, now)) != NULL)
        drop(queue, entry, &queue->stats.expired);
    while (over_bound(queue) && (entry = pending_next_to_shed(&queue->pending)) != NULL)
        drop(queue, entry, entry->task.sheddable ? &queue->stats.shed : &queue->stats.overflowed);
}

static void task_merge(struct dispatch_task *task, const struct dispatch_task *other)
{
    task->flags |= other->flags;
    task->sheddable = task->sheddable && other->sheddable;
    task->due = MIN(task->due, other->due);
    task->expiry = MAX(task->expiry, other->expiry);
}

static void note_intake_due(struct dispatch_queue *queue, const struct entry *entry)
{
    if (!entry->in_flight)
        queue->intake_due = MIN(queue->intake_due, entry->task.due);
}

static void accept_new(struct dispatch_queue *queue, struct entry *entry, const struct dispatch_task *task, mono_ms now)
{
    entry->task = *task;
    entry->task.id = entry->id;
    entry->place = ++queue->back;
    entry->first = (struct submission){.time = now, .serial = entry->place};
    entry->stage = STAGE_INTAKE;
    DL_APPEND(queue->acceptor, entry);
    note_intake_due(queue, entry);
    queue->stats.queued++;
    queue->blocked += entry->in_flight;
    if (++queue->acceptor_len == ACCEPTOR_MAX || over_bound(queue))
        settle(queue, now);
}

static void accept_merged(struct dispatch_queue *queue, struct entry *entry, const struct dispatch_task *task)
{
    queue->stats.merged++;
    if (entry->stage == STAGE_INTAKE) {
        task_merge(&entry->task, task);
        note_intake_due(queue, entry);
        return;
    }
    pending_unfile(&queue->pending, entry);
    task_merge(&entry->task, task);
    pending_file(&queue->pending, entry);
}

/* Never gives an entry whose task has expired, which a merge would revive. */
static struct entry *find_live(struct dispatch_queue *queue, const struct dispatch_task *task, mono_ms now)
{
    struct entry *entry = pending_find(&queue->pending, task);
    if (entry == NULL || entry->stage == STAGE_NONE || entry->task.expiry > now)
        return entry;
    settle(queue, now);
    return pending_find(&queue->pending, task);
}

enum err dispatch_queue_submit(struct dispatch_queue *queue, const struct dispatch_task *task, mono_ms now)
{
    struct entry *entry = find_live(queue, task, now);
    if (entry == NULL && (entry = pending_create(&queue->pending, task)) == NULL)
        return ERR_NOMEM;
    if (entry->stage == STAGE_NONE)
        accept_new(queue, entry, task, now);
    else
        accept_merged(queue, entry, task);
    return ERR_OK;
}

mono_ms dispatch_queue_next_work(const struct dispatch_queue *queue)
{
    size_t available = queue->stats.queued - queue->blocked;
    if (available == 0 || queue->busy == queue->options.workers)
        return MONO_NEVER;
    bool full = queue->options.batch_size > 1 && available >= queue->options.batch_size;
    mono_ms due = full || queue->flushing ? 0 : MIN(queue->intake_due, pending_due(&queue->pending));
    return MAX(due, queue->shaper.hold_until);
}

static void slot_fill(struct dispatch_queue *queue, struct slot *slot, mono_ms now)
{
    slot->oldest = MONO_NEVER;
    struct entry *entry;
    while (slot->batch.count < queue->options.batch_size &&
           (entry = pending_next_to_send(&queue->pending, now)) != NULL) {
        unqueue(queue, entry);
        entry->in_flight = true;
        entry->first_in_flight = entry->first;
        slot->tasks[slot->batch.count++] = entry->task;
        slot->oldest = MIN(slot->oldest, entry->first.time);
    }
}

const struct dispatch_batch *dispatch_queue_take(struct dispatch_queue *queue, mono_ms now)
{
    settle(queue, now);
    if (dispatch_queue_next_work(queue) > now)
        return NULL;
    struct slot *slot = queue->slots;
    while (slot->batch.count > 0)
        slot++;
    slot_fill(queue, slot, now);
    queue->busy++;
    queue->stats.in_flight += slot->batch.count;
    return &slot->batch;
}

static void reprocess(struct dispatch_queue *queue, struct entry *entry, const struct dispatch_task *task, mono_ms now)
{
    if (entry->stage == STAGE_NONE) {
        entry->task = *task;
    } else {
        unqueue(queue, entry);
        task_merge(&entry->task, task);
        queue->stats.merged++;
    }
    entry->task.due = MIN(entry->task.due, now);
    entry->first = entry->first_in_flight;
    entry->place = --queue->front;
    entry->stage = STAGE_INTAKE;
    DL_PREPEND(queue->reprocess, entry);
    note_intake_due(queue, entry);
    queue->stats.queued++;
}

/* Ends the flight of the task's id, which frees any newer task to go. */
static struct entry *land(struct dispatch_queue *queue, const struct dispatch_task *task)
{
    struct entry *entry = OWNER_OF(task->id, struct entry, id);
    entry->in_flight = false;
    if (entry->stage == STAGE_BLOCKED) {
        queue->blocked--;
        pending_unfile(&queue->pending, entry);
        pending_file(&queue->pending, entry);
    }
    return entry;
}

void dispatch_queue_finish(struct dispatch_queue *queue, const struct dispatch_batch *batch,
                           enum dispatch_result result, mono_ms now)
{
    settle(queue, now);
    bool retry = result == DISPATCH_CONGESTION || result == DISPATCH_TRANSIENT_ERROR;
    /* Last first, since each retry goes in front of the one before. */
    for (size_t i = batch->count; i-- > 0;) {
        const struct dispatch_task *task = &batch->tasks[i];
        struct entry *entry = land(queue, task);
        if (retry && task->expiry > now)
            reprocess(queue, entry, task, now);
        else if (retry)
            queue->stats.expired++;
        pending_release(&queue->pending, entry);
    }
    queue->stats.results[result] += batch->count;
    queue->stats.in_flight -= batch->count;
    queue->busy--;
    ((struct slot *)batch)->batch.count = 0;
    shaper_record(&queue->shaper, result, now);
    if (over_bound(queue))
        settle(queue, now);
}

void dispatch_queue_resume(struct dispatch_queue *queue)
{
    shaper_reset(&queue->shaper);
}

void dispatch_queue_set_flushing(struct dispatch_queue *queue, bool flushing)
{
    queue->flushing = flushing;
}

struct dispatch_stats dispatch_queue_stats(struct dispatch_queue *queue, mono_ms now)
{
    settle(queue, now);
    struct dispatch_stats stats = queue->stats;
    stats.oldest = pending_oldest(&queue->pending);
    for (const struct slot *slot = queue->slots; slot < queue->slots + queue->options.workers; slot++)
        if (slot->batch.count > 0)
            stats.oldest = MIN(stats.oldest, slot->oldest);
    return stats;
}
