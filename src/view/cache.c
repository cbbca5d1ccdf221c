#include "cache.h"

#include <assert.h>
#include <stdlib.h>

/* Text that nobody has read for so long would have to be rendered again anyway. */
#define IDLE_TIME VIEW_MAX_LEASE_AGE
/* For what is seldom wanted again: a delta for callers who have moved on, and the answer for an unknown name. */
#define SHORT_IDLE_TIME SECONDS(5)

/* What malloc and the tables add to a listing or a reply. */
#define OVERHEAD 128

static void drop_listing(struct cache *cache, struct listing *listing)
{
    assert(cache->listings != NULL && listing->users == 0);
    budget_release(cache->budget, sizeof *listing + listing->hh.keylen + OVERHEAD);
    DL_DELETE(cache->unused_listings, listing);
    HASH_DEL(cache->listings, listing);
    selection_free(listing->selection);
    free(listing);
}

static struct listing *add_listing(struct cache *cache, const struct selector *selector, const struct buf *key)
{
    struct listing *listing = malloc(sizeof *listing + key->len);
    if (listing == NULL)
        return NULL;
    *listing = (struct listing){.selection = selection_new(cache->catalog, selector)};
    memcpy(listing->key, key->data, key->len);
    if (listing->selection != NULL)
        HASH_ADD_KEYPTR(hh, cache->listings, listing->key, key->len, listing);
    if (!HASH_ADDED(hh, listing)) {
        selection_free(listing->selection);
        free(listing);
        return NULL;
    }
    budget_charge(cache->budget, sizeof *listing + key->len + OVERHEAD);
    DL_APPEND(cache->unused_listings, listing);
    return listing;
}

struct listing *cache_open_listing(struct cache *cache, const struct selector *selector, bool create, mono_ms now)
{
    struct listing *listing = NULL;
    struct buf key = {0};
    buf_add(&key, &selector->regions, sizeof selector->regions);
    buf_add_char(&key, (char)selector->kind);
    buf_add_text(&key, selector->kind == SELECT_SCOPE ? scope_text(selector->scope) : selector->name);
    if (!key.failed)
        HASH_FIND(hh, cache->listings, key.data, key.len, listing);
    if (!key.failed && listing == NULL && create)
        listing = add_listing(cache, selector, &key);
    buf_free(&key);
    if (listing == NULL)
        return NULL;
    if (listing->users++ == 0)
        DL_DELETE(cache->unused_listings, listing);
    listing->used_at = now;
    return listing;
}

void cache_close_listing(struct cache *cache, struct listing *listing)
{
    if (--listing->users == 0)
        DL_APPEND(cache->unused_listings, listing);
}

struct cached_reply *cache_find_reply(struct cache *cache, const struct reply_key *key, mono_ms now)
{
    struct cached_reply *cached;
    HASH_FIND(hh, cache->replies, key, sizeof *key, cached);
    if (cached == NULL)
        return NULL;
    DL_DELETE(cache->replies_by_use, cached);
    DL_APPEND(cache->replies_by_use, cached);
    cached->used_at = now;
    return cached;
}

struct cached_reply *cache_add_reply(struct cache *cache, const struct reply_key *key, mono_ms now)
{
    struct cached_reply *cached = malloc(sizeof *cached);
    if (cached == NULL)
        return NULL;
    *cached = (struct cached_reply){.key = *key, .used_at = now};
    HASH_ADD(hh, cache->replies, key, sizeof *key, cached);
    if (!HASH_ADDED(hh, cached)) {
        free(cached);
        return NULL;
    }
    budget_charge(cache->budget, sizeof *cached + OVERHEAD);
    DL_APPEND(cache->replies_by_use, cached);
    key->listing->users++;
    return cached;
}

static void drop_reply(struct cache *cache, struct cached_reply *cached)
{
    assert(cache->replies != NULL && !cached->rendering);
    budget_release(cache->budget, sizeof *cached + OVERHEAD);
    DL_DELETE(cache->replies_by_use, cached);
    HASH_DEL(cache->replies, cached);
    cache_close_listing(cache, cached->key.listing);
    pieces_release(&cached->pieces, cache->budget);
    rope_unref(cached->reply.body);
    free(cached);
}

/* Dropping a reply that is being sent frees nothing, and the next reader would render a second copy. */
static bool is_needed(const struct cached_reply *cached)
{
    return cached->rendering || (cached->reply.body != NULL && cached->reply.body->refs > 1);
}

bool cache_drop_one(struct cache *cache)
{
    struct listing *listing = cache->unused_listings;
    struct cached_reply *cached = cache->replies_by_use;
    while (cached != NULL && is_needed(cached))
        cached = cached->next;
    if (listing != NULL && (cached == NULL || listing->used_at <= cached->used_at))
        drop_listing(cache, listing);
    else if (cached != NULL)
        drop_reply(cache, cached);
    return listing != NULL || cached != NULL;
}

void cache_drop_idle(struct cache *cache, mono_ms now)
{
    struct cached_reply *cached, *next_cached;
    DL_FOREACH_SAFE(cache->replies_by_use, cached, next_cached) {
        if (cached->rendering)
            continue;
        bool brief = cached->key.listing->is_unknown || (cached->key.after > 0 && !cached->is_empty);
        if (cached->used_at <= now - (brief ? SHORT_IDLE_TIME : IDLE_TIME))
            drop_reply(cache, cached);
    }
    struct listing *listing, *next;
    DL_FOREACH_SAFE(cache->unused_listings, listing, next) {
        if (listing->used_at <= now - (listing->is_unknown ? SHORT_IDLE_TIME : IDLE_TIME))
            drop_listing(cache, listing);
    }
}
