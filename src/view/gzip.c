#include "gzip.h"

#include <assert.h>

#define MEMORY_LEVEL 8     /* zlib's default */
#define FLUSH_ALLOWANCE 16 /* deflateBound leaves out the empty block that ends a flush */

/* Records repeat each other in long runs, between ids and times that do not repeat. So it pays to look for the longest
 * match, though not far back, and to leave out short ones (Z_FILTERED). That saves 8% against level 6. */
#define GOOD_MATCH 8
#define LONGEST_MATCH 258
#define MAX_CHAIN 64

struct gzip_sum gzip_sum_of(const struct buf *text)
{
    return (struct gzip_sum){(uint32_t)crc32_z(0, (const Bytef *)buf_text(text), text->len), text->len};
}

void gzip_sum_append(struct gzip_sum *sum, struct gzip_sum next)
{
    sum->crc = (uint32_t)crc32_combine(sum->crc, next.crc, (z_off_t)next.len);
    sum->len += next.len;
}

static void add_little_endian(struct buf *out, size_t value, int bytes)
{
    for (int i = 0; i < bytes; i++)
        buf_add_char(out, (char)(value >> 8 * i));
}

/* RFC 1951, 3.2.4 */
static void add_stored_block(struct buf *out, const struct buf *text, bool final)
{
    assert(text->len <= UINT16_MAX);
    add_little_endian(out, final, 1);
    add_little_endian(out, text->len, 2);
    add_little_endian(out, ~text->len, 2);
    buf_add(out, text->data, text->len);
}

struct blob *gzip_head(struct gzip *gzip, const struct buf *text)
{
    static const unsigned char header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 0xff}; /* RFC 1952, 2.3 */
    buf_clear(&gzip->out);
    buf_add(&gzip->out, header, sizeof header);
    add_stored_block(&gzip->out, text, false);
    return text->failed ? NULL : blob_from_buf(&gzip->out);
}

struct blob *gzip_tail(struct gzip *gzip, const struct buf *text, struct gzip_sum whole)
{
    buf_clear(&gzip->out);
    add_stored_block(&gzip->out, text, true);
    add_little_endian(&gzip->out, whole.crc, 4);
    add_little_endian(&gzip->out, whole.len, 4);
    return text->failed ? NULL : blob_from_buf(&gzip->out);
}

static bool gzip_restart(struct gzip *gzip)
{
    if (gzip->started)
        return deflateReset(&gzip->stream) == Z_OK;
    gzip->started =
        deflateInit2(&gzip->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL, Z_FILTERED) == Z_OK;
    return gzip->started;
}

/* A flush ends on a whole byte, so any part can follow. */
struct blob *gzip_part(struct gzip *gzip, const struct buf *primer, const struct buf *text)
{
    if (text->failed || !gzip_restart(gzip))
        return NULL;
    z_stream *stream = &gzip->stream;
    deflateTune(stream, GOOD_MATCH, LONGEST_MATCH, LONGEST_MATCH, MAX_CHAIN);
    if (primer->len > 0 && deflateSetDictionary(stream, (const Bytef *)primer->data, (uInt)primer->len) != Z_OK)
        return NULL;
    size_t room = deflateBound(stream, text->len) + FLUSH_ALLOWANCE;
    buf_clear(&gzip->out);
    if (!buf_reserve(&gzip->out, room))
        return NULL;
    stream->next_in = (Bytef *)text->data;
    stream->avail_in = (uInt)text->len;
    stream->next_out = (Bytef *)gzip->out.data;
    stream->avail_out = (uInt)room;
    bool complete = deflate(stream, Z_SYNC_FLUSH) == Z_OK && stream->avail_out > 0;
    return complete ? blob_new(gzip->out.data, room - stream->avail_out) : NULL;
}

void gzip_release(struct gzip *gzip)
{
    if (gzip->started)
        deflateEnd(&gzip->stream);
    buf_free(&gzip->out);
}
