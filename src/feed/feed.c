#include "muster/feed/feed.h"

#include <stdlib.h>
#include <sys/param.h>

#include "muster/base/hash.h"
#include "muster/base/text.h"
#include "muster/registry/follower.h"

/* An application is known by a hash, its tag. Two that share a tag may expire for each other, and two that share a
 * watermark may wake for each other; neither ever gets the other's events. */
#define TAGS 65536
#define NO_EVENT 0 /* the tag of a change that readers do not see */
#define WATERMARKS 64
#define ANY_APP WATERMARKS /* the index of one more watermark, which every event raises */
#define CACHE_SLOTS 1024
#define MAX_CACHED_BYTES ((size_t)8 << 20) /* of events that no reader holds */

struct rendered {
    uint64_t sequence;
    struct key *key;
    struct blob *text; /* NULL: there is none */
};

struct feed {
    struct feed_options options;
    struct budget_cache droppable;
    struct watermark watermarks[WATERMARKS + 1];

    pthread_mutex_t lock; /* guards the rest */
    struct follower follower;
    uint64_t floor;                     /* nothing is known of the changes up to this one */
    uint16_t tags[FEED_LOG_CAPACITY];   /* by sequence */
    uint64_t last[TAGS], last_of_any;   /* the newest event */
    uint64_t lost[TAGS], lost_of_any;   /* the newest event that has left `tags` */
    struct rendered cache[CACHE_SLOTS]; /* by sequence */
    size_t cached_bytes;
};

static uint16_t tag_of(const char *app)
{
    return (uint16_t)(1 + hash_seeded(app, strlen(app)) % (TAGS - 1));
}

static struct rendered rendered_copy(const struct rendered *rendered)
{
    return (struct rendered){rendered->sequence, key_ref(rendered->key), blob_ref(rendered->text)};
}

static void rendered_release(struct rendered *rendered)
{
    key_unref(rendered->key);
    blob_unref(rendered->text);
    *rendered = (struct rendered){0};
}

static void cache_drop(struct feed *feed, struct rendered *slot)
{
    feed->cached_bytes -= slot->text != NULL ? slot->text->len : 0;
    rendered_release(slot);
}

/* An event that a reader holds stays, or the next reader would render a second copy. Tells whether any went. */
static bool cache_drop_unshared(struct feed *feed)
{
    size_t before = feed->cached_bytes;
    for (struct rendered *slot = feed->cache; slot < feed->cache + CACHE_SLOTS; slot++)
        if (slot->text != NULL && slot->text->refs == 1)
            cache_drop(feed, slot);
    return feed->cached_bytes < before;
}

static bool drop_for_budget(void *ctx)
{
    struct feed *feed = ctx;
    pthread_mutex_lock(&feed->lock);
    bool dropped = cache_drop_unshared(feed);
    pthread_mutex_unlock(&feed->lock);
    return dropped;
}

void feed_free(struct feed *feed)
{
    if (feed == NULL)
        return;
    follower_unsubscribe(&feed->follower);
    budget_remove_cache(feed->options.budget, &feed->droppable);
    for (size_t i = 0; i < CACHE_SLOTS; i++)
        cache_drop(feed, &feed->cache[i]);
    pthread_mutex_destroy(&feed->lock);
    free(feed);
}

static enum err note_change(void *ctx, const struct change *change)
{
    struct feed *feed = ctx;
    uint16_t *tag = &feed->tags[change->sequence % FEED_LOG_CAPACITY];
    if (*tag != NO_EVENT)
        feed->lost[*tag] = feed->lost_of_any = change->sequence - FEED_LOG_CAPACITY;
    *tag = change->type != CHANGE_UNLISTED ? tag_of(change->key->app) : NO_EVENT;
    if (*tag == NO_EVENT)
        return ERR_OK;
    feed->last[*tag] = feed->last_of_any = change->sequence;
    watermark_raise(&feed->watermarks[*tag % WATERMARKS], change->sequence);
    watermark_raise(&feed->watermarks[ANY_APP], change->sequence);
    return ERR_OK;
}

/* The log has overtaken the feed, so every reader has to be told. */
static enum err start_again(void *ctx)
{
    struct feed *feed = ctx;
    feed->floor = feed->follower.sequence;
    memset(feed->tags, NO_EVENT, sizeof feed->tags);
    for (size_t i = 0; i < COUNT_OF(feed->watermarks); i++)
        watermark_raise(&feed->watermarks[i], feed->floor);
    return ERR_OK;
}

struct feed *feed_new(const struct feed_options *options)
{
    struct registry *registry = options->registry;
    struct feed *feed = calloc(1, sizeof *feed);
    if (feed == NULL)
        return NULL;
    feed->options = *options;
    feed->floor = registry_head(registry);
    pthread_mutex_init(&feed->lock, NULL);
    for (size_t i = 0; i < COUNT_OF(feed->watermarks); i++)
        feed->watermarks[i] = WATERMARK_INIT;
    feed->follower = (struct follower){note_change, start_again, feed, .lock = &feed->lock};
    follower_start(&feed->follower, registry);
    feed->droppable = (struct budget_cache){.drop_one = drop_for_budget, .ctx = feed};
    budget_add_cache(options->budget, &feed->droppable);
    return feed;
}

