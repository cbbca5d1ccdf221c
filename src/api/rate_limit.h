/* rate_limit.h: Eureka's limit on fetches: one token bucket for all of them, and one more for full fetches.
 * Reads no clock. Thread-safe. */
#pragma once
#include "muster/api/api.h"

struct rate_limiter {
    struct rate_limit_options options;
    pthread_mutex_t lock;
    double fetch_tokens, full_fetch_tokens;
    mono_ms filled_at;
};

void rate_limiter_init(struct rate_limiter *limiter, const struct rate_limit_options *options, mono_ms now);
void rate_limiter_destroy(struct rate_limiter *limiter);

/* `client` is the request's DiscoveryIdentity-Name, or NULL. A refused fetch takes no token. */
bool rate_limiter_admit(struct rate_limiter *limiter, const char *client, bool full, mono_ms now);
