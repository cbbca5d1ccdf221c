/* row.h: a record as it is stored. The bytes load without a parse of JSON, and are the same on every machine.
 * docs/state.md gives the layout; any change to it needs a new version of the format. No state. */
#pragma once
#include "muster/base/buf.h"
#include "muster/registry/replica.h"

/* Borrows what it points to. */
struct row {
    const char *app, *id;
    wall_ms saved_at; /* when the record's ages were true */
    int64_t checksum; /* of all the other members, since SQLite has none */
    const char *bytes;
    size_t len;
    const char *attributions; /* packed */
    size_t attributions_len;
};

/* The row points into `replica` and `scratch`, which shows a failure. */
struct row row_encode(const struct replica *replica, wall_ms now, struct buf *scratch);

/* ERR_INVALID if it is damaged, or ERR_NOMEM. After ERR_OK, release `replica->record`. */
enum err row_decode(const struct row *row, struct replica *replica);
