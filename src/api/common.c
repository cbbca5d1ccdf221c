
#include <stdlib.h>

#include "handlers.h"

/* About half a millisecond of parsing. */
#define INLINE_BODY_BYTES 16384

struct write api_begin_write(struct http_request *request, enum origin origin)
{
    struct write write = {.now = clock_now(), .author.origin = origin};
    text_copy(write.author.address, sizeof write.author.address, http_client_address(request));
    text_copy(write.author.user, sizeof write.author.user, http_user_name(request));
    return write;
}

void api_reply_failure(struct http_request *request, enum err rc, const struct errmsg *why)
{
    if (rc == ERR_NOT_FOUND)
        http_reply_empty(request, 404);
    else if (rc == ERR_NOMEM)
        http_reply_out_of_memory(request);
    else
        http_reply_error(request,
                         rc == ERR_INVALID     ? 400
                         : rc == ERR_TOO_LARGE ? 413
                         : rc == ERR_FULL      ? 507
                                               : 503,
                         "%s", why->text);
}

const char *api_media_type(enum wire_format format)
{
    return format == WIRE_JSON ? HTTP_JSON : "application/xml";
}

bool api_negotiate(struct http_request *request, enum wire_format *format)
{
    static const char *const offered[] = {"application/xml", HTTP_JSON, "text/xml"};
    int choice = http_negotiate(request, offered, COUNT_OF(offered));
    *format = choice == 1 ? WIRE_JSON : WIRE_XML;
    if (choice < 0)
        http_reply_error(request, 406, "Accept must allow application/json or application/xml");
    return choice >= 0;
}

bool api_require_ready(struct http_request *request, const struct api *api)
{
    if (cluster_is_ready(api->options.cluster))
        return true;
    http_reply_error(request, 503, "this node is starting, and waits for its first copy of the registry");
    http_reply_header(request, "Retry-After", "1");
    return false;
}

void api_run_by_size(struct http_request *request, struct api *api, http_handler *step)
{
    size_t len;
    http_body(request, &len);
    if (len <= INLINE_BODY_BYTES)
        step(request, api);
    else
        http_defer(request, HTTP_POOL_WRITE, step);
}

/* ---- Which instance a request's path means ---- */

static bool is_listed(const struct api *api, const char *app, const char *id)
{
    struct served served = {0};
    bool listed = registry_get(api->options.registry, app, id, clock_now(), &served, NULL) == ERR_OK;
    served_release(&served);
    return listed;
}

static bool try_spelling(struct instance_path *path, const struct api *api, const char *ending, bool plus_is_space)
{
    struct buf spelling = {0};
    buf_printf(&spelling, "%s%s", path->id, ending);
    for (size_t i = 0; plus_is_space && i < spelling.len; i++)
        spelling.data[i] = (char)(spelling.data[i] == '+' ? ' ' : spelling.data[i]);
    if (spelling.failed || !is_listed(api, path->app, spelling.data)) {
        buf_free(&spelling);
        return false;
    }
    buf_free(&path->respelt);
    path->respelt = spelling;
    path->id = spelling.data;
    return true;
}

/* Some clients leave an id's slashes raw, and Steeltoe writes its spaces as plus signs. */
bool instance_path_open(struct instance_path *path, struct http_request *request, const struct api *api)
{
    *path = (struct instance_path){.app = text_upper(http_param(request, "app")), .id = http_param(request, "id")};
    if (path->app == NULL) {
        http_reply_out_of_memory(request);
        return false;
    }
    if (http_has_trailing_slash(request))
        try_spelling(path, api, "/", false);
    if (strchr(path->id, '+') != NULL && !is_listed(api, path->app, path->id))
        try_spelling(path, api, "", true);
    return true;
}

void instance_path_close(struct instance_path *path)
{
    free(path->app);
    buf_free(&path->respelt);
}

bool instance_path_absorb(struct instance_path *path, const struct api *api, const char *ending)
{
    return !is_listed(api, path->app, path->id) && try_spelling(path, api, ending, false);
}

/* ---- The answers of Muster's own routes ---- */

static int add_bytes(const char *bytes, size_t len, void *out)
{
    buf_add(out, bytes, len);
    return 0;
}

void json_reply_text(struct http_request *request, unsigned status, struct buf *body)
{
    http_reply_header(request, "Cache-Control", "no-store");
    http_reply_buf(request, status, HTTP_JSON, body);
}

void json_reply(struct http_request *request, unsigned status, json_t *document)
{
    struct buf body = {0};
    if (document == NULL || json_dump_callback(document, add_bytes, &body, JSON_COMPACT) != 0)
        body.failed = true;
    json_decref(document);
    json_reply_text(request, status, &body);
}

void json_list_add(json_t **list, json_t *item)
{
    if (json_array_append_new(*list, item) != 0) {
        json_decref(*list);
        *list = NULL;
    }
}

json_t *json_time_or_null(int64_t time)
{
    return time != 0 ? json_integer(time) : json_null();
}

json_t *json_text_or_null(const char *text)
{
    return text_is_empty(text) ? json_null() : json_string(text);
}
