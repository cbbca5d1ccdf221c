#include "response.h"

#include <sys/param.h>

#include "connection.h"
#include "cors.h"
#include "muster/base/text.h"
#include "reply.h"
#include "request.h"
#include "wait.h"

/* A large body is copied out through a block. Large blocks save system calls, and a loop has a few of them to bound
 * its memory. They come free quickly, so they carry most of the bytes even when many replies are being sent. */
#define LARGE_BLOCK 131072
#define SMALL_BLOCK 8192
#define MAX_LARGE_BLOCKS 64

/* While the budget has no room, a loop's streams wait if this many of them hold a large piece. */
#define MAX_LARGE_PIECES 2
#define STREAM_PAUSE 50

/* A body in one part, up to this size, is sent without a copy. The socket takes most of it at once, so its progress
 * need not be noted. */
#define MAX_DIRECT_BYTES ((size_t)256 << 10)

const int64_t http_bucket_micros[HTTP_BUCKETS] = {100, 500, 1000, 5000, 10000, 50000, 100000, 500000, 1000000, 5000000};

static ssize_t read_body(void *ctx, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct http_request *request = ctx;
    struct reply *reply = &request->reply;
    size_t filled = 0, parts = reply->rope != NULL ? reply->rope->count : 0;
    while (filled < room && reply->part < parts + (reply->bytes.len > 0)) {
        const struct blob *part = reply->part < parts ? reply->rope->parts[reply->part] : NULL;
        size_t left = (part != NULL ? part->len : reply->bytes.len) - reply->offset, len = MIN(left, room - filled);
        memcpy(out + filled, (part != NULL ? part->data : reply->bytes.data) + reply->offset, len);
        filled += len;
        reply->offset = len < left ? reply->offset + len : 0;
        reply->part += len == left;
    }
    struct connection *connection = request->connection;
    budget_note_progress(connection->server->budget, &connection->reader, filled, connection->loop->now);
    return (ssize_t)filled;
}

/* Not an iovec response: that aborts the process when its array does not fit the connection's pool. */
static struct MHD_Response *sized_response(struct http_request *request)
{
    struct reply *reply = &request->reply;
    size_t length = reply_length(reply);
    reply_charge(request);
    if (length == 0 || (length <= MAX_DIRECT_BYTES && (reply->rope == NULL || reply->rope->count == 1)))
        return MHD_create_response_from_buffer(
            length, reply->rope != NULL && length > 0 ? reply->rope->parts[0]->data : reply->bytes.data,
            MHD_RESPMEM_PERSISTENT);
    struct loop *loop = request->connection->loop;
    reply->has_large_block = loop->large_blocks < MAX_LARGE_BLOCKS;
    loop->large_blocks += reply->has_large_block;
    size_t block = MIN(length, reply->has_large_block ? LARGE_BLOCK : SMALL_BLOCK);
    return MHD_create_response_from_callback(length, block, read_body, request, NULL);
}

size_t http_stream_share(struct http_request *request, struct buf *out, struct blob *blob)
{
    rope_append(&request->reply.rope, out, blob);
    return reply_length(&request->reply);
}

static void stream_pull(struct http_request *request, enum http_wake why, void *ctx)
{
    struct reply *reply = &request->reply;
    reply->stream_ended = wake_is_final(why) || !reply->pull(request, why, &reply->bytes, &request->wait, ctx);
    if (reply->bytes.failed) {
        reply_free_body(request);
        reply->stream_ended = true;
    }
    reply_charge(request);
    reply->is_large_piece = reply_length(reply) > SMALL_REPLY;
    request->connection->loop->large_pieces += reply->is_large_piece;
}

static bool stream_has_room(const struct connection *connection)
{
    return connection->loop->large_pieces < MAX_LARGE_PIECES || budget_has_room(connection->server->budget);
}

/* The connection stays suspended until there is something to send, so an event that is filtered out costs little. */
static void stream_continue(struct http_request *request, enum http_wake why, void *ctx)
{
    const struct connection *connection = request->connection;
    if (wake_is_final(why) || stream_has_room(connection))
        stream_pull(request, why, ctx);
    else
        request->wait = (struct http_wait){request->wait.watermark, UINT64_MAX, connection->loop->now + STREAM_PAUSE};
    if (reply_length(&request->reply) == 0 && !request->reply.stream_ended)
        http_park(request, request->wait, stream_continue);
}

static ssize_t stream_read(void *ctx, uint64_t position, char *out, size_t room)
{
    struct http_request *request = ctx;
    /* It could not be parked. Not END_WITH_ERROR: the library then forgets to free the connection. */
    if (request->next == NEXT_REPLY)
        return MHD_CONTENT_READER_END_OF_STREAM;
    ssize_t len = read_body(request, position, out, room);
    if (len > 0)
        return len;
    if (request->reply.stream_ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    reply_free_body(request);
    http_park(request, request->wait, stream_continue);
    connection_suspend(request->connection);
    request_proceed(request);
    return 0;
}

static struct MHD_Response *stream_response(struct http_request *request)
{
    static struct watermark never_raised = {.lock = PTHREAD_MUTEX_INITIALIZER};
    /* Chunks are built in the connection's pool; only HTTP/1.0 uses the block. */
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 512, stream_read, request, NULL);
    if (response == NULL)
        return NULL;
    /* The library would send a last chunk even after HEAD. Without chunks it closes the connection instead. */
    if (request->method == HTTP_HEAD)
        MHD_set_response_options(response, MHD_RF_HTTP_VERSION_1_0_ONLY, MHD_RO_END);
    else if (stream_has_room(request->connection))
        stream_pull(request, HTTP_WAKE_RAISED, request_ctx(request));
    else
        request->wait = (struct http_wait){.watermark = &never_raised};
    return response;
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
    struct MHD_Response *response = request->reply.pull != NULL ? stream_response(request) : sized_response(request);
    if (response == NULL || add_headers(response, &request->reply, keep_alive))
        return response;
    MHD_destroy_response(response);
    return NULL;
}

/* Only the loop writes its counters, so it needs no locked instruction. */
static void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount, memory_order_relaxed);
}

static void count_reply(const struct http_request *request)
{
    const struct connection *connection = request->connection;
    const struct http_table *table = connection->listener->table;
    size_t row = request->match.route != NULL ? (size_t)(request->match.route - table->routes) : table->route_count;
    struct route_counters *counters = &connection->daemon->counters[row];

    int64_t micros = clock_micros() - request->started_micros;
    size_t bucket = 0;
    while (bucket < HTTP_BUCKETS && micros > http_bucket_micros[bucket])
        bucket++;
    counter_add(&counters->micros, (uint64_t)micros);
    counter_add(&counters->by_bucket[bucket], 1);
    counter_add(&counters->by_class[(request->reply.status / 100 - 1) % COUNT_OF(counters->by_class)], 1);
}

static enum MHD_Result response_queue(struct http_request *request, struct MHD_Response *response)
{
    struct connection *connection = request->connection;
    request->next = NEXT_NOTHING;
    count_reply(request);
    if (request->reply.pull == NULL)
        connection_enter(connection, PHASE_SENDING);
    return MHD_queue_response(connection->mhd, request->reply.status, response);
}

enum MHD_Result response_send(struct http_request *request)
{
    if (request->next != NEXT_REPLY)
        http_reply_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "the handler gave no reply");
    cors_add_headers(request);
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
