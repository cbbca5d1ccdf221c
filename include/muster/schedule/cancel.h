/* cancel.h: a token by which one thread asks another to give up. Thread-safe; allocates nothing and cannot fail. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Interrupts whatever the cancelled thread is blocked in, as curl_multi_wakeup does. It runs on the requester's thread,
 * under the token's lock and the requester's: it must be brief, and call neither the token nor the supervisor. */
typedef void cancel_waker_fn(void *ctx);

struct cancel { /* the fields are private */
    atomic_bool requested;
    pthread_mutex_t lock; /* guards the waker, and is held while it runs */
    cancel_waker_fn *waker;
    void *waker_ctx;
};

void cancel_init(struct cancel *cancel);
void cancel_destroy(struct cancel *cancel);

/* Raises the flag, then runs the waker. */
void cancel_request(struct cancel *cancel);
/* Lowers the flag, so that the token can serve again. */
void cancel_reset(struct cancel *cancel);

/* These three take NULL as a token that is never cancelled. */
bool cancel_requested(const struct cancel *cancel);
/* One waker at a time. If the flag is up already, it runs at once. */
void cancel_set_waker(struct cancel *cancel, cancel_waker_fn *waker, void *ctx);
/* On return the waker is not running and will not run again. */
void cancel_clear_waker(struct cancel *cancel);
