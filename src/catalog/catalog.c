/* Keeps the indexes level with the change logs, and answers the reads that need no selection. */
#include "index.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "muster/base/text.h"

#define DEFAULT_RETENTION SECONDS(180)
#define DEFAULT_MAX_REMOVED_BYTES ((size_t)64 << 20)
#define MERGED_IDLE_TIME MINUTES(10)
#define QUICK_CHANGES 256

/* ---- Following the logs ---- */

static bool region_allows(const struct catalog_region *region, const char *app)
{
    const char *const *allowed = region->allowed;
    if (allowed == NULL)
        return true;
    while (*allowed != NULL && strcmp(*allowed, app) != 0)
        allowed++;
    return *allowed != NULL;
}

static enum err take_pending(struct region_index *region)
{
    if (region->pending != NULL && !index_take(region, region->pending))
        return ERR_NOMEM;
    item_unref(region->pending);
    region->pending = NULL;
    return ERR_OK;
}

static enum err take_state(struct region_index *region, const struct served *served)
{
    if (!region_allows(&region->region, served->instance->key->app))
        return ERR_OK;
    if ((region->pending = index_new_item(region->catalog, served, region->catalog->now.mono)) == NULL)
        return ERR_NOMEM;
    region->pending->seen = region->resyncs;
    return take_pending(region);
}

static enum err take_removal(struct region_index *region, struct served last, wall_ms time)
{
    last.action = ACTION_DELETED;
    last.evicted_at = time;
    return take_state(region, &last);
}

static enum err take_change(void *region, const struct change *change)
{
    if (change->type == CHANGE_CANCELLED || change->type == CHANGE_EVICTED)
        return take_removal(region, change->served, change->time);
    return change->type != CHANGE_UNLISTED ? take_state(region, &change->served) : ERR_OK;
}

/* Equal but for heartbeats. */
static bool served_unchanged(const struct served *a, const struct served *b)
{
    return a->instance == b->instance && a->status == b->status && a->override == b->override &&
           a->reported == b->reported && a->reason == b->reason && a->action == b->action && a->dirty == b->dirty &&
           a->registered_at == b->registered_at && a->up_since == b->up_since && a->updated_at == b->updated_at;
}

struct resync {
    struct region_index *region;
    enum err rc;
};

static void take_visited(void *ctx, const struct served *served, const struct lease *lease)
{
    (void)lease;
    struct resync *resync = ctx;
    if (resync->rc != ERR_OK)
        return;
    struct catalog_item *known = list_find(&resync->region->index.listed, place_listed(served->instance->key));
    if (known != NULL && served_unchanged(&known->served, served))
        known->seen = resync->region->resyncs;
    else
        resync->rc = take_state(resync->region, served);
}

static enum err remove_unseen(struct region_index *region)
{
    struct snapshot listed;
    struct snapshot_cursor at = {0};
    enum err rc = snapshot_copy(&listed, &region->index.listed.items) ? ERR_OK : ERR_NOMEM;
    for (const struct catalog_item *item; rc == ERR_OK && (item = snapshot_next(&listed, &at)) != NULL;)
        if (item->seen != region->resyncs)
            rc = take_removal(region, item->served, region->catalog->now.wall);
    snapshot_release(&listed);
    return rc;
}

/* Treats each difference from the registry as a change, so that the recent changes stay complete. */
static enum err resync_region(void *ctx)
{
    struct region_index *region = ctx;
    struct resync resync = {region, ERR_OK};
    region->resyncs++;
    region->catalog->resyncs++;
    registry_visit(region->region.registry, region->catalog->now, take_visited, &resync);
    return resync.rc != ERR_OK ? resync.rc : remove_unseen(region);
}

static enum err catch_up(struct catalog *catalog, struct moment now, bool quick)
{
    enum err rc = ERR_OK;
    catalog->now = now;
    for (size_t i = 0; rc == ERR_OK && i < catalog->region_count; i++) {
        struct follower *follower = &catalog->regions[i].follower;
        if ((rc = take_pending(&catalog->regions[i])) == ERR_OK)
            rc = quick ? follower_try_catch_up(follower, QUICK_CHANGES) : follower_catch_up(follower);
    }
    return rc;
}

/* Catches up after a write, so that waiting readers are woken. A writer never waits for the lock: if it is taken, its
 * holder does this on leaving. If there is too much to do, all waiters are woken, and their reads do the rest. */
static void take_writes(struct catalog *catalog)
{
    while (catalog->written && pthread_mutex_trylock(&catalog->lock) == 0) {
        catalog->written = false;
        if (catch_up(catalog, clock_read(catalog->clock), true) != ERR_OK)
            waiters_wake(catalog->waiters, NULL);
        pthread_mutex_unlock(&catalog->lock);
    }
}

static void on_write(void *ctx)
{
    struct catalog *catalog = ((struct region_index *)ctx)->catalog;
    catalog->written = true;
    take_writes(catalog);
}

