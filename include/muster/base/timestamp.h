/* timestamp.h: reads a point in time, as flags and query parameters write it. No state. */
#pragma once
#include <stdbool.h>

#include "muster/base/clock.h"

#define TIMESTAMP_FORMS                                                                                                \
    "a time such as 2026-03-02T09:30Z, an age with its unit such as 2h, or 13 digits of Unix time in ms"

/* In 1973. A smaller number but 0 is refused: it is more likely seconds, or an age that lacks its unit. */
#define TIMESTAMP_LEAST INT64_C(100000000000)

/* Takes a date, which may go on with a time and then a zone, and is local without one; a duration with its unit, which
 * counts back from `now`; or milliseconds since 1970. The result is above 0. */
bool timestamp_from_text(const char *text, wall_ms now, wall_ms *time);
