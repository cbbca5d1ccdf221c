#include "parking.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <utlist.h>

#include "loop.h"
#include "shared.h"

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
    connection_watch(request->connection, EPOLLRDHUP | EPOLLONESHOT);
    return true;
}

bool parking_add(struct http_request *request)
{
    if (wake_is_final(request->woken_by)) {
        http_reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is stopping, or the client has left");
        return false;
    }
    if (!request->connection->client_gone)
        return wait_for_watermark(request);
    wake(request, HTTP_WAKE_CLIENT_GONE);
    return true;
}

void parking_on_client_gone(struct http_request *request)
{
    if (request->parked_in != NULL)
        wake(request, HTTP_WAKE_CLIENT_GONE);
}

static bool wait_list_is_due(const struct wait_list *list)
{
    return watermark_value(list->watermark) > list->waiter.after || list->loop->server->stopping;
}

/* Stopping outranks the watermark, or a stream that is never short of events would not end. */
static void wait_list_sift(struct wait_list *list)
{
    struct loop *loop = list->loop;
    uint64_t value = watermark_value(list->watermark), lowest = UINT64_MAX;
    bool stopping = loop->server->stopping;
    struct http_request *request, *next;
    DL_FOREACH_SAFE2(list->requests, request, next, next_queued) {
        if (stopping) {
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
}

static void sift_lists(struct loop *loop)
{
    struct parking *parking = &loop->parking;
    bool by_time = loop->now >= parking->deadlines_due;
    if (by_time)
        parking->deadlines_due = MONO_NEVER;
    for (struct wait_list **link = &parking->lists, *list; (list = *link) != NULL;) {
        if (by_time || wait_list_is_due(list))
            wait_list_sift(list);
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
    sift_lists(loop);
    for (int i = 0; i < WAKE_BATCH && loop->parking.woken != NULL; i++) {
        struct http_request *request = loop->parking.woken;
        DL_DELETE2(loop->parking.woken, request, prev_queued, next_queued);
        request->next = NEXT_NOTHING;
        request->continuation(request, request->woken_by, request_ctx(request));
        exchange_proceed(request);
    }
}

mono_ms parking_due(const struct loop *loop)
{
    for (const struct wait_list *list = loop->parking.lists; list != NULL; list = list->next)
        if (wait_list_is_due(list))
            return 0;
    return loop->parking.woken != NULL ? 0 : loop->parking.deadlines_due;
}
