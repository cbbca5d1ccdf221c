/* router.h: splits and decodes a request's target, and finds its row in a route table. No I/O. */
#pragma once
#include "muster/base/buf.h"
#include "muster/http/route.h"

/* NUL is refused in the input, which leaves it free to stand for the separators. Start from {0}; free `text`. */
struct target {
    struct buf text;
    char *path, *path_end;   /* NUL for each raw slash, and at the end */
    char *query, *query_end; /* name, NUL, value, NUL for each pair */
};

/* Skips the scheme and host of an absolute target. */
const char *target_path_of(const char *raw);

/* NULL, or what is wrong with `raw`. Lack of memory shows as text.failed. A '%' that starts no escape stands for
 * itself, since some clients escape nothing. */
const char *target_parse(struct target *target, const char *raw);

struct match {
    const struct http_route *route;
    const char *params[HTTP_MAX_PARAMS]; /* in the pattern's order; they point into the target */
    char *segments;                      /* in the target: the first of the mount's optional ones; NULL if none */
    bool trailing_slash;
};

enum http_method router_method(const char *name);

/* A match puts the slashes back into a spanning parameter, so a target can be matched only once. */
bool router_match(const struct http_table *table, enum http_method method, struct target *target, struct match *match);

/* Adds the value of an Allow header; nothing if no method has a row for the target. */
void router_list_methods(const struct http_table *table, const struct target *target, struct buf *out);

/* The `not_found` of the target's mount, or NULL. */
const char *router_not_found(const struct http_table *table, const struct target *target);

/* If the target starts with one of a mount's optional segments, adds their right form: "/eureka/[for/NAME/][live/]". */
void router_show_segments(const struct http_table *table, const struct target *target, struct buf *out);

const char *match_param(const struct match *match, const char *name);
const char *match_segment(const struct match *match, const struct http_mount *mount, const struct target *target,
                          const char *name);
