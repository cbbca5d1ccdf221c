#include "catalog.h"

#include <assert.h>
#include <stdlib.h>

#include "muster/base/text.h"
#include "regions.h"

#define DEFAULT_RETENTION SECONDS(180)
#define DEFAULT_MAX_REMOVED_BYTES ((size_t)64 << 20)
#define HURRIED_CHANGES 256

/* One pass over one source. After an error it takes in nothing more. */
struct intake {
    struct catalog *catalog;
    struct source *source;
    struct moment now;
    enum err err;
};

void catalog_release(struct catalog *catalog)
{
    regions_drop_blends(catalog, MONO_NEVER);
    for (size_t i = 0; i < catalog->source_count; i++) {
        follower_unsubscribe(&catalog->sources[i].follower);
        index_release(&catalog->sources[i].index);
        entry_unref(catalog->sources[i].pending);
    }
    free(catalog->sources);
}

bool source_allows(const struct source *source, const char *app)
{
    const char *const *allowed = source->region.allowed;
    if (allowed == NULL)
        return true;
    while (*allowed != NULL && strcmp(*allowed, app) != 0)
        allowed++;
    return *allowed != NULL;
}

void catalog_expire(struct catalog *catalog, mono_ms now)
{
    const struct horizon horizon = {now - catalog->retention, catalog->forgotten_bytes};
    for (size_t i = 0; i < catalog->source_count; i++)
        index_expire(&catalog->sources[i].index, &horizon);
    for (size_t i = 0; i < MAX_BLENDS; i++) {
        if (catalog->blends[i].sources != 0)
            index_expire(&catalog->blends[i].index, &horizon);
    }
}

/* Forgets a quarter of the allowance at a time, since it takes a pass over each delta. */
static uint64_t catalog_mark_removal(struct catalog *catalog, size_t bytes, mono_ms now)
{
    catalog->removed_bytes += bytes;
    if (catalog->removed_bytes - catalog->forgotten_bytes > catalog->max_removed_bytes) {
        catalog->forgotten_bytes = catalog->removed_bytes - catalog->max_removed_bytes / 4 * 3;
        catalog_expire(catalog, now);
    }
    return catalog->removed_bytes;
}

static void intake_apply_pending(struct intake *intake)
{
    struct source *source = intake->source;
    if (!index_change(&source->index, source->pending)) {
        intake->err = ERR_NOMEM;
        return;
    }
    if (intake->catalog->source_count > 1)
        regions_follow(intake->catalog, source, source->pending);
    entry_unref(source->pending);
    source->pending = NULL;
}

static void intake_take(struct intake *intake, const struct served *served)
{
    if (!source_allows(intake->source, served->instance->key->app))
        return;
    struct entry *entry = entry_new(served, intake->now.mono);
    if (entry == NULL) {
        intake->err = ERR_NOMEM;
        return;
    }
    entry->seen = intake->source->round;
    if (entry_is_removal(entry))
        entry->removal_mark = catalog_mark_removal(intake->catalog, served->instance->size, intake->now.mono);
    intake->source->pending = entry;
    intake_apply_pending(intake);
}

static void intake_take_removal(struct intake *intake, struct served last, wall_ms time)
{
    last.action = ACTION_DELETED;
    last.evicted_at = time;
    intake_take(intake, &last);
}

static enum err take_change(void *ctx, const struct change *change)
{
    struct source *source = ctx;
    struct intake intake = {source->catalog, source, source->catalog->now, ERR_OK};
    if (change->type == CHANGE_CANCELLED || change->type == CHANGE_EVICTED)
        intake_take_removal(&intake, change->served, change->time);
    else if (change->type != CHANGE_UNLISTED)
        intake_take(&intake, &change->served);
    return intake.err;
}

/* Equal but for heartbeats. */
static bool served_unchanged(const struct served *a, const struct served *b)
{
    return a->instance == b->instance && a->status == b->status && a->override == b->override &&
           a->reported == b->reported && a->action == b->action && a->dirty == b->dirty &&
           a->registered_at == b->registered_at && a->up_since == b->up_since && a->updated_at == b->updated_at;
}

static void intake_take_visited(void *ctx, const struct served *served, const struct lease *lease)
{
    (void)lease;
    struct intake *intake = ctx;
    if (intake->err != ERR_OK)
        return;
    struct entry *known = list_find(&intake->source->index.all, place_listed(served->instance->key));
    if (known != NULL && served_unchanged(&known->served, served))
        known->seen = intake->source->round;
    else
        intake_take(intake, served);
}

static void intake_remove_unseen(struct intake *intake)
{
    const struct list *all = &intake->source->index.all;
    struct position position = {0};
    for (struct entry *entry; intake->err == ERR_OK && (entry = list_next(all, &position)) != NULL;) {
        if (entry->seen == intake->source->round)
            continue;
        entry_ref(entry);
        intake_take_removal(intake, entry->served, intake->now.wall);
        position = list_seek(all, place_of(entry));
        entry_unref(entry);
    }
}

/* Treats each difference from the registry as a change, so that the delta stays right. */
static enum err rebuild(void *ctx)
{
    struct source *source = ctx;
    struct intake intake = {source->catalog, source, source->catalog->now, ERR_OK};
    source->round++;
    registry_visit(source->region.registry, intake.now, intake_take_visited, &intake);
    intake_remove_unseen(&intake);
    source->catalog->rebuilds++;
    return intake.err;
}

enum err catalog_follow(struct catalog *catalog, struct moment now, bool hurried)
{
    struct intake intake = {.catalog = catalog, .now = catalog->now = now};
    for (size_t i = 0; i < catalog->source_count && intake.err == ERR_OK; i++) {
        struct source *source = intake.source = &catalog->sources[i];
        if (source->pending != NULL)
            intake_apply_pending(&intake);
        if (intake.err == ERR_OK)
            intake.err = hurried ? follower_try_catch_up(&source->follower, HURRIED_CHANGES)
                                 : follower_catch_up(&source->follower);
    }
    return intake.err;
}

bool catalog_init(struct catalog *catalog, const struct view_options *options)
{
    assert(options->region_count <= VIEW_MAX_REGIONS);
    *catalog = (struct catalog){
        .sources = calloc(1 + options->region_count, sizeof *catalog->sources),
        .source_count = 1 + options->region_count,
        .fallback = options->fallback,
        .retention = options->delta_retention > 0 ? options->delta_retention : DEFAULT_RETENTION,
        .max_removed_bytes = options->max_removed_bytes > 0 ? options->max_removed_bytes : DEFAULT_MAX_REMOVED_BYTES,
    };
    if (catalog->sources == NULL)
        return false;
    const struct view_region local = {.registry = options->registry};
    for (size_t i = 0; i < catalog->source_count; i++) {
        struct source *source = &catalog->sources[i];
        source->catalog = catalog;
        source->region = i == 0 ? local : options->regions[i - 1];
        source->follower = (struct follower){.apply = take_change, .resync = rebuild, .ctx = source};
        follower_init(&source->follower, source->region.registry);
        source->follower.position = 0;
        index_init(&source->index, &catalog->cache);
    }
    return true;
}
