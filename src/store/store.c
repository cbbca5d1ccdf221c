/* The store's thread, and how the disk's health follows from what that achieves. */
#include "muster/store/store.h"

#include <stdlib.h>
#include <sys/param.h>

#include "muster/base/heap.h"
#include "muster/base/log.h"
#include "muster/base/threads.h"
#include "restore.h"
#include "saver.h"

#define RETRY_FIRST 250
#define RETRY_MOST SECONDS(8)
#define IDLE_COMMIT_LEAST 100
#define IDLE_COMMIT_MOST SECONDS(30)

/* While RECOVERING, writes wait again, but those that did not may still be unsaved. */
enum health { HEALTHY, FAILING, RECOVERING };

enum store_phase { LOADING, ABANDONED, RUNNING, ENDED };

struct store {
    struct store_options options;
    struct threads thread;
    struct saver saver; /* the thread's */
    bool first_copy;

    pthread_mutex_t lock; /* guards the rest; never held across I/O, and taken before the registry's */
    pthread_cond_t work, progress;
    struct restore restore; /* once loaded, its held records belong to store_notice_opening */
    enum store_phase phase;
    enum err fatal; /* why the start must stop, with the text in `status` */
    _Atomic enum health health;
    struct store_status status;
    struct save next;
    uint64_t settled;
    mono_ms busy_since; /* MONO_NEVER while the thread is not at the disk */
    mono_ms periodic_at, retry_at, retry_delay;
    bool stopping;
};

static mono_ms now_of(const struct store *store)
{
    return clock_read(store->options.clock).mono;
}

static void wait_on(struct store *store, pthread_cond_t *cond, mono_ms deadline)
{
    store->options.clock->wait(store->options.clock, cond, &store->lock, deadline);
}

/* ---- Health. Callers hold the lock. ---- */

static void publish(struct store *store, uint64_t sequence)
{
    store->settled = MAX(store->settled, sequence);
    store->options.settled(store->options.ctx, store->settled);
}

/* The health changes first, so every write either sees it and does not wait, or is released by the sequence here. */
static void degrade(struct store *store, const char *reason)
{
    if (store->health == HEALTHY)
        log_error("the state directory %s is degraded, so changes are kept in memory only: %s",
                  store->options.directory, reason);
    store->health = FAILING;
    store->status.failures++;
    err_write(&store->status.reason, "%s", reason);
    publish(store, registry_head(store->options.registry));
}

static void note_hang(struct store *store)
{
    if (store->health != FAILING)
        degrade(store, "the disk is too slow, or does not answer");
}

static void note_failure(struct store *store, const struct errmsg *why)
{
    degrade(store, why->text);
    store->retry_delay = MIN(MAX(2 * store->retry_delay, RETRY_FIRST), RETRY_MOST);
    store->retry_at = now_of(store) + store->retry_delay;
}

static void note_commit(struct store *store, mono_ms took)
{
    store->status.commits++;
    if (store->health == RECOVERING) {
        log_info("the state directory %s has recovered, and everything is saved", store->options.directory);
        store->health = HEALTHY;
        store->retry_delay = 0;
    } else if (store->health == FAILING && took < STORE_COMMIT_TIMEOUT) {
        store->health = RECOVERING;
    }
    publish(store, store->saver.follower.sequence);
}

/* ---- Loading ---- */

struct store_load {
    struct store *store;
    bool recent; /* so that, if it is whole, it is as good as a peer's copy */
};

/* Takes the lock. A load that was given up must not touch the registry when the disk wakes. */
static bool enter_if_loading(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    store->busy_since = now_of(store);
    if (store->phase != LOADING)
        database_fail(store->saver.database, ERR_TIMEOUT, "it was not read in time");
    return store->phase == LOADING;
}

static bool load_row(void *ctx, const struct row *row)
{
    struct store *store = ((struct store_load *)ctx)->store;
    enum err rc = enter_if_loading(store) ? restore_row(&store->restore, row) : ERR_OK;
    pthread_mutex_unlock(&store->lock);
    if (rc == ERR_NOMEM)
        database_fail(store->saver.database, rc, "out of memory");
    return rc != ERR_INVALID;
}

static void load_event(void *ctx, const struct history_event *event)
{
    struct store_load *load = ctx;
    if (enter_if_loading(load->store))
        history_restore(load->store->options.history, event);
    pthread_mutex_unlock(&load->store->lock);
}

