/* The operator's view of the registry: instances, their checks and applications, a page at a time. */
#include "handlers.h"

#include <gnutls/gnutls.h>
#include <stdlib.h>

#include "describe.h"
#include "muster/catalog/endpoint.h"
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
};

/* `next` is the last key in Base64, respelt so that it needs no escaping in a URL. */
#define BASE64_SIGNS "+/="
#define URL_SIGNS "-_."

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

static void add_next(struct buf *out, const struct buf *last)
{
    gnutls_datum_t key = datum_of(last), encoded;
    if (last->failed || gnutls_base64_encode2(&key, &encoded) < 0) {
        out->failed = true;
        return;
    }
    buf_add_char(out, '"');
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
    enum err rc = after != NULL ? read_after(after, &page->last) : ERR_OK;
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
        add_next(&page->body, &page->last);
    else
        buf_add_text(&page->body, "null");
    buf_add_char(&page->body, '}');
    page->body.failed |= rc != ERR_OK;
    json_reply_text(request, 200, &page->body);
}

/* ---- Which instances a request asks for ---- */

#define FILTER_METADATA "metadata."

struct filter {
    const struct http_request *request;
    char *app, *search; /* in upper case, or NULL. The caller applies `app`, by where it starts and stops */
    const char *zone;
    bool by_status;
    enum status status;
    bool failed; /* memory ran out, so an answer of filter_admits may have been wrong */
};

static bool read_status(struct filter *filter, struct http_request *request)
{
    char *name;
    if (!query_upper(request, "status", &name))
        return false;
    filter->by_status = name != NULL;
    bool valid = name == NULL || status_parse(name, &filter->status);
    free(name);
    if (!valid)
        http_reply_error(request, 400, "status: must be UP, DOWN, STARTING, OUT_OF_SERVICE or UNKNOWN");
    return valid;
}

/* False means that the request has been answered. Follow with filter_free, whatever the result. */
static bool filter_open(struct filter *filter, struct http_request *request)
{
    *filter = (struct filter){.request = request, .zone = query_text(request, "zone")};
    return query_upper(request, "app", &filter->app) && query_upper(request, "q", &filter->search) &&
           read_status(filter, request);
}

static void filter_free(struct filter *filter)
{
    free(filter->app);
    free(filter->search);
}

static bool is_ascii(const char *text)
{
    while (*text != '\0' && (unsigned char)*text < 0x80)
        text++;
    return *text == '\0';
}

/* Nearly all text is ASCII, and searching that allocates nothing. */
static bool found_in(struct filter *filter, const char *text)
{
    if (is_ascii(text))
        return strcasestr(text, filter->search) != NULL;
    char *upper = text_upper(text);
    filter->failed |= upper == NULL;
    bool found = upper != NULL && strstr(upper, filter->search) != NULL;
    free(upper);
    return found;
}

static bool search_finds(struct filter *filter, const struct instance *instance)
{
    const struct instance_fields *fields = &instance->fields;
    bool found = found_in(filter, instance->key->app) || found_in(filter, instance->key->id) ||
                 found_in(filter, fields->text[INSTANCE_HOST_NAME]) ||
                 found_in(filter, fields->text[INSTANCE_IP_ADDRESS]);
    for (size_t i = 0; !found && i < fields->metadata.count; i++)
        found = found_in(filter, fields->metadata.items[i].name) || found_in(filter, fields->metadata.items[i].value);
    return found;
}

static bool text_is(const char *text, const char *wanted)
{
    return text != NULL && strcmp(text, wanted) == 0;
}

static bool metadata_matches(const struct http_request *request, struct pairs metadata)
{
    for (struct http_pair pair = {0}; http_query_next(request, &pair);)
        if (text_starts_with(pair.name, FILTER_METADATA) &&
            !text_is(pairs_find(metadata, pair.name + strlen(FILTER_METADATA)), pair.value))
            return false;
    return true;
}

static bool filter_admits(struct filter *filter, const struct served *served)
{
    const struct instance *instance = served->instance;
    return (!filter->by_status || served->status == filter->status) &&
           (filter->zone == NULL || text_is(instance_zone(instance), filter->zone)) &&
           metadata_matches(filter->request, instance->fields.metadata) &&
           (filter->search == NULL || search_finds(filter, instance));
}

/* ---- The routes ---- */

struct search {
    const struct api_options *node;
    struct filter filter;
    unsigned states; /* of checks, a bit for each */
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
        registry_get(search->node->registry, key->app, key->id, clock_now(), &current, &lease) != ERR_OK)
        return true;
    served_release(&current);
    if (!page_begin_item(&search->page, key->app, key->id))
        return false;
    describe_instance(&search->page.body, served, lease);
    return true;
}

static enum err search_run(struct search *search, bool (*add)(void *ctx, const struct served *served))
{
    const char *app = page_last_app(&search->page), *id = page_last_id(&search->page);
    if (search->filter.app != NULL && strcmp(app, search->filter.app) < 0) {
        app = search->filter.app;
        id = "";
    }
    enum err rc = catalog_visit_instances(search->node->catalog, app, id, clock_now(), add, search);
    return search->filter.failed ? ERR_NOMEM : rc;
}

static void list_instances(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct search search = {.node = &api->options};
    if (filter_open(&search.filter, request) &&
        page_open(&search.page, request, api, "instances", INSTANCES_LIMIT, INSTANCES_MAX_LIMIT))
        page_reply(&search.page, request, search_run(&search, add_instance));
    page_free(&search.page);
    filter_free(&search.filter);
}

void api_list_instances(struct http_request *request, void *ctx)
{
    static const char *const known[] = {"app", "status", "zone", FILTER_METADATA, "q", "limit", "after", NULL};
    if (api_require_ready(request, ctx) && query_check(request, known))
        http_defer(request, HTTP_POOL_READ, list_instances);
}

static bool add_check(void *ctx, const struct served *served)
{
    struct search *search = ctx;
    const struct key *key = served->instance->key;
    if (search->filter.app != NULL && strcmp(key->app, search->filter.app) != 0)
        return false;
    struct check_status check = checks_status(search->node->checks, key);
    if ((search->states & 1U << check.state) == 0)
        return true;
    if (!page_begin_item(&search->page, key->app, key->id))
        return false;
    describe_checked(&search->page.body, served, &check);
    return true;
}

static bool read_states(struct search *search, struct http_request *request)
{
    const char *name = query_text(request, "state");
    for (enum check_state state = 0; state < CHECK_STATES; state++)
        if (name == NULL || strcasecmp(name, check_state_name(state)) == 0)
            search->states |= 1U << state;
    if (search->states == 0)
        http_reply_error(request, 400, "state: must be passing, failing, doubted or skipped");
    return search->states != 0;
}

static void list_checks(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct search search = {.node = &api->options};
    if (filter_open(&search.filter, request) && read_states(&search, request) &&
        page_open(&search.page, request, api, "checks", INSTANCES_LIMIT, INSTANCES_MAX_LIMIT))
        page_reply(&search.page, request, search_run(&search, add_check));
    page_free(&search.page);
    filter_free(&search.filter);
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
    describe_instance_in_full(&body, &served, lease, &check, attributions);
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
