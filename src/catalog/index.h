/* index.h: the inside of a catalog: an index for each region, and merged ones for sets of regions.
 * Callers hold the catalog's lock. False and NULL mean out of memory. */
#pragma once
#include "list.h"
#include "matching.h"
#include "muster/registry/follower.h"

#define MAX_MERGED 8
#define LOCAL_ONLY ((region_set)1)

struct index {
    region_set regions; /* 0: not in use */
    struct list listed;
    struct list recent; /* the last change to each instance, within the retention */
    /* As removals, what instances were before their VIPs changed, within the retention. Scopes that covered only the
     * old names learn from these. */
    struct list renamed;
    uint64_t forgotten; /* those two may lack changes up to this position */
    uint64_t expiries;  /* times that they have lost old changes */
    mono_ms used_at;    /* of a merged index */
};

/* The local registry, or a remote region's. */
struct region_index {
    struct catalog_region region; /* the local one has no name */
    struct catalog *catalog;
    struct follower follower;
    struct index index;
    struct list by_id;
    uint16_t resyncs;             /* attempts */
    struct catalog_item *pending; /* a change that ran out of memory halfway */
};

struct catalog {
    struct catalog_options options;
    size_t region_count; /* with the local one */
    struct clock *clock; /* once it is subscribed */
    struct waiters *waiters;
    struct name_positions *names;
    atomic_bool written; /* a writer found the lock taken, and left the catching up to its holder */

    pthread_mutex_t lock; /* guards the rest, but for each `region`, which never changes */
    struct moment now;    /* of the catching up that is under way */
    uint64_t position;    /* of the newest item */
    uint64_t removed_bytes, resyncs;
    struct horizon horizon; /* of the last expiry */
    struct index merged[MAX_MERGED];
    struct region_index regions[]; /* the local one first; the earlier one wins an instance that two of them have */
};

/* ---- index.c ---- */

void index_init(struct index *index, const struct catalog *catalog, region_set regions);
void index_release(struct index *index);

/* The caller's reference to an item with the next position. */
struct catalog_item *index_new_item(struct catalog *catalog, const struct served *served, mono_ms changed_at);

/* Brings a change into its region's index and the merged ones, and wakes those who wait for it. After false the change
 * is half made, and must be repeated before anything is read or changed. */
bool index_take(struct region_index *region, struct catalog_item *change);

/* Forgets old changes. */
void index_expire(struct catalog *catalog, mono_ms now);

/* The index of a set of regions. A merged one is made if need be, unless `quick`, in place of the least recently used.
 */
struct index *index_of(struct catalog *catalog, region_set regions, bool quick);

/* ---- catalog.c ---- */

/* Takes the lock, catches up, and still holds the lock after ERR_OK. With `quick` it gives ERR_TIMEOUT in place of a
 * long wait. */
enum err catalog_enter(struct catalog *catalog, struct moment now, bool quick);
void catalog_leave(struct catalog *catalog);