/* Moves the reader up to just before the next event that may be its own, or to the head. */
static enum err skip_others(const struct feed *feed, struct feed_reader *reader)
{
    uint16_t wanted = reader->app != NULL ? tag_of(reader->app) : NO_EVENT;
    uint64_t at = reader->sequence;
    if (at > feed->follower.sequence || at < feed->floor ||
        at < (reader->app != NULL ? feed->lost[wanted] : feed->lost_of_any))
        return ERR_NOT_FOUND;
    if (feed->follower.sequence - at > FEED_LOG_CAPACITY)
        at = feed->follower.sequence - FEED_LOG_CAPACITY;
    for (; at < feed->follower.sequence; at++) {
        uint16_t tag = feed->tags[(at + 1) % FEED_LOG_CAPACITY];
        if (reader->app != NULL ? tag == wanted : tag != NO_EVENT)
            break;
    }
    reader->sequence = at;
    return ERR_OK;
}

/* `next` gets a sequence if there is an event, and its text too if that is in the cache. */
static enum err look_up_next(struct feed *feed, struct feed_reader *reader, struct rendered *next)
{
    pthread_mutex_lock(&feed->lock);
    follower_catch_up(&feed->follower);
    enum err rc = skip_others(feed, reader);
    if (rc == ERR_OK && reader->sequence < feed->follower.sequence) {
        next->sequence = reader->sequence + 1;
        const struct rendered *slot = &feed->cache[next->sequence % CACHE_SLOTS];
        if (slot->sequence == next->sequence)
            *next = rendered_copy(slot);
    }
    pthread_mutex_unlock(&feed->lock);
    return rc;
}

static void cache_store(struct feed *feed, const struct rendered *rendered)
{
    struct rendered *slot = &feed->cache[rendered->sequence % CACHE_SLOTS];
    pthread_mutex_lock(&feed->lock);
    cache_drop(feed, slot);
    if (feed->cached_bytes + rendered->text->len > MAX_CACHED_BYTES)
        cache_drop_unshared(feed);
    *slot = rendered_copy(rendered);
    feed->cached_bytes += rendered->text->len;
    pthread_mutex_unlock(&feed->lock);
}

static enum err render(struct feed *feed, struct rendered *rendered)
{
    struct change change;
    size_t count;
    enum err rc = registry_read_changes(feed->options.registry, rendered->sequence - 1, &change, 1, &count);
    if (rc != ERR_OK)
        return rc;
    struct buf text = {0};
    feed->options.render(&text, &change, registry_past_lease(feed->options.registry, &change));
    rendered->key = key_ref(change.key);
    rendered->text = blob_from_buf(&text);
    buf_free(&text);
    change_release(&change);
    if (rendered->text == NULL)
        return ERR_NOMEM;
    blob_charge(rendered->text, feed->options.budget);
    cache_store(feed, rendered);
    return ERR_OK;
}

enum err feed_next(struct feed *feed, struct feed_reader *reader, struct blob **event)
{
    enum err rc = ERR_OK;
    for (*event = NULL; rc == ERR_OK && *event == NULL;) {
        struct rendered next = {0};
        rc = look_up_next(feed, reader, &next);
        if (next.sequence == 0)
            break;
        if (next.text != NULL || (rc = render(feed, &next)) == ERR_OK) {
            reader->sequence = next.sequence;
            if (reader->app == NULL || strcmp(reader->app, next.key->app) == 0)
                *event = blob_ref(next.text);
        }
        rendered_release(&next);
    }
    return rc;
}

bool feed_has_changed(struct feed *feed, struct feed_reader *reader)
{
    pthread_mutex_lock(&feed->lock);
    follower_catch_up(&feed->follower);
    bool changed = skip_others(feed, reader) != ERR_OK || reader->sequence < feed->follower.sequence;
    pthread_mutex_unlock(&feed->lock);
    return changed;
}

uint64_t feed_last_change(struct feed *feed, const char *app)
{
    const uint64_t *last = app != NULL ? &feed->last[tag_of(app)] : &feed->last_of_any;
    pthread_mutex_lock(&feed->lock);
    follower_catch_up(&feed->follower);
    uint64_t sequence = MAX(*last, feed->floor);
    pthread_mutex_unlock(&feed->lock);
    return sequence;
}

struct watermark *feed_watermark(struct feed *feed, const struct feed_reader *reader)
{
    return &feed->watermarks[reader->app != NULL ? tag_of(reader->app) % WATERMARKS : ANY_APP];
}
