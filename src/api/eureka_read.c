/* Eureka's routes that read the registry. */
#include "target.h"

#include <stdlib.h>
#include <strings.h>

#include "muster/wire/render.h"

#define VARY "Accept, Accept-Encoding, X-Eureka-Accept"

static enum view_kind kind_of(const struct http_request *request)
{
    return *(const enum view_kind *)http_route_of(request)->data;
}

/* The name of an application is the request's state. False means that the request has been answered. */
static bool read_query(struct http_request *request, struct view_query *query)
{
    enum wire_format format;
    if (!api_negotiate(request, &format))
        return false;
    const char *form = http_header(request, "X-Eureka-Accept");
    *query = (struct view_query){
        .kind = kind_of(request),
        .name = kind_of(request) == VIEW_APPLICATION ? http_state(request) : http_param(request, "vip"),
        .regions = http_query(request, "regions"),
        .xml = format == WIRE_XML,
        .compact = form != NULL && strcasecmp(form, "compact") == 0,
        .gzip = http_accepts_gzip(request),
    };
    return true;
}

static void reply_listing(struct http_request *request, const struct view_query *query, struct view_reply *reply)
{
    if (reply->body == NULL) {
        http_reply_empty(request, 404);
        return;
    }
    http_reply_header(request, "Vary", VARY);
    if (query->gzip)
        http_reply_header(request, "Content-Encoding", "gzip");
    http_reply_rope(request, 200, api_media_type(query->xml ? WIRE_XML : WIRE_JSON), reply->body);
    http_reply_etag(request, reply->etag);
    rope_unref(reply->body);
}

static void render_listing(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct view_query query;
    struct view_reply reply;
    if (!read_query(request, &query))
        return;
    if (view_read(api->options.view, &query, clock_now(), &reply) == ERR_OK)
        reply_listing(request, &query, &reply);
    else
        http_reply_out_of_memory(request);
}

/* False means that the request has been refused. */
static bool admit_listing(struct http_request *request, struct api *api)
{
    enum view_kind kind = kind_of(request);
    bool whole = kind == VIEW_ALL || kind == VIEW_DELTA;
    if (!api_require_ready(request, api))
        return false;
    if (kind == VIEW_DELTA && api->options.disable_delta) {
        http_reply_empty(request, 403);
        return false;
    }
    if (whole && !text_is_empty(http_query(request, "regions")) && !*api->options.regions_fetched) {
        http_reply_error(request, 403, "regions: not every remote region has been fetched yet");
        return false;
    }
    if ((whole || kind == VIEW_APPLICATION) &&
        !rate_limiter_admit(&api->rate_limiter, http_header(request, "DiscoveryIdentity-Name"), kind == VIEW_ALL,
                            clock_now().mono)) {
        http_reply_error(request, 503, "fetches are above the rate that eureka.server.rate-limiter-* allows");
        http_reply_header(request, "Retry-After", "1");
        return false;
    }
    return true;
}

static bool keep_application(struct http_request *request)
{
    char *app = text_upper(http_param(request, "app"));
    if (app == NULL)
        http_reply_out_of_memory(request);
    else
        http_set_state(request, app, free);
    return app != NULL;
}

void api_listing(struct http_request *request, void *ctx)
{
    struct api *api = ctx;
    struct view_query query;
    struct view_reply reply;
    if (!admit_listing(request, api) || (kind_of(request) == VIEW_APPLICATION && !keep_application(request)) ||
        !read_query(request, &query))
        return;
    if (view_read_quick(api->options.view, &query, clock_now(), &reply))
        reply_listing(request, &query, &reply);
    else
        http_defer(request, HTTP_POOL_READ, render_listing);
}

static void reply_instance(struct http_request *request, const struct api *api, const char *app, const char *id)
{
    const struct api_options *options = &api->options;
    struct wire_style style = {.own_id = options->self != NULL ? options->self->id : NULL};
    struct served served;
    if (!api_negotiate(request, &style.format))
        return;
    enum err rc = registry_get(options->registry, app, id, clock_now(), &served, NULL);
    if (rc == ERR_NOT_FOUND)
        rc = catalog_get_remote(options->catalog, app, id, clock_now(), &served);
    if (rc != ERR_OK) {
        api_reply_failure(request, rc, NULL);
        return;
    }
    struct buf body = {0};
    wire_render_instance_document(&body, &style, &served);
    served_release(&served);
    http_reply_buf(request, 200, api_media_type(style.format), &body);
}

void api_instance(struct http_request *request, void *ctx)
{
    struct target target;
    if (!target_open(&target, request, ctx))
        return;
    reply_instance(request, ctx, target.app, target.id);
    target_close(&target);
}

static void find_instance(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct key *key;
    enum wire_format format;
    if (!api_negotiate(request, &format))
        return;
    enum err rc = catalog_find_key(api->options.catalog, http_param(request, "id"), clock_now(), &key);
    if (rc != ERR_OK) {
        api_reply_failure(request, rc, NULL);
        return;
    }
    reply_instance(request, api, key->app, key->id);
    key_unref(key);
}

/* A look-up in the catalog may have to wait for it. */
void api_instance_by_id(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_defer(request, HTTP_POOL_READ, find_instance);
}
