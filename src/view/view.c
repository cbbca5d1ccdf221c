/* Answers a query from the cache, or renders its reply.
 * One thread at a time renders a reply. The others wait for it, and take that reply if it is no older than their
 * request. So nothing is rendered twice, and nobody waits for more than two renderings of it. */
#include "cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define LISTING_VERSION 1
#define VIP_VERSION (-1)
#define FIRST_DELTA_VERSION 2 /* a client may skip a delta that has its listing's version */

/* See choose_start. */
#define FEW_CHANGES 256
#define STARTS_PER_DOUBLING 16

struct view {
    struct view_options options;
    struct budget_cache droppable;

    pthread_mutex_t lock;    /* guards the rest */
    pthread_cond_t finished; /* a rendering or an update that ran without the lock */
    struct cache cache;
    struct random random;
    uint64_t chunks_rendered;
};

/* ---- Life and upkeep ---- */

static bool drop_one(void *ctx)
{
    struct view *view = ctx;
    pthread_mutex_lock(&view->lock);
    bool dropped = cache_drop_one(&view->cache);
    pthread_mutex_unlock(&view->lock);
    return dropped;
}

struct view *view_new(const struct view_options *options)
{
    struct view *view = malloc(sizeof *view);
    if (view == NULL)
        return NULL;
    *view = (struct view){
        .options = *options,
        .droppable = {.drop_one = drop_one, .ctx = view},
        .cache = {.catalog = options->catalog, .budget = options->budget},
        .random = {options->seed},
    };
    pthread_mutex_init(&view->lock, NULL);
    pthread_cond_init(&view->finished, NULL);
    budget_add_cache(options->budget, &view->droppable);
    return view;
}

void view_free(struct view *view)
{
    if (view == NULL)
        return;
    budget_remove_cache(view->options.budget, &view->droppable);
    cache_drop_idle(&view->cache, MONO_NEVER);
    pthread_cond_destroy(&view->finished);
    pthread_mutex_destroy(&view->lock);
    free(view);
}

enum err view_maintain(struct view *view, struct moment now)
{
    pthread_mutex_lock(&view->lock);
    cache_drop_idle(&view->cache, now.mono);
    pthread_mutex_unlock(&view->lock);
    return catalog_maintain(view->options.catalog, now);
}

struct view_stats view_stats(struct view *view)
{
    pthread_mutex_lock(&view->lock);
    struct view_stats stats = {.chunks_rendered = view->chunks_rendered};
    pthread_mutex_unlock(&view->lock);
    return stats;
}

/* ---- What a query asks for ---- */

/* One read. It holds the view's lock, unless stated. */
struct reading {
    struct view *view;
    const struct view_query *query;
    struct moment now;
    struct listing *listing;
    uint64_t asked_at; /* the catalog's position when it first caught up */

    /* Valid until the lock is released. */
    struct selected selected;
    struct reply_key key;
    struct cached_reply *cached; /* or NULL */

    uint64_t hashed_fingerprint; /* of a delta: its hash counts the listed instances, so it depends on those too */
};

static bool open_listing(struct reading *reading, bool create)
{
    static const enum selector_kind kinds[] = {
        [VIEW_ALL] = SELECT_SCOPE, [VIEW_DELTA] = SELECT_SCOPE,           [VIEW_APPLICATION] = SELECT_APPLICATION,
        [VIEW_VIP] = SELECT_VIP,   [VIEW_SECURE_VIP] = SELECT_SECURE_VIP,
    };
    const struct view_query *query = reading->query;
    struct view *view = reading->view;
    bool named = kinds[query->kind] != SELECT_SCOPE;
    const struct selector selector = {
        .kind = kinds[query->kind],
        .regions = catalog_regions(view->options.catalog, named ? NULL : query->regions),
        .scope = named ? NULL : query->scope,
        .name = query->name,
    };
    reading->listing = cache_open_listing(&view->cache, &selector, create, reading->now.mono);
    return reading->listing != NULL;
}

static bool since_is_usable(const struct reading *reading)
{
    uint64_t since = reading->query->since;
    return since > 0 && since >= reading->selected.forgotten && since <= reading->selected.position;
}

/* The position after which a delta starts: at or before `since`, and one that other callers get too, so that they share
 * a reply. Among few changes it is that of the last one up to `since`. Among many it is rounded down, the more coarsely
 * the further back it lies. */
