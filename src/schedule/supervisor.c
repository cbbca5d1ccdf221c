/* A supervised task is two scheduled ones. Its alarm, on a thread that no run can block, starts runs and times them
 * out. Its job does the running. The supervisor's lock comes before a scheduler's and a cancel token's. */
#include "muster/schedule/supervisor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "muster/base/hash.h"
#include "muster/base/text.h"
#include "muster/schedule/scheduler.h"

enum run_phase {
    PHASE_IDLE,    /* the alarm starts the next run */
    PHASE_QUEUED,  /* the alarm gives up waiting for a worker */
    PHASE_RUNNING, /* the alarm times the run out */
    PHASE_OVERDUE, /* cancelled, but still running: the alarm rejects the next run */
};

struct task {
    struct supervisor *supervisor;
    struct supervised spec; /* its name and interval are unused: those in `status` count */
    struct task_status status;
    enum run_phase phase;
    bool triggered; /* during this run */
    mono_ms alarm_at;
    mono_ms due_at; /* of the last run */
    struct scheduled *alarm, *job;
    struct scheduler *own_worker;
    struct cancel cancel;
    struct task *prev, *next;
};

struct supervisor {
    struct clock *clock;
    struct scheduler *timers, *pool;

    pthread_mutex_t lock; /* guards everything below, and the tasks */
    struct task *tasks;
    size_t count;
    bool stopped;
};

static mono_ms task_now(const struct task *task)
{
    struct clock *clock = task->supervisor->clock;
    return clock_read(clock).mono;
}

static mono_ms task_timeout(const struct task *task)
{
    return task->spec.timeout > 0 ? task->spec.timeout : task->status.interval;
}

static void task_enter_until(struct task *task, enum run_phase phase, mono_ms alarm_at)
{
    task->phase = phase;
    task->alarm_at = alarm_at;
    scheduler_move(task->alarm, alarm_at);
}

static void task_enter(struct task *task, enum run_phase phase, mono_ms alarm_in)
{
    task_enter_until(task, phase, task_now(task) + alarm_in);
}

static void task_queue(struct task *task, mono_ms due_at)
{
    task->due_at = due_at;
    task->triggered = false;
    task_enter(task, PHASE_QUEUED, task_timeout(task));
    scheduler_move(task->job, task_now(task));
}

static void task_back_off(struct task *task)
{
    mono_ms ceiling = MAX(task->status.interval, task_timeout(task) * task->spec.backoff_bound);
    task->status.delay = MIN(task->status.delay * 2, ceiling);
}

static void task_time_out(struct task *task)
{
    err_write(&task->status.last_error, "timed out after %" PRId64 " ms", task_timeout(task));
    task_back_off(task);
    task->status.timeouts++;
    task_enter(task, PHASE_OVERDUE, task->status.delay);
    cancel_request(&task->cancel);
}

static void task_reject(struct task *task, const char *reason, enum run_phase phase)
{
    err_write(&task->status.last_error, "not started: %s", reason);
    task->status.rejections++;
    task_enter(task, phase, task->status.delay);
}

static enum err task_on_alarm(struct task *task, struct errmsg *why)
{
    switch (task->phase) {
    case PHASE_IDLE:
        task_queue(task, task->alarm_at);
        return ERR_OK;
    case PHASE_QUEUED:
        task_reject(task, "no worker was free", PHASE_IDLE);
        break;
    case PHASE_RUNNING:
        task_time_out(task);
        break;
    case PHASE_OVERDUE:
        task_reject(task, "the last run has not returned", PHASE_OVERDUE);
        break;
    }
    *why = task->status.last_error;
    return ERR_TIMEOUT;
}

/* The scheduler logs the errors that alarms and jobs return, outside our lock. */
static enum err alarm_main(void *ctx, struct errmsg *why)
{
    struct task *task = ctx;
    pthread_mutex_lock(&task->supervisor->lock);
    /* The alarm may have been moved while it waited for the lock. */
    bool current = !task->supervisor->stopped && task_now(task) >= task->alarm_at;
    enum err rc = current ? task_on_alarm(task, why) : ERR_OK;
    pthread_mutex_unlock(&task->supervisor->lock);
    return rc;
}

