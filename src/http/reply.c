#include "reply.h"

#include <stdarg.h>
#include <stdio.h>

#include "muster/base/log.h"
#include "muster/base/text.h"
#include "policy.h"

size_t reply_length(const struct reply *reply)
{
    return (reply->rope != NULL ? reply->rope->len : 0) + reply->bytes.len;
}

void reply_charge(struct http_request *request)
{
    struct connection *connection = request->connection;
    struct budget *budget = connection->server->budget;
    struct reply *reply = &request->reply;
    size_t length = reply_length(reply);
    if (length == 0 || reply->charged > 0)
        return;
    reply->charged = sizeof *reply + reply->bytes.cap;
    budget_add_reader(budget, &connection->reader, length - reply->bytes.len + reply->charged, clock_micros() / 1000);
    budget_charge(budget, reply->charged);
    if (reply->rope != NULL)
        rope_charge(reply->rope, budget);
}

void reply_free_body(struct http_request *request)
{
    struct connection *connection = request->connection;
    struct reply *reply = &request->reply;
    buf_free(&reply->bytes);
    rope_unref(reply->rope);
    reply->rope = NULL;
    if (reply->has_large_block)
        connection->loop->large_blocks--;
    reply->has_large_block = false;
    if (reply->charged == 0)
        return;
    budget_release(connection->server->budget, reply->charged);
    budget_remove_reader(connection->server->budget, &connection->reader);
    if (reply->is_large_piece)
        connection->loop->large_pieces--;
    reply->charged = reply->part = reply->offset = 0;
    reply->is_large_piece = false;
}

void reply_clear(struct http_request *request)
{
    reply_free_body(request);
    buf_free(&request->reply.headers);
    request->reply = (struct reply){0};
}

static struct reply *reply_begin(struct http_request *request, unsigned status, const char *type)
{
    struct reply *reply = &request->reply;
    reply_free_body(request);
    *reply = (struct reply){.status = status, .type = type, .headers = reply->headers};
    request->next = NEXT_REPLY;
    return reply;
}

void http_reply_header(struct http_request *request, const char *name, const char *value)
{
    buf_add(&request->reply.headers, name, strlen(name) + 1);
    buf_add(&request->reply.headers, value, strlen(value) + 1);
}

void http_reply_empty(struct http_request *request, unsigned status)
{
    reply_begin(request, status, NULL);
}

void http_reply_text(struct http_request *request, unsigned status, const char *type, const char *text)
{
    buf_add_text(&reply_begin(request, status, type)->bytes, text);
}

void http_reply_buf(struct http_request *request, unsigned status, const char *type, struct buf *body)
{
    reply_begin(request, status, type)->bytes = *body;
    *body = (struct buf){0};
}

void http_reply_rope(struct http_request *request, unsigned status, const char *type, struct rope *body)
{
    if (body == NULL)
        http_reply_out_of_memory(request);
    else
        reply_begin(request, status, type)->rope = rope_ref(body);
}

void http_reply_stream(struct http_request *request, const char *type, http_stream_pull *pull)
{
    reply_begin(request, MHD_HTTP_OK, type)->pull = pull;
}

bool http_reply_was_sent(const struct http_request *request)
{
    return request->completed && !http_is_head(request) && request->reply.status < MHD_HTTP_INTERNAL_SERVER_ERROR;
}

void http_reply_etag(struct http_request *request, const char *etag)
{
    if (request->reply.status != MHD_HTTP_OK)
        return;
    http_reply_header(request, "ETag", etag);
    /* The quotes make a search exact, and it takes W/"x" for "x", as this header's comparison should. */
    const char *known = http_header(request, "If-None-Match"), *quoted = strchrnul(etag, '"');
    if (known != NULL && (strcmp(known, "*") == 0 || strstr(known, quoted) != NULL))
        request->reply.status = MHD_HTTP_NOT_MODIFIED;
}

static void log_refusal(struct http_request *request, unsigned status, const char *message)
{
    /* Two limits, so that a flood of clients' mistakes cannot hide our own trouble. */
    static struct log_limit theirs, ours;
    bool is_ours = status >= MHD_HTTP_INTERNAL_SERVER_ERROR;
    bool names_user = status == MHD_HTTP_UNAUTHORIZED && request->user != NULL;
    log_limited(is_ours ? &ours : &theirs, is_ours ? LOG_LEVEL_WARN : LOG_LEVEL_INFO,
                "%s %.200s from %s%s%.200s got %u: %s", http_method_name(request->method), request->path,
                http_client_address(request), names_user ? " as " : "", names_user ? request->user->name : "", status,
                message);
}

void http_reply_error(struct http_request *request, unsigned status, const char *format, ...)
{
    struct errmsg message;
    va_list arguments;
    va_start(arguments, format);
    err_vwrite(&message, format, arguments);
    va_end(arguments);
    log_refusal(request, status, message.text);

    buf_clear(&request->reply.headers);
    struct buf *body = &reply_begin(request, status, HTTP_JSON)->bytes;
    buf_add_text(body, "{\"error\":");
    buf_add_json_string(body, message.text);
    buf_add_char(body, '}');
}

void http_reply_out_of_memory(struct http_request *request)
{
    http_reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "out of memory");
}

const char *http_refusal_name(enum http_refusal refusal)
{
    static const char *const names[HTTP_REFUSALS] = {"request-head", "registration", "peer-batch",
                                                     "body-memory",  "reply-memory", "request-time",
                                                     "connections",  "watchers",     "work-queue"};
    return names[refusal];
}

void request_refuse(struct http_request *request, enum http_refusal refusal, size_t value)
{
    bool is_size = refusal <= HTTP_REFUSAL_PEER_BATCH;
    unsigned status = refusal == HTTP_REFUSAL_REQUEST_HEAD ? MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE
                      : is_size                            ? MHD_HTTP_CONTENT_TOO_LARGE
                                                           : MHD_HTTP_SERVICE_UNAVAILABLE;
    request->connection->server->refusals[refusal]++;
    http_reply_error(request, status, "over the %s limit of %zu%s", http_refusal_name(refusal), value,
                     refusal <= HTTP_REFUSAL_REPLY_MEMORY ? " bytes" : "");
    if (!is_size)
        http_reply_header(request, "Retry-After", "1");
}
