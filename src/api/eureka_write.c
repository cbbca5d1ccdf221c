/* Eureka's routes that change the registry. */
#include "handlers.h"

#include <stdlib.h>
#include <strings.h>

#include "muster/base/log.h"
#include "muster/registry/rules.h"
#include "muster/wire/registration.h"
#include "muster/wire/render.h"
#include "query.h"

/* The header grants nothing: from anyone but a peer, the write is a client's. */
static enum origin origin_of(const struct http_request *request)
{
    const char *header = http_header(request, "x-netflix-discovery-replication");
    bool replicated = header != NULL && strcmp(header, "true") == 0 && http_has_right(request, HTTP_RIGHT_PEER);
    return replicated ? ORIGIN_JAVA_PEER : ORIGIN_CLIENT;
}

static void conclude(struct http_request *request, const struct api *api, enum err rc, const struct write *write,
                     const struct errmsg *why)
{
    if (rc == ERR_OK)
        api_acknowledge(request, api, write, 200);
    else
        api_reply_failure(request, rc, why);
}

/* False means that the request has been answered with 415. */
static bool read_content_type(struct http_request *request, struct wire_registration *registration)
{
    bool xml = http_content_type_is(request, "application/xml") || http_content_type_is(request, "text/xml");
    if (!xml && !http_content_type_is(request, HTTP_JSON)) {
        http_reply_error(request, 415, "Content-Type must be application/json or application/xml");
        return false;
    }
    const char *charset = strcasestr(http_header(request, "Content-Type"), "charset=");
    registration->format = xml ? WIRE_XML : WIRE_JSON;
    registration->latin1 = charset != NULL && strcasestr(charset, "ISO-8859-1") != NULL;
    if (charset == NULL || registration->latin1 || strcasestr(charset, "UTF-8") || strcasestr(charset, "UTF8"))
        return true;
    http_reply_error(request, 415, "the charset in Content-Type must be UTF-8 or ISO-8859-1");
    return false;
}

/* In Eureka's own words and shapes, which clients and scripts may look for. */
static void refuse_registration(struct http_request *request, enum wire_format format, const struct errmsg *why)
{
    static struct log_limit limit;
    log_limited(&limit, LOG_LEVEL_WARN, "refused a registration of %s from %s: %s", http_param(request, "app"),
                http_client_address(request), why->text);
    struct buf body = {0};
    const char *const labels[] = {api_media_type(WIRE_XML), api_media_type(WIRE_JSON)};
    if (!wire_render_refusal(&body, format, why))
        format = http_negotiate(request, labels, COUNT_OF(labels)) == 1 ? WIRE_JSON : WIRE_XML;
    http_reply_buf(request, 400, api_media_type(format), &body);
}

static void take_registration(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct wire_registration registration = {.app = http_param(request, "app"), .limits = &api->options.limits};
    if (!read_content_type(request, &registration))
        return;
    registration.body = http_body(request, &registration.len);

    struct served served = {0};
    struct errmsg why;
    enum err rc = wire_read_registration(&registration, &served, &why);
    struct write write = api_begin_write(request, origin_of(request));
    if (rc == ERR_OK)
        rc = registry_register(api->options.registry, &served, &write, &why);
    served_release(&served);

    if (rc == ERR_OK)
        api_acknowledge(request, api, &write, 204);
    else if (rc == ERR_INVALID)
        refuse_registration(request, registration.format, &why);
    else
        api_reply_failure(request, rc, &why);
}

void api_register(struct http_request *request, void *ctx)
{
    api_run_by_size(request, ctx, take_registration);
}

/* These two return false once they have answered with 400. */
static bool read_dirty(struct http_request *request, int64_t *dirty)
{
    const char *text = http_query(request, "lastDirtyTimestamp");
    *dirty = DIRTY_ABSENT;
    if (text_is_empty(text) || (text_to_int(text, dirty) && *dirty >= 0 && *dirty <= DIRTY_MAX))
        return true;
    http_reply_error(request, 400, "lastDirtyTimestamp must be a time in milliseconds, not \"%.40s\"", text);
    return false;
}

static bool read_status(struct http_request *request, bool required, enum status *status)
{
    const char *text = http_query(request, "value");
    *status = STATUS_UNKNOWN;
    bool named = text != NULL && status_parse(text, status);
    if (required ? *status != STATUS_UNKNOWN : named || text_is_empty(text))
        return true;
    http_reply_error(request, 400, "value must be UP, DOWN, STARTING or OUT_OF_SERVICE, not \"%.40s\"",
                     text != NULL ? text : "");
    return false;
}

/* Tells a Java peer that this node's document is newer. */
static void reply_conflict(struct http_request *request, const struct api *api, const struct instance_path *path)
{
    struct wire_style style = {0};
    struct served served;
    if (!api_negotiate(request, &style.format))
        return;
    if (registry_get(api->options.registry, path->app, path->id, clock_now(), &served, NULL) != ERR_OK) {
        http_reply_empty(request, 404);
        return;
    }
    struct buf body = {0};
    struct served own = served_own(&served);
    wire_render_instance_document(&body, &style, &own);
    served_release(&served);
    http_reply_buf(request, 409, api_media_type(style.format), &body);
}

