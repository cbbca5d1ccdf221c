/* gzip.h: one gzip member, put together from parts that were compressed apart. It has to be one: libcurl fails on a
 * second. A member is a head, any number of parts and a tail. Nothing here is shared between threads. */
#pragma once
#include <zlib.h>

#include "muster/base/blob.h"

/* Start from {0}. */
struct gzip {
    z_stream stream;
    bool started;
    struct buf out;
};

/* Of the uncompressed text. Start from {0}. */
struct gzip_sum {
    uint32_t crc;
    size_t len;
};

struct gzip_sum gzip_sum_of(const struct buf *text);
void gzip_sum_append(struct gzip_sum *sum, struct gzip_sum next);

/* The next three answer NULL if memory runs out, or ran out for `text`. Head and tail are stored as they are, so they
 * must be short. `whole` includes the tail. */
struct blob *gzip_head(struct gzip *gzip, const struct buf *text);
struct blob *gzip_tail(struct gzip *gzip, const struct buf *text, struct gzip_sum whole);

/* The part refers back to `primer`, so it fits only after text that ends with that. An empty one fits anywhere. A NUL
 * in the primer stands for any byte: `text` has none, so nothing refers to it. */
struct blob *gzip_part(struct gzip *gzip, const struct buf *primer, const struct buf *text);

void gzip_release(struct gzip *gzip);
