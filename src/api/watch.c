/* GET watch: events by long poll, or as server-sent events. All of it runs on the request's loop. */
#include "handlers.h"

#include <stdlib.h>

#include "query.h"

#define EVENT_STREAM "text/event-stream"
#define DEFAULT_WAIT SECONDS(30)
#define MAX_WAIT MINUTES(10)
#define KEEP_ALIVE SECONDS(15)

/* A reply, or a piece of a stream, ends with the event that takes it past this size. */
#define REPLY_BYTES 262144
#define PIECE_BYTES 32768
#define REPLY_EVENTS (REPLY_BYTES / 128) /* no event is so short */

#define EXPIRED "too old, or from another node or run; list the instances again, and watch from that list's cursor"

struct watcher {
    char *app;
    struct feed_reader reader;
    mono_ms deadline; /* of the wait, or for the next keep-alive */
    bool greeted;     /* its stream has begun */
};

static void watcher_free(void *state)
{
    struct watcher *watcher = state;
    free(watcher->app);
    free(watcher);
}

static struct http_wait watcher_wait(const struct watcher *watcher, const struct api *api)
{
    return (struct http_wait){feed_watermark(api->options.feed, &watcher->reader), watcher->reader.sequence,
                              watcher->deadline};
}

static void reply_failure(struct http_request *request, enum err rc, const char *name)
{
    if (rc == ERR_NOMEM)
        http_reply_out_of_memory(request);
    else if (rc == ERR_INVALID)
        http_reply_error(request, 400, "%s: must be a cursor from a list or from an earlier watch", name);
    else
        http_reply_error(request, 410, "%s: " EXPIRED, name);
}

/* ---- Long poll ---- */

/* Large events are shared with other readers, not copied. */
struct events {
    struct blob **items;
    size_t count, bytes;
};

static void reply_events(struct http_request *request, const struct api *api, const struct events *events)
{
    const struct watcher *watcher = http_state(request);
    struct rope *body = NULL;
    struct buf text = {0};
    buf_add_text(&text, "{\"cursor\":\"");
    cursor_add(&text, api->options.node_id, watcher->reader.sequence);
    buf_add_text(&text, "\",\"events\":[");
    for (size_t i = 0; i < events->count; i++) {
        buf_add_text(&text, i > 0 ? "," : "");
        rope_append(&body, &text, events->items[i]);
    }
    buf_add_text(&text, "]}");
    rope_append(&body, &text, NULL);
    http_reply_header(request, "Cache-Control", "no-store");
    http_reply_rope(request, 200, HTTP_JSON, text.failed ? NULL : body);
    rope_unref(body);
    buf_free(&text);
}

static enum err collect_events(struct feed *feed, struct feed_reader *reader, struct events *events)
{
    enum err rc = ERR_OK;
    struct blob *event;
    while (events->bytes < REPLY_BYTES && events->count < REPLY_EVENTS &&
           (rc = feed_next(feed, reader, &event)) == ERR_OK && event != NULL) {
        events->items[events->count++] = event;
        events->bytes += event->len;
    }
    return rc;
}

static void poll_events(struct http_request *request, enum http_wake why, void *ctx)
{
    const struct api *api = ctx;
    struct watcher *watcher = http_state(request);
    struct blob *items[REPLY_EVENTS];
    struct events events = {.items = items};
    enum err rc = collect_events(api->options.feed, &watcher->reader, &events);
    if (rc != ERR_OK)
        reply_failure(request, rc, "cursor");
    else if (events.count > 0 || why != HTTP_WAKE_RAISED || clock_now().mono >= watcher->deadline)
        reply_events(request, api, &events);
    else if (http_admit_watcher(request))
        http_park(request, watcher_wait(watcher, api), poll_events);
    for (size_t i = 0; i < events.count; i++)
        blob_unref(items[i]);
}

/* ---- Server-sent events ---- */

/* With no event, the message only moves the place from which the client would resume. Returns about the size of the
 * piece so far. */
static size_t add_message(struct http_request *request, struct buf *out, const struct api *api, uint64_t sequence,
                          struct blob *event)
{
    size_t size = 0;
    buf_add_text(out, "id: ");
    cursor_add(out, api->options.node_id, sequence);
    if (event != NULL) {
        buf_add_text(out, "\ndata: ");
        size = http_stream_share(request, out, event);
    }
    buf_add_text(out, "\n\n");
    return size;
}

