/* list.h: entries in order, cut into chunks, so that a change leaves the text of the other chunks valid.
 * Callers hold the view's lock. False means out of memory, and that the list holds the same entries as before. */
#pragma once
#include "chunk.h"
#include "muster/view/view.h"

struct slot;

/* Start with `chunk_limit` and `by_id` set, and the rest zero. */
struct list {
    struct chunk **chunks; /* none is empty */
    size_t chunk_count;
    unsigned chunk_limit; /* a chunk with more entries is halved */
    bool by_id;           /* else by application, with its removals last */
    struct view_counts counts;
    uint64_t version;   /* the index's to set */
    struct slot *slots; /* the cache's to set */
};

/* Where an entry belongs. */
struct place {
    const char *app, *id;
    bool removal;
};

/* Valid until the list changes. All zero is the start. */
struct position {
    size_t chunk, offset;
};

struct place place_of(const struct entry *entry);
struct place place_listed(const struct key *key);

void list_clear(struct list *list);
size_t list_length(const struct list *list);

/* Of the first entry at or after `place`. */
struct position list_seek(const struct list *list, struct place place);

/* Borrows the entry at `position` and steps past it. NULL at the end. */
struct entry *list_next(const struct list *list, struct position *position);

struct entry *list_find(const struct list *list, struct place place); /* borrowed, or NULL */

/* Replaces whatever was in the entry's place, and takes its own reference. */
bool list_put(struct list *list, struct entry *entry);

/* Does nothing if the place is vacant. */
bool list_remove(struct list *list, struct place place);

/* Removes the entries that `doomed` picks, as far as memory allows, and tells whether there were any. */
typedef bool list_doomed_fn(const void *ctx, const struct entry *entry);
bool list_prune(struct list *list, list_doomed_fn *doomed, const void *ctx);
