/* list.h: a snapshot that its owner can change. A chunk that a copy shares is copied before it changes.
 * Not thread-safe. False means out of memory, and that the list holds the same items as before. */
#pragma once
#include "muster/catalog/snapshot.h"

/* Chunks fill to about two thirds of these. Recent changes come and go all the time, so their chunks are shorter. */
#define LISTED_CHUNK_LIMIT 150
#define RECENT_CHUNK_LIMIT 60

/* The caller's reference, or NULL if memory ran out. */
struct catalog_item *item_new(const struct served *served, uint64_t position, mono_ms changed_at);
struct catalog_item *item_ref(struct catalog_item *item);
void item_unref(struct catalog_item *item); /* accepts NULL */

enum list_order {
    BY_APPLICATION, /* then removals last, then by id */
    BY_ID,          /* then by application */
    BY_POSITION,
};

/* Start with `items` zero. */
struct list {
    struct snapshot items;
    enum list_order order;
    unsigned chunk_limit; /* a chunk with more items is halved */
    /* Only in the catalog's own lists. An item that has left them all is charged to it while a reader holds it. */
    struct budget *budget;
};

/* Where an item belongs. */
struct place {
    const char *app, *id;
    bool removal;
    uint64_t position;
};

struct place place_listed(const struct key *key);
struct place place_removed(const struct key *key);

void list_clear(struct list *list);

/* Replaces what `copy` holds. It shares the chunks, and has no budget. */
bool list_copy(struct list *copy, const struct list *list);

/* Of the first item at or after `place`. Valid until the list changes. */
struct snapshot_cursor list_seek(const struct list *list, struct place place);

struct catalog_item *list_find(const struct list *list, struct place place); /* borrowed, or NULL */

/* Replaces whatever was in the item's place, and takes its own reference. */
bool list_put(struct list *list, struct catalog_item *item);

/* For a list of instances: puts the item, or takes its instance out if it is a removal. */
bool list_apply(struct list *list, struct catalog_item *item);

/* For a list of changes: makes the item the only one of its instance. After false, call it again before reading. */
bool list_record(struct list *list, struct catalog_item *item);

/* Which changes are too old: those up to and including either bound. */
struct horizon {
    mono_ms changed_at;
    uint64_t removal_mark;
};

/* Removes those, as far as memory allows. Returns the highest of their positions, or 0. */
uint64_t list_expire(struct list *list, struct horizon horizon);
