#include "muster/replies/replies.h"

#include <assert.h>
#include <stdlib.h>

#include "muster/base/hash.h"
#include "muster/catalog/selection.h"

/* Of documents: about 150 instances, which take some hundreds of microseconds. */
#define QUICK_BYTES ((size_t)128 << 10)

/* While the budget has no room, a larger reply is left to a worker, which waits for that. */
#define SMALL_BYTES ((size_t)16 << 10)

/* What malloc and the table add to an entry. */
#define OVERHEAD 64

/* The hashes have a secret seed, so nobody can choose two texts that share one. */
struct reply_id {
    reply_render_fn *render;
    uint64_t app, variant;
};

struct kept_reply {
    struct reply_id id;
    struct rendered_reply reply; /* no body until it is first rendered */
    bool rendering;
    struct kept_reply *prev, *next;
    UT_hash_handle hh;
};

struct replies {
    struct replies_options options;
    struct budget_cache droppable;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t rendered;
    struct kept_reply *by_id, *by_use; /* the least recently used comes first */
    uint64_t render_count;
};

/* ---- The table, with the lock held ---- */

static void drop(struct replies *replies, struct kept_reply *kept)
{
    assert(replies->by_id != NULL && (kept != replies->by_use || kept->next != NULL || kept->prev == kept));
    HASH_DEL(replies->by_id, kept);
    DL_DELETE(replies->by_use, kept);
    budget_release(replies->options.budget, sizeof *kept + OVERHEAD);
    rope_unref(kept->reply.body);
    free(kept);
}

/* Dropping a reply that is being sent frees nothing, and the next reader would render a second copy. */
static bool drop_oldest(struct replies *replies)
{
    struct kept_reply *kept = replies->by_use;
    while (kept != NULL && (kept->rendering || kept->reply.body->refs > 1))
        kept = kept->next;
    if (kept != NULL)
        drop(replies, kept);
    return kept != NULL;
}

static struct kept_reply *find(struct replies *replies, const struct reply_id *id)
{
    struct kept_reply *kept;
    HASH_FIND(hh, replies->by_id, id, sizeof *id, kept);
    if (kept != NULL) {
        DL_DELETE(replies->by_use, kept);
        DL_APPEND(replies->by_use, kept);
    }
    return kept;
}

static struct kept_reply *add(struct replies *replies, const struct reply_id *id)
{
    struct kept_reply *kept = malloc(sizeof *kept);
    if (kept == NULL)
        return NULL;
    *kept = (struct kept_reply){.id = *id};
    HASH_ADD(hh, replies->by_id, id, sizeof *id, kept);
    if (!HASH_ADDED(hh, kept)) {
        free(kept);
        return NULL;
    }
    DL_APPEND(replies->by_use, kept);
    budget_charge(replies->options.budget, sizeof *kept + OVERHEAD);
    return kept;
}

/* ---- Life ---- */

static bool drop_for_budget(void *ctx)
{
    struct replies *replies = ctx;
    pthread_mutex_lock(&replies->lock);
    bool dropped = drop_oldest(replies);
    pthread_mutex_unlock(&replies->lock);
    return dropped;
}

struct replies *replies_new(const struct replies_options *options)
{
    struct replies *replies = malloc(sizeof *replies);
    if (replies == NULL)
        return NULL;
    *replies = (struct replies){.options = *options,
                                .droppable = {.drop_one = drop_for_budget, .ctx = replies},
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .rendered = PTHREAD_COND_INITIALIZER};
    budget_add_cache(options->budget, &replies->droppable);
    return replies;
}

void replies_free(struct replies *replies)
{
    if (replies == NULL)
        return;
    budget_remove_cache(replies->options.budget, &replies->droppable);
    while (replies->by_use != NULL)
        drop(replies, replies->by_use);
    free(replies);
}

struct replies_stats replies_stats(struct replies *replies)
{
    pthread_mutex_lock(&replies->lock);
    struct replies_stats stats = {HASH_COUNT(replies->by_id), replies->render_count};
    pthread_mutex_unlock(&replies->lock);
    return stats;
}

/* ---- Rendering ---- */

static size_t document_bytes(const struct snapshot *snapshot)
{
    size_t bytes = 0;
    for (size_t i = 0; i < snapshot->chunk_count; i++)
        bytes += snapshot->chunks[i]->bytes;
    return bytes;
}

