/* Events are added to an open block, which is compressed once it is full. They repeat most of their text, so they take
 * about a sixth of the memory that way. */
#include "muster/store/history.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <zstd.h>

#include "events.h"
#include "muster/base/text.h"
#include "muster/registry/follower.h"

/* Either fills a block. It is compressed by whoever has made the change, so it must be small. */
#define BLOCK_EVENTS 128
#define BLOCK_BYTES ((size_t)32 << 10)

/* So that a short history holds an event of any size. */
#define LEAST_BYTES ((size_t)1 << 20)

struct block {
    uint64_t first, end; /* the numbers of its events */
    size_t size, packed_size;
    void *packed;
};

struct history {
    size_t capacity, max_bytes;

    pthread_mutex_t lock; /* guards the rest */
    struct follower follower;
    struct buf sealed;   /* blocks, oldest first */
    size_t sealed_bytes; /* their plain size */
    struct buf open;     /* the events from `open_first` on */
    uint64_t open_first;
    uint64_t first, end; /* the numbers that are kept, without `end` */
};

/* ---- An event in a block: its times, then its texts ---- */

#define EVENT_TIMES 3

static bool encode(struct buf *out, const struct history_event *event)
{
    size_t before = out->len;
    buf_add(out, (wall_ms[]){event->time, event->requested_at, event->last_heartbeat}, EVENT_TIMES * sizeof(wall_ms));
    for (size_t i = 0; i < HISTORY_TEXTS; i++) {
        const char *text = event->text[i] != NULL ? event->text[i] : "";
        buf_add(out, text, strlen(text) + 1);
    }
    bool whole = !out->failed;
    out->len = whole ? out->len : before;
    out->failed = false;
    return whole;
}

/* Returns what follows it. */
static const char *decode(const char *at, uint64_t number, struct history_event *event)
{
    wall_ms times[EVENT_TIMES];
    memcpy(times, at, sizeof times);
    *event = (struct history_event){number, times[0], times[1], times[2], {at += sizeof times}};
    for (size_t i = 0; i < HISTORY_TEXTS; i++, at += strlen(at) + 1)
        event->text[i] = at;
    return at;
}

/* ---- Writing. Callers hold the lock ---- */

static size_t block_count(const struct history *history)
{
    return history->sealed.len / sizeof(struct block);
}

static bool seal(struct history *history)
{
    struct buf *open = &history->open;
    size_t room = ZSTD_compressBound(open->len);
    void *scratch = malloc(room);
    size_t size = scratch != NULL ? ZSTD_compress(scratch, room, open->data, open->len, 1) : 0;
    struct block block = {history->open_first, history->end, open->len, size, NULL};
    if (size > 0 && !ZSTD_isError(size) && buf_reserve(&history->sealed, sizeof block) &&
        (block.packed = malloc(size)) != NULL) {
        memcpy(block.packed, scratch, size);
        buf_add(&history->sealed, &block, sizeof block);
        history->sealed_bytes += open->len;
        history->open_first = history->end;
        buf_clear(open);
    }
    history->sealed.failed = false;
    free(scratch);
    return block.packed != NULL; /* NOLINT(clang-analyzer-unix.Malloc): `sealed` has it now */
}

/* Frees the blocks that end before the first event, and as many more as the bound on bytes asks for. */
static void trim(struct history *history)
{
    struct block *blocks = (struct block *)history->sealed.data;
    size_t dropped = 0, count = block_count(history);
    for (; dropped < count; dropped++) {
        if (blocks[dropped].end > history->first && history->sealed_bytes + history->open.len <= history->max_bytes)
            break;
        history->first = MAX(history->first, blocks[dropped].end);
        history->sealed_bytes -= blocks[dropped].size;
        free(blocks[dropped].packed);
    }
    if (dropped > 0)
        memmove(blocks, blocks + dropped, history->sealed.len = (count - dropped) * sizeof *blocks);
}

static void append(void *ctx, const struct history_event *event)
{
    struct history *history = ctx;
    bool full = history->end - history->open_first == BLOCK_EVENTS || history->open.len >= BLOCK_BYTES;
    if (history->capacity == 0 || (full && !seal(history)) || !encode(&history->open, event))
        return;
    if (++history->end - history->first > history->capacity)
        history->first++;
    trim(history);
}

/* Drops every event. */
static void restart_at(struct history *history, uint64_t number)
{
    history->first = UINT64_MAX;
    trim(history);
    buf_clear(&history->open);
    history->first = history->open_first = history->end = number;
}

void history_restore(struct history *history, const struct history_event *event)
{
    pthread_mutex_lock(&history->lock);
    if (history->end != event->number)
        restart_at(history, event->number);
    append(history, event);
    /* Even if it was not kept, its number is used up. */
    if (history->end == event->number)
        restart_at(history, event->number + 1);
    pthread_mutex_unlock(&history->lock);
}

static enum err note_change(void *history, const struct change *change)
{
    events_of_change(change, append, history);
    return ERR_OK;
}

void history_record(struct history *history, const struct history_event *event)
{
    pthread_mutex_lock(&history->lock);
    append(history, event);
    pthread_mutex_unlock(&history->lock);
}

