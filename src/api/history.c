/* Who changed what, newest first, a page at a time. */
#include "muster/store/history.h"

#include <inttypes.h>
#include <stdlib.h>

#include "handlers.h"
#include "query.h"

#define EVENTS_LIMIT 100
#define EVENTS_MAX_LIMIT 1000

static json_t *describe(const struct history_event *event)
{
    return json_pack("{sI ss ss ss ss ss so so ss so}", "time", (json_int_t)event->time, "type",
                     history_type_name(event->type), "app", event->app, "id", event->id, "status",
                     status_name(event->status), "origin", history_origin_name(event->origin), "address",
                     json_text_or_null(event->address), "user", json_text_or_null(event->user), "cause",
                     history_cause_name(event->cause), "lastHeartbeat", json_time_or_null(event->last_heartbeat));
}

/* One event more than the page takes shows whether another page follows. */
static json_t *find_page(struct history *history, struct history_query query, size_t limit)
{
    struct history_event *events[EVENTS_MAX_LIMIT + 1];
    size_t count = history_search(history, query, events, limit + 1);
    json_t *list = json_array();
    for (size_t i = 0; i < count && i < limit; i++)
        json_list_add(&list, describe(events[i]));
    json_t *next = count > limit ? json_sprintf("%" PRIu64, events[limit - 1]->number) : json_null();
    history_events_release(events, count);
    return json_pack("{so so}", "events", list, "next", next);
}

/* False means that the request has been answered with 400. */
static bool read_after(struct http_request *request, uint64_t *before)
{
    const char *text = query_text(request, "after");
    int64_t number = INT64_MAX;
    if (text != NULL && (!text_to_int(text, &number) || number < 1)) {
        http_reply_error(request, 400, "after: must be the `next` of the page before");
        return false;
    }
    *before = (uint64_t)number;
    return true;
}

static void list_events(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct history_query query = {.id = query_text(request, "id")};
    size_t limit = EVENTS_LIMIT;
    char *app;
    if (!query_limit(request, EVENTS_MAX_LIMIT, &limit) || !read_after(request, &query.before) ||
        !query_upper(request, "app", &app))
        return;
    query.app = app;
    json_reply(request, 200, find_page(api->options.history, query, limit));
    free(app);
}

void api_history(struct http_request *request, void *ctx)
{
    static const char *const known[] = {"app", "id", "limit", "after", NULL};
    (void)ctx;
    if (query_check(request, known))
        http_defer(request, HTTP_POOL_READ, list_events);
}
