#include "body.h"

enum err body_check_nesting(size_t depth, const struct wire_limits *limits, struct errmsg *why)
{
    if (depth > limits->nesting)
        return err_set(why, ERR_INVALID, "nested deeper than the limit of %zu (muster.limits.nesting)",
                       limits->nesting);
    return ERR_OK;
}

enum err body_check_piece(size_t bytes, size_t values, const struct wire_limits *limits, struct errmsg *why)
{
    if (bytes > limits->piece_bytes)
        return err_set(why, ERR_TOO_LARGE, "longer than the limit of %zu bytes for one document", limits->piece_bytes);
    if (values > limits->piece_values)
        return err_set(why, ERR_TOO_LARGE, "more than the limit of %zu values in one document", limits->piece_values);
    return ERR_OK;
}
