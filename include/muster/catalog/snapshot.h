/* snapshot.h: instances as they were at one moment, in strcmp order of application and id.
 * A snapshot is cut into chunks, and shares with other snapshots the chunks that are the same in both. Nothing that a
 * reader may use ever changes, so it needs no lock. */
#pragma once
#include "muster/base/budget.h"
#include "muster/registry/served.h"

/* One state of one instance. Its action is ACTION_DELETED if it stands for the instance's removal. */
struct catalog_item {
    const struct key *key;
    struct served served; /* `renewed_at` is as of the change */
    uint64_t position;    /* unique, and higher for a later change in any region */

    /* Private. */
    atomic_uint refs;
    uint16_t lists;        /* how many of the catalog's own lists hold it */
    uint16_t seen;         /* the last resync that found it in the registry */
    uint64_t name_bits;    /* see matching.h */
    mono_ms changed_at;    /* for the retention */
    uint64_t removal_mark; /* of a removal: how many bytes of documents had been removed, this one included */
    struct budget *charged_to;
};

struct catalog_chunk {
    atomic_uint refs;
    size_t count, bytes;  /* items, and the size of their documents */
    uint64_t fingerprint; /* equal for chunks with the same items */
    uint64_t newest;      /* no item has a higher position */
    uint64_t name_bits;   /* at least those of all its items */
    struct catalog_item *items[];
};

struct status_counts {
    size_t by_status[STATUS_COUNT];
};

/* All zero is an empty one. */
struct snapshot {
    struct catalog_chunk **chunks; /* none is empty */
    size_t chunk_count;
    struct status_counts counts;
    uint64_t fingerprint, newest; /* as in a chunk */
    uint64_t sequence;            /* from catalog_snapshot: it shows the local change log up to here */
};

/* False means out of memory, and leaves `copy` empty. */
bool snapshot_copy(struct snapshot *copy, const struct snapshot *snapshot);

/* Like snapshot_copy, with only the items whose position is above `after`. Its chunks end at places that depend on the
 * keys, so one change to `snapshot` leaves nearly all of them as they were. */
bool snapshot_copy_after(struct snapshot *copy, const struct snapshot *snapshot, uint64_t after);

void snapshot_release(struct snapshot *snapshot);
size_t snapshot_length(const struct snapshot *snapshot);

/* All zero is the start. */
struct snapshot_cursor {
    size_t chunk, offset;
};

/* Borrows the item at the cursor, and steps past it. NULL at the end. */
struct catalog_item *snapshot_next(const struct snapshot *snapshot, struct snapshot_cursor *cursor);

static inline bool item_is_removal(const struct catalog_item *item)
{
    return item->served.action == ACTION_DELETED;
}
