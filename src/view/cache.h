/* cache.h: the selections and replies that the view keeps, and the rules for letting them go.
 * Callers hold the view's lock. NULL means that there is none, or no memory for a new one. */
#pragma once
#include "muster/base/hash.h"
#include "muster/view/view.h"
#include "render.h"

/* A selection, shared by the listing and the deltas that are made from it, in all their forms. */
struct listing {
    UT_hash_handle hh;
    struct selection *selection;
    bool updating;   /* by a thread that does not hold the lock */
    bool is_unknown; /* an application or VIP with no instances */
    unsigned users;  /* its cached replies, and the reads that are under way */
    mono_ms used_at;
    struct listing *prev, *next; /* while it has no users */
    char key[];
};

struct reply_key {
    struct listing *listing;
    uint64_t after; /* a delta has only the changes after this position */
    uint32_t is_delta, form;
};

struct cached_reply {
    UT_hash_handle hh;
    struct reply_key key;
    bool rendering;          /* by a thread that does not hold the lock, and to which `pieces` belong meanwhile */
    struct view_reply reply; /* no body before the first rendering */
    bool is_empty;           /* it has no instances */
    struct pieces pieces;
    uint64_t fingerprint; /* of all that the reply was made from */
    mono_ms stale_at, used_at;
    struct cached_reply *prev, *next;
};

/* Start with the first two set, and the rest zero. */
struct cache {
    struct catalog *catalog;
    struct budget *budget;
    struct listing *listings;
    struct cached_reply *replies;
    /* Least recently used first. */
    struct listing *unused_listings;
    struct cached_reply *replies_by_use;
};

/* The caller is one of its users until cache_close_listing. */
struct listing *cache_open_listing(struct cache *cache, const struct selector *selector, bool create, mono_ms now);
void cache_close_listing(struct cache *cache, struct listing *listing);

/* Counts as a use. */
struct cached_reply *cache_find_reply(struct cache *cache, const struct reply_key *key, mono_ms now);
struct cached_reply *cache_add_reply(struct cache *cache, const struct reply_key *key, mono_ms now);

/* Drops what will be missed least. False if readers need all that is left. */
bool cache_drop_one(struct cache *cache);

/* With `now` MONO_NEVER, that is everything. */
void cache_drop_idle(struct cache *cache, mono_ms now);
