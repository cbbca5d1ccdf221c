/* task.h: what the queue and the dispatcher carry, and how they are set up. A task has no payload: it names an id
 * that needs work, and the processor looks up the rest when it does the work. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "muster/base/clock.h"

/* Two tasks with one id merge into one, which keeps the earlier place. */
struct dispatch_task {
    const void *id; /* any bytes; copied on submission. The copy is aligned for any type and followed by a NUL */
    size_t id_len;
    uint32_t flags; /* the caller's bits; merged by OR */
    bool sheddable; /* dropped first at the bound; merged by AND */
    mono_ms due;    /* when to send at the latest; merged to the earlier */
    mono_ms expiry; /* dropped from this time on; MONO_NEVER, not 0, for never; merged to the later */
};

/* The due tasks in processing order, then any others that fit, the soonest due first. No id comes twice. */
struct dispatch_batch {
    const struct dispatch_task *tasks;
    size_t count; /* at least 1 */
};

enum dispatch_result {
    DISPATCH_SUCCESS,         /* done; ends the back-off */
    DISPATCH_CONGESTION,      /* retried after a pause that starts from `congestion_delay` */
    DISPATCH_TRANSIENT_ERROR, /* retried after a pause that starts from `transient_delay` */
    DISPATCH_PERMANENT_ERROR, /* dropped */
};
#define DISPATCH_RESULTS 4

/* Each retry in a row doubles the pause, up to the ceiling; jitter then takes off up to half. All are above 0. */
struct dispatch_backoff {
    mono_ms congestion_delay, transient_delay, ceiling;
};

struct dispatch_options {
    size_t max_pending; /* the bound on queued tasks, retries included; those in flight come on top */
    size_t batch_size;  /* 1 is the single-task form, in which every task waits until it is due */
    unsigned workers;   /* batches in flight at most */
    struct dispatch_backoff backoff;
    uint64_t seed; /* for the jitter */
};

struct dispatch_stats {
    size_t queued, in_flight;
    mono_ms oldest;  /* first submission of the oldest task that is queued or in flight; MONO_NEVER if none is */
    uint64_t merged; /* submissions and retries that joined a queued task */
    uint64_t expired;
    uint64_t shed;                      /* sheddable tasks dropped at the bound */
    uint64_t overflowed;                /* other tasks dropped at the bound */
    uint64_t results[DISPATCH_RESULTS]; /* tasks, not batches */
};
