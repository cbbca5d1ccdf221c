/* restore.h: what becomes of the stored records at a start. Does no I/O, and is not thread-safe.
 *
 * If the node has been away for longer than the retention time, its peers have forgotten the cancellations that it
 * missed. Its old records are then held back until it is known whether a peer has a copy. */
#pragma once
#include "muster/store/store.h"
#include "row.h"

#define HOLDS_NOTHING INT64_MIN

struct restore {
    const struct store_options *options;
    wall_ms hold_before; /* rows that were saved earlier are held back; or HOLDS_NOTHING */
    struct buf held;
    struct buf expired; /* the keys of records that are past their retention, so that their rows can go */
    size_t refused;     /* for the registry's limits */
    struct errmsg refusal;
};

/* Tells whether the state, if it is whole, is as good as a peer's copy. */
bool restore_begin(struct restore *restore, wall_ms served_at);

/* Fails as row_decode does. */
enum err restore_row(struct restore *restore, const struct row *row);

/* Tells of the records that did not fit. */
void restore_report(struct restore *restore);

/* Discards the records that were held back if a peer's copy has come, and else merges them. */
void restore_finish(struct restore *restore, bool copied);

/* For a buffer of `struct key *`. */
void restore_keys_free(struct buf *keys);
void restore_free(struct restore *restore);
