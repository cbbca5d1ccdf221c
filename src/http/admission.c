/* Judges a request by its head, before any of the body is read: size, framing, route, origin and rights. */
#include <strings.h>

#include "connection.h"
#include "login.h"
#include "shared.h"

static void check_head(struct http_request *request)
{
    struct connection *connection = request->connection;
    size_t limit = connection->server->limits.request_head;
    const char *framing_fault = headers_read(request), *length = request->headers[HEADER_CONTENT_LENGTH];
    request->body.expected = framing_fault != NULL || request->headers[HEADER_TRANSFER_ENCODING] != NULL ||
                             (length != NULL && strcmp(length, "0") != 0);

    if (MHD_get_connection_info(connection->mhd, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size > limit)
        request_refuse(request, HTTP_REFUSAL_REQUEST_HEAD, limit);
    else if (framing_fault != NULL)
        http_reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", framing_fault);
    else if (request->target.text.failed)
        http_reply_out_of_memory(request);
    else if (request->target_fault != NULL)
        http_reply_error(request, MHD_HTTP_BAD_REQUEST, "%s", request->target_fault);
}

static void find_route(struct http_request *request)
{
    const struct http_table *table = request->connection->listener->table;
    if (router_match(table, request->method, &request->target, &request->match))
        return;
    struct buf allowed = {0}, form = {0};
    router_list_methods(table, &request->target, &allowed);
    router_show_segments(table, &request->target, &form);
    if (allowed.failed || form.failed) {
        http_reply_out_of_memory(request);
    } else if (allowed.len == 0 && form.len > 0) {
        http_reply_error(request, MHD_HTTP_BAD_REQUEST,
                         "the path must be %s and then a route; each part in brackets is optional, and they come once "
                         "and in this order",
                         form.data);
    } else if (allowed.len == 0 && router_explains_404(table, &request->target)) {
        http_reply_error(request, MHD_HTTP_NOT_FOUND, "no route has this path");
    } else if (allowed.len == 0) {
        http_reply_empty(request, MHD_HTTP_NOT_FOUND);
    } else {
        if (request->method == HTTP_OPTIONS)
            http_reply_empty(request, MHD_HTTP_OK);
        else
            http_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this path allows only %s", allowed.data);
        http_reply_header(request, "Allow", allowed.data);
    }
    buf_free(&allowed);
    buf_free(&form);
}

/* Browsers send Sec-Fetch-Site only to HTTPS and loopback addresses, and Origin with every write. */
static bool is_cross_site(const struct http_request *request)
{
    const char *site = request->headers[HEADER_FETCH_SITE], *origin = request->headers[HEADER_ORIGIN];
    if (site != NULL)
        return strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
    if (origin == NULL)
        return false;
    const char *host = request->headers[HEADER_HOST], *scheme_end = strstr(origin, "://");
    return host == NULL || scheme_end == NULL || strcasecmp(scheme_end + strlen("://"), host) != 0;
}

static void check_site(struct http_request *request)
{
    if (request->match.route->method != HTTP_GET && is_cross_site(request))
        http_reply_error(request, MHD_HTTP_FORBIDDEN, "a page from another site may not change anything");
}

void admission_judge(struct http_request *request)
{
    /* The login is last because it alone may go on in a worker. */
    static void (*const checks[])(struct http_request *) = {check_head, find_route, check_site, body_expect,
                                                            login_check};
    for (size_t i = 0; i < sizeof checks / sizeof *checks && request->next == NEXT_NOTHING; i++)
        checks[i](request);
}
