/* Notes what a step wants to answer. It may run on a worker, so it leaves the library alone. */
#include <stdarg.h>
#include <stdio.h>

#include "connection.h"
#include "muster/base/log.h"
#include "muster/base/text.h"
#include "shared.h"

void reply_clear(struct reply *reply)
{
    buf_free(&reply->headers);
    buf_free(&reply->bytes);
    rope_unref(reply->rope);
    *reply = (struct reply){0};
}

static struct reply *reply_begin(struct http_request *request, unsigned status, const char *type)
{
    struct reply *reply = &request->reply;
    buf_free(&reply->bytes);
    rope_unref(reply->rope);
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

static void log_refusal(struct http_request *request, unsigned status, const char *message)
{
    /* Apart, so that a flood of clients' mistakes cannot hide our own trouble. */
    static struct log_limit theirs, ours;
    bool is_ours = status >= MHD_HTTP_INTERNAL_SERVER_ERROR;
    log_limited(is_ours ? &ours : &theirs, is_ours ? LOG_LEVEL_WARN : LOG_LEVEL_INFO, "%s %.200s from %s got %u: %s",
                http_method_name(request->method), request->path, http_client_address(request), status, message);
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

void request_refuse(struct http_request *request, enum http_refusal refusal, size_t value)
{
    bool is_size = refusal <= HTTP_REFUSAL_PEER_BATCH;
    unsigned status = refusal == HTTP_REFUSAL_REQUEST_HEAD ? MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE
                      : is_size                            ? MHD_HTTP_CONTENT_TOO_LARGE
                                                           : MHD_HTTP_SERVICE_UNAVAILABLE;
    request->connection->server->refusals[refusal]++;
    http_reply_error(request, status, "over the %s limit of %zu%s", http_refusal_name(refusal), value,
                     refusal <= HTTP_REFUSAL_BODY_MEMORY ? " bytes" : "");
    if (!is_size)
        http_reply_header(request, "Retry-After", "1");
}
