/* duration.h: reads a length of time, as settings, flags and query parameters write it. No state. */
#pragma once
#include <stdbool.h>

#include "muster/base/clock.h"

/* Takes a whole number with a unit (ns, us, ms, s, m, h or d, in any case) or ISO 8601's form, such as PT1M30.5S. A
 * number without a unit counts in `bare_unit` milliseconds. False if `text` is neither. The result may be negative, and
 * an enormous one is cut to 2^62 ms, so the caller checks its range. */
bool duration_from_text(const char *text, mono_ms bare_unit, mono_ms *duration);