void catalog_leave(struct catalog *catalog)
{
    pthread_mutex_unlock(&catalog->lock);
    take_writes(catalog);
}

enum err catalog_enter(struct catalog *catalog, struct moment now, bool quick)
{
    if (!quick)
        pthread_mutex_lock(&catalog->lock);
    else if (!lock_soon(&catalog->lock))
        return ERR_TIMEOUT;
    enum err rc = catch_up(catalog, now, quick);
    if (rc != ERR_OK)
        catalog_leave(catalog);
    return rc;
}

/* ---- Life and upkeep ---- */

static void region_index_init(struct catalog *catalog, size_t number, struct catalog_region given)
{
    struct region_index *region = &catalog->regions[number];
    *region = (struct region_index){
        .region = given,
        .catalog = catalog,
        .follower = {.apply = take_change, .resync = resync_region, .wake = on_write, .ctx = region},
        .by_id = {.order = BY_ID, .chunk_limit = LISTED_CHUNK_LIMIT, .budget = catalog->options.budget},
    };
    follower_init(&region->follower, given.registry);
    region->follower.sequence = 0;
    index_init(&region->index, catalog, (region_set)1 << number);
}

struct catalog *catalog_new(const struct catalog_options *options)
{
    assert(options->region_count <= CATALOG_MAX_REGIONS);
    size_t count = 1 + options->region_count;
    struct catalog *catalog = malloc(sizeof *catalog + count * sizeof catalog->regions[0]);
    struct waiters *waiters = calloc(1, sizeof *waiters);
    struct name_positions *names = calloc(1, sizeof *names);
    if (catalog == NULL || waiters == NULL || names == NULL) {
        free(names);
        free(catalog);
        free(waiters);
        return NULL;
    }
    *catalog = (struct catalog){.options = *options,
                                .region_count = count,
                                .waiters = waiters,
                                .names = names,
                                .position = 1,
                                .horizon = {INT64_MIN, 0}};
    if (options->retention == 0)
        catalog->options.retention = DEFAULT_RETENTION;
    if (options->max_removed_bytes == 0)
        catalog->options.max_removed_bytes = DEFAULT_MAX_REMOVED_BYTES;
    waiters_init(waiters);
    pthread_mutex_init(&catalog->lock, NULL);
    region_index_init(catalog, 0, (struct catalog_region){.registry = options->registry});
    for (size_t i = 1; i < count; i++)
        region_index_init(catalog, i, options->regions[i - 1]);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (catalog == NULL)
        return;
    for (size_t i = 0; i < MAX_MERGED; i++)
        index_release(&catalog->merged[i]);
    for (size_t i = 0; i < catalog->region_count; i++) {
        struct region_index *region = &catalog->regions[i];
        follower_unsubscribe(&region->follower);
        index_release(&region->index);
        list_clear(&region->by_id);
        item_unref(region->pending);
    }
    pthread_mutex_destroy(&catalog->lock);
    free(catalog->waiters);
    free(catalog->names);
    free(catalog);
}

void catalog_subscribe(struct catalog *catalog, struct clock *clock)
{
    catalog->clock = clock;
    for (size_t i = 0; i < catalog->region_count; i++)
        follower_subscribe(&catalog->regions[i].follower);
}

enum err catalog_maintain(struct catalog *catalog, struct moment now)
{
    pthread_mutex_lock(&catalog->lock);
    for (size_t i = 0; i < MAX_MERGED; i++)
        if (now.mono - catalog->merged[i].used_at >= MERGED_IDLE_TIME)
            index_release(&catalog->merged[i]);
    enum err rc = catch_up(catalog, now, false);
    index_expire(catalog, now.mono);
    catalog_leave(catalog);
    return rc;
}

uint64_t catalog_resyncs(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    uint64_t resyncs = catalog->resyncs;
    catalog_leave(catalog);
    return resyncs;
}

/* ---- Local instances ---- */

/* The local instances, in a list of the caller's own. */
static enum err copy_local(struct catalog *catalog, struct moment now, struct list *copy)
{
    *copy = (struct list){0};
    enum err rc = catalog_enter(catalog, now, false);
    if (rc != ERR_OK)
        return rc;
    bool copied = list_copy(copy, &catalog->regions[0].index.listed);
    copy->items.sequence = catalog->regions[0].follower.sequence;
    catalog_leave(catalog);
    return copied ? ERR_OK : ERR_NOMEM;
}

static enum err copy_application(struct catalog *catalog, const char *app, struct moment now, struct list *copy)
{
    *copy = (struct list){.chunk_limit = LISTED_CHUNK_LIMIT};
    enum err rc = catalog_enter(catalog, now, false);
    if (rc != ERR_OK)
        return rc;
    const struct list *listed = &catalog->regions[0].index.listed;
    struct snapshot_cursor at = list_seek(listed, (struct place){.app = app, .id = ""});
    struct catalog_item *item;
    while (rc == ERR_OK && (item = snapshot_next(&listed->items, &at)) != NULL && strcmp(item->key->app, app) == 0)
        rc = list_put(copy, item) ? ERR_OK : ERR_NOMEM;
    copy->items.sequence = catalog->regions[0].follower.sequence;
    catalog_leave(catalog);
    if (rc != ERR_OK)
        list_clear(copy);
    return rc;
}

