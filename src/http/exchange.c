#include "exchange.h"

#include "connection.h"
#include "loop.h"
#include "muster/base/log.h"
#include "pool.h"
#include "shared.h"

/* A larger buffer is not worth keeping for the connection's next request. */
#define KEPT_TARGET_BYTES 512

void exchange_clear(struct http_request *request)
{
    http_set_state(request, NULL, NULL);
    if (request->is_watcher)
        request->connection->server->watchers--;
    body_release(request);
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
    if (connection->phase != PHASE_RECEIVING) /* as it is, with its time running, if the line came slowly */
        connection_enter(connection, PHASE_RECEIVING);

    /* The library would now file each argument in the connection's pool, and hang when a few hundred fill it.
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

void exchange_on_end(void *unused, struct MHD_Connection *mhd, void **slot, enum MHD_RequestTerminationCode code)
{
    (void)unused, (void)code;
    struct http_request *request = *slot;
    if (request == NULL)
        return;
    if (request->stage == STAGE_HEAD)
        note_library_refusal(request, mhd);
    request->connection->may_have_input = request->stage < STAGE_RECEIVED;
    connection_enter(request->connection, PHASE_IDLE);
    exchange_clear(request);
}

void exchange_proceed(struct http_request *request)
{
    if (request->next == NEXT_DEFER) {
        if (pool_submit(request->pool, request))
            return;
        request_refuse(request, HTTP_REFUSAL_WORK_QUEUE, HTTP_POOL_QUEUE);
    }
    if (request->next == NEXT_PARK && parking_add(request))
        return;
    connection_resume(request->connection);
}

static bool must_wait(const struct http_request *request)
{
    return request->next == NEXT_DEFER || request->next == NEXT_PARK;
}

/* The library repeats its call once the connection is resumed. */
static enum MHD_Result wait_for_step(struct http_request *request)
{
    connection_suspend(request->connection);
    exchange_proceed(request);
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
    /* Answering this early ends keep-alive, which is worth it only to be spared a body. */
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
    }
    if (request->reply.type != NULL)
        reply_check_room(request);
    return must_wait(request) ? wait_for_step(request) : response_send(request);
}

enum MHD_Result exchange_on_progress(void *unused, struct MHD_Connection *mhd, const char *path, const char *method,
                                     const char *version, const char *bytes, size_t *len, void **slot)
{
    (void)unused, (void)mhd;
    struct http_request *request = *slot;
    if (request == NULL)
        return MHD_NO;
    if (request->stage == STAGE_HEAD) {
        request->stage = STAGE_ADMITTED;
        read_request_line(request, path, method, version);
        admission_judge(request);
    }
    if (request->stage == STAGE_ADMITTED)
        return after_head(request);
    if (*len == 0)
        return after_body(request);
    body_add(request, bytes, *len);
    *len = 0;
    return MHD_YES;
}
