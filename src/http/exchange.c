#define ZLIB_CONST
#include "exchange.h"

#include <strings.h>
#include <zlib.h>

#include "connection.h"
#include "login.h"
#include "muster/base/log.h"
#include "muster/base/text.h"
#include "reply.h"
#include "request.h"
#include "response.h"
#include "tls.h"
#include "wait.h"

/* ---- The body, within its route's limit and the memory that all bodies share ---- */

/* Not counted, so that an ordinary registration gets through however many large uploads are under way. */
#define UNCHARGED_BYTES 8192
#define GZIP_WINDOW (MAX_WBITS + 16)

void http_drop_body(struct http_request *request)
{
    if (request->body.charged > 0)
        request->connection->server->body_memory -= request->body.charged;
    request->body.charged = 0;
    buf_free(&request->body.bytes);
}

static bool admit_size(struct http_request *request, size_t size)
{
    const struct http_limits *limits = &request->connection->server->limits;
    bool is_batch = request->match.route->body == HTTP_BODY_PEER_BATCH;
    size_t limit = is_batch ? limits->peer_batch : limits->registration;
    if (size > limit)
        request_refuse(request, is_batch ? HTTP_REFUSAL_PEER_BATCH : HTTP_REFUSAL_REGISTRATION, limit);
    return size <= limit;
}

static bool charge_memory(struct http_request *request, size_t len)
{
    struct http_server *server = request->connection->server;
    request->body.charged += len;
    if (atomic_fetch_add(&server->body_memory, len) + len <= server->limits.body_memory)
        return true;
    request_refuse(request, HTTP_REFUSAL_BODY_MEMORY, server->limits.body_memory);
    return false;
}

static bool keep_bytes(struct http_request *request, const void *bytes, size_t len)
{
    struct buf *kept = &request->body.bytes;
    if (kept->len + len > UNCHARGED_BYTES && !charge_memory(request, len))
        return false;
    buf_add(kept, bytes, len);
    if (kept->failed)
        http_reply_out_of_memory(request);
    return !kept->failed;
}

static void body_expect(struct http_request *request)
{
    if (!request->body.expected)
        return;
    const char *length = request->headers[HEADER_CONTENT_LENGTH];
    const char *encoding = request->headers[HEADER_CONTENT_ENCODING];
    int64_t declared = 0;
    if (length != NULL && !text_to_int(length, &declared))
        declared = INT64_MAX; /* the library has refused all but digits */
    if (!admit_size(request, (size_t)declared) || request->match.route->body == HTTP_BODY_IGNORED)
        return;
    if (text_is_empty(encoding) || strcasecmp(encoding, "identity") == 0)
        return;
    request->body.zipped = strcasecmp(encoding, "gzip") == 0 || strcasecmp(encoding, "x-gzip") == 0;
    if (!request->body.zipped)
        http_reply_error(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "the only Content-Encoding supported is gzip");
}

/* The library cannot answer in the middle of an upload, so after a refusal the rest is read and dropped. */
static void body_add(struct http_request *request, const char *bytes, size_t len)
{
    if (request->next == NEXT_REPLY)
        return;
    request->body.received += len;
    bool wanted = request->match.route->body != HTTP_BODY_IGNORED;
    if (!admit_size(request, request->body.received) || (wanted && !keep_bytes(request, bytes, len)))
        http_drop_body(request);
}

static void inflate_all(struct http_request *request, z_stream *stream)
{
    int result;
    do {
        unsigned char block[16384];
        stream->next_out = block;
        stream->avail_out = sizeof block;
        result = inflate(stream, Z_NO_FLUSH);
        size_t len = sizeof block - stream->avail_out;
        if (!admit_size(request, request->body.bytes.len + len) || !keep_bytes(request, block, len))
            return;
        if (result == Z_STREAM_END && stream->avail_in > 0)
            result = inflateReset(stream); /* another gzip member follows */
    } while (result == Z_OK);

    if (result == Z_MEM_ERROR)
        http_reply_out_of_memory(request);
    else if (result != Z_STREAM_END)
        http_reply_error(request, MHD_HTTP_BAD_REQUEST, "the body is not valid gzip: %s",
                         stream->msg != NULL ? stream->msg : "it ends early");
}

static void unzip_step(struct http_request *request, void *ctx)
{
    (void)ctx;
    struct buf zipped = request->body.bytes;
    request->body.bytes = (struct buf){0};
    z_stream stream = {.next_in = (const Bytef *)zipped.data, .avail_in = (uInt)zipped.len};
    if (inflateInit2(&stream, GZIP_WINDOW) == Z_OK) {
        inflate_all(request, &stream);
        inflateEnd(&stream);
    } else {
        http_reply_out_of_memory(request);
    }
    buf_free(&zipped);
}

static void body_finish(struct http_request *request)
{
    if (request->body.zipped && request->next == NEXT_NOTHING)
        http_defer(request, HTTP_POOL_WRITE, unzip_step);
}

