/* request.h: what a handler can ask about its request.
 *
 * A request belongs to one thread at a time: the one that runs its handler, deferred step or continuation. Every
 * pointer returned here is borrowed, and lives until the request ends, across deferring and parking. Path parameters
 * and the query are valid UTF-8 without NUL; headers and the body are bytes as they came. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "muster/http/route.h"

const struct http_route *http_route_of(const struct http_request *request);

/* HEAD is served by the GET row. */
bool http_is_head(const struct http_request *request);

/* Decoded and never empty; NULL if the pattern has no such parameter. */
const char *http_param(const struct http_request *request, const char *name);

/* One of the mount's optional segments, such as "for": its value, decoded and never empty; "" for one that takes no
 * value; NULL if the path does not have it. */
const char *http_segment(const struct http_request *request, const char *name);

/* Whether a spare slash was dropped from the end of the spanning parameter, whose value may then really end in one.
 * Without such a parameter: whether the path ends in a slash. */
bool http_has_trailing_slash(const struct http_request *request);

/* The first value of `name`, decoded: "" for `?name`, NULL if absent. */
const char *http_query(const struct http_request *request, const char *name);

/* Start from {0}: while (http_query_next(request, &pair)) visits every pair in order. */
struct http_pair {
    const char *name, *value;
};
bool http_query_next(const struct http_request *request, struct http_pair *pair);

/* The header of that name, in any letter case; NULL if absent. Several lines of Accept, Accept-Encoding,
 * Content-Encoding, If-None-Match or Cookie are joined with commas; of any other header the first counts. */
const char *http_header(const struct http_request *request, const char *name);

/* Copies the value of the first cookie with exactly that name, without its quotes and not decoded. False if there is
 * none, or if it does not fit. */
bool http_cookie(const struct http_request *request, const char *name, char *value, size_t size);

/* The whole body, unzipped, with a NUL after it; "" if there is none. */
const char *http_body(const struct http_request *request, size_t *len);

/* Frees the body early, so that a request that waits takes none of the memory that all bodies share. */
void http_drop_body(struct http_request *request);

/* Whether Content-Type is `type`, whatever its letter case and parameters. */
bool http_content_type_is(const struct http_request *request, const char *type);

/* The index of the offered media type that Accept ranks highest; -1 if it takes none. A tie goes to the type that
 * Accept names more exactly, then first, then to the first offered, which is also the answer without the header. */
int http_negotiate(const struct http_request *request, const char *const *offered, size_t count);
bool http_accepts_gzip(const struct http_request *request);

/* Such as "192.0.2.1" or "2001:db8::1". An IPv4 client of a dual-stack listener appears as IPv4. */
const char *http_client_address(struct http_request *request);

/* NULL if nobody logged in. */
const char *http_user_name(const struct http_request *request);

/* The server has already checked the route's own right, and its `{app}`. These are for finer decisions. */
bool http_has_right(const struct http_request *request, enum http_right right);
/* Whether the user's globs and networks allow changing `app`, which is in upper case. */
bool http_may_write_app(const struct http_request *request, const char *app);

/* Keeps the handler's state for its later steps. `release`, unless NULL, runs once: when the request ends, however it
 * ends, or when the state is replaced. */
void http_set_state(struct http_request *request, void *state, void (*release)(void *state));
void *http_state(const struct http_request *request);
