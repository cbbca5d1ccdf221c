/* The operator's view of the registry: instances and applications, a page at a time. */
#include "describe.h"
#include "filter.h"
#include "json_reply.h"
#include "page.h"
#include "query.h"
#include "target.h"

#define INSTANCES_LIMIT 100
#define INSTANCES_MAX_LIMIT 1000
#define APPS_LIMIT 1000
#define APPS_MAX_LIMIT 10000

struct search {
    struct registry *registry;
    struct filter filter;
    struct page page;
};

static bool add_instance(void *ctx, const struct served *served)
{
    struct search *search = ctx;
    const struct key *key = served->instance->key;
    if (search->filter.app != NULL && strcmp(key->app, search->filter.app) != 0)
        return false;
    /* Only the registry knows the lease. An instance that it has just lost is left out. */
    struct served current;
    struct lease lease;
    if (!filter_admits(&search->filter, served) ||
        registry_get(search->registry, key->app, key->id, clock_now(), &current, &lease) != ERR_OK)
        return true;
    served_release(&current);
    if (!page_begin_item(&search->page, key->app, key->id))
        return false;
    describe_instance(&search->page.body, served, lease);
    return true;
}

static enum err search_run(struct search *search, struct catalog *catalog)
{
    const char *app = page_last_app(&search->page), *id = page_last_id(&search->page);
    if (search->filter.app != NULL && strcmp(app, search->filter.app) < 0) {
        app = search->filter.app;
        id = "";
    }
    enum err rc = catalog_visit_instances(catalog, app, id, clock_now(), add_instance, search);
    return search->filter.failed ? ERR_NOMEM : rc;
}

static void list_instances(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct search search = {.registry = api->options.registry};
    if (filter_open(&search.filter, request) &&
        page_open(&search.page, request, api, "instances", INSTANCES_LIMIT, INSTANCES_MAX_LIMIT))
        page_reply(&search.page, request, search_run(&search, api->options.catalog));
    page_free(&search.page);
    filter_free(&search.filter);
}

void api_list_instances(struct http_request *request, void *ctx)
{
    static const char *const known[] = {"app", "status", "zone", FILTER_METADATA, "q", "limit", "after", NULL};
    if (api_require_ready(request, ctx) && query_check(request, known))
        http_defer(request, HTTP_POOL_READ, list_instances);
}

static void add_application(void *ctx, const char *app, const struct status_counts *counts)
{
    struct page *page = ctx;
    if (strcmp(app, page_last_app(page)) <= 0 || !page_begin_item(page, app, ""))
        return;
    buf_add_text(&page->body, "{\"name\":");
    buf_add_json_string(&page->body, app);
    buf_add_text(&page->body, ",\"statuses\":{");
    size_t total = 0;
    for (enum status status = 0; status < STATUS_COUNT; status++) {
        if (counts->by_status[status] > 0)
            buf_printf(&page->body, "%s\"%s\":%zu", total > 0 ? "," : "", status_name(status),
                       counts->by_status[status]);
        total += counts->by_status[status];
    }
    buf_printf(&page->body, "},\"instances\":%zu}", total);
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

static void show_instance(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct target target;
    struct served served;
    struct lease lease;
    if (!target_open(&target, request, api))
        return;
    if (registry_get(api->options.registry, target.app, target.id, clock_now(), &served, &lease) == ERR_OK) {
        struct buf body = {0};
        describe_instance_in_full(&body, &served, lease);
        json_reply_text(request, 200, &body);
        served_release(&served);
    } else {
        http_reply_error(request, 404, "%.200s has no instance %.200s", target.app, target.id);
    }
    target_close(&target);
}

void api_show_instance(struct http_request *request, void *ctx)
{
    if (api_require_ready(request, ctx))
        http_defer(request, HTTP_POOL_READ, show_instance);
}
