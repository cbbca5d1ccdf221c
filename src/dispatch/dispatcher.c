#include "muster/dispatch/dispatcher.h"

#include <stdlib.h>

#include "muster/base/threads.h"
#include "muster/dispatch/queue.h"

#define NOBODY_ASLEEP INT64_MIN

struct processor {
    dispatch_batch_fn *batch; /* one of these two */
    dispatch_single_fn *single;
    void *ctx;
};

struct dispatcher {
    struct clock *clock;
    struct processor processor;
    struct threads threads;

    pthread_mutex_t lock; /* guards everything below */
    pthread_cond_t work;  /* idle workers wait here */
    pthread_cond_t idle;  /* a flush waits here for a worker to run out of work */
    struct dispatch_queue *queue;
    mono_ms wake_at; /* every idle worker looks again by this time */
    bool stopped;
};

static mono_ms now_of(struct dispatcher *dispatcher)
{
    return clock_read(dispatcher->clock).mono;
}

/* True if idle workers would sleep past the next work; the caller must then wake them. */
static bool claim_wake_up(struct dispatcher *dispatcher)
{
    if (dispatch_queue_next_work(dispatcher->queue) >= dispatcher->wake_at)
        return false;
    dispatcher->wake_at = NOBODY_ASLEEP;
    return true;
}

/* Waking after the unlock spares the worker a second sleep, on the lock. */
static void unlock_and_wake(struct dispatcher *dispatcher)
{
    bool wake = claim_wake_up(dispatcher);
    pthread_mutex_unlock(&dispatcher->lock);
    if (wake)
        pthread_cond_broadcast(&dispatcher->work);
}

static void worker_process(struct dispatcher *dispatcher, const struct dispatch_batch *batch)
{
    const struct processor *processor = &dispatcher->processor;
    unlock_and_wake(dispatcher);
    enum dispatch_result result = processor->batch != NULL ? processor->batch(processor->ctx, batch)
                                                           : processor->single(processor->ctx, batch->tasks);
    pthread_mutex_lock(&dispatcher->lock);
    dispatch_queue_finish(dispatcher->queue, batch, result, now_of(dispatcher));
}

static void worker_sleep(struct dispatcher *dispatcher)
{
    if (claim_wake_up(dispatcher))
        pthread_cond_broadcast(&dispatcher->work);
    pthread_cond_broadcast(&dispatcher->idle);
    dispatcher->wake_at = dispatch_queue_next_work(dispatcher->queue);
    dispatcher->clock->wait(dispatcher->clock, &dispatcher->work, &dispatcher->lock, dispatcher->wake_at);
}

static void *worker_main(void *ctx)
{
    struct dispatcher *dispatcher = ctx;
    pthread_mutex_lock(&dispatcher->lock);
    while (!dispatcher->stopped) {
        const struct dispatch_batch *batch = dispatch_queue_take(dispatcher->queue, now_of(dispatcher));
        if (batch != NULL)
            worker_process(dispatcher, batch);
        else
            worker_sleep(dispatcher);
    }
    pthread_mutex_unlock(&dispatcher->lock);
    return NULL;
}

static struct dispatcher *dispatcher_new(struct clock *clock, const char *name, const struct dispatch_options *options,
                                         struct processor processor)
{
    struct dispatcher *dispatcher = malloc(sizeof *dispatcher);
    if (dispatcher == NULL)
        return NULL;
    *dispatcher = (struct dispatcher){
        .clock = clock,
        .processor = processor,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work = PTHREAD_COND_INITIALIZER,
        .idle = PTHREAD_COND_INITIALIZER,
        .queue = dispatch_queue_new(options),
        .wake_at = NOBODY_ASLEEP,
    };
    if (dispatcher->queue != NULL &&
        threads_start(&dispatcher->threads, name, options->workers, worker_main, dispatcher))
        return dispatcher;
    dispatcher_free(dispatcher);
    return NULL;
}

struct dispatcher *dispatcher_new_batching(struct clock *clock, const char *name,
                                           const struct dispatch_options *options, dispatch_batch_fn *process,
                                           void *ctx)
{
    return dispatcher_new(clock, name, options, (struct processor){.batch = process, .ctx = ctx});
}

struct dispatcher *dispatcher_new_single(struct clock *clock, const char *name, const struct dispatch_options *options,
                                         dispatch_single_fn *process, void *ctx)
{
    struct dispatch_options single = *options;
    single.batch_size = 1;
    return dispatcher_new(clock, name, &single, (struct processor){.single = process, .ctx = ctx});
}

void dispatcher_stop(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->lock);
    dispatcher->stopped = true;
    pthread_cond_broadcast(&dispatcher->work);
    pthread_cond_broadcast(&dispatcher->idle);
    pthread_mutex_unlock(&dispatcher->lock);
    threads_join(&dispatcher->threads);
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    if (dispatcher == NULL)
        return;
    dispatcher_stop(dispatcher);
    dispatch_queue_free(dispatcher->queue);
    pthread_cond_destroy(&dispatcher->idle);
    pthread_cond_destroy(&dispatcher->work);
    pthread_mutex_destroy(&dispatcher->lock);
    free(dispatcher);
}

enum err dispatcher_submit(struct dispatcher *dispatcher, const struct dispatch_task *task, mono_ms now)
{
    pthread_mutex_lock(&dispatcher->lock);
    enum err rc = dispatcher->stopped ? ERR_CANCELLED : dispatch_queue_submit(dispatcher->queue, task, now);
    unlock_and_wake(dispatcher);
    return rc;
}

void dispatcher_resume(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->lock);
    dispatch_queue_resume(dispatcher->queue);
    unlock_and_wake(dispatcher);
}

void dispatcher_flush_start(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->lock);
    dispatch_queue_resume(dispatcher->queue);
    dispatch_queue_set_flushing(dispatcher->queue, true);
    unlock_and_wake(dispatcher);
}

static bool is_empty(struct dispatcher *dispatcher)
{
    struct dispatch_stats stats = dispatch_queue_stats(dispatcher->queue, now_of(dispatcher));
    return stats.queued == 0 && stats.in_flight == 0;
}

bool dispatcher_flush_wait(struct dispatcher *dispatcher, mono_ms deadline)
{
    pthread_mutex_lock(&dispatcher->lock);
    bool empty;
    while (!(empty = is_empty(dispatcher)) && !dispatcher->stopped && now_of(dispatcher) < deadline)
        dispatcher->clock->wait(dispatcher->clock, &dispatcher->idle, &dispatcher->lock, deadline);
    dispatch_queue_set_flushing(dispatcher->queue, false);
    pthread_mutex_unlock(&dispatcher->lock);
    return empty;
}

struct dispatch_stats dispatcher_stats(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->lock);
    struct dispatch_stats stats = dispatch_queue_stats(dispatcher->queue, now_of(dispatcher));
    pthread_mutex_unlock(&dispatcher->lock);
    return stats;
}
