#include "muster/base/watermark.h"

#include <utlist.h>

void watermark_raise(struct watermark *watermark, uint64_t value)
{
    uint64_t before = watermark->value;
    while (before < value && !atomic_compare_exchange_weak(&watermark->value, &before, value))
        continue;
    if (before >= value || !watermark->awaited)
        return;

    pthread_mutex_lock(&watermark->lock);
    for (struct watermark_waiter *waiter = watermark->waiters; waiter != NULL; waiter = waiter->next)
        if (value > waiter->after)
            waiter->wake(waiter->ctx);
    pthread_mutex_unlock(&watermark->lock);
}

uint64_t watermark_value(const struct watermark *watermark)
{
    return watermark->value;
}

void watermark_add_waiter(struct watermark *watermark, struct watermark_waiter *waiter)
{
    pthread_mutex_lock(&watermark->lock);
    LL_PREPEND(watermark->waiters, waiter);
    watermark->awaited = true;
    pthread_mutex_unlock(&watermark->lock);
}

void watermark_remove_waiter(struct watermark *watermark, struct watermark_waiter *waiter)
{
    pthread_mutex_lock(&watermark->lock);
    LL_DELETE(watermark->waiters, waiter);
    watermark->awaited = watermark->waiters != NULL;
    pthread_mutex_unlock(&watermark->lock);
}
