/* Gathers a request's body, within its route's limit and the memory that all bodies share. */
#define ZLIB_CONST
#include <strings.h>
#include <zlib.h>

#include "connection.h"
#include "muster/base/text.h"
#include "shared.h"

/* An ordinary registration fits, so it gets through however many large uploads are under way. */
#define UNCHARGED_BYTES 8192
#define GZIP_WINDOW (MAX_WBITS + 16)

static bool admit_size(struct http_request *request, size_t size)
{
    const struct http_limits *limits = &request->connection->server->limits;
    bool is_batch = request->match.route->body == HTTP_BODY_PEER_BATCH;
    size_t limit = is_batch ? limits->peer_batch : limits->registration;
    if (size > limit)
        request_refuse(request, is_batch ? HTTP_REFUSAL_PEER_BATCH : HTTP_REFUSAL_REGISTRATION, limit);
    return size <= limit;
}

static bool charge_memory(struct http_request *request, size_t len)
{
    struct http_server *server = request->connection->server;
    request->body.charged += len;
    if (atomic_fetch_add(&server->body_memory, len) + len <= server->limits.body_memory)
        return true;
    request_refuse(request, HTTP_REFUSAL_BODY_MEMORY, server->limits.body_memory);
    return false;
}

static bool keep_bytes(struct http_request *request, const void *bytes, size_t len)
{
    struct buf *kept = &request->body.bytes;
    if (kept->len + len > UNCHARGED_BYTES && !charge_memory(request, len))
        return false;
    buf_add(kept, bytes, len);
    if (kept->failed)
        http_reply_out_of_memory(request);
    return !kept->failed;
}

void body_expect(struct http_request *request)
{
    if (!request->body.expected)
        return;
    const char *length = request->headers[HEADER_CONTENT_LENGTH];
    const char *encoding = request->headers[HEADER_CONTENT_ENCODING];
    int64_t declared = 0;
    if (length != NULL && !text_to_int(length, &declared))
        declared = INT64_MAX; /* the library has refused all but digits */
    if (!admit_size(request, (size_t)declared) || request->match.route->body == HTTP_BODY_IGNORED)
        return;
    if (text_is_empty(encoding) || strcasecmp(encoding, "identity") == 0)
        return;
    request->body.zipped = strcasecmp(encoding, "gzip") == 0 || strcasecmp(encoding, "x-gzip") == 0;
    if (!request->body.zipped)
        http_reply_error(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "the only Content-Encoding supported is gzip");
}

/* The library cannot answer in the middle of an upload, so after a refusal the rest is read and dropped. */
void body_add(struct http_request *request, const char *bytes, size_t len)
{
    if (request->next == NEXT_REPLY)
        return;
    request->body.received += len;
    bool wanted = request->match.route->body != HTTP_BODY_IGNORED;
    if (!admit_size(request, request->body.received) || (wanted && !keep_bytes(request, bytes, len)))
        body_release(request);
}

static void inflate_all(struct http_request *request, z_stream *stream)
{
    int result;
    do {
        unsigned char block[16384];
        stream->next_out = block;
        stream->avail_out = sizeof block;
        result = inflate(stream, Z_NO_FLUSH);
        size_t len = sizeof block - stream->avail_out;
        if (!admit_size(request, request->body.bytes.len + len) || !keep_bytes(request, block, len))
            return;
        if (result == Z_STREAM_END && stream->avail_in > 0)
            result = inflateReset(stream); /* a further member */
    } while (result == Z_OK);

    if (result == Z_MEM_ERROR)
        http_reply_out_of_memory(request);
    else if (result != Z_STREAM_END)
        http_reply_error(request, MHD_HTTP_BAD_REQUEST, "the body is not valid gzip: %s",
                         stream->msg != NULL ? stream->msg : "it ends early");
}

static void unzip_step(struct http_request *request, void *ctx)
{
    (void)ctx;
    struct buf zipped = request->body.bytes;
    request->body.bytes = (struct buf){0};
    z_stream stream = {.next_in = (const Bytef *)zipped.data, .avail_in = (uInt)zipped.len};
    if (inflateInit2(&stream, GZIP_WINDOW) == Z_OK) {
        inflate_all(request, &stream);
        inflateEnd(&stream);
    } else {
        http_reply_out_of_memory(request);
    }
    buf_free(&zipped);
}

void body_finish(struct http_request *request)
{
    if (request->body.zipped && request->next == NEXT_NOTHING)
        http_defer(request, HTTP_POOL_WRITE, unzip_step);
}

void body_release(struct http_request *request)
{
    if (request->body.charged > 0)
        request->connection->server->body_memory -= request->body.charged;
    request->body.charged = 0;
    buf_free(&request->body.bytes);
}
