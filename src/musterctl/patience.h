/* patience.h: the time that a command may go on trying. For the main thread only. */
#pragma once
#include <stdbool.h>

#include "muster/base/clock.h"

struct patience {
    mono_ms start, limit;
};

struct patience ctl_patience(mono_ms limit);
mono_ms ctl_patience_left(const struct patience *patience, mono_ms at_most); /* 0 once it has run out */

/* Shows `state` as progress, with the time spent and allowed. */
void ctl_patience_show(const struct patience *patience, const char *state);

/* Sleeps for `pause`, or for what is left. False, at once, if nothing is. */
bool ctl_patience_pause(const struct patience *patience, mono_ms pause);
void ctl_sleep(mono_ms duration);
