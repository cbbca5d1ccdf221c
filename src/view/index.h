/* index.h: every list that one set of instances can be asked for, kept up to date. Callers hold the view's lock. */
#pragma once
#include "cache.h"

struct group;

struct index {
    struct cache *cache;
    struct list all, by_id, delta;
    struct list nothing; /* what an unknown VIP shows */
    struct group *applications, *vips, *secure_vips;
};

/* Which changes are too old for a delta: those up to and including either bound. */
struct horizon {
    mono_ms changed_at;
    uint64_t removal_mark;
};

void index_init(struct index *index, struct cache *cache);
void index_release(struct index *index);

/* Lists the entry, or unlists its instance if it is a removal. False means out of memory: the change is half made, and
 * must be repeated before the index is read or takes another. */
bool index_set(struct index *index, struct entry *entry);

/* index_set, and the change goes into the delta. */
bool index_change(struct index *index, struct entry *entry);

/* The delta's entry for this instance, or NULL. */
struct entry *index_last_change(const struct index *index, const struct key *key);

void index_expire(struct index *index, const struct horizon *horizon);

/* NULL for an unknown application. */
struct list *index_list(struct index *index, enum view_kind kind, const char *name);
