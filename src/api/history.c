/* Who changed what, newest first, a page at a time. */
#include "muster/store/history.h"

#include <inttypes.h>
#include <stdlib.h>

#include "handlers.h"
#include "query.h"

#define EVENTS_LIMIT 100
#define EVENTS_MAX_LIMIT 1000

static json_t *describe(const struct history_item *item)
{
    static const char *const names[HISTORY_TEXTS] = {
        [HISTORY_APP] = "app",       [HISTORY_ID] = "id",         [HISTORY_ADDRESS] = "address",
        [HISTORY_USER] = "user",     [HISTORY_TYPE] = "type",     [HISTORY_CAUSE] = "cause",
        [HISTORY_STATUS] = "status", [HISTORY_ORIGIN] = "origin", [HISTORY_HOST] = "host",
        [HISTORY_IP] = "ip",         [HISTORY_AUTHOR] = "author", [HISTORY_AUTHOR_ADDRESS] = "authorAddress",
        [HISTORY_NODE] = "node",     [HISTORY_REASON] = "reason", [HISTORY_RULE] = "rule"};
    struct history_event event = history_item_event(item);
    json_t *object =
        json_pack("{sI so so}", "time", (json_int_t)event.time, "requested", json_time_or_null(event.requested_at),
                  "lastHeartbeat", json_time_or_null(event.last_heartbeat));
    for (size_t i = 0; i < HISTORY_TEXTS; i++) {
        if (json_object_set_new(object, names[i], json_text_or_null(event.text[i])) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

/* One event more than the page takes shows whether another page follows. */
static json_t *find_page(struct history *history, struct history_query query, size_t limit)
{
    struct history_item *items[EVENTS_MAX_LIMIT + 1];
    size_t count = history_search(history, query, items, limit + 1);
    json_t *list = json_array();
    for (size_t i = 0; i < count && i < limit; i++)
        json_list_add(&list, describe(items[i]));
    json_t *next = count > limit ? json_sprintf("%" PRIu64, history_item_event(items[limit - 1]).number) : json_null();
    history_items_release(items, count);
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
    struct history_query query = {.id = query_text(request, "id"),
                                  .host = query_text(request, "host"),
                                  .address = query_text(request, "address"),
                                  .user = query_text(request, "user")};
    size_t limit = EVENTS_LIMIT;
    char *app;
    if (!query_limit(request, EVENTS_MAX_LIMIT, &limit) || !read_after(request, &query.before) ||
        !query_time(request, "since", &query.since) || !query_time(request, "until", &query.until) ||
        !query_upper(request, "app", &app))
        return;
    query.app = app;
    json_reply(request, 200, find_page(api->options.history, query, limit));
    free(app);
}

void api_history(struct http_request *request, void *ctx)
{
    static const char *const known[] = {"app",   "id",    "host",  "address", "user",
                                        "since", "until", "limit", "after",   NULL};
    (void)ctx;
    if (query_check(request, known))
        http_defer(request, HTTP_POOL_READ, list_events);
}
