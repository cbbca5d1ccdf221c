#include "muster/schedule/scheduler.h"

#include <assert.h>
#include <stdlib.h>

#include "muster/base/hash.h"
#include "muster/base/heap.h"
#include "muster/base/log.h"
#include "muster/base/threads.h"

struct scheduled {
    struct scheduler *scheduler;
    struct schedule schedule;
    mono_ms when;           /* of the next run, or of the one in progress unless `moved` */
    struct heap_node place; /* in the heap unless running, or `when` is never */
    bool running;
    bool moved;     /* during this run */
    bool cancelled; /* so the last run cannot move it back in */
    bool abandoned; /* cancelled by its own run, so the worker frees it */
    pthread_t runner;
    struct scheduled *prev, *next;
};

struct scheduler {
    struct clock *clock;
    struct threads threads;

    pthread_mutex_t lock;   /* guards everything below, and the tasks */
    pthread_cond_t alarm;   /* the one idle worker that watches the time waits here */
    pthread_cond_t standby; /* the other idle workers wait here */
    pthread_cond_t run_ended;
    struct scheduled *tasks;
    struct heap heap;
    int64_t serial; /* tasks of one time run in the order they were scheduled */
    bool watching;
    mono_ms watch_until;
    bool stopped;
};

static mono_ms now_of(struct scheduler *scheduler)
{
    return clock_read(scheduler->clock).mono;
}

/* Saturates, so that a delay of MONO_NEVER stays never. */
static mono_ms time_after(mono_ms time, mono_ms delay)
{
    return delay > MONO_NEVER - time ? MONO_NEVER : time + delay;
}

static void task_set_time(struct scheduled *task, mono_ms when)
{
    struct scheduler *scheduler = task->scheduler;
    task->when = when;
    task->moved = task->running;
    heap_remove(&scheduler->heap, &task->place);
    if (task->running || when == MONO_NEVER)
        return;
    heap_add(&scheduler->heap, &task->place, when, scheduler->serial++);
    if (scheduler->watching && when < scheduler->watch_until)
        pthread_cond_signal(&scheduler->alarm);
}

mono_ms schedule_next(enum schedule_kind kind, mono_ms period, mono_ms due, mono_ms now)
{
    if (kind == SCHEDULE_FIXED_RATE)
        return time_after(now, period - (now - due) % period);
    return kind == SCHEDULE_FIXED_DELAY ? time_after(now, period) : MONO_NEVER;
}

static void task_free(struct scheduled *task)
{
    heap_remove(&task->scheduler->heap, &task->place);
    DL_DELETE(task->scheduler->tasks, task);
    free(task);
}

static void schedule_call(const struct schedule *schedule)
{
    static struct log_limit limit;
    struct errmsg why;
    why.text[0] = '\0';
    if (schedule->run(schedule->ctx, &why) != ERR_OK)
        log_limited(&limit, LOG_LEVEL_WARN, "task %s failed: %s", schedule->name, why.text);
}

static void worker_run(struct scheduler *scheduler, struct scheduled *task)
{
    heap_remove(&scheduler->heap, &task->place);
    task->running = true;
    task->runner = pthread_self();
    if (!scheduler->watching)
        pthread_cond_signal(&scheduler->standby);
    pthread_mutex_unlock(&scheduler->lock);
    schedule_call(&task->schedule);
    pthread_mutex_lock(&scheduler->lock);
    task->running = false;
    if (task->abandoned)
        task_free(task);
    else if (task->moved)
        task_set_time(task, task->when);
    else
        task_set_time(task, schedule_next(task->schedule.kind, task->schedule.period, task->when, now_of(scheduler)));
    pthread_cond_broadcast(&scheduler->run_ended);
}

static void worker_sleep(struct scheduler *scheduler)
{
    if (scheduler->watching) {
        pthread_cond_wait(&scheduler->standby, &scheduler->lock);
        return;
    }
    scheduler->watching = true;
    scheduler->watch_until = heap_first_key(&scheduler->heap);
    scheduler->clock->wait(scheduler->clock, &scheduler->alarm, &scheduler->lock, scheduler->watch_until);
    scheduler->watching = false;
}

static void *worker_main(void *ctx)
{
    struct scheduler *scheduler = ctx;
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->stopped) {
        struct heap_node *first = scheduler->heap.first;
        if (first != NULL && first->key <= now_of(scheduler))
            worker_run(scheduler, OWNER_OF(first, struct scheduled, place));
        else
            worker_sleep(scheduler);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

struct scheduler *scheduler_new(struct clock *clock, const char *name, unsigned workers)
{
    assert(workers > 0);
    struct scheduler *scheduler = malloc(sizeof *scheduler);
    if (scheduler == NULL)
        return NULL;
    *scheduler = (struct scheduler){
        .clock = clock,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .alarm = PTHREAD_COND_INITIALIZER,
        .standby = PTHREAD_COND_INITIALIZER,
        .run_ended = PTHREAD_COND_INITIALIZER,
    };
    if (threads_start(&scheduler->threads, name, workers, worker_main, scheduler))
        return scheduler;
    scheduler_free(scheduler);
    return NULL;
}

void scheduler_stop(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    scheduler->stopped = true;
    pthread_cond_signal(&scheduler->alarm);
    pthread_cond_broadcast(&scheduler->standby);
    pthread_mutex_unlock(&scheduler->lock);
    threads_join(&scheduler->threads);
}

void scheduler_free(struct scheduler *scheduler)
{
    if (scheduler == NULL)
        return;
    scheduler_stop(scheduler);
    struct scheduled *task, *next;
    DL_FOREACH_SAFE(scheduler->tasks, task, next)
        free(task);
    pthread_cond_destroy(&scheduler->run_ended);
    pthread_cond_destroy(&scheduler->standby);
    pthread_cond_destroy(&scheduler->alarm);
    pthread_mutex_destroy(&scheduler->lock);
    free(scheduler);
}

struct scheduled *scheduler_add(struct scheduler *scheduler, const struct schedule *schedule)
{
    assert(schedule->kind == SCHEDULE_ONCE || schedule->period > 0);
    struct scheduled *task = malloc(sizeof *task);
    if (task == NULL)
        return NULL;
    *task = (struct scheduled){.scheduler = scheduler, .schedule = *schedule};
    pthread_mutex_lock(&scheduler->lock);
    DL_APPEND(scheduler->tasks, task);
    task_set_time(task, time_after(now_of(scheduler), schedule->delay));
    pthread_mutex_unlock(&scheduler->lock);
    return task;
}

void scheduler_move(struct scheduled *task, mono_ms when)
{
    struct scheduler *scheduler = task->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    if (!task->cancelled)
        task_set_time(task, when);
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_cancel(struct scheduled *task)
{
    if (task == NULL)
        return;
    struct scheduler *scheduler = task->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    task_set_time(task, MONO_NEVER);
    task->cancelled = true;
    task->abandoned = task->running && pthread_equal(task->runner, pthread_self());
    if (!task->abandoned) {
        while (task->running)
            pthread_cond_wait(&scheduler->run_ended, &scheduler->lock);
        task_free(task);
    }
    pthread_mutex_unlock(&scheduler->lock);
}