struct history *history_new(struct registry *registry, size_t capacity)
{
    struct history *history = malloc(sizeof *history);
    if (history == NULL)
        return NULL;
    *history = (struct history){.capacity = capacity,
                                .max_bytes = MAX(capacity * HISTORY_BYTES_PER_EVENT, LEAST_BYTES),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .follower = {.apply = note_change, .ctx = history, .lock = &history->lock},
                                .first = 1,
                                .open_first = 1,
                                .end = 1};
    follower_start(&history->follower, registry);
    return history;
}

void history_free(struct history *history)
{
    if (history == NULL)
        return;
    follower_unsubscribe(&history->follower);
    restart_at(history, 0);
    pthread_mutex_destroy(&history->lock);
    buf_free(&history->sealed);
    buf_free(&history->open);
    free(history);
}

/* ---- Reading ---- */

/* A copy of one block, so that its events can be visited without the lock. */
struct reader {
    struct buf packed, plain;
    struct history_event events[BLOCK_EVENTS];
    uint64_t first;           /* the number of events[0] */
    struct history_span kept; /* of the block's events */
};

static int compare_with_block(const void *number, const void *item)
{
    const struct block *block = item;
    uint64_t wanted = *(const uint64_t *)number;
    return (wanted >= block->end) - (wanted < block->first);
}

/* Gives the block's plain size. */
static size_t copy_block(const struct history *history, uint64_t number, struct reader *reader)
{
    const struct block *block =
        number < history->open_first
            ? bsearch(&number, history->sealed.data, block_count(history), sizeof *block, compare_with_block)
            : NULL;
    buf_clear(&reader->packed);
    buf_clear(&reader->plain);
    if (block != NULL)
        buf_add(&reader->packed, block->packed, block->packed_size);
    else
        buf_add(&reader->plain, history->open.data, history->open.len);
    reader->first = block != NULL ? block->first : history->open_first;
    reader->kept = (struct history_span){MAX(reader->first, history->first), block != NULL ? block->end : history->end};
    return block != NULL ? block->size : history->open.len;
}

/* Reads the block that has the event nearest to `number`. */
static enum err read_block(struct history *history, uint64_t number, struct reader *reader)
{
    pthread_mutex_lock(&history->lock);
    size_t size = copy_block(history, MAX(number, history->first), reader);
    pthread_mutex_unlock(&history->lock);
    struct buf *packed = &reader->packed, *plain = &reader->plain;
    if (packed->failed || plain->failed ||
        (packed->len > 0 &&
         (!buf_reserve(plain, size) || ZSTD_decompress(plain->data, size, packed->data, packed->len) != size)))
        return ERR_NOMEM;
    const char *at = plain->data;
    for (uint64_t each = reader->first; each < reader->kept.end; each++)
        at = decode(at, each, &reader->events[each - reader->first]);
    return ERR_OK;
}

static void reader_free(struct reader *reader)
{
    buf_free(&reader->packed);
    buf_free(&reader->plain);
}

static bool is_wanted(const char *wanted, const char *text)
{
    return wanted == NULL || strcmp(wanted, text) == 0;
}

static bool matches(const struct history_query *query, const struct history_event *event)
{
    wall_ms time = event->requested_at != 0 ? event->requested_at : event->time;
    if ((query->since != 0 && time < query->since) || (query->until != 0 && time >= query->until))
        return false;
    const char *const *text = event->text;
    return is_wanted(query->app, text[HISTORY_APP]) && is_wanted(query->id, text[HISTORY_ID]) &&
           is_wanted(query->user, text[HISTORY_AUTHOR]) &&
           (query->host == NULL || strcasecmp(query->host, text[HISTORY_HOST]) == 0) &&
           (is_wanted(query->address, text[HISTORY_IP]) || is_wanted(query->address, text[HISTORY_AUTHOR_ADDRESS]));
}

enum err history_search(struct history *history, struct history_query query, history_visit_fn *visit, void *ctx)
{
    struct reader reader = {0};
    enum err rc = ERR_OK;
    uint64_t end = MIN(query.before, history_span(history).end);
    for (bool more = true; more && end > 0 && (rc = read_block(history, end - 1, &reader)) == ERR_OK;) {
        for (more = end > reader.kept.first; more && end > reader.kept.first;) {
            const struct history_event *event = &reader.events[--end - reader.first];
            more = !matches(&query, event) || visit(ctx, event);
        }
    }
    reader_free(&reader);
    return rc;
}

enum err history_read(struct history *history, struct history_span span, history_visit_fn *visit, void *ctx)
{
    struct reader reader = {0};
    enum err rc = ERR_OK;
    uint64_t next = span.first;
    for (bool more = true; more && next < span.end && (rc = read_block(history, next, &reader)) == ERR_OK;) {
        next = MAX(next, reader.kept.first);
        for (more = next < reader.kept.end; more && next < MIN(span.end, reader.kept.end);)
            more = visit(ctx, &reader.events[next++ - reader.first]);
    }
    reader_free(&reader);
    return rc;
}

struct history_span history_span(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    follower_catch_up(&history->follower);
    struct history_span span = {history->first, history->end};
    pthread_mutex_unlock(&history->lock);
    return span;
}
