/* Hands a reply to libmicrohttpd. Runs on the loop. A response reads from its request, which outlasts the sending. */
#include <stdlib.h>
#include <sys/param.h>

#include "connection.h"
#include "loop.h"
#include "shared.h"

/* Each reader of a rope holds one block. Large ones save system calls; small ones keep a crowd cheap. */
#define LARGE_BLOCK 131072
#define SMALL_BLOCK 8192
#define CROWD 64

struct rope_reader {
    const struct rope *rope;
    size_t part;
    uint64_t part_start;
};

static ssize_t rope_read(void *ctx, uint64_t position, char *out, size_t room)
{
    struct rope_reader *reader = ctx;
    size_t filled = 0;
    while (filled < room && reader->part < reader->rope->count) {
        const struct blob *part = reader->rope->parts[reader->part];
        size_t offset = position + filled - reader->part_start;
        size_t len = MIN(part->len - offset, room - filled);
        memcpy(out + filled, part->data + offset, len);
        filled += len;
        if (offset + len == part->len) {
            reader->part_start += part->len;
            reader->part++;
        }
    }
    return (ssize_t)filled;
}

/* Not an iovec response: that aborts the process when its array does not fit the connection's pool. */
static struct MHD_Response *rope_response(const struct rope *rope, const struct loop *loop)
{
    if (rope->count == 1 || rope->len == 0)
        return MHD_create_response_from_buffer(rope->len, rope->len > 0 ? rope->parts[0]->data : NULL,
                                               MHD_RESPMEM_PERSISTENT);
    struct rope_reader *reader = malloc(sizeof *reader);
    if (reader == NULL)
        return NULL;
    *reader = (struct rope_reader){.rope = rope};
    size_t block = loop->lanes[PHASE_SENDING].count < CROWD ? LARGE_BLOCK : SMALL_BLOCK;
    struct MHD_Response *response =
        MHD_create_response_from_callback(rope->len, MIN(rope->len, block), rope_read, reader, free);
    if (response == NULL)
        free(reader);
    return response;
}

static void stream_pull(struct http_request *request, enum http_wake why, void *ctx)
{
    struct reply *reply = &request->reply;
    reply->stream_ended = wake_is_final(why) || !reply->pull(request, why, &reply->bytes, &request->wait, ctx);
    if (reply->bytes.failed) {
        buf_free(&reply->bytes);
        reply->stream_ended = true;
    }
}

/* The connection stays suspended until there is something to send, so an event that is filtered out costs little. */
static void stream_continue(struct http_request *request, enum http_wake why, void *ctx)
{
    stream_pull(request, why, ctx);
    if (request->reply.bytes.len == 0 && !request->reply.stream_ended)
        http_park(request, request->wait, stream_continue);
}

static ssize_t stream_read(void *ctx, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct http_request *request = ctx;
    struct reply *reply = &request->reply;
    /* It could not be parked. Not END_WITH_ERROR: the library then forgets to free the connection. */
    if (request->next == NEXT_REPLY)
        return MHD_CONTENT_READER_END_OF_STREAM;
    size_t len = MIN(reply->bytes.len - reply->piece_sent, room);
    if (len > 0) {
        memcpy(out, reply->bytes.data + reply->piece_sent, len);
        reply->piece_sent += len;
        return (ssize_t)len;
    }
    if (reply->stream_ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    buf_free(&reply->bytes);
    reply->piece_sent = 0;
    http_park(request, request->wait, stream_continue);
    connection_suspend(request->connection);
    exchange_proceed(request);
    return 0;
}

static struct MHD_Response *body_response(struct http_request *request)
{
    struct reply *reply = &request->reply;
    if (reply->rope != NULL)
        return rope_response(reply->rope, request->connection->loop);
    if (reply->pull == NULL)
        return MHD_create_response_from_buffer(reply->bytes.len, reply->bytes.data, MHD_RESPMEM_PERSISTENT);
    stream_pull(request, HTTP_WAKE_RAISED, request_ctx(request));
    /* Chunks are built in the connection's pool; only HTTP/1.0 uses the block. */
    return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 512, stream_read, request, NULL);
}

static bool add_headers(struct MHD_Response *response, const struct reply *reply, bool keep_alive)
{
    for (size_t at = 0; at < reply->headers.len;) {
        const char *name = reply->headers.data + at, *value = name + strlen(name) + 1;
        if (MHD_add_response_header(response, name, value) != MHD_YES)
            return false;
        at += strlen(name) + strlen(value) + 2;
    }
    return (reply->type == NULL || MHD_add_response_header(response, "Content-Type", reply->type) == MHD_YES) &&
           (keep_alive || MHD_add_response_header(response, "Connection", "close") == MHD_YES);
}

/* NULL if memory ran out, or a header is not fit to send. */
static struct MHD_Response *response_new(struct http_request *request, bool keep_alive)
{
    if (request->reply.headers.failed || request->reply.bytes.failed)
        return NULL;
    struct MHD_Response *response = body_response(request);
    if (response == NULL || add_headers(response, &request->reply, keep_alive))
        return response;
    MHD_destroy_response(response);
    return NULL;
}

static enum MHD_Result response_queue(struct http_request *request, struct MHD_Response *response)
{
    struct connection *connection = request->connection;
    request->next = NEXT_NOTHING;
    stats_count(request);
    if (request->reply.pull == NULL)
        connection_enter(connection, PHASE_SENDING);
    return MHD_queue_response(connection->mhd, request->reply.status, response);
}

enum MHD_Result response_send(struct http_request *request)
{
    if (request->next != NEXT_REPLY)
        http_reply_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "the handler gave no reply");
    bool keep_alive = connection_keep_alive(request->connection);
    if (keep_alive && request->reply.type == NULL && request->reply.headers.cap == 0 && !request->reply.headers.failed)
        return response_queue(request, request->connection->loop->empty_response);

    struct MHD_Response *response = response_new(request, keep_alive);
    if (response == NULL) {
        http_reply_out_of_memory(request);
        response = response_new(request, keep_alive);
    }
    if (response == NULL)
        return MHD_NO;
    enum MHD_Result result = response_queue(request, response);
    MHD_destroy_response(response);
    return result;
}
