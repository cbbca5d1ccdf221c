/* target.h: a request's target, split and then percent-decoded. No I/O. Start from {0}; free with buf_free(&text). */
#pragma once
#include "muster/base/buf.h"

/* NUL is refused in the input, which leaves it free to stand for the separators. */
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
