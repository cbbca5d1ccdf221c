/* state.h: the inside of a view. */
#pragma once
#include <pthread.h>

#include "catalog.h"
#include "muster/base/random.h"

struct view {
    uint64_t seed;
    const char *own_id;
    struct clock *clock;     /* once it is subscribed */
    pthread_mutex_t lock;    /* guards all below, but for each source's `region`, which never changes */
    pthread_cond_t rendered; /* some slot's rendering has ended */
    struct catalog catalog;
    struct random random;
    uint64_t chunks_rendered;
};

static inline struct index *view_local(struct view *view)
{
    return &view->catalog.sources[0].index;
}