typedef void instance_write(struct http_request *request, const struct api *api, struct instance_path *path);

static void renew(struct http_request *request, const struct api *api, struct instance_path *path)
{
    int64_t dirty;
    if (!read_dirty(request, &dirty))
        return;
    enum err rc = registry_renew(api->options.registry, path->app, path->id, dirty, origin_of(request), clock_now());
    if (rc == ERR_CONFLICT)
        reply_conflict(request, api, path);
    else
        http_reply_empty(request, rc == ERR_OK ? 200 : 404);
}

static void cancel(struct http_request *request, const struct api *api, struct instance_path *path)
{
    struct write write = api_begin_write(request, origin_of(request));
    if (query_reason(request, &write.reason))
        conclude(request, api, registry_cancel(api->options.registry, path->app, path->id, &write), &write,
                 &(struct errmsg){"the cancellation was not recorded"});
}

static void set_status(struct http_request *request, const struct api *api, struct instance_path *path)
{
    enum status status;
    int64_t dirty;
    const char *reason;
    if (http_query(request, "value") == NULL && instance_path_absorb(path, api, "/status")) {
        renew(request, api, path);
    } else if (read_status(request, true, &status) && read_dirty(request, &dirty) && query_reason(request, &reason)) {
        struct write write = api_begin_write(request, origin_of(request));
        write.reason = reason;
        enum err rc = registry_set_override(api->options.registry, path->app, path->id, status, dirty, &write);
        conclude(request, api, rc, &write, &(struct errmsg){"the override was not recorded"});
    }
}

static void remove_status(struct http_request *request, const struct api *api, struct instance_path *path)
{
    enum status status;
    const char *reason;
    if (instance_path_absorb(path, api, "/status")) {
        cancel(request, api, path);
    } else if (read_status(request, false, &status) && query_reason(request, &reason)) {
        struct write write = api_begin_write(request, origin_of(request));
        write.reason = reason;
        enum err rc = registry_remove_override(api->options.registry, path->app, path->id, status, &write);
        conclude(request, api, rc, &write, &(struct errmsg){"the override was not removed"});
    }
}

static void set_metadata(struct http_request *request, const struct api *api, struct instance_path *path)
{
    if (instance_path_absorb(path, api, "/metadata")) {
        renew(request, api, path);
        return;
    }
    struct buf items = {0};
    for (struct http_pair pair = {0}; http_query_next(request, &pair);)
        buf_add(&items, &(struct pair){pair.name, pair.value}, sizeof(struct pair));
    struct pairs changes = {(const struct pair *)items.data, items.len / sizeof(struct pair)};

    struct errmsg why;
    struct write write = api_begin_write(request, ORIGIN_CLIENT);
    enum err rc = items.failed ? ERR_NOMEM : wire_check_metadata(changes, &why);
    if (rc == ERR_OK)
        rc = registry_edit_metadata(api->options.registry, path->app, path->id, changes, api->options.max_registration,
                                    &write, &why);
    buf_free(&items);
    conclude(request, api, rc, &write, &why);
}

static void with_path(struct http_request *request, const struct api *api, instance_write *act)
{
    struct instance_path path;
    if (!instance_path_open(&path, request, api))
        return;
    act(request, api, &path);
    instance_path_close(&path);
}

void api_heartbeat(struct http_request *request, void *ctx)
{
    with_path(request, ctx, renew);
}

void api_cancel(struct http_request *request, void *ctx)
{
    with_path(request, ctx, cancel);
}

void api_set_status(struct http_request *request, void *ctx)
{
    with_path(request, ctx, set_status);
}

void api_remove_status(struct http_request *request, void *ctx)
{
    with_path(request, ctx, remove_status);
}

void api_set_metadata(struct http_request *request, void *ctx)
{
    with_path(request, ctx, set_metadata);
}

static void switch_group(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    const char *name = http_param(request, "name"), *value = http_query(request, "value");
    bool disabled = value != NULL && strcasecmp(value, "DISABLED") == 0;
    struct write write = api_begin_write(request, origin_of(request));
    if (!disabled && (value == NULL || strcasecmp(value, "ENABLED") != 0)) {
        http_reply_error(request, 400, "value must be ENABLED or DISABLED");
    } else if (strlen(name) > WIRE_NAME_MAX) {
        http_reply_error(request, 400, "the group's name is longer than %d bytes", WIRE_NAME_MAX);
    } else if (query_reason(request, &write.reason)) {
        struct errmsg why;
        enum err rc = registry_set_group(api->options.registry, name, disabled, &write, &why);
        if (rc == ERR_OK)
            api_apply_rules(api);
        conclude(request, api, rc, &write, &why);
    }
}

/* Switching a group walks the whole registry. */
void api_set_group(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_defer(request, HTTP_POOL_WRITE, switch_group);
}
