#include "muster/wire/format.h"

static size_t or_default(size_t value, size_t fallback)
{
    return value != 0 ? value : fallback;
}

struct wire_limits wire_limits_resolve(const struct wire_limits *limits)
{
    struct wire_limits given = limits != NULL ? *limits : (struct wire_limits){0};
    return (struct wire_limits){
        .nesting = or_default(given.nesting, WIRE_DEFAULT_NESTING),
        .piece_bytes = or_default(given.piece_bytes, WIRE_DEFAULT_PIECE_BYTES),
        .piece_values = or_default(given.piece_values, WIRE_DEFAULT_PIECE_VALUES),
    };
}
