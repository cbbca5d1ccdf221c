#include "pool.h"

#include <stdlib.h>
#include <utlist.h>

#include "loop.h"
#include "muster/base/threads.h"

struct pool {
    pool_rank *rank;
    pthread_mutex_t lock; /* guards the queue and `stopped` */
    pthread_cond_t changed;
    struct http_request *queue;
    size_t queued;
    bool stopped;
    struct threads threads;
};

static struct http_request *most_deserving(const struct pool *pool)
{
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

/* NULL once the pool has stopped and is empty. */
static struct http_request *pool_take(struct pool *pool, bool *stopped)
{
    pthread_mutex_lock(&pool->lock);
    while (pool->queue == NULL && !pool->stopped)
        pthread_cond_wait(&pool->changed, &pool->lock);
    struct http_request *request = pool->queue != NULL ? most_deserving(pool) : NULL;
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
        loop_post_request(request->connection->loop, request);
    }
    return NULL;
}

struct pool *pool_new(const char *name, unsigned threads, pool_rank *rank)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (pool == NULL)
        return NULL;
    pool->rank = rank;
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