enum err catalog_snapshot(struct catalog *catalog, const char *app, struct moment now, struct snapshot *snapshot)
{
    struct list copy;
    enum err rc = app != NULL ? copy_application(catalog, app, now, &copy) : copy_local(catalog, now, &copy);
    *snapshot = copy.items;
    return rc;
}

enum err catalog_count(struct catalog *catalog, struct moment now, struct status_counts *counts)
{
    enum err rc = catalog_enter(catalog, now, false);
    if (rc != ERR_OK)
        return rc;
    *counts = catalog->regions[0].index.listed.items.counts;
    catalog_leave(catalog);
    return ERR_OK;
}

enum err catalog_visit_applications(struct catalog *catalog, struct moment now, catalog_application_fn *visit,
                                    void *ctx)
{
    struct list all;
    struct snapshot_cursor at = {0};
    enum err rc = copy_local(catalog, now, &all);
    for (const struct catalog_item *item = snapshot_next(&all.items, &at); item != NULL;) {
        const char *app = item->key->app;
        struct status_counts counts = {0};
        for (; item != NULL && strcmp(item->key->app, app) == 0; item = snapshot_next(&all.items, &at))
            counts.by_status[item->served.status]++;
        visit(ctx, app, &counts);
    }
    list_clear(&all);
    return rc;
}

enum err catalog_visit_instances(struct catalog *catalog, const char *app, const char *id, struct moment now,
                                 catalog_instance_fn *visit, void *ctx)
{
    struct list all;
    enum err rc = copy_local(catalog, now, &all);
    struct place after = {.app = app, .id = id};
    struct snapshot_cursor at = list_seek(&all, after);
    if (list_find(&all, after) != NULL)
        snapshot_next(&all.items, &at);
    for (const struct catalog_item *item; (item = snapshot_next(&all.items, &at)) != NULL;)
        if (!visit(ctx, &item->served))
            break;
    list_clear(&all);
    return rc;
}

/* ---- Instances of any region ---- */

enum err catalog_find_key(struct catalog *catalog, const char *id, struct moment now, struct key **key)
{
    enum err rc = catalog_enter(catalog, now, false);
    if (rc != ERR_OK)
        return rc;
    *key = NULL;
    for (size_t i = 0; *key == NULL && i < catalog->region_count; i++) {
        const struct list *by_id = &catalog->regions[i].by_id;
        struct snapshot_cursor at = list_seek(by_id, (struct place){.app = "", .id = id});
        const struct catalog_item *item = snapshot_next(&by_id->items, &at);
        if (item != NULL && strcmp(item->key->id, id) == 0)
            *key = key_ref(item->served.instance->key);
    }
    catalog_leave(catalog);
    return *key != NULL ? ERR_OK : ERR_NOT_FOUND;
}

enum err catalog_get_remote(struct catalog *catalog, const char *app, const char *id, struct moment now,
                            struct served *served)
{
    enum err rc = ERR_NOT_FOUND;
    for (size_t i = 1; rc == ERR_NOT_FOUND && i < catalog->region_count; i++) {
        const struct catalog_region *region = &catalog->regions[i].region;
        if (region_allows(region, app))
            rc = registry_get(region->registry, app, id, now, served, NULL);
    }
    return rc;
}

void catalog_refresh_renewals(struct catalog *catalog, struct served *items, size_t count)
{
    registry_refresh_renewals(catalog->options.registry, items, count);
}

enum err catalog_position(struct catalog *catalog, struct moment now, uint64_t *position)
{
    enum err rc = catalog_enter(catalog, now, false);
    if (rc != ERR_OK)
        return rc;
    *position = catalog->position;
    catalog_leave(catalog);
    return ERR_OK;
}

/* Unknown names are ignored, as in Eureka. */
region_set catalog_regions(const struct catalog *catalog, const char *names)
{
    if (text_is_empty(names))
        return catalog->options.fallback ? ((region_set)1 << catalog->region_count) - 1 : LOCAL_ONLY;
    region_set regions = LOCAL_ONLY;
    for (size_t len; *(names += strspn(names, ", ")) != '\0'; names += len) {
        len = strcspn(names, ", ");
        for (size_t i = 1; i < catalog->region_count; i++) {
            const char *name = catalog->regions[i].region.name;
            if (strncasecmp(name, names, len) == 0 && name[len] == '\0')
                regions |= (region_set)1 << i;
        }
    }
    return regions;
}

struct catalog_wait catalog_await(struct catalog *catalog, const struct scope *scope)
{
    return waiters_add(catalog->waiters, scope);
}
