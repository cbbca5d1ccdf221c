/* Answers a query from the cache, or renders its reply.
 * One thread at a time renders a list in a form. The others wait for it, and take its reply if the snapshot is no older
 * than their request. So nothing is rendered twice, and nobody waits for more than two renderings. */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "regions.h"
#include "snapshot.h"
#include "state.h"

#define LISTING_VERSION 1
#define VIP_VERSION (-1)
#define FIRST_DELTA_VERSION 2 /* a client may skip a delta that has its listing's version */

#define QUICK_WAIT_NS 1000000
#define NS_PER_SECOND 1000000000

struct reading {
    struct view *view;
    const struct view_query *query;
    struct moment now;
    uint64_t asked_at; /* the cache's version when the reading first caught up */
    struct index *index;
    struct list *list; /* NULL: no such application */
    struct slot *slot; /* NULL: not cached */
};

static unsigned query_form(const struct view_query *query)
{
    return (query->xml ? FORM_XML : 0) | (query->compact ? FORM_COMPACT : 0) | (query->gzip ? FORM_GZIP : 0);
}

/* What this finds is valid only until the lock is released. */
static bool reading_locate(struct reading *reading, bool hurried)
{
    struct catalog *catalog = &reading->view->catalog;
    const struct view_query *query = reading->query;
    if (catalog_follow(catalog, reading->now, hurried) != ERR_OK ||
        (reading->index = regions_choose(catalog, query, reading->now.mono, hurried)) == NULL)
        return false;
    if (reading->asked_at == 0)
        reading->asked_at = catalog->cache.version;
    struct list *list = reading->list = index_list(reading->index, query->kind, query->name);
    reading->slot = list != NULL ? cache_find(&catalog->cache, list, query_form(query), reading->now.mono) : NULL;
    return true;
}

static bool reading_answer(const struct reading *reading, struct view_reply *reply)
{
    if (reading->list == NULL) {
        *reply = (struct view_reply){0};
        return true;
    }
    const struct slot *slot = reading->slot;
    if (slot == NULL || slot->reply.body == NULL || slot->stale_at <= reading->now.mono ||
        (slot->version < reading->list->version && slot->version < reading->asked_at))
        return false;
    *reply = slot->reply;
    rope_ref(reply->body);
    return true;
}

static int64_t reading_version(const struct reading *reading)
{
    if (reading->query->kind != VIEW_DELTA)
        return reading->query->kind == VIEW_ALL ? LISTING_VERSION : VIP_VERSION;
    uint64_t version = reading->view->seed + reading->list->version;
    return FIRST_DELTA_VERSION + (int64_t)(version % (INT32_MAX - FIRST_DELTA_VERSION));
}

static struct snapshot reading_snapshot(const struct reading *reading)
{
    struct view *view = reading->view;
    return (struct snapshot){
        .form = query_form(reading->query),
        .root = reading->query->kind == VIEW_APPLICATION ? WIRE_ROOT_APPLICATION : WIRE_ROOT_LISTING,
        .version = reading_version(reading),
        .hashed = reading->query->kind == VIEW_DELTA ? reading->index->all.counts : reading->list->counts,
        .own_id = view->own_id,
        .registry = view->catalog.sources[0].region.registry,
        .random = {random_next(&view->random)},
        .now = reading->now.mono,
    };
}

/* Releases the lock meanwhile. After a failure the slot has no reply. */
static void slot_render(struct slot *slot, struct view *view, struct snapshot *snapshot)
{
    struct view_reply reply = {0};
    uint64_t version = view->catalog.cache.version;
    snprintf(reply.etag, sizeof reply.etag, "W/\"%" PRIx64 "-%" PRIx64 "-%x\"", view->seed, slot->list->version,
             slot->form);
    if (snapshot_pin(snapshot, slot->list)) {
        slot->rendering = true;
        pthread_mutex_unlock(&view->lock);
        reply.body = snapshot_render(snapshot);
        pthread_mutex_lock(&view->lock);
        snapshot_unpin(snapshot);
    }
    rope_unref(slot->reply.body);
    slot->reply = reply;
    slot->version = version;
    slot->stale_at = snapshot->stale_at;
    view->chunks_rendered += snapshot->chunks_rendered;
}

static enum err reading_render(const struct reading *reading, struct view_reply *reply)
{
    struct view *view = reading->view;
    struct snapshot snapshot = reading_snapshot(reading);
    struct slot *slot = reading->slot;
    bool named = reading->query->kind != VIEW_ALL && reading->query->kind != VIEW_DELTA;
    if (slot == NULL)
        slot = cache_add(&view->catalog.cache, reading->list, snapshot.form, named, reading->now.mono);
    if (slot == NULL)
        return ERR_NOMEM;
    slot_render(slot, view, &snapshot);
    *reply = slot->reply;
    if (reply->body != NULL)
        rope_ref(reply->body);
    cache_settle(&view->catalog.cache, slot, snapshot.bytes_kept);
    pthread_cond_broadcast(&view->rendered);
    return reply->body != NULL ? ERR_OK : ERR_NOMEM;
}

static enum err reading_run(struct reading *reading, struct view_reply *reply)
{
    while (reading_locate(reading, false)) {
        if (reading_answer(reading, reply))
            return ERR_OK;
        if (reading->slot == NULL || !reading->slot->rendering)
            return reading_render(reading, reply);
        pthread_cond_wait(&reading->view->rendered, &reading->view->lock);
    }
    return ERR_NOMEM;
}

enum err view_read(struct view *view, const struct view_query *query, struct moment now, struct view_reply *reply)
{
    struct reading reading = {.view = view, .query = query, .now = now};
    pthread_mutex_lock(&view->lock);
    enum err err = reading_run(&reading, reply);
    pthread_mutex_unlock(&view->lock);
    return err;
}

/* The lock is held for long only while an index is built. */
static bool lock_soon(pthread_mutex_t *lock)
{
    if (pthread_mutex_trylock(lock) == 0)
        return true;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += QUICK_WAIT_NS;
    deadline.tv_sec += deadline.tv_nsec / NS_PER_SECOND;
    deadline.tv_nsec %= NS_PER_SECOND;
    return pthread_mutex_timedlock(lock, &deadline) == 0;
}

bool view_read_quick(struct view *view, const struct view_query *query, struct moment now, struct view_reply *reply)
{
    if (!lock_soon(&view->lock))
        return false;
    struct reading reading = {.view = view, .query = query, .now = now};
    bool answered = reading_locate(&reading, true) && reading_answer(&reading, reply);
    pthread_mutex_unlock(&view->lock);
    return answered;
}
