#include "shaper.h"

#include <sys/param.h>

static void shaper_hold(struct shaper *shaper, mono_ms base, mono_ms now)
{
    mono_ms pause = base;
    for (unsigned i = 0; i < shaper->failures && pause < shaper->backoff.ceiling; i++)
        pause *= 2;
    pause = MIN(pause, shaper->backoff.ceiling);
    mono_ms until = now + random_between(&shaper->random, pause - pause / 2, pause);
    shaper->hold_until = MAX(shaper->hold_until, until);
    shaper->failures++;
}

void shaper_record(struct shaper *shaper, enum dispatch_result result, mono_ms now)
{
    if (result == DISPATCH_SUCCESS)
        shaper_reset(shaper);
    else if (result == DISPATCH_CONGESTION)
        shaper_hold(shaper, shaper->backoff.congestion_delay, now);
    else if (result == DISPATCH_TRANSIENT_ERROR)
        shaper_hold(shaper, shaper->backoff.transient_delay, now);
}

void shaper_reset(struct shaper *shaper)
{
    shaper->failures = 0;
    shaper->hold_until = 0;
}