static void load_served_at(void *ctx, wall_ms served_at)
{
    struct store_load *load = ctx;
    load->recent = enter_if_loading(load->store) && restore_begin(&load->store->restore, served_at);
    pthread_mutex_unlock(&load->store->lock);
}

static void conclude_load(struct store *store, enum err rc, const struct errmsg *why)
{
    store->saver.follower.sequence = registry_head(store->options.registry);
    store->saver.last_event = history_span(store->options.history).end - 1;
    publish(store, store->saver.follower.sequence);
    store->next.keep_before = store->restore.held.len > 0 ? store->restore.hold_before : HOLDS_NOTHING;
    restore_report(&store->restore);
    struct moment now = clock_read(store->options.clock);
    if (store->saver.stopped_by > 0 && store->saver.stopped_by < now.wall)
        registry_set_previous_stop(store->options.registry, now.mono - (now.wall - store->saver.stopped_by));
    if (rc == ERR_CONFLICT || rc == ERR_NOMEM) {
        store->fatal = rc;
        store->status.reason = *why;
    } else if (rc == ERR_IO) {
        note_failure(store, why);
    }
}

/* Returns with the lock held. */
static void load(struct store *store)
{
    struct store_load load = {.store = store};
    struct errmsg why;
    enum err rc =
        saver_load(&store->saver, &(struct database_reader){load_served_at, load_row, load_event, &load}, &why);
    pthread_mutex_lock(&store->lock);
    if (store->phase == LOADING) {
        store->first_copy = rc == ERR_OK && load.recent;
        conclude_load(store, rc, &why);
    } else {
        store->next.everything = true;
    }
    store->phase = RUNNING;
    store->busy_since = MONO_NEVER;
    pthread_cond_broadcast(&store->progress);
}

/* ---- Saving. Callers hold the lock. ---- */

static mono_ms save_due(const struct store *store)
{
    if (store->health != HEALTHY)
        return store->retry_at;
    bool behind = store->next.everything || store->saver.follower.sequence < registry_head(store->options.registry);
    return behind ? INT64_MIN : store->periodic_at;
}

/* There is a commit now and then even if nothing changes. It tells the next start how long the node was away, and
 * finds a bad disk early. */
static struct save plan_save(struct store *store, mono_ms now)
{
    struct save save = store->next;
    store->next.everything = false;
    save.periodic = now >= store->periodic_at || store->health != HEALTHY || store->stopping;
    if (save.periodic)
        store->periodic_at = now + MIN(MAX(store->options.retention / 8, IDLE_COMMIT_LEAST), IDLE_COMMIT_MOST);
    save.next_within = store->stopping ? 0 : store->periodic_at - now + STORE_COMMIT_TIMEOUT;
    return save;
}

static void save_once(struct store *store)
{
    mono_ms began = store->busy_since = now_of(store);
    struct save save = plan_save(store, began);
    struct errmsg why;
    pthread_mutex_unlock(&store->lock);
    enum err rc = saver_save(&store->saver, save, &why);
    restore_keys_free(save.keys);
    pthread_mutex_lock(&store->lock);
    store->busy_since = MONO_NEVER;
    if (rc == ERR_OK)
        note_commit(store, now_of(store) - began);
    else
        note_failure(store, &why);
}

static void save_until_stopped(struct store *store)
{
    while (!store->stopping) {
        mono_ms due = save_due(store);
        if (now_of(store) >= due)
            save_once(store);
        else
            wait_on(store, &store->work, due);
    }
    save_once(store);
}

