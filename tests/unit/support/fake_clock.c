#include "fake_clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "muster/base/hash.h"

struct sleeper {
    pthread_cond_t *cond;
    pthread_mutex_t *mutex;
    mono_ms deadline;
    enum { ASLEEP, BEING_WOKEN, WOKEN } state;
    struct sleeper *prev, *next;
};

static struct moment fake_now(struct clock *clock)
{
    mono_ms now = ((struct fake_clock *)clock)->now;
    return (struct moment){.mono = now, .wall = FAKE_CLOCK_EPOCH + now};
}

static bool sleeper_enter(struct fake_clock *fake, struct sleeper *sleeper)
{
    pthread_mutex_lock(&fake->lock);
    fake->waits++;
    bool early = fake->now < sleeper->deadline;
    if (early)
        DL_APPEND(fake->sleepers, sleeper);
    pthread_mutex_unlock(&fake->lock);
    return early;
}

/* The thread that advances the clock may still be about to use the sleeper's mutex, which must outlive that. */
static void sleeper_leave(struct fake_clock *fake, struct sleeper *sleeper)
{
    pthread_mutex_unlock(sleeper->mutex);
    pthread_mutex_lock(&fake->lock);
    while (sleeper->state == BEING_WOKEN)
        pthread_cond_wait(&fake->woken, &fake->lock);
    DL_DELETE(fake->sleepers, sleeper);
    pthread_mutex_unlock(&fake->lock);
    pthread_mutex_lock(sleeper->mutex);
}

static void fake_wait(struct clock *clock, pthread_cond_t *cond, pthread_mutex_t *mutex, mono_ms deadline)
{
    struct fake_clock *fake = (struct fake_clock *)clock;
    struct sleeper sleeper = {.cond = cond, .mutex = mutex, .deadline = deadline};
    if (!sleeper_enter(fake, &sleeper))
        return;
    pthread_cond_wait(cond, mutex);
    sleeper_leave(fake, &sleeper);
}

void fake_clock_init(struct fake_clock *fake)
{
    *fake = (struct fake_clock){
        .clock = {.now = fake_now, .wait = fake_wait},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .woken = PTHREAD_COND_INITIALIZER,
    };
}

/* Drops the clock's lock meanwhile, since it comes after the sleeper's. */
static void sleeper_wake(struct fake_clock *fake, struct sleeper *sleeper)
{
    sleeper->state = BEING_WOKEN;
    pthread_mutex_unlock(&fake->lock);
    pthread_mutex_lock(sleeper->mutex);
    pthread_cond_broadcast(sleeper->cond);
    pthread_mutex_unlock(sleeper->mutex);
    pthread_mutex_lock(&fake->lock);
    sleeper->state = WOKEN;
    pthread_cond_broadcast(&fake->woken);
}

void fake_clock_advance(struct fake_clock *fake, mono_ms time)
{
    pthread_mutex_lock(&fake->lock);
    fake->now += time;
    for (struct sleeper *sleeper = fake->sleepers; sleeper != NULL; sleeper = sleeper->next)
        if (sleeper->state == ASLEEP && sleeper->deadline <= fake->now)
            sleeper_wake(fake, sleeper);
    pthread_mutex_unlock(&fake->lock);
}

unsigned fake_clock_sleepers(struct fake_clock *fake, mono_ms deadline)
{
    unsigned count = 0;
    pthread_mutex_lock(&fake->lock);
    for (const struct sleeper *sleeper = fake->sleepers; sleeper != NULL; sleeper = sleeper->next)
        count += sleeper->state == ASLEEP && sleeper->deadline == deadline;
    pthread_mutex_unlock(&fake->lock);
    return count;
}

unsigned fake_clock_waits(struct fake_clock *fake)
{
    return fake->waits;
}

void await_pause(mono_ms start, const char *condition, const char *file, int line)
{
    if (clock_now().mono - start > SECONDS(30)) {
        fprintf(stderr, "%s:%d: never came true: %s\n", file, line, condition);
        abort();
    }
    usleep(100);
}
