/* The operator's view of the registry: instances, their checks and applications, a page at a time. */
#include "handlers.h"

#include <stdlib.h>

#include "describe.h"
#include "filter.h"
#include "page.h"
#include "query.h"

#define INSTANCES_LIMIT 100
#define INSTANCES_MAX_LIMIT 1000
#define APPS_LIMIT 1000
#define APPS_MAX_LIMIT 10000

struct list {
    struct filter filter;
    unsigned states; /* of checks, a bit for each */
    struct page page;
};

static enum err fill_page(struct list *list, catalog_instance_fn *add)
{
    return filter_visit(&list->filter, page_last_app(&list->page), page_last_id(&list->page), add, list);
}

static bool add_instance(void *ctx, const struct served *served)
{
    struct list *list = ctx;
    const struct key *key = served->instance->key;
    struct lease lease;
    if (!filter_lease(&list->filter, served, &lease))
        return true;
    if (!page_begin_item(&list->page, key->app, key->id))
        return false;
    list->page.partial = list->filter.search.count > 0 && list->filter.fit == SEARCH_PART;
    describe_instance(&list->page.body, served, lease);
    return true;
}

static bool add_partial_match(void *ctx, const struct served *served)
{
    struct list *list = ctx;
    return search_finds_instance(&list->filter.search, served->instance, SEARCH_WHOLE) || add_instance(ctx, served);
}

/* A search goes through the registry twice: for the whole matches, and then for the others. */
static enum err fill_with_instances(struct list *list)
{
    if (list->filter.search.count == 0)
        return fill_page(list, add_instance);
    if (list->page.partial)
        return fill_page(list, add_partial_match);
    list->filter.fit = SEARCH_WHOLE;
    enum err rc = fill_page(list, add_instance);
    list->filter.fit = SEARCH_PART;
    return rc != ERR_OK || list->page.more ? rc : filter_visit(&list->filter, "", "", add_partial_match, list);
}

static void list_instances(struct http_request *request, void *ctx)
{
    struct list list = {0};
    if (filter_open(&list.filter, request, ctx) &&
        page_open(&list.page, request, ctx, "instances", INSTANCES_LIMIT, INSTANCES_MAX_LIMIT))
        page_reply(&list.page, request, fill_with_instances(&list));
    page_free(&list.page);
    filter_free(&list.filter);
}

void api_list_instances(struct http_request *request, void *ctx)
{
    static const char *const known[] = {FILTER_PARAMETERS, "limit", "after", NULL};
    if (api_require_ready(request, ctx) && query_check(request, known))
        http_defer(request, HTTP_POOL_READ, list_instances);
}

static bool add_check(void *ctx, const struct served *served)
{
    struct list *list = ctx;
    const struct key *key = served->instance->key;
    struct check_status check = checks_status(list->filter.node->checks, key);
    if ((list->states & 1U << check.state) == 0)
        return true;
    if (!page_begin_item(&list->page, key->app, key->id))
        return false;
    describe_checked(&list->page.body, served, &check);
    return true;
}

static bool read_states(struct list *list, struct http_request *request)
{
    const char *name = query_text(request, "state");
    for (enum check_state state = 0; state < CHECK_STATES; state++)
        if (name == NULL || strcasecmp(name, check_state_name(state)) == 0)
            list->states |= 1U << state;
    if (list->states == 0)
        http_reply_error(request, 400, "state: must be passing, failing, doubted or skipped");
    return list->states != 0;
}

static void list_checks(struct http_request *request, void *ctx)
{
    struct list list = {0};
    if (filter_open(&list.filter, request, ctx) && read_states(&list, request) &&
        page_open(&list.page, request, ctx, "checks", INSTANCES_LIMIT, INSTANCES_MAX_LIMIT))
        page_reply(&list.page, request, fill_page(&list, add_check));
    page_free(&list.page);
    filter_free(&list.filter);
}

void api_list_checks(struct http_request *request, void *ctx)
{
    static const char *const known[] = {"app", "state", "limit", "after", NULL};
    if (api_require_ready(request, ctx) && query_check(request, known))
        http_defer(request, HTTP_POOL_READ, list_checks);
}

static void add_application(void *ctx, const char *app, const struct status_counts *counts)
{
    struct page *page = ctx;
    if (strcmp(app, page_last_app(page)) <= 0 || !page_begin_item(page, app, ""))
        return;
    buf_add_text(&page->body, "{\"name\":");
    buf_add_json_string(&page->body, app);
    describe_counts(&page->body, counts);
    buf_add_char(&page->body, '}');
}

static void list_applications(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct page page;
    if (page_open(&page, request, api, "apps", APPS_LIMIT, APPS_MAX_LIMIT))
        page_reply(&page, request,
                   catalog_visit_applications(api->options.catalog, clock_now(), add_application, &page));
    page_free(&page);
}

void api_list_applications(struct http_request *request, void *ctx)
{
    static const char *const known[] = {"limit", "after", NULL};
    if (api_require_ready(request, ctx) && query_check(request, known))
        http_defer(request, HTTP_POOL_READ, list_applications);
}
