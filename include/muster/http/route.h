/* route.h: the table that maps a request to its handler, its right and its body limit. Plain data, which must outlive
 * the server.
 *
 * A path is split at its slashes and then percent-decoded, so %2F never separates. `+`, `;`, `.` and `..` are ordinary
 * text. Doubled slashes are ignored, except inside a spanning parameter, and a trailing slash is accepted. The first
 * row that matches wins. HEAD is served by the GET row. The server itself answers OPTIONS, 405, and 404 with no body.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct http_request;

/* Runs on an event loop, so it must not block. Before it returns it does exactly one of these: reply (reply.h), defer
 * or park (wait.h). `ctx` is the table's. */
typedef void http_handler(struct http_request *request, void *ctx);

enum http_method { HTTP_GET, HTTP_POST, HTTP_PUT, HTTP_DELETE, HTTP_HEAD, HTTP_OPTIONS, HTTP_OTHER_METHOD };

/* The strictest comes first, so a row that names no right is closed. */
enum http_right {
    HTTP_RIGHT_ADMIN,
    HTTP_RIGHT_PEER,    /* replication */
    HTTP_RIGHT_OPERATE, /* status, metadata, guard */
    HTTP_RIGHT_WRITE,   /* register, renew, cancel */
    HTTP_RIGHT_READ,
    HTTP_RIGHT_OPEN, /* credentials are not even looked at */
};

enum http_body_class {
    HTTP_BODY_IGNORED, /* read and dropped, within the registration limit */
    HTTP_BODY_REGISTRATION,
    HTTP_BODY_PEER_BATCH,
};

#define HTTP_MAX_PARAMS 4

struct http_route {
    enum http_method method; /* GET, POST, PUT or DELETE */
    unsigned mount;          /* index into the table's mounts */
    /* Literal segments, `{name}`, and at most one `{name...}`, which spans slashes and may be followed only by
     * literals: "apps/{app}/{id...}/status". "" is the mount itself. A user's application globs apply to `{app}`;
     * with `{rule}` the handler applies them. */
    const char *pattern;
    const char *name; /* for metrics; rows may share one */
    enum http_right right;
    enum http_body_class body;
    http_handler *handler;
    const void *data; /* the handler's own; see http_route_of */
};

struct http_mount {
    const char *prefix; /* such as "/registry/eureka"; "" is the root; NULL switches the mount's rows off */
    bool versioned;     /* a segment that begins with "v2" may follow the prefix */
    /* The error for a path with no row. NULL gives no body, which some of Eureka's clients would take for an instance.
     */
    const char *not_found;
    /* Optional segments before the rows' patterns, in the order in which they must come: {"for/NAME", "live", NULL}.
     * One with a slash takes the next segment as its value; see http_segment. No pattern may start with one of their
     * names. A path that has any, and then matches no row, gets a 400 that shows this form. May be NULL. */
    const char *const *segments;
};

struct http_table {
    const struct http_mount *mounts;
    const struct http_route *routes;
    size_t route_count;
    void *ctx;
};

const char *http_method_name(enum http_method method);
