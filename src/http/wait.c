#include "wait.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <utlist.h>

#include "connection.h"
#include "reply.h"
#include "request.h"

void request_defer(struct http_request *request, struct pool *pool, http_handler *step)
{
    request->next = NEXT_DEFER;
    request->pool = pool;
    request->step = step;
}

void http_defer(struct http_request *request, enum http_pool pool, http_handler *step)
{
    request_defer(request, request->connection->server->pools[pool], step);
}

void http_park(struct http_request *request, struct http_wait wait, http_continuation *continuation)
{
    request->next = NEXT_PARK;
    request->pool = NULL;
    request->wait = wait;
    request->continuation = continuation;
    request->uninterruptible = false;
}

void http_park_uninterruptible(struct http_request *request, struct http_wait wait, http_continuation *continuation)
{
    http_park(request, wait, continuation);
    request->uninterruptible = true;
}

bool http_try_admit_watcher(struct http_request *request)
{
    struct http_server *server = request->connection->server;
    if (!request->is_watcher)
        request->is_watcher = count_up_to(&server->watchers, server->limits.watchers);
    return request->is_watcher;
}

bool http_admit_watcher(struct http_request *request)
{
    if (!http_try_admit_watcher(request))
        request_refuse(request, HTTP_REFUSAL_WATCHERS, request->connection->server->limits.watchers);
    return request->is_watcher;
}

static bool reply_may_stay(const struct http_request *request)
{
    const struct http_server *server = request->connection->server;
    const struct reply *reply = &request->reply;
    bool is_shared = reply->rope != NULL && reply->rope->refs > 1;
    return reply_length(reply) <= SMALL_REPLY || is_shared || reply->status != MHD_HTTP_OK ||
           request->pool == server->pools[HTTP_POOL_READ] || budget_has_room(server->budget);
}

void request_admit_reply(struct http_request *request)
{
    if (request->next != NEXT_REPLY)
        return;
    bool may_stay = reply_may_stay(request);
    if (!may_stay && request->method == HTTP_GET) {
        reply_clear(request);
        http_defer(request, HTTP_POOL_READ, request->match.route->handler);
    } else if (!may_stay && request->match.route->right == HTTP_RIGHT_PEER) {
        request_refuse(request, HTTP_REFUSAL_REPLY_MEMORY, budget_stats(request->connection->server->budget).limit);
    }
    reply_charge(request);
}

/* ---- Worker pools ---- */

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
    /* Each stalled client in a backlog costs a wait. Taking from both ends serves a newcomer soon, and starves nobody.
     */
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

