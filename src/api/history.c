/* Who changed what, newest first, a page at a time; and what has left and not come back. */
#include "muster/store/history.h"

#include <inttypes.h>
#include <stdlib.h>

#include "handlers.h"
#include "query.h"
#include "search.h"

#define EVENTS_LIMIT 100
#define EVENTS_MAX_LIMIT 1000

static json_t *describe(const struct history_event *event)
{
    static const char *const names[HISTORY_TEXTS] = {
        [HISTORY_APP] = "app",       [HISTORY_ID] = "id",         [HISTORY_ADDRESS] = "address",
        [HISTORY_USER] = "user",     [HISTORY_TYPE] = "type",     [HISTORY_CAUSE] = "cause",
        [HISTORY_STATUS] = "status", [HISTORY_ORIGIN] = "origin", [HISTORY_HOST] = "host",
        [HISTORY_IP] = "ip",         [HISTORY_AUTHOR] = "author", [HISTORY_AUTHOR_ADDRESS] = "authorAddress",
        [HISTORY_NODE] = "node",     [HISTORY_REASON] = "reason", [HISTORY_RULE] = "rule"};
    json_t *object =
        json_pack("{sI so so}", "time", (json_int_t)event->time, "requested", json_time_or_null(event->requested_at),
                  "lastHeartbeat", json_time_or_null(event->last_heartbeat));
    for (size_t i = 0; i < HISTORY_TEXTS; i++) {
        if (json_object_set_new(object, names[i], json_text_or_null(event->text[i])) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

struct searched_visit {
    struct search *search;
    history_visit_fn *visit;
    void *ctx;
};

static bool visit_if_found(void *ctx, const struct history_event *event)
{
    const struct searched_visit *searched = ctx;
    return !search_finds_event(searched->search, event) || searched->visit(searched->ctx, event);
}

/* Visits the events that both `query` and `search` find. */
static void visit_events(struct history *history, struct history_query query, struct search *search,
                         history_visit_fn *visit, void *ctx)
{
    if (history_search(history, query, visit_if_found, &(struct searched_visit){search, visit, ctx}) != ERR_OK)
        search->failed = true;
}

struct event_page {
    json_t *events;
    size_t room;
    uint64_t last;
    bool more; /* an event was turned away */
};

static bool add_event(void *ctx, const struct history_event *event)
{
    struct event_page *page = ctx;
    page->more = page->room == 0;
    if (page->more)
        return false;
    page->room--;
    page->last = event->number;
    json_list_add(&page->events, describe(event));
    return true;
}

/* ---- GET history ---- */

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
    struct event_page page = {.room = EVENTS_LIMIT};
    struct search search = {0};
    char *app = NULL;
    if (query_limit(request, EVENTS_MAX_LIMIT, &page.room) && read_after(request, &query.before) &&
        query_time(request, "since", &query.since) && query_time(request, "until", &query.until) &&
        query_upper(request, "app", &app) && search_open(&search, request)) {
        query.app = app;
        page.events = json_array();
        visit_events(api->options.history, query, &search, add_event, &page);
        if (search.failed)
            json_list_add(&page.events, NULL);
        json_t *next = page.more ? json_sprintf("%" PRIu64, page.last) : json_null();
        json_reply(request, 200, json_pack("{so so}", "events", page.events, "next", next));
    }
    search_free(&search);
    free(app);
}

void api_history(struct http_request *request, void *ctx)
{
    static const char *const known[] = {"app",   "id",    "host",  "address", "user", "q",
                                        "since", "until", "limit", "after",   NULL};
    (void)ctx;
    if (query_check(request, known))
        http_defer(request, HTTP_POOL_READ, list_events);
}

/* ---- GET departures ---- */

struct departures {
    const struct api_options *node;
    bool of_apps;
    json_t *seen; /* applications; or for instances, an object of ids for each */
    struct event_page page;
    bool failed;
};

/* Whether `name` was not in the set before. */
static bool is_first(struct departures *departures, json_t *set, const char *name)
{
    if (json_object_get(set, name) != NULL)
        return false;
    departures->failed |= json_object_set_new(set, name, json_object()) != 0;
    return true;
}

static bool app_is_news(struct departures *departures, const char *app)
{
    struct snapshot snapshot = {0};
    if (!is_first(departures, departures->seen, app))
        return false;
    departures->failed |= catalog_snapshot(departures->node->catalog, app, clock_now(), &snapshot) != ERR_OK;
    bool gone = snapshot.chunk_count == 0;
    snapshot_release(&snapshot);
    return gone;
}

static bool instance_is_news(struct departures *departures, const char *app, const char *id)
{
    struct served served;
    if (registry_get(departures->node->registry, app, id, clock_now(), &served, NULL) == ERR_OK) {
        served_release(&served);
        return false;
    }
    is_first(departures, departures->seen, app);
    return is_first(departures, json_object_get(departures->seen, app), id);
}

static bool add_departure(void *ctx, const struct history_event *event)
{
    struct departures *departures = ctx;
    const char *type = event->text[HISTORY_TYPE], *app = event->text[HISTORY_APP];
    if (strcmp(type, history_type_name(CHANGE_CANCELLED)) != 0 && strcmp(type, history_type_name(CHANGE_EVICTED)) != 0)
        return true;
    bool news =
        departures->of_apps ? app_is_news(departures, app) : instance_is_news(departures, app, event->text[HISTORY_ID]);
    return !news || add_event(&departures->page, event);
}

static void list_departures(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct history_query query = {.before = INT64_MAX};
    struct departures departures = {&api->options, .page.room = EVENTS_LIMIT};
    struct event_page *page = &departures.page;
    struct search search = {0};
    char *app = NULL;
    if (query_limit(request, EVENTS_MAX_LIMIT, &page->room) && query_flag(request, "whole-apps", &departures.of_apps) &&
        query_time(request, "since", &query.since) && query_upper(request, "app", &app) &&
        search_open(&search, request)) {
        query.app = app;
        page->events = json_array();
        departures.seen = json_object();
        visit_events(api->options.history, query, &search, add_departure, &departures);
        if (search.failed || departures.failed)
            json_list_add(&page->events, NULL);
        json_reply(request, 200, json_pack("{so sb}", "events", page->events, "more", page->more));
    }
    json_decref(departures.seen);
    search_free(&search);
    free(app);
}

void api_departures(struct http_request *request, void *ctx)
{
    static const char *const known[] = {"app", "q", "since", "whole-apps", "limit", NULL};
    if (api_require_ready(request, ctx) && query_check(request, known))
        http_defer(request, HTTP_POOL_READ, list_departures);
}