/* ---- The head: size, framing, route, origin and rights ---- */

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
    } else if (allowed.len == 0 && router_not_found(table, &request->target) != NULL) {
        http_reply_error(request, MHD_HTTP_NOT_FOUND, "%s", router_not_found(table, &request->target));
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

/* Before any of the body is read. May reply or defer. */
static void admit(struct http_request *request)
{
    /* The login is last because it alone may go on in a worker. */
    static void (*const checks[])(struct http_request *) = {check_head, find_route, check_site, body_expect,
                                                            login_check};
    for (size_t i = 0; i < sizeof checks / sizeof *checks && request->next == NEXT_NOTHING; i++)
        checks[i](request);
}

/* ---- libmicrohttpd's callbacks ---- */

/* A larger buffer is not worth keeping for the connection's next request. */
#define KEPT_TARGET_BYTES 512

void exchange_clear(struct http_request *request)
{
    http_set_state(request, NULL, NULL);
    if (request->is_watcher)
        request->connection->server->watchers--;
    http_drop_body(request);
    headers_free(request);
    reply_clear(request);
    if (request->target.text.cap > KEPT_TARGET_BYTES)
        buf_free(&request->target.text);
    *request = (struct http_request){.connection = request->connection, .target.text = request->target.text};
}

void *exchange_on_target(void *unused, const char *target, struct MHD_Connection *mhd)
{
    (void)unused;
    struct connection *connection = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (connection == NULL)
        return NULL;
    struct http_request *request = &connection->request;
    request->stage = STAGE_HEAD;
    request->started_micros = clock_micros();
    request->target_len = strlen(target);
    request->target_fault = target_parse(&request->target, target);
    connection->may_have_input = true;
    if (connection->phase != PHASE_RECEIVING) /* a line that came slowly has already started the time */
        connection_enter(connection, PHASE_RECEIVING);

    /* The library would now store each argument in the connection's pool, and hang when a few hundred fill it.
     * `target` is the line in its read buffer, which it parses only after this call. */
    char *query = strchr(target, '?');
    if (query != NULL)
        query[1] = '\0';
    return request;
}

/* A head that overflows the connection's pool never reaches us: the library answers it with a page of its own. */
static void note_library_refusal(struct http_request *request, struct MHD_Connection *mhd)
{
    static struct log_limit limit;
    struct http_server *server = request->connection->server;
    const union MHD_ConnectionInfo *info = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_HTTP_STATUS);
    if (info == NULL || info->http_status != MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE)
        return;
    server->refusals[HTTP_REFUSAL_REQUEST_HEAD]++;
    log_limited(&limit, LOG_LEVEL_INFO, "a request from %s got 431: over the %s limit of %zu bytes",
                http_client_address(request), http_refusal_name(HTTP_REFUSAL_REQUEST_HEAD),
                server->limits.request_head);
}

void exchange_on_end(void *unused, struct MHD_Connection *mhd, void **context, enum MHD_RequestTerminationCode code)
{
    (void)unused;
    struct http_request *request = *context;
    if (request == NULL)
        return;
    if (request->stage == STAGE_HEAD)
        note_library_refusal(request, mhd);
    request->completed = code == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    request->connection->may_have_input = request->stage < STAGE_RECEIVED;
    connection_enter(request->connection, PHASE_IDLE);
    exchange_clear(request);
}

static bool must_wait(const struct http_request *request)
{
    return request->next == NEXT_DEFER || request->next == NEXT_PARK;
}

/* The library repeats its call once the connection is resumed. */
static enum MHD_Result wait_for_step(struct http_request *request)
{
    connection_suspend(request->connection);
    request_proceed(request);
    return MHD_YES;
}

static void read_request_line(struct http_request *request, const char *path, const char *method, const char *version)
{
    request->method = router_method(method);
    request->path = target_path_of(path);
    /* The library hands over the line's own bytes, as strings: a raw NUL shows only as a gap before the version. */
    if ((uintptr_t)version - (uintptr_t)path != request->target_len + 1 && request->target_fault == NULL)
        request->target_fault = "the request line is malformed";
}

static enum MHD_Result after_head(struct http_request *request)
{
    if (must_wait(request))
        return wait_for_step(request);
    /* Answering this early ends keep-alive, which is worth it only to avoid reading a body. */
    if (request->next == NEXT_REPLY && request->body.expected)
        return response_send(request);
    request->stage = STAGE_BODY;
    return MHD_YES;
}

static enum MHD_Result after_body(struct http_request *request)
{
    if (request->stage == STAGE_BODY) {
        request->stage = STAGE_RECEIVED;
        connection_enter(request->connection, PHASE_BUSY);
        body_finish(request);
    }
    if (request->stage == STAGE_RECEIVED && request->next == NEXT_NOTHING) {
        request->stage = STAGE_HANDLED;
        request->match.route->handler(request, request_ctx(request));
        if (request->reply.type != NULL)
            request_admit_reply(request);
    }
    return must_wait(request) ? wait_for_step(request) : response_send(request);
}

enum MHD_Result exchange_on_progress(void *unused, struct MHD_Connection *mhd, const char *path, const char *method,
                                     const char *version, const char *bytes, size_t *len, void **context)
{
    (void)unused, (void)mhd;
    struct http_request *request = *context;
    if (request == NULL)
        return MHD_NO;
    if (request->stage == STAGE_HEAD) {
        request->stage = STAGE_ADMITTED;
        read_request_line(request, path, method, version);
        admit(request);
    }
    if (request->stage == STAGE_ADMITTED)
        return after_head(request);
    if (*len == 0)
        return after_body(request);
    body_add(request, bytes, *len);
    *len = 0;
    return MHD_YES;
}

void exchange_on_connection(void *loop, struct MHD_Connection *mhd, void **context,
                            enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        struct connection *connection = *context = connection_confirm(loop, mhd);
        if (connection != NULL && connection->listener->is_tls)
            session_begin(connection);
    } else if (*context != NULL) {
        struct connection *connection = *context;
        exchange_clear(&connection->request);
        session_end(connection);
        connection_on_closed(connection);
    }
}
