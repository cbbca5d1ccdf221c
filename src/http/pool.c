#include "pool.h"

#include <stdlib.h>
#include <utlist.h>

#include "loop.h"
#include "muster/base/threads.h"

struct pool {
    pool_rank *rank;
    struct budget *budget;
    struct threads threads;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct http_request *queue;
    size_t queued;
    bool held_up; /* by the budget, since the queue was last empty */
    bool newest_next;
    bool stopped;
};

static struct http_request *choose_next(struct pool *pool)
{
    /* A backlog is mostly clients that will not read. Taking from both ends lets a newcomer by, and starves nobody. */
    pool->newest_next = pool->held_up && !pool->newest_next;
    if (pool->newest_next)
        return pool->queue->prev_queued;

    struct http_request *best = pool->queue;
    unsigned best_rank = pool->rank != NULL ? pool->rank(best) : 0;
    for (struct http_request *other = best->next_queued; other != NULL && best_rank > 0; other = other->next_queued) {
        unsigned rank = pool->rank(other);
        if (rank < best_rank) {
            best = other;
            best_rank = rank;
        }
    }
    return best;
}

/* Releases the lock while it waits. */
static void wait_for_work(struct pool *pool)
{
    for (bool has_room = false; !pool->stopped && (pool->queue == NULL || !has_room);) {
        if (pool->queue == NULL) {
            pool->held_up = has_room = false;
            pthread_cond_wait(&pool->changed, &pool->lock);
        } else {
            pthread_mutex_unlock(&pool->lock);
            has_room = budget_wait(pool->budget);
            pthread_mutex_lock(&pool->lock);
            pool->held_up |= !has_room;
        }
    }
}

/* NULL once the pool has stopped and is empty. */
static struct http_request *pool_take(struct pool *pool, bool *stopped)
{
    pthread_mutex_lock(&pool->lock);
    wait_for_work(pool);
    struct http_request *request = pool->queue != NULL ? choose_next(pool) : NULL;
    if (request != NULL) {
        DL_DELETE2(pool->queue, request, prev_queued, next_queued);
        pool->queued--;
    }
    *stopped = pool->stopped;
    pthread_mutex_unlock(&pool->lock);
    return request;
}

static void *work(void *pool)
{
    bool stopped;
    for (struct http_request *request; (request = pool_take(pool, &stopped)) != NULL;) {
        request->next = NEXT_NOTHING;
        if (stopped)
            http_reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is stopping");
        else
            request->step(request, request_ctx(request));
        if (request->next == NEXT_REPLY)
            reply_charge(request); /* now, so that the next step sees it */
        loop_post_request(request->connection->loop, request);
    }
    return NULL;
}

struct pool *pool_new(const char *name, unsigned threads, pool_rank *rank, struct budget *budget)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (pool == NULL)
        return NULL;
    pool->rank = rank;
    pool->budget = budget;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    if (threads_start(&pool->threads, name, threads, work, pool))
        return pool;
    pool_stop(pool);
    pool_free(pool);
    return NULL;
}

bool pool_submit(struct pool *pool, struct http_request *request)
{
    pthread_mutex_lock(&pool->lock);
    bool has_room = pool->queued < HTTP_POOL_QUEUE && !pool->stopped;
    if (has_room) {
        DL_APPEND2(pool->queue, request, prev_queued, next_queued);
        pool->queued++;
        pthread_cond_signal(&pool->changed);
    }
    pthread_mutex_unlock(&pool->lock);
    return has_room;
}

size_t pool_queued(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    size_t queued = pool->queued;
    pthread_mutex_unlock(&pool->lock);
    return queued;
}

void pool_stop(struct pool *pool)
{
    if (pool == NULL)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopped = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    threads_join(&pool->threads);
}

void pool_free(struct pool *pool)
{
    if (pool == NULL)
        return;
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