static uint64_t choose_start(const struct snapshot *recent, uint64_t since)
{
    if (since >= recent->newest)
        return recent->newest;
    if (snapshot_length(recent) > FEW_CHANGES) {
        uint64_t step = 1;
        while (step * 2 * STARTS_PER_DOUBLING <= recent->newest - since)
            step *= 2;
        return since - since % step;
    }
    uint64_t start = 0;
    struct snapshot_cursor at = {0};
    for (const struct catalog_item *item; (item = snapshot_next(recent, &at)) != NULL;)
        if (item->position <= since)
            start = MAX(start, item->position);
    return start;
}

/* After the selection's update. */
static void find_reply(struct reading *reading)
{
    const struct view_query *query = reading->query;
    bool is_delta = query->kind == VIEW_DELTA;
    if (reading->asked_at == 0)
        reading->asked_at = reading->selected.position;
    reading->listing->is_unknown = !is_delta && query->kind != VIEW_ALL && reading->selected.listed->chunk_count == 0;
    reading->key = (struct reply_key){
        .listing = reading->listing,
        .after = is_delta && since_is_usable(reading) ? choose_start(reading->selected.recent, query->since) : 0,
        .is_delta = is_delta,
        .form = (query->xml ? FORM_XML : 0) | (query->compact ? FORM_COMPACT : 0) | (query->gzip ? FORM_GZIP : 0),
    };
    reading->hashed_fingerprint = is_delta ? reading->selected.listed->fingerprint : 0;
    reading->cached = cache_find_reply(&reading->view->cache, &reading->key, reading->now.mono);
}

static uint64_t fingerprint_of(const struct reading *reading, const struct snapshot *shown)
{
    return shown->fingerprint + 3 * reading->hashed_fingerprint;
}

static const struct snapshot *snapshot_for(const struct reading *reading)
{
    return reading->key.is_delta ? reading->selected.recent : reading->selected.listed;
}

static bool answer_from_cache(const struct reading *reading, struct view_reply *reply)
{
    const struct cached_reply *cached = reading->cached;
    if (reading->query->kind == VIEW_APPLICATION && reading->listing->is_unknown) {
        *reply = (struct view_reply){.position = reading->selected.position};
        return true;
    }
    if (cached == NULL || cached->reply.body == NULL || cached->stale_at <= reading->now.mono)
        return false;
    bool is_current = cached->fingerprint == fingerprint_of(reading, snapshot_for(reading));
    /* Outdated only by changes that came after the request. Expiry outdates a delta without moving the position. */
    bool is_new_enough = cached->reply.position >= reading->asked_at && reading->selected.position > reading->asked_at;
    if (!is_current && !is_new_enough)
        return false;
    *reply = cached->reply;
    rope_ref(reply->body);
    if (is_current)
        reply->position = reading->selected.position;
    return true;
}

/* ---- Rendering ---- */

/* The usual delta's version counts up, like Eureka's. Any other depends on the reply's content alone. */
static int64_t choose_version(const struct reading *reading, const struct snapshot *shown)
{
    if (!reading->key.is_delta)
        return reading->query->kind == VIEW_ALL ? LISTING_VERSION : VIP_VERSION;
    bool usual = reading->key.after == 0 && reading->query->scope == NULL;
    uint64_t version = reading->view->options.seed +
                       (usual ? shown->newest + reading->selected.expiries : fingerprint_of(reading, shown));
    return FIRST_DELTA_VERSION + (int64_t)(version % (INT32_MAX - FIRST_DELTA_VERSION));
}

/* Without the lock, so it reads nothing that `reading->selected` points to. The reply has no body if memory ran out. */
static struct view_reply render_snapshot(const struct reading *reading, struct rendering *rendering)
{
    struct view_reply reply = {.position = reading->selected.position};
    if (reading->key.after > 0) {
        struct snapshot all = rendering->snapshot;
        bool copied = snapshot_copy_after(&rendering->snapshot, &all, reading->key.after);
        snapshot_release(&all);
        if (!copied)
            return reply;
    }
    rendering->version = choose_version(reading, &rendering->snapshot);
    snprintf(reply.etag, sizeof reply.etag, "W/\"%" PRIx64 "-%" PRIx64 "-%x\"", reading->view->options.seed,
             fingerprint_of(reading, &rendering->snapshot) + (uint64_t)rendering->version, rendering->form);
    reply.body = render_reply(rendering, &reading->cached->pieces);
    return reply;
}