static void give_back(struct loop *loop, struct http_request *request)
{
    pthread_mutex_lock(&loop->inbox_lock);
    DL_APPEND2(loop->worked_requests, request, prev_queued, next_queued);
    pthread_mutex_unlock(&loop->inbox_lock);
    loop_wake(loop);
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
        request_admit_reply(request);
        give_back(request->connection->loop, request);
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

/* False if the queue is full or the pool has stopped. */
static bool pool_submit(struct pool *pool, struct http_request *request)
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

/* ---- Parked requests ---- */

/* Resuming makes the library walk all suspended connections, so a batch is cheaper than its requests one by one.
 * Heartbeats get their turn between batches. */
#define WAKE_BATCH 128
#define DEADLINE_GRAIN 25

/* The requests of one loop that wait on one watermark. */
struct wait_list {
    struct watermark *watermark;
    struct loop *loop;
    struct http_request *requests;
    struct watermark_waiter waiter; /* no request waits for less than its `after` */
    bool stop_wakes;                /* some request may be interruptible */
    struct wait_list *next;
};

static void wake_loop(void *loop)
{
    loop_wake(loop);
}

static struct wait_list *wait_list_for(struct loop *loop, struct watermark *watermark)
{
    struct wait_list *list;
    LL_SEARCH_SCALAR(loop->parking.lists, list, watermark, watermark);
    if (list != NULL || (list = malloc(sizeof *list)) == NULL)
        return list;
    *list = (struct wait_list){.watermark = watermark, .loop = loop, .waiter = {UINT64_MAX, wake_loop, loop}};
    LL_PREPEND(loop->parking.lists, list);
    watermark_add_waiter(watermark, &list->waiter);
    return list;
}

static void wait_list_free(struct wait_list *list)
{
    watermark_remove_waiter(list->watermark, &list->waiter);
    free(list);
}

static void wake(struct http_request *request, enum http_wake why)
{
    if (request->parked_in != NULL)
        DL_DELETE2(request->parked_in->requests, request, prev_queued, next_queued);
    request->parked_in = NULL;
    request->woken_by = why;
    DL_APPEND2(request->connection->loop->parking.woken, request, prev_queued, next_queued);
}

static bool wait_for_watermark(struct http_request *request)
{
    struct loop *loop = request->connection->loop;
    struct wait_list *list = request->parked_in = wait_list_for(loop, request->wait.watermark);
    if (list == NULL) {
        http_reply_out_of_memory(request);
        return false;
    }
    DL_APPEND2(list->requests, request, prev_queued, next_queued);
    if (request->wait.after < list->waiter.after)
        list->waiter.after = request->wait.after;
    loop->parking.deadlines_due = MIN(loop->parking.deadlines_due, request->wait.deadline);
    if (!request->uninterruptible) {
        list->stop_wakes = true;
        connection_watch(request->connection, EPOLLRDHUP | EPOLLONESHOT);
    }
    return true;
}

/* False means that the request has been answered with an error instead. */
static bool parking_add(struct http_request *request)
{
    if (request->uninterruptible)
        return wait_for_watermark(request);
    if (wake_is_final(request->woken_by)) {
        http_reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is stopping, or the client has left");
        return false;
    }
    if (!request->connection->client_gone)
        return wait_for_watermark(request);
    wake(request, HTTP_WAKE_CLIENT_GONE);
    return true;
}

void request_proceed(struct http_request *request)
{
    if (request->next == NEXT_DEFER) {
        if (pool_submit(request->pool, request))
            return;
        request_refuse(request, HTTP_REFUSAL_WORK_QUEUE, HTTP_POOL_QUEUE);
    }
    if (request->next == NEXT_PARK && parking_add(request))
        return;
    connection_resume(request->connection);
}

void parking_on_client_gone(struct http_request *request)
{
    if (request->parked_in != NULL && !request->uninterruptible)
        wake(request, HTTP_WAKE_CLIENT_GONE);
}

static bool wait_list_is_due(const struct wait_list *list)
{
    return watermark_value(list->watermark) > list->waiter.after || (list->stop_wakes && list->loop->server->stopping);
}

/* Stopping is checked first, or a stream that always has events would never end. */
static void wake_those_due(struct wait_list *list)
{
    struct loop *loop = list->loop;
    uint64_t value = watermark_value(list->watermark), lowest = UINT64_MAX;
    bool stopping = loop->server->stopping;
    struct http_request *request, *next;
    DL_FOREACH_SAFE2(list->requests, request, next, next_queued) {
        if (stopping && !request->uninterruptible) {
            wake(request, HTTP_WAKE_STOPPING);
        } else if (value > request->wait.after) {
            wake(request, HTTP_WAKE_RAISED);
        } else if (loop->now >= request->wait.deadline) {
            wake(request, HTTP_WAKE_DEADLINE);
        } else {
            lowest = MIN(lowest, request->wait.after);
            loop->parking.deadlines_due = MIN(loop->parking.deadlines_due, request->wait.deadline);
        }
    }
    list->waiter.after = lowest;
    list->stop_wakes &= !stopping;
}

static void check_lists(struct loop *loop)
{
    struct parking *parking = &loop->parking;
    bool by_time = loop->now >= parking->deadlines_due;
    if (by_time)
        parking->deadlines_due = MONO_NEVER;
    for (struct wait_list **link = &parking->lists, *list; (list = *link) != NULL;) {
        if (by_time || wait_list_is_due(list))
            wake_those_due(list);
        if (list->requests != NULL) {
            link = &list->next;
        } else {
            *link = list->next;
            wait_list_free(list);
        }
    }
    if (by_time)
        parking->deadlines_due = MAX(parking->deadlines_due, loop->now + DEADLINE_GRAIN);
}

void parking_turn(struct loop *loop)
{
    check_lists(loop);
    for (int i = 0; i < WAKE_BATCH && loop->parking.woken != NULL; i++) {
        struct http_request *request = loop->parking.woken;
        DL_DELETE2(loop->parking.woken, request, prev_queued, next_queued);
        request->next = NEXT_NOTHING;
        request->continuation(request, request->woken_by, request_ctx(request));
        request_admit_reply(request);
        request_proceed(request);
    }
}

mono_ms parking_due(const struct loop *loop)
{
    for (const struct wait_list *list = loop->parking.lists; list != NULL; list = list->next)
        if (wait_list_is_due(list))
            return 0;
    return loop->parking.woken != NULL ? 0 : loop->parking.deadlines_due;
}
