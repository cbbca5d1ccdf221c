/* The operator's view of the registry: instances, their checks and applications, a page at a time. */
#include "handlers.h"

#include <gnutls/gnutls.h>
#include <stdlib.h>

#include "describe.h"
#include "filter.h"
#include "muster/registry/rules.h"
#include "query.h"

#define INSTANCES_LIMIT 100
#define INSTANCES_MAX_LIMIT 1000
#define APPS_LIMIT 1000
#define APPS_MAX_LIMIT 10000

/* ---- A page of a list that is ordered by application and id ---- */

/* A page also ends with the item that takes it past this size. */
#define PAGE_MAX_BYTES ((size_t)4 << 20)

struct page {
    struct buf body; /* items are written here */
    size_t room;     /* how many more it takes */
    bool more;       /* an item was turned away */
    struct buf last; /* "APP\0id\0" of the last item, and at first of the one that `after` names */
    bool partial;    /* that item came after the whole matches of a search */
};

/* `next` is the last key in Base64, respelt so that it needs no escaping in a URL. */
#define BASE64_SIGNS "+/="
#define URL_SIGNS "-_."
#define PARTIAL_MARK "~"

static void add_respelt(struct buf *out, const char *text, size_t len, const char *from, const char *to)
{
    for (size_t i = 0; i < len; i++) {
        const char *sign = strchr(from, text[i]);
        buf_add(out, sign != NULL ? &to[sign - from] : &text[i], 1);
    }
}

static gnutls_datum_t datum_of(const struct buf *buf)
{
    return (gnutls_datum_t){(unsigned char *)buf->data, (unsigned)buf->len};
}

static void add_next(struct buf *out, const struct buf *last, bool partial)
{
    gnutls_datum_t key = datum_of(last), encoded;
    if (last->failed || gnutls_base64_encode2(&key, &encoded) < 0) {
        out->failed = true;
        return;
    }
    buf_add_text(out, partial ? "\"" PARTIAL_MARK : "\"");
    add_respelt(out, (const char *)encoded.data, encoded.size, BASE64_SIGNS, URL_SIGNS);
    buf_add_char(out, '"');
    gnutls_free(encoded.data);
}

static bool is_key(const struct buf *bytes)
{
    size_t id_at = strlen(buf_text(bytes)) + 1;
    return id_at < bytes->len && id_at + strlen(bytes->data + id_at) + 1 == bytes->len;
}

static enum err read_after(const char *after, struct buf *last)
{
    struct buf respelt = {0};
    add_respelt(&respelt, after, strlen(after), URL_SIGNS, BASE64_SIGNS);
    gnutls_datum_t encoded = datum_of(&respelt), key;
    int rc = respelt.failed ? GNUTLS_E_MEMORY_ERROR : gnutls_base64_decode2(&encoded, &key);
    buf_free(&respelt);
    if (rc < 0)
        return rc == GNUTLS_E_MEMORY_ERROR ? ERR_NOMEM : ERR_INVALID;
    buf_add(last, key.data, key.size);
    gnutls_free(key.data);
    return last->failed ? ERR_NOMEM : is_key(last) ? ERR_OK : ERR_INVALID;
}

/* Reads `limit` and `after`, and starts the list called `name`. False means that the request has been answered.
 * Follow with page_free, whatever the result. */
static bool page_open(struct page *page, struct http_request *request, const struct api *api, const char *name,
                      size_t limit, size_t max_limit)
{
    *page = (struct page){.room = limit};
    if (!query_limit(request, max_limit, &page->room))
        return false;
    const char *after = query_text(request, "after");
    page->partial = after != NULL && text_starts_with(after, PARTIAL_MARK);
    enum err rc = after != NULL ? read_after(after + page->partial, &page->last) : ERR_OK;
    if (rc != ERR_OK) {
        api_reply_failure(request, rc, &(struct errmsg){"after: must be the `next` of the page before"});
        return false;
    }
    buf_add_text(&page->body, "{\"cursor\":\"");
    cursor_add(&page->body, api->options.node_id, registry_head(api->options.registry));
    buf_printf(&page->body, "\",\"%s\":[", name);
    return true;
}

static void page_free(struct page *page)
{
    buf_free(&page->body);
    buf_free(&page->last);
}

/* This and the id are "" before the first item of the first page. Valid until page_begin_item. */
static const char *page_last_app(const struct page *page)
{
    return buf_text(&page->last);
}

static const char *page_last_id(const struct page *page)
{
    return page->last.len > 0 ? page->last.data + strlen(page->last.data) + 1 : "";
}

/* False if the page is full. Otherwise the caller adds the item to `body`. */
static bool page_begin_item(struct page *page, const char *app, const char *id)
{
    page->more = page->room == 0 || page->body.len > PAGE_MAX_BYTES || page->body.failed;
    if (page->more)
        return false;
    page->room--;
    if (page->body.data[page->body.len - 1] != '[')
        buf_add_char(&page->body, ',');
    buf_clear(&page->last);
    buf_add(&page->last, app, strlen(app) + 1);
    buf_add(&page->last, id, strlen(id) + 1);
    return true;
}

/* `rc` is the result of filling it: ERR_OK or ERR_NOMEM. */
static void page_reply(struct page *page, struct http_request *request, enum err rc)
{
    buf_add_text(&page->body, "],\"next\":");
    if (page->more)
        add_next(&page->body, &page->last, page->partial);
    else
        buf_add_text(&page->body, "null");
    buf_add_char(&page->body, '}');
    page->body.failed |= rc != ERR_OK;
    json_reply_text(request, 200, &page->body);
}

/* ---- The routes ---- */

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

static void add_rule_name(struct buf *names, const struct rule *rule)
{
    buf_add_text(names, names->len > 0 ? "," : "");
    buf_add_json_string(names, rule->fields.name);
}

static void note_if_matching(void *ctx, const struct ruling *ruling)
{
    struct matching_rules *rules = ctx;
    if (!rule_matches(ruling->rule, rules->instance))
        return;
    add_rule_name(&rules->all, ruling->rule);
    if (ruling->rule->fields.drains)
        add_rule_name(&rules->draining, ruling->rule);
}

void api_reply_instance(struct http_request *request, const struct api *api, const char *app, const char *id)
{
    struct served served;
    struct lease lease;
    if (registry_get(api->options.registry, app, id, clock_now(), &served, &lease) != ERR_OK) {
        http_reply_error(request, 404, "%.200s has no instance %.200s", app, id);
        return;
    }
    struct buf body = {0};
    struct check_status check = checks_status(api->options.checks, served.instance->key);
    struct attributions *attributions = registry_attributions(api->options.registry, served.instance->key);
    struct matching_rules rules = {.instance = instance_own(served.instance)};
    registry_visit_rules(api->options.registry, note_if_matching, &rules);
    describe_instance_in_full(&body, &served, lease, &check, attributions, &rules);
    buf_free(&rules.all);
    buf_free(&rules.draining);
    attributions_unref(attributions);
    json_reply_text(request, 200, &body);
    served_release(&served);
}

static void show_instance(struct http_request *request, void *ctx)
{
    struct instance_path path;
    if (!instance_path_open(&path, request, ctx))
        return;
    api_reply_instance(request, ctx, path.app, path.id);
    instance_path_close(&path);
}

void api_show_instance(struct http_request *request, void *ctx)
{
    if (api_require_ready(request, ctx))
        http_defer(request, HTTP_POOL_READ, show_instance);
}
