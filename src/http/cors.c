#include "cors.h"

#include <strings.h>

/* The item of the list that covers `origin`, or NULL. */
static const char *find_origin(const struct http_server *server, const char *origin)
{
    const char *any = NULL;
    for (size_t i = 0; i < server->cors.count; i++) {
        const char *listed = server->cors.origins[i];
        if (strcasecmp(listed, origin) == 0)
            return listed;
        any = strcmp(listed, "*") == 0 ? listed : any;
    }
    return any;
}

static bool is_read(enum http_method method)
{
    return method == HTTP_GET || method == HTTP_HEAD;
}

static bool is_preflight_of_read(const struct http_request *request)
{
    const char *method = http_header(request, "Access-Control-Request-Method");
    return request->method == HTTP_OPTIONS && method != NULL && is_read(router_method(method));
}

static void answer_preflight(struct http_request *request)
{
    const char *headers = http_header(request, "Access-Control-Request-Headers");
    http_reply_header(request, "Access-Control-Allow-Methods", "GET, HEAD");
    http_reply_header(request, "Access-Control-Max-Age", "600");
    if (headers != NULL && *headers != '\0' && strpbrk(headers, "\r\n") == NULL)
        http_reply_header(request, "Access-Control-Allow-Headers", headers);
}

void cors_add_headers(struct http_request *request)
{
    const struct http_server *server = request->connection->server;
    if (server->cors.count == 0 || !(is_read(request->method) || is_preflight_of_read(request)))
        return;
    http_reply_header(request, "Vary", "Origin");
    const char *origin = request->headers[HEADER_ORIGIN], *listed = origin != NULL ? find_origin(server, origin) : NULL;
    if (listed == NULL)
        return;
    /* The login that a browser remembers is not lent to every page there is. */
    bool named = strcmp(listed, "*") != 0;
    http_reply_header(request, "Access-Control-Allow-Origin", named ? origin : "*");
    if (named)
        http_reply_header(request, "Access-Control-Allow-Credentials", "true");
    if (request->method == HTTP_OPTIONS)
        answer_preflight(request);
    else
        http_reply_header(request, "Access-Control-Expose-Headers", "ETag, Retry-After");
}