static bool run_begin(struct task *task)
{
    pthread_mutex_lock(&task->supervisor->lock);
    bool wanted = !task->supervisor->stopped && task->phase == PHASE_QUEUED;
    if (wanted) {
        cancel_reset(&task->cancel);
        task_enter(task, PHASE_RUNNING, task_timeout(task));
    }
    pthread_mutex_unlock(&task->supervisor->lock);
    return wanted;
}

static void run_record(struct task *task, enum err rc, const struct errmsg *why)
{
    if (rc == ERR_OK) {
        task->status.successes++;
        task->status.delay = task->status.interval;
    } else {
        task->status.failures++;
        task->status.last_error = *why;
        if (task->spec.back_off_on_failure)
            task_back_off(task);
    }
    enum schedule_kind kind = rc == ERR_OK && task->spec.fixed_rate ? SCHEDULE_FIXED_RATE : SCHEDULE_FIXED_DELAY;
    task_enter_until(task, PHASE_IDLE, schedule_next(kind, task->status.delay, task->due_at, task_now(task)));
}

/* A run that was cancelled has been counted already, or was cut short by the stop: its result is ignored. */
static enum err run_end(struct task *task, enum err rc, const struct errmsg *why)
{
    pthread_mutex_lock(&task->supervisor->lock);
    bool counts = task->phase == PHASE_RUNNING && !task->supervisor->stopped;
    if (counts)
        run_record(task, rc, why);
    task->phase = PHASE_IDLE;
    if (task->triggered)
        task_queue(task, task_now(task));
    pthread_mutex_unlock(&task->supervisor->lock);
    return counts ? rc : ERR_OK;
}

static enum err job_main(void *ctx, struct errmsg *why)
{
    struct task *task = ctx;
    if (!run_begin(task))
        return ERR_OK;
    enum err rc = task->spec.run(task->spec.ctx, &task->cancel, why);
    if (rc != ERR_OK && text_is_empty(why->text))
        err_write(why, "no reason given");
    return run_end(task, rc, why);
}

/* The task has never been started, or the supervisor has stopped. */
static void task_free(struct task *task)
{
    scheduler_cancel(task->alarm);
    scheduler_cancel(task->job);
    scheduler_free(task->own_worker);
    cancel_destroy(&task->cancel);
    free(task);
}

static struct scheduled *task_attach(struct task *task, struct scheduler *scheduler,
                                     enum err (*run)(void *ctx, struct errmsg *why))
{
    struct schedule unset = {.name = task->status.name, .delay = MONO_NEVER, .run = run, .ctx = task};
    return scheduler != NULL ? scheduler_add(scheduler, &unset) : NULL;
}

static struct task *task_new(struct supervisor *supervisor, const struct supervised *spec)
{
    struct task *task = malloc(sizeof *task);
    if (task == NULL)
        return NULL;
    *task = (struct task){.supervisor = supervisor, .spec = *spec};
    text_copy(task->status.name, sizeof task->status.name, spec->name);
    task->status.interval = task->status.delay = spec->interval;
    cancel_init(&task->cancel);
    if (spec->own_worker)
        task->own_worker = scheduler_new(supervisor->clock, spec->name, 1);
    task->job = task_attach(task, spec->own_worker ? task->own_worker : supervisor->pool, job_main);
    task->alarm = task_attach(task, supervisor->timers, alarm_main);
    if (task->job != NULL && task->alarm != NULL)
        return task;
    task_free(task);
    return NULL;
}

struct supervisor *supervisor_new(struct clock *clock, unsigned workers)
{
    struct supervisor *supervisor = malloc(sizeof *supervisor);
    if (supervisor == NULL)
        return NULL;
    *supervisor = (struct supervisor){.clock = clock, .lock = PTHREAD_MUTEX_INITIALIZER};
    supervisor->timers = scheduler_new(clock, "task-timer", 1);
    supervisor->pool = scheduler_new(clock, "task-worker", workers);
    if (supervisor->timers != NULL && supervisor->pool != NULL)
        return supervisor;
    scheduler_free(supervisor->timers);
    scheduler_free(supervisor->pool);
    free(supervisor);
    return NULL;
}

