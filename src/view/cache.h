/* cache.h: the last reply for each list and form, and the rules for letting rendered text go.
 * Callers hold the view's lock. Start from {0}. */
#pragma once
#include "list.h"

struct slot {
    struct list *list; /* NULL once the list has gone, which only a slot that is being rendered outlives */
    unsigned form;
    bool named;     /* of one application or VIP */
    bool rendering; /* by a thread that does not hold the lock; the slot stays until that is over */
    mono_ms used_at;
    struct view_reply reply; /* no body before the first rendering */
    uint64_t version;        /* the cache's, when the reply's snapshot was taken */
    mono_ms stale_at;        /* when its lease times are too old */
    size_t bytes;            /* of the reply and of the pieces behind it */
    struct slot *sibling;    /* of the same list */
    struct slot *prev, *next;
};

struct shelf {
    struct slot *slots; /* least recently used first */
    size_t bytes;
};

struct cache {
    struct shelf whole, named;
    uint64_t version; /* rises with each change to any list, which then takes it as its own */
};

/* Finds the slot, or NULL, and counts that as a use. */
struct slot *cache_find(struct cache *cache, struct list *list, unsigned form, mono_ms now);

struct slot *cache_add(struct cache *cache, struct list *list, unsigned form, bool named, mono_ms now);

/* Ends a rendering that left `bytes` in the slot and its chunks. May free this slot or others. */
void cache_settle(struct cache *cache, struct slot *slot, size_t bytes);

/* Before a list is cleared. */
void cache_forget(struct cache *cache, struct list *list);

void cache_drop_unused(struct cache *cache, mono_ms now);
