/* query.h: the parameters of /muster/v1/. An empty one counts as absent.
 * False always means that the request has been answered: with 400 and the parameter's name, or for lack of memory. */
#pragma once
#include "muster/base/buf.h"
#include "muster/base/clock.h"
#include "muster/base/err.h"
#include "muster/http/route.h"

/* Refuses a parameter that is unknown or repeated, since a misspelt filter would match everything. `known` ends with
 * NULL and has at most 32 names; one that ends in a dot stands for all that start with it. */
bool query_check(struct http_request *request, const char *const *known);

/* NULL if it is absent. */
const char *query_text(const struct http_request *request, const char *name);

/* In upper case, for the caller to free; NULL if it is absent. */
bool query_upper(struct http_request *request, const char *name, char **text);

/* Why a change is asked for; NULL if it is absent. */
bool query_reason(struct http_request *request, const char **reason);

/* These leave the value alone if the parameter is absent. */
bool query_flag(struct http_request *request, const char *name, bool *flag); /* refuses an empty one */
bool query_limit(struct http_request *request, size_t max, size_t *limit);
bool query_duration(struct http_request *request, const char *name, mono_ms max, mono_ms *duration);
bool query_time(struct http_request *request, const char *name, wall_ms *time); /* as timestamp_from_text reads it */

/* A cursor is a sequence of this process's change log, with the node's id. */
void cursor_add(struct buf *out, uint64_t node, uint64_t sequence);

/* ERR_INVALID if the text is no cursor; ERR_NOT_FOUND if it is from another node or run. */
enum err cursor_parse(const char *text, uint64_t node, uint64_t *sequence);
