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

enum err wire_check_nesting(size_t depth, const struct wire_limits *limits, struct errmsg *why)
{
    if (depth > limits->nesting)
        return err_set(why, ERR_INVALID, "nested deeper than the limit of %zu (muster.limits.nesting)",
                       limits->nesting);
    return ERR_OK;
}

enum err wire_check_size(size_t bytes, size_t values, const struct wire_limits *limits, struct errmsg *why)
{
    if (bytes > limits->piece_bytes)
        return err_set(why, ERR_TOO_LARGE, "longer than the limit of %zu bytes for one document", limits->piece_bytes);
    if (values > limits->piece_values)
        return err_set(why, ERR_TOO_LARGE, "more than the limit of %zu values in one document", limits->piece_values);
    return ERR_OK;
}
