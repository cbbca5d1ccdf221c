/* clock.h: the two kinds of time, and a clock that tests can replace. Thread-safe. */
#pragma once
#include <pthread.h>
#include <stdint.h>

typedef int64_t mono_ms; /* monotonic, or a length of time; means nothing to clients or peers */
typedef int64_t wall_ms; /* since the epoch; may step in either direction */

#define MONO_NEVER INT64_MAX
#define SECONDS(n) ((mono_ms)(n) * 1000)
#define MINUTES(n) (SECONDS(n) * 60)

struct moment {
    mono_ms mono;
    wall_ms wall;
};

struct clock {
    struct moment (*now)(struct clock *clock);
    /* Like pthread_cond_wait, but also returns at `deadline` (MONO_NEVER: no deadline). May return early. */
    void (*wait)(struct clock *clock, pthread_cond_t *cond, pthread_mutex_t *mutex, mono_ms deadline);
};

static inline struct moment clock_read(struct clock *clock)
{
    return clock->now(clock);
}

extern struct clock system_clock;

/* The system clock's reading. */
struct moment clock_now(void);

/* Monotonic microseconds, for measuring short things. */
int64_t clock_micros(void);