/* Releases the lock meanwhile. */
static enum err render(struct reading *reading, struct view_reply *reply)
{
    struct view *view = reading->view;
    if (reading->cached == NULL)
        reading->cached = cache_add_reply(&view->cache, &reading->key, reading->now.mono);
    struct cached_reply *cached = reading->cached;
    struct rendering rendering = {
        .form = reading->key.form,
        .root = reading->query->kind == VIEW_APPLICATION ? WIRE_ROOT_APPLICATION : WIRE_ROOT_LISTING,
        .hashed = reading->selected.listed->counts,
        .own_id = view->options.own_id,
        .catalog = view->options.catalog,
        .budget = view->options.budget,
        .random = {random_next(&view->random)},
        .now = reading->now.mono,
    };
    if (cached == NULL || !snapshot_copy(&rendering.snapshot, snapshot_for(reading)))
        return ERR_NOMEM;
    uint64_t fingerprint = fingerprint_of(reading, &rendering.snapshot);

    cached->rendering = true;
    pthread_mutex_unlock(&view->lock);
    *reply = render_snapshot(reading, &rendering);
    bool is_empty = rendering.snapshot.chunk_count == 0;
    snapshot_release(&rendering.snapshot);
    pthread_mutex_lock(&view->lock);
    cached->rendering = false;
    pthread_cond_broadcast(&view->finished);

    view->chunks_rendered += rendering.chunks_rendered;
    if (reply->body == NULL)
        return ERR_NOMEM;
    rope_unref(cached->reply.body);
    cached->reply = *reply;
    cached->is_empty = is_empty;
    cached->fingerprint = fingerprint;
    cached->stale_at = rendering.stale_at;
    rope_ref(reply->body);
    return ERR_OK;
}

/* ---- Reads ---- */

static bool update_quickly(struct reading *reading)
{
    return !reading->listing->updating &&
           selection_update(reading->listing->selection, reading->now, true, &reading->selected) == ERR_OK;
}

/* May release the lock meanwhile. */
static enum err update(struct reading *reading)
{
    struct view *view = reading->view;
    struct listing *listing = reading->listing;
    while (listing->updating)
        pthread_cond_wait(&view->finished, &view->lock);
    if (update_quickly(reading))
        return ERR_OK;
    listing->updating = true;
    pthread_mutex_unlock(&view->lock);
    enum err rc = selection_update(listing->selection, reading->now, false, &reading->selected);
    pthread_mutex_lock(&view->lock);
    listing->updating = false;
    pthread_cond_broadcast(&view->finished);
    return rc;
}

static enum err read_or_render(struct reading *reading, struct view_reply *reply)
{
    enum err rc;
    while ((rc = update(reading)) == ERR_OK) {
        find_reply(reading);
        if (answer_from_cache(reading, reply))
            return ERR_OK;
        if (reading->cached == NULL || !reading->cached->rendering)
            return render(reading, reply);
        pthread_cond_wait(&reading->view->finished, &reading->view->lock);
    }
    return rc;
}

static void end_reading(struct reading *reading)
{
    if (reading->listing != NULL)
        cache_close_listing(&reading->view->cache, reading->listing);
    pthread_mutex_unlock(&reading->view->lock);
}

enum err view_read(struct view *view, const struct view_query *query, struct moment now, struct view_reply *reply)
{
    struct reading reading = {.view = view, .query = query, .now = now};
    pthread_mutex_lock(&view->lock);
    enum err rc = open_listing(&reading, true) ? read_or_render(&reading, reply) : ERR_NOMEM;
    end_reading(&reading);
    return rc;
}

bool view_read_quick(struct view *view, const struct view_query *query, struct moment now, struct view_reply *reply)
{
    struct reading reading = {.view = view, .query = query, .now = now};
    if (!lock_soon(&view->lock))
        return false;
    bool create = query->kind == VIEW_APPLICATION; /* an unknown one is answered without rendering */
    bool answered = open_listing(&reading, create) && update_quickly(&reading);
    if (answered) {
        find_reply(&reading);
        answered = answer_from_cache(&reading, reply);
    }
    end_reading(&reading);
    return answered;
}

bool view_is_unchanged(struct view *view, const struct view_query *query, struct moment now, struct catalog_wait *wait)
{
    struct reading reading = {.view = view, .query = query, .now = now};
    *wait = catalog_await(view->options.catalog, query->scope);
    if (!lock_soon(&view->lock))
        return false;
    bool unchanged = open_listing(&reading, false) && update_quickly(&reading) && since_is_usable(&reading) &&
                     reading.selected.recent->newest <= query->since;
    end_reading(&reading);
    return unchanged;
}
