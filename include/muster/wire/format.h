/* format.h: the forms that Eureka's payloads take, and the bounds on reading them. No state. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "muster/base/err.h"

enum wire_format { WIRE_JSON, WIRE_XML };

struct wire_style {
    enum wire_format format;
    bool compact;       /* X-Eureka-Accept: compact */
    bool for_java;      /* JSON for a Java server to store, without what would spoil its XML or its dashboard */
    const char *own_id; /* the one id that isCoordinatingDiscoveryServer is true for, or NULL */
};

/* Readers take a pointer to these. NULL, or a zero member, means the default. A "piece" is what becomes one tree in
 * memory: a registration, one instance of a listing, one item of a batch. */
struct wire_limits {
    size_t nesting;      /* from the root of a body; a listing needs 8 */
    size_t piece_bytes;  /* keep it well above the limit on a registration, which grows when it is written again */
    size_t piece_values; /* a value costs up to 250 bytes in a tree */
};

#define WIRE_DEFAULT_NESTING 32
#define WIRE_DEFAULT_PIECE_BYTES ((size_t)4 << 20)
#define WIRE_DEFAULT_PIECE_VALUES 65536

/* `limits` with the defaults filled in. */
struct wire_limits wire_limits_resolve(const struct wire_limits *limits);

/* Each is ERR_OK within the limit, and names the limit otherwise. `limits` are resolved. */
enum err wire_check_nesting(size_t depth, const struct wire_limits *limits, struct errmsg *why);
enum err wire_check_size(size_t bytes, size_t values, const struct wire_limits *limits, struct errmsg *why);

/* The first byte from `at` that is no white space, or `end`. */
static inline const char *wire_skip_space(const char *at, const char *end)
{
    while (at < end && *at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}