static enum err render_body(const struct reply_query *query, const struct snapshot *instances,
                            struct rendered_reply *reply)
{
    struct buf text = {0};
    query->render(&text, instances, query->variant);
    struct blob *blob = blob_from_buf(&text);
    buf_free(&text);
    if (blob != NULL && (reply->body = rope_new(1)) != NULL)
        rope_add(reply->body, blob);
    blob_unref(blob);
    return reply->body != NULL ? ERR_OK : ERR_NOMEM;
}

static enum err render(const struct replies_options *options, const struct reply_query *query, bool quick,
                       struct rendered_reply *reply, bool *is_unknown)
{
    struct selector selector = {query->app != NULL ? SELECT_APPLICATION : SELECT_SCOPE, .regions = 1,
                                .name = query->app};
    struct selection *selection = selection_new(options->catalog, &selector);
    struct selected selected;
    enum err rc =
        selection != NULL ? selection_update(selection, clock_read(options->clock), quick, &selected) : ERR_NOMEM;
    if (rc == ERR_OK && quick && document_bytes(selected.listed) > QUICK_BYTES)
        rc = ERR_TIMEOUT;
    if (rc == ERR_OK)
        rc = render_body(query, selected.listed, reply);
    if (rc == ERR_OK && quick && reply->body->len > SMALL_BYTES && !budget_has_room(options->budget)) {
        rope_unref(reply->body);
        reply->body = NULL;
        rc = ERR_TIMEOUT;
    }
    if (rc == ERR_OK) {
        rope_charge(reply->body, options->budget);
        *is_unknown = query->app != NULL && selected.listed->chunk_count == 0;
    }
    selection_free(selection);
    return rc;
}

/* Releases the lock meanwhile. */
static enum err refresh(struct replies *replies, struct kept_reply *kept, const struct reply_query *query, bool quick,
                        struct rendered_reply *reply)
{
    bool is_unknown = false;
    kept->rendering = true;
    pthread_mutex_unlock(&replies->lock);
    /* Read again, so that those who have queued behind the last rendering all take this one. */
    reply->sequence = feed_last_change(replies->options.feed, query->app);
    enum err rc = render(&replies->options, query, quick, reply, &is_unknown);
    pthread_mutex_lock(&replies->lock);

    replies->render_count += rc == ERR_OK;
    if (rc != ERR_OK || is_unknown || (HASH_COUNT(replies->by_id) > REPLIES_MAX && !drop_oldest(replies))) {
        drop(replies, kept);
    } else {
        rope_unref(kept->reply.body);
        kept->reply = (struct rendered_reply){rope_ref(reply->body), reply->sequence};
        kept->rendering = false;
    }
    pthread_cond_broadcast(&replies->rendered);
    return rc;
}

static bool is_current(const struct kept_reply *kept, uint64_t last_change)
{
    return kept != NULL && kept->reply.body != NULL && kept->reply.sequence >= last_change;
}

enum err replies_get(struct replies *replies, const struct reply_query *query, bool quick, struct rendered_reply *reply)
{
    struct reply_id id = {query->render, query->app != NULL ? hash_seeded(query->app, strlen(query->app)) : 0,
                          hash_seeded(query->variant, strlen(query->variant))};
    uint64_t last_change = feed_last_change(replies->options.feed, query->app);
    *reply = (struct rendered_reply){0};
    enum err rc = ERR_OK;

    pthread_mutex_lock(&replies->lock);
    struct kept_reply *kept;
    while ((kept = find(replies, &id)) != NULL && kept->rendering && !quick && !is_current(kept, last_change))
        pthread_cond_wait(&replies->rendered, &replies->lock);
    if (is_current(kept, last_change))
        *reply = (struct rendered_reply){rope_ref(kept->reply.body), kept->reply.sequence};
    else if (kept != NULL && kept->rendering)
        rc = ERR_TIMEOUT;
    else if (kept == NULL && (kept = add(replies, &id)) == NULL)
        rc = ERR_NOMEM;
    else
        rc = refresh(replies, kept, query, quick, reply);
    pthread_mutex_unlock(&replies->lock);
    return rc;
}