static enum err add_messages(struct http_request *request, struct buf *out, const struct api *api,
                             struct feed_reader *reader)
{
    enum err rc = ERR_OK;
    struct blob *event;
    size_t size = 0;
    while (size < PIECE_BYTES && (rc = feed_next(api->options.feed, reader, &event)) == ERR_OK && event != NULL) {
        size = add_message(request, out, api, reader->sequence, event);
        blob_unref(event);
    }
    return rc;
}

static bool stream_events(struct http_request *request, enum http_wake why, struct buf *out, struct http_wait *wait,
                          void *ctx)
{
    (void)why;
    const struct api *api = ctx;
    struct watcher *watcher = http_state(request);
    mono_ms now = clock_now().mono;
    if (!watcher->greeted)
        add_message(request, out, api, watcher->reader.sequence, NULL);
    watcher->greeted = true;
    enum err rc = add_messages(request, out, api, &watcher->reader);
    if (rc == ERR_NOT_FOUND)
        buf_add_text(out, "event: expired\ndata: {\"error\":\"cursor: " EXPIRED "\"}\n\n");
    if (out->len == 0 && now >= watcher->deadline) {
        buf_add_text(out, ": keep-alive\n");
        add_message(request, out, api, watcher->reader.sequence, NULL);
    }
    if (out->len > 0)
        watcher->deadline = now + KEEP_ALIVE;
    *wait = watcher_wait(watcher, api);
    return rc == ERR_OK;
}

static void open_stream(struct http_request *request, const struct api *api, const char *cursor_name)
{
    struct feed_reader trial = ((const struct watcher *)http_state(request))->reader;
    struct blob *event;
    enum err rc = feed_next(api->options.feed, &trial, &event);
    blob_unref(event);
    if (rc != ERR_OK) {
        reply_failure(request, rc, cursor_name);
    } else if (http_admit_watcher(request)) {
        http_reply_header(request, "Cache-Control", "no-store");
        http_reply_header(request, "X-Accel-Buffering", "no"); /* or nginx holds events back */
        http_reply_stream(request, EVENT_STREAM, stream_events);
    }
}

/* ---- The request ---- */

/* The request owns the result. NULL means that it has been answered. */
static struct watcher *watcher_open(struct http_request *request, const struct api *api)
{
    static const char *const known[] = {"cursor", "app", "wait", NULL};
    mono_ms wait = DEFAULT_WAIT;
    if (!api_require_ready(request, api) || !query_check(request, known) ||
        !query_duration(request, "wait", MAX_WAIT, &wait))
        return NULL;
    struct watcher *watcher = malloc(sizeof *watcher);
    if (watcher == NULL) {
        http_reply_out_of_memory(request);
        return NULL;
    }
    *watcher =
        (struct watcher){.reader.sequence = registry_head(api->options.registry), .deadline = clock_now().mono + wait};
    http_set_state(request, watcher, watcher_free);
    if (!query_upper(request, "app", &watcher->app))
        return NULL;
    watcher->reader.app = watcher->app;
    return watcher;
}

void api_watch(struct http_request *request, void *ctx)
{
    static const char *const offered[] = {HTTP_JSON, EVENT_STREAM};
    struct api *api = ctx;
    struct watcher *watcher = watcher_open(request, api);
    if (watcher == NULL)
        return;
    /* A browser that reconnects repeats its first URL, so the header is the newer of the two. */
    const char *resumed = http_header(request, "Last-Event-ID");
    const char *name = text_is_empty(resumed) ? "cursor" : "Last-Event-ID";
    const char *cursor = text_is_empty(resumed) ? query_text(request, "cursor") : resumed;
    enum err rc = cursor != NULL ? cursor_parse(cursor, api->options.node_id, &watcher->reader.sequence) : ERR_OK;
    if (rc != ERR_OK)
        reply_failure(request, rc, name);
    else if (http_negotiate(request, offered, COUNT_OF(offered)) == 1)
        open_stream(request, api, name);
    else if (cursor != NULL)
        poll_events(request, HTTP_WAKE_RAISED, api);
    else
        reply_events(request, api, &(struct events){0});
}