static void *run_store(void *ctx)
{
    struct store *store = ctx;
    load(store);
    if (store->fatal == ERR_OK)
        save_until_stopped(store);
    pthread_mutex_unlock(&store->lock);
    saver_close(&store->saver);

    pthread_mutex_lock(&store->lock);
    store->phase = ENDED;
    pthread_cond_broadcast(&store->progress);
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

/* ---- What other threads call ---- */

static void wake_thread(void *saver)
{
    struct store *store = OWNER_OF(saver, struct store, saver);
    pthread_mutex_lock(&store->lock);
    bool asleep = store->busy_since == MONO_NEVER && store->health == HEALTHY;
    pthread_mutex_unlock(&store->lock);
    if (asleep)
        pthread_cond_signal(&store->work);
}

static struct store *store_new(const struct store_options *options)
{
    struct store *store = malloc(sizeof *store);
    if (store == NULL)
        return NULL;
    *store = (struct store){
        .options = *options,
        .saver = {.options = &store->options, .directory = {options->directory, -1}},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work = PTHREAD_COND_INITIALIZER,
        .progress = PTHREAD_COND_INITIALIZER,
        .restore.options = &store->options,
        .next = {.keep_before = HOLDS_NOTHING, .keys = &store->restore.expired},
        .busy_since = clock_read(options->clock).mono,
    };
    saver_follow(&store->saver, wake_thread);
    return store;
}

static void store_free(struct store *store)
{
    threads_join(&store->thread);
    saver_close(&store->saver); /* a thread has done so already */
    restore_free(&store->restore);
    pthread_cond_destroy(&store->work);
    pthread_cond_destroy(&store->progress);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

static bool start_loading(struct store *store)
{
    if (!store->options.without_thread)
        return threads_start(&store->thread, "store", 1, run_store, store);
    load(store);
    pthread_mutex_unlock(&store->lock);
    return true;
}

static enum err await_load(struct store *store, struct errmsg *why)
{
    pthread_mutex_lock(&store->lock);
    while (store->phase == LOADING && now_of(store) < store->busy_since + STORE_HANG_TIME)
        wait_on(store, &store->progress, store->busy_since + STORE_HANG_TIME);
    if (store->phase == LOADING) {
        store->phase = ABANDONED;
        note_hang(store);
    }
    enum err rc = store->fatal;
    if (rc != ERR_OK)
        err_write(why, "muster.state-dir %s: %s", store->options.directory, store->status.reason.text);
    pthread_mutex_unlock(&store->lock);
    return rc;
}

enum err store_open(const struct store_options *options, struct store **store, struct errmsg *why)
{
    struct store *opened = *store = store_new(options);
    if (opened == NULL)
        return err_nomem(why);
    enum err rc = start_loading(opened) ? await_load(opened, why) : err_set(why, ERR_NOMEM, "out of memory or threads");
    if (rc != ERR_OK) {
        store_free(opened);
        *store = NULL;
        return rc;
    }
    follower_subscribe(&opened->saver.follower);
    return ERR_OK;
}

bool store_close(struct store *store)
{
    if (store == NULL)
        return true;
    follower_unsubscribe(&store->saver.follower);
    if (store->options.without_thread) {
        if (store->saver.database != NULL)
            database_fail(store->saver.database, ERR_CANCELLED, "crashed"); /* so that closing leaves it as it is */
        store_free(store);
        return true;
    }
    pthread_mutex_lock(&store->lock);
    store->stopping = true;
    pthread_cond_signal(&store->work);
    mono_ms deadline = MIN(store->busy_since, now_of(store)) + STORE_HANG_TIME;
    while (store->phase != ENDED && now_of(store) < deadline)
        wait_on(store, &store->progress, deadline);
    bool ended = store->phase == ENDED;
    pthread_mutex_unlock(&store->lock);
    if (ended)
        store_free(store);
    return ended;
}

void store_save_if_due(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    if (now_of(store) >= save_due(store))
        save_once(store);
    pthread_mutex_unlock(&store->lock);
}

bool store_gave_first_copy(const struct store *store)
{
    return store->first_copy;
}

void store_notice_opening(struct store *store, bool copied)
{
    bool held = store->restore.held.len > 0;
    restore_finish(&store->restore, copied);
    pthread_mutex_lock(&store->lock);
    store->next.everything |= held;
    store->next.keep_before = HOLDS_NOTHING;
    store->next.serving = true;
    store->periodic_at = INT64_MIN;
    pthread_cond_signal(&store->work);
    pthread_mutex_unlock(&store->lock);
}

void store_notice_event(struct store *store)
{
    if (store == NULL)
        return;
    pthread_mutex_lock(&store->lock);
    store->periodic_at = INT64_MIN;
    pthread_cond_signal(&store->work);
    pthread_mutex_unlock(&store->lock);
}

bool store_delays_writes(const struct store *store)
{
    return store != NULL && store->health != FAILING;
}

void store_time_out(struct store *store, uint64_t sequence)
{
    pthread_mutex_lock(&store->lock);
    if (store->settled < sequence)
        note_hang(store);
    pthread_mutex_unlock(&store->lock);
}

struct store_status store_status(struct store *store)
{
    if (store == NULL)
        return (struct store_status){0};
    pthread_mutex_lock(&store->lock);
    if (store->busy_since <= now_of(store) - STORE_COMMIT_TIMEOUT)
        note_hang(store);
    struct store_status status = store->status;
    status.degraded = store->health != HEALTHY;
    pthread_mutex_unlock(&store->lock);
    if (!status.degraded)
        *status.reason.text = '\0';
    return status;
}
