/* activity.h: the size of the registry and its renewals over the last hour. Thread-safe. */
#pragma once
#include "muster/api/api.h"

#define ACTIVITY_SAMPLES (MINUTES(60) / API_ACTIVITY_INTERVAL)

struct sample {
    wall_ms time;
    size_t instances, up;
    uint64_t renewals;
};

/* Start from {.lock = PTHREAD_MUTEX_INITIALIZER}. */
struct activity {
    pthread_mutex_t lock;
    uint64_t taken;    /* samples, ever */
    uint64_t renewals; /* in all, as of the last sample */
    struct sample ring[ACTIVITY_SAMPLES];
};
