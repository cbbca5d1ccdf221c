/* reply.h: how a handler answers. The reply leaves when the handler returns, and a later one replaces an earlier one.
 * Nothing here fails: if memory runs out, the client gets 503. Text arguments are copied, except `type`, the
 * Content-Type, which must be a constant.
 *
 * Every body is charged to the server's budget until it is sent. While that has no room, a large body that nobody else
 * holds is thrown away, unless it was built in HTTP_POOL_READ: the handler of a GET then runs again in that pool, and a
 * peer's POST gets 503. */
#pragma once
#include <stdbool.h>

#include "muster/base/blob.h"
#include "muster/base/buf.h"
#include "muster/http/route.h"

#define HTTP_JSON "application/json"

/* Adds a header, before or after the reply itself is set. */
void http_reply_header(struct http_request *request, const char *name, const char *value);

void http_reply_empty(struct http_request *request, unsigned status);
void http_reply_text(struct http_request *request, unsigned status, const char *type, const char *text);

/* Takes the buffer's memory and leaves it empty. A buffer that has failed gives 503. */
void http_reply_buf(struct http_request *request, unsigned status, const char *type, struct buf *body);

/* Takes a reference of its own, and holds it while the client reads. NULL, for a rope that could not be built, gives
 * 503. */
void http_reply_rope(struct http_request *request, unsigned status, const char *type, struct rope *body);

/* {"error":"..."}, without the headers added so far. It is logged too, within a bound. */
void http_reply_error(struct http_request *request, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void http_reply_out_of_memory(struct http_request *request);

/* 401, which has a browser ask for a login. */
void http_reply_challenge(struct http_request *request, const char *message);

/* For the state's release function: whether the reply went to the socket whole. False after HEAD, and for a 5xx. */
bool http_reply_was_sent(const struct http_request *request);

/* After a 200 has been set: adds the ETag header; `etag` includes its quotes. If If-None-Match names it, the reply
 * becomes a 304, which states the body's length and leaves the body out. */
void http_reply_etag(struct http_request *request, const char *etag);
