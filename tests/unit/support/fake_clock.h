/* fake_clock.h: a clock that moves only when a test moves it. Thread-safe. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

#include "muster/base/clock.h"

#define FAKE_CLOCK_EPOCH 1700000000000 /* the wall time at monotonic 0, where the clock starts */

struct fake_clock {
    struct clock clock; /* hand this to the code under test; the other fields are private */
    _Atomic mono_ms now;
    atomic_uint waits;
    pthread_mutex_t lock; /* guards `sleepers`; taken after a sleeper's own mutex */
    pthread_cond_t woken;
    struct sleeper *sleepers;
};

void fake_clock_init(struct fake_clock *fake); /* needs no clean-up */

/* Wakes the threads whose deadlines pass, but does not wait for what they do next. Call it with no lock held. */
void fake_clock_advance(struct fake_clock *fake, mono_ms time);

/* How many threads wait with exactly this deadline. */
unsigned fake_clock_sleepers(struct fake_clock *fake, mono_ms deadline);

/* How many waits have begun so far: it stands still while nothing wakes. */
unsigned fake_clock_waits(struct fake_clock *fake);

/* Waits for other threads to make `condition` true. Aborts if they have not in 30 real seconds. Any thread may use it.
 */
#define AWAIT(condition)                                                                                               \
    for (mono_ms await_start = clock_now().mono; !(condition);)                                                        \
    await_pause(await_start, #condition, __FILE__, __LINE__)

void await_pause(mono_ms start, const char *condition, const char *file, int line);
