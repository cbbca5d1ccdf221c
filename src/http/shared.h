/* shared.h: the part of the server that all its threads see. A plain field is fixed before any request is served. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "listener.h"
#include "muster/http/server.h"
#include "muster/http/stats.h"
#include "muster/http/wait.h"

/* After the public pools. One thread checks bcrypt passwords, so guessing can take no more than one core. */
enum { POOL_LOGIN = HTTP_POOL_WRITE + 1, POOLS };

struct http_server {
    struct http_limits limits; /* with the defaults filled in */
    struct budget *budget;
    struct listener listeners[HTTP_LISTENERS];
    struct loop **loops;
    unsigned loop_count;
    struct pool *pools[POOLS];

    pthread_mutex_t swap_lock; /* held to replace the policy or a listener's TLS, and to take a reference to either */
    struct http_policy *_Atomic policy;

    atomic_bool stopping; /* no new connections, and no more waiting */
    atomic_bool exiting;  /* the loops end once nothing is suspended */

    atomic_size_t connections, kept_alive, watchers, body_memory;
    _Atomic uint64_t refusals[HTTP_REFUSALS];
};

/* Adds one to `taken`, unless that would pass `limit`. */
static inline bool seat_take(atomic_size_t *taken, size_t limit)
{
    size_t seen = *taken;
    while (seen < limit)
        if (atomic_compare_exchange_weak(taken, &seen, seen + 1))
            return true;
    return false;
}

/* stats.c. One loop's counters for one table. */
struct route_counters *stats_counters_new(const struct http_table *table);
void stats_count(const struct http_request *request);
