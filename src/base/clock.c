#include "muster/base/clock.h"

#include <time.h>

static int64_t read_micros(clockid_t id)
{
    struct timespec time;
    clock_gettime(id, &time);
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

int64_t clock_micros(void)
{
    return read_micros(CLOCK_MONOTONIC);
}

struct moment clock_now(void)
{
    return (struct moment){.mono = clock_micros() / 1000, .wall = read_micros(CLOCK_REALTIME) / 1000};
}

static struct moment system_now(struct clock *clock)
{
    (void)clock;
    return clock_now();
}

static void system_wait(struct clock *clock, pthread_cond_t *cond, pthread_mutex_t *mutex, mono_ms deadline)
{
    (void)clock;
    if (deadline == MONO_NEVER) {
        pthread_cond_wait(cond, mutex);
        return;
    }
    struct timespec until = {.tv_sec = deadline / 1000, .tv_nsec = deadline % 1000 * 1000000};
    pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &until);
}

struct clock system_clock = {.now = system_now, .wait = system_wait};
