/* shaper.h: holds work back after a failure, for longer each time. Not thread-safe. */
#pragma once
#include "muster/base/random.h"
#include "muster/dispatch/task.h"

struct shaper {
    struct dispatch_backoff backoff;
    struct random random;
    unsigned failures; /* in a row */
    mono_ms hold_until;
};

void shaper_record(struct shaper *shaper, enum dispatch_result result, mono_ms now);
void shaper_reset(struct shaper *shaper);
