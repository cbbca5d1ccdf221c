/* wait.h: requests that are not answered at once. They are deferred to a worker, parked until a watermark rises, or
 * streamed. Each call takes effect when the present step returns; http_set_state carries data from step to step. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "muster/base/blob.h"
#include "muster/base/buf.h"
#include "muster/base/clock.h"
#include "muster/base/watermark.h"
#include "muster/http/route.h"

/* Each pool has its own threads and queue, so that neither kind of work waits for the other. READ is for building
 * large replies: its steps wait while the budget has no room. */
enum http_pool { HTTP_POOL_READ, HTTP_POOL_WRITE };
#define HTTP_POOL_QUEUE 8192

/* Runs `step` on a worker, where it may take its time, and then reply, park or defer again. If the queue is full, or
 * the server stops first, the client gets 503 and `step` does not run. */
void http_defer(struct http_request *request, enum http_pool pool, http_handler *step);

struct http_wait {
    struct watermark *watermark;
    uint64_t after;   /* wake once the watermark is above this, which it may be already */
    mono_ms deadline; /* on the system clock, kept to about 25 ms; or MONO_NEVER */
};

enum http_wake { HTTP_WAKE_RAISED, HTTP_WAKE_DEADLINE, HTTP_WAKE_CLIENT_GONE, HTTP_WAKE_STOPPING };

/* Runs on the request's loop, with a handler's duties. Parking again is cheap; after CLIENT_GONE or STOPPING it gives
 * 503. */
typedef void http_continuation(struct http_request *request, enum http_wake why, void *ctx);
void http_park(struct http_request *request, struct http_wait wait, http_continuation *continuation);

/* The same, but only the watermark or the deadline ends the wait: not the client leaving, nor the server stopping,
 * which waits for it. So keep the deadline short. It may follow any wake. */
void http_park_uninterruptible(struct http_request *request, struct http_wait wait, http_continuation *continuation);

/* Counts the request against the `watchers` limit until it ends. False means that it has been answered with 503. */
bool http_admit_watcher(struct http_request *request);
/* The same, but false leaves the request unanswered, and is neither logged nor counted. */
bool http_try_admit_watcher(struct http_request *request);

/* Adds the next bytes of a stream, if there are any, to the empty `out`, and sets `wait`, which holds its last value.
 * It is called at the start (as RAISED), and then whenever the client has taken those bytes and the wait is over:
 * RAISED, or DEADLINE, the time for a keep-alive; either may come early or late while the budget has no room. False
 * ends the stream after `out`. Runs on the request's loop. A slow client holds one `out`, so keep it to some tens of
 * kilobytes. The server ends the stream when it stops or the client leaves. */
typedef bool http_stream_pull(struct http_request *request, enum http_wake why, struct buf *out, struct http_wait *wait,
                              void *ctx);

/* Within a pull: adds `blob` after what `out` holds. A large one is not copied, and `out` is then empty again. Returns
 * how many bytes this pull has added so far. */
size_t http_stream_share(struct http_request *request, struct buf *out, struct blob *blob);

/* Replies 200 with a body that `pull` yields. `type` must be a constant. */
void http_reply_stream(struct http_request *request, const char *type, http_stream_pull *pull);
