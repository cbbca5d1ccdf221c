/* body.h: what the JSON and XML readers share about a body as a whole. No state. */
#pragma once
#include <stddef.h>

#include "muster/base/err.h"
#include "muster/wire/format.h"

/* The first byte from `at` that is no white space, or `end`. */
static inline const char *body_skip_space(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

/* Each is ERR_OK within the limit, and names the limit otherwise. `limits` are resolved. */
enum err body_check_nesting(size_t depth, const struct wire_limits *limits, struct errmsg *why);
enum err body_check_piece(size_t bytes, size_t values, const struct wire_limits *limits, struct errmsg *why);
