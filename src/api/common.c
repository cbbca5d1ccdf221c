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
