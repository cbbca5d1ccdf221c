#include "patience.h"

#include <inttypes.h>
#include <time.h>

#include "output.h"

struct patience ctl_patience(mono_ms limit)
{
    return (struct patience){clock_now().mono, limit};
}

mono_ms ctl_patience_left(const struct patience *patience, mono_ms at_most)
{
    mono_ms left = patience->start + patience->limit - clock_now().mono;
    return left < 0 ? 0 : left < at_most ? left : at_most;
}

void ctl_patience_show(const struct patience *patience, const char *state)
{
    ctl_progress("[%" PRId64 "s of %s] %s", (clock_now().mono - patience->start) / 1000,
                 ctl_duration(patience->limit).text, state);
}

void ctl_sleep(mono_ms duration)
{
    nanosleep(&(struct timespec){duration / 1000, duration % 1000 * 1000000}, NULL);
}

bool ctl_patience_pause(const struct patience *patience, mono_ms pause)
{
    mono_ms left = ctl_patience_left(patience, pause);
    ctl_sleep(left);
    return left > 0;
}