void supervisor_stop(struct supervisor *supervisor)
{
    struct task *task;
    pthread_mutex_lock(&supervisor->lock);
    supervisor->stopped = true; /* which also freezes the list */
    DL_FOREACH(supervisor->tasks, task)
        cancel_request(&task->cancel);
    pthread_mutex_unlock(&supervisor->lock);

    scheduler_stop(supervisor->timers);
    scheduler_stop(supervisor->pool);
    DL_FOREACH(supervisor->tasks, task)
        if (task->own_worker != NULL)
            scheduler_stop(task->own_worker);
}

void supervisor_free(struct supervisor *supervisor)
{
    if (supervisor == NULL)
        return;
    supervisor_stop(supervisor);
    struct task *task, *next;
    DL_FOREACH_SAFE(supervisor->tasks, task, next)
        task_free(task);
    scheduler_free(supervisor->timers);
    scheduler_free(supervisor->pool);
    pthread_mutex_destroy(&supervisor->lock);
    free(supervisor);
}

static struct task *task_find(struct supervisor *supervisor, const char *name)
{
    struct task *task = supervisor->tasks;
    while (task != NULL && strcmp(task->status.name, name) != 0)
        task = task->next;
    return task;
}

static enum err task_add(struct supervisor *supervisor, const struct supervised *spec, struct errmsg *why)
{
    if (supervisor->stopped)
        return err_set(why, ERR_CANCELLED, "task %s: the supervisor has stopped", spec->name);
    if (task_find(supervisor, spec->name) != NULL)
        return err_set(why, ERR_CONFLICT, "task %s: the name is taken", spec->name);
    struct task *task = task_new(supervisor, spec);
    if (task == NULL)
        return err_set(why, ERR_NOMEM, "task %s: out of memory or threads", spec->name);
    DL_APPEND(supervisor->tasks, task);
    supervisor->count++;
    task_enter(task, PHASE_IDLE, spec->initial_delay);
    return ERR_OK;
}

enum err supervisor_add(struct supervisor *supervisor, const struct supervised *spec, struct errmsg *why)
{
    if (strlen(spec->name) >= TASK_NAME_SIZE)
        return err_set(why, ERR_INVALID, "task %s: the name is over %d bytes", spec->name, TASK_NAME_SIZE - 1);
    if (spec->interval <= 0)
        return err_set(why, ERR_INVALID, "task %s: the interval must be above 0", spec->name);
    pthread_mutex_lock(&supervisor->lock);
    enum err rc = task_add(supervisor, spec, why);
    pthread_mutex_unlock(&supervisor->lock);
    return rc;
}

static void task_trigger(struct task *task)
{
    if (task->phase == PHASE_IDLE)
        task_queue(task, task_now(task));
    else if (task->phase != PHASE_QUEUED)
        task->triggered = true;
}

enum err supervisor_trigger(struct supervisor *supervisor, const char *name)
{
    pthread_mutex_lock(&supervisor->lock);
    struct task *task = task_find(supervisor, name);
    if (task != NULL)
        task_trigger(task);
    pthread_mutex_unlock(&supervisor->lock);
    return task != NULL ? ERR_OK : ERR_NOT_FOUND;
}

static void task_set_interval(struct task *task, mono_ms interval)
{
    task->status.interval = task->status.delay = interval;
    bool awaits_run = task->phase == PHASE_IDLE || task->phase == PHASE_OVERDUE;
    if (awaits_run && interval < task->alarm_at - task_now(task))
        task_enter(task, task->phase, interval);
}

enum err supervisor_set_interval(struct supervisor *supervisor, const char *name, mono_ms interval)
{
    if (interval <= 0)
        return ERR_INVALID;
    pthread_mutex_lock(&supervisor->lock);
    struct task *task = task_find(supervisor, name);
    if (task != NULL && task->status.interval != interval)
        task_set_interval(task, interval);
    pthread_mutex_unlock(&supervisor->lock);
    return task != NULL ? ERR_OK : ERR_NOT_FOUND;
}

struct task_status *supervisor_snapshot(struct supervisor *supervisor, size_t *count)
{
    *count = 0;
    pthread_mutex_lock(&supervisor->lock);
    struct task_status *all = calloc(MAX(supervisor->count, 1), sizeof *all);
    for (const struct task *task = supervisor->tasks; all != NULL && task != NULL; task = task->next)
        all[(*count)++] = task->status;
    pthread_mutex_unlock(&supervisor->lock);
    return all;
}
