#include "muster/schedule/cancel.h"

void cancel_init(struct cancel *cancel)
{
    *cancel = (struct cancel){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void cancel_destroy(struct cancel *cancel)
{
    pthread_mutex_destroy(&cancel->lock);
}

void cancel_request(struct cancel *cancel)
{
    pthread_mutex_lock(&cancel->lock);
    cancel->requested = true;
    if (cancel->waker != NULL)
        cancel->waker(cancel->waker_ctx);
    pthread_mutex_unlock(&cancel->lock);
}

void cancel_reset(struct cancel *cancel)
{
    cancel->requested = false;
}

bool cancel_requested(const struct cancel *cancel)
{
    return cancel != NULL && cancel->requested;
}

void cancel_set_waker(struct cancel *cancel, cancel_waker_fn *waker, void *ctx)
{
    if (cancel == NULL)
        return;
    pthread_mutex_lock(&cancel->lock);
    cancel->waker = waker;
    cancel->waker_ctx = ctx;
    if (waker != NULL && cancel->requested)
        waker(ctx);
    pthread_mutex_unlock(&cancel->lock);
}

void cancel_clear_waker(struct cancel *cancel)
{
    cancel_set_waker(cancel, NULL, NULL);
}
