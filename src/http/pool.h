/* pool.h: worker threads that run requests' deferred steps, and give each request back to its loop. Thread-safe. */
#pragma once
#include "exchange.h"

/* The request with the lowest rank goes first, and among equals the oldest. Called under the pool's lock. */
typedef unsigned pool_rank(const struct http_request *request);

/* No step starts while `budget` has no room. It and `rank` may be NULL. NULL means no memory or no thread. */
struct pool *pool_new(const char *name, unsigned threads, pool_rank *rank, struct budget *budget);

/* False if the queue is full or the pool has stopped. */
bool pool_submit(struct pool *pool, struct http_request *request);
size_t pool_queued(struct pool *pool);

/* Waits for the running steps; the queued requests go back with 503. Both accept NULL. */
void pool_stop(struct pool *pool);
void pool_free(struct pool *pool);
