#include "muster/base/budget.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <utlist.h>

#include "muster/base/threads.h"

/* Between two trims, while the total stays over the limit. */
#define TRIM_INTERVAL 20

struct budget {
    size_t limit;
    atomic_size_t used, reader_count;
    _Atomic uint64_t cached_dropped, readers_dropped;
    atomic_bool room_wanted; /* since the last trim */
    struct threads trimmer;

    pthread_mutex_t caches_lock; /* guards the list, and is held during drop_one; taken before `lock` */
    struct budget_cache *caches;

    pthread_mutex_t lock;          /* guards the rest, and the readers' `dropped`, `since` and links */
    pthread_cond_t changed;        /* the total has passed the limit, or a reader has left while it was over */
    struct budget_reader *readers; /* longest without progress first */
    size_t held_by_dropped;        /* which their owners are about to release */
    bool stopping;
};

struct budget *budget_new(size_t limit)
{
    struct budget *budget = calloc(1, sizeof *budget);
    if (budget == NULL)
        return NULL;
    budget->limit = limit;
    pthread_mutex_init(&budget->caches_lock, NULL);
    pthread_mutex_init(&budget->lock, NULL);
    pthread_cond_init(&budget->changed, NULL);
    return budget;
}

void budget_free(struct budget *budget)
{
    if (budget == NULL)
        return;
    pthread_mutex_lock(&budget->lock);
    budget->stopping = true;
    pthread_cond_broadcast(&budget->changed);
    pthread_mutex_unlock(&budget->lock);
    threads_join(&budget->trimmer);
    pthread_cond_destroy(&budget->changed);
    pthread_mutex_destroy(&budget->lock);
    pthread_mutex_destroy(&budget->caches_lock);
    free(budget);
}

static bool is_over(const struct budget *budget)
{
    return budget != NULL && budget->used > budget->limit;
}

void budget_charge(struct budget *budget, size_t bytes)
{
    if (budget == NULL)
        return;
    size_t before = atomic_fetch_add(&budget->used, bytes);
    if (before <= budget->limit && before + bytes > budget->limit) {
        pthread_mutex_lock(&budget->lock);
        pthread_cond_broadcast(&budget->changed);
        pthread_mutex_unlock(&budget->lock);
    }
}

void budget_release(struct budget *budget, size_t bytes)
{
    if (budget != NULL)
        budget->used -= bytes;
}

void budget_add_cache(struct budget *budget, struct budget_cache *cache)
{
    if (budget == NULL)
        return;
    pthread_mutex_lock(&budget->caches_lock);
    LL_APPEND(budget->caches, cache);
    pthread_mutex_unlock(&budget->caches_lock);
}

void budget_remove_cache(struct budget *budget, struct budget_cache *cache)
{
    if (budget == NULL)
        return;
    pthread_mutex_lock(&budget->caches_lock);
    LL_DELETE(budget->caches, cache);
    pthread_mutex_unlock(&budget->caches_lock);
}

void budget_add_reader(struct budget *budget, struct budget_reader *reader, size_t held, mono_ms now)
{
    if (budget == NULL)
        return;
    *reader =
        (struct budget_reader){.drop = reader->drop, .ctx = reader->ctx, .added = true, .held = held, .since = now};
    pthread_mutex_lock(&budget->lock);
    DL_APPEND(budget->readers, reader);
    budget->reader_count++;
    pthread_mutex_unlock(&budget->lock);
}

static void move_to_end(struct budget *budget, struct budget_reader *reader, mono_ms now)
{
    reader->since = now;
    DL_DELETE(budget->readers, reader);
    DL_APPEND(budget->readers, reader);
}

void budget_note_progress(struct budget *budget, struct budget_reader *reader, size_t bytes, mono_ms now)
{
    if (!reader->added || (reader->taken += bytes) < BUDGET_PROGRESS_BYTES)
        return;
    reader->taken = 0;
    pthread_mutex_lock(&budget->lock);
    if (!reader->dropped)
        move_to_end(budget, reader, now);
    pthread_mutex_unlock(&budget->lock);
}

void budget_remove_reader(struct budget *budget, struct budget_reader *reader)
{
    if (!reader->added)
        return;
    reader->added = false;
    pthread_mutex_lock(&budget->lock);
    if (reader->dropped)
        budget->held_by_dropped -= reader->held;
    else
        DL_DELETE(budget->readers, reader);
    budget->reader_count--;
    if (budget->used + reader->held > budget->limit)
        pthread_cond_broadcast(&budget->changed);
    pthread_mutex_unlock(&budget->lock);
}

bool budget_has_room(struct budget *budget)
{
    if (!is_over(budget) || budget->reader_count <= 1)
        return true;
    budget->room_wanted = true;
    return false;
}

static void drop_cached(struct budget *budget)
{
    pthread_mutex_lock(&budget->caches_lock);
    for (struct budget_cache *cache = budget->caches; cache != NULL; cache = cache->next)
        while (is_over(budget) && cache->drop_one(cache->ctx))
            budget->cached_dropped++;
    pthread_mutex_unlock(&budget->caches_lock);
}

/* A reader may share what it holds, so dropping it can free less than was hoped. Its leaving starts the next trim. */
static void drop_stalled(struct budget *budget, mono_ms now)
{
    mono_ms stall_time = atomic_exchange(&budget->room_wanted, false) ? BUDGET_STALL_TIME : BUDGET_LONG_STALL_TIME;
    pthread_mutex_lock(&budget->lock);
    struct budget_reader *reader;
    while (budget->used > budget->limit + budget->held_by_dropped && (reader = budget->readers) != NULL &&
           now - reader->since > stall_time) {
        reader->dropped = reader->drop(reader->ctx);
        if (reader->dropped) {
            DL_DELETE(budget->readers, reader);
            budget->held_by_dropped += reader->held;
            budget->readers_dropped++;
        } else {
            move_to_end(budget, reader, now);
        }
    }
    pthread_mutex_unlock(&budget->lock);
}

void budget_trim(struct budget *budget, mono_ms now)
{
    if (!is_over(budget))
        return;
    drop_cached(budget);
    drop_stalled(budget, now);
}

bool budget_wait(struct budget *budget)
{
    mono_ms now = clock_now().mono;
    budget_trim(budget, now);
    if (budget_has_room(budget))
        return true;
    pthread_mutex_lock(&budget->lock);
    if (!budget_has_room(budget))
        system_clock.wait(&system_clock, &budget->changed, &budget->lock, now + TRIM_INTERVAL);
    pthread_mutex_unlock(&budget->lock);
    return budget_has_room(budget);
}

static void *keep_trimming(void *ctx)
{
    struct budget *budget = ctx;
    for (bool stopping = false; !stopping;) {
        mono_ms now = clock_now().mono;
        budget_trim(budget, now);
        pthread_mutex_lock(&budget->lock);
        if (!budget->stopping)
            system_clock.wait(&system_clock, &budget->changed, &budget->lock,
                              is_over(budget) ? now + TRIM_INTERVAL : MONO_NEVER);
        stopping = budget->stopping;
        pthread_mutex_unlock(&budget->lock);
    }
    return NULL;
}

bool budget_start(struct budget *budget)
{
    return threads_start(&budget->trimmer, "budget", 1, keep_trimming, budget);
}

struct budget_stats budget_stats(const struct budget *budget)
{
    if (budget == NULL)
        return (struct budget_stats){0};
    return (struct budget_stats){budget->limit, budget->used, budget->cached_dropped, budget->readers_dropped};
}
