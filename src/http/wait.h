/* wait.h: the server's own side of muster/http/wait.h: worker pools, and each loop's parked requests. The pools are
 * thread-safe. The rest runs on the loop; only raising a watermark comes from outside. */
#pragma once
#include "state.h"

void request_defer(struct http_request *request, struct pool *pool, http_handler *step);
/* After each step, on its thread: charges its reply, if any, so that the next step sees that. If the budget has no room
 * for it, defers the handler or refuses instead, as muster/http/reply.h says. */
void request_admit_reply(struct http_request *request);
/* With the connection suspended: does what the last step asked for. */
void request_proceed(struct http_request *request);

/* The request with the lowest rank goes first, and among equals the oldest. Called under the pool's lock. */
typedef unsigned pool_rank(const struct http_request *request);

/* No step starts while `budget` has no room. It and `rank` may be NULL. NULL means no memory or no thread. */
struct pool *pool_new(const char *name, unsigned threads, pool_rank *rank, struct budget *budget);

size_t pool_queued(struct pool *pool);

/* Waits for the running steps; the queued requests go back with 503. Both accept NULL. */
void pool_stop(struct pool *pool);
void pool_free(struct pool *pool);

static inline bool wake_is_final(enum http_wake why)
{
    return why == HTTP_WAKE_CLIENT_GONE || why == HTTP_WAKE_STOPPING;
}

void parking_on_client_gone(struct http_request *request);
/* Wakes the requests whose wait is over, and continues a batch of them. */
void parking_turn(struct loop *loop);
/* When parking_turn next has work, unless a watermark wakes the loop. */
mono_ms parking_due(const struct loop *loop);
