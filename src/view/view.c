/* A view's life and upkeep. */
#include <stdlib.h>

#include "muster/base/heap.h"
#include "regions.h"
#include "state.h"

#define BLEND_IDLE_TIME MINUTES(10)

struct view *view_new(const struct view_options *options)
{
    struct view *view = malloc(sizeof *view);
    if (view == NULL)
        return NULL;
    *view = (struct view){.seed = options->seed, .own_id = options->own_id, .random = {options->seed}};
    if (!catalog_init(&view->catalog, options)) {
        free(view);
        return NULL;
    }
    pthread_mutex_init(&view->lock, NULL);
    pthread_cond_init(&view->rendered, NULL);
    return view;
}

void view_free(struct view *view)
{
    if (view == NULL)
        return;
    catalog_release(&view->catalog);
    pthread_cond_destroy(&view->rendered);
    pthread_mutex_destroy(&view->lock);
    free(view);
}

/* Readers catch up for themselves. This only keeps the view within reach of the log, so it can afford to give way. */
static void catch_up_if_free(void *source)
{
    struct view *view = OWNER_OF(((struct source *)source)->catalog, struct view, catalog);
    if (pthread_mutex_trylock(&view->lock) != 0)
        return;
    catalog_follow(&view->catalog, view->clock->now(view->clock), true);
    pthread_mutex_unlock(&view->lock);
}

void view_subscribe(struct view *view, struct clock *clock)
{
    view->clock = clock;
    for (size_t i = 0; i < view->catalog.source_count; i++) {
        view->catalog.sources[i].follower.wake = catch_up_if_free;
        follower_subscribe(&view->catalog.sources[i].follower);
    }
}

enum err view_maintain(struct view *view, struct moment now)
{
    pthread_mutex_lock(&view->lock);
    regions_drop_blends(&view->catalog, now.mono - BLEND_IDLE_TIME);
    cache_drop_unused(&view->catalog.cache, now.mono);
    enum err err = catalog_follow(&view->catalog, now, false);
    catalog_expire(&view->catalog, now.mono);
    pthread_mutex_unlock(&view->lock);
    return err;
}

struct view_stats view_stats(struct view *view)
{
    pthread_mutex_lock(&view->lock);
    const struct cache *cache = &view->catalog.cache;
    struct view_stats stats = {
        .chunks_rendered = view->chunks_rendered,
        .rebuilds = view->catalog.rebuilds,
        .bytes_cached = cache->whole.bytes + cache->named.bytes,
        .delta_instances = list_length(&view_local(view)->delta),
    };
    pthread_mutex_unlock(&view->lock);
    return stats;
}
