/* database.h: the SQLite file, its format and its statements. Every call may wait for the disk. Not thread-safe.
 *
 * It remembers its first error and does nothing more after it, so callers check once, with database_result. */
#pragma once
#include "muster/store/history.h"
#include "row.h"

struct database;

/* Changes nothing in the file, and can read one that cannot be written. NULL means out of memory. */
struct database *database_open(const char *directory);

/* ERR_INVALID: the file is damaged, or is not the one that was opened. ERR_CONFLICT: its format is newer, or another
 * program has it open. Otherwise ERR_IO, ERR_NOMEM, or what database_fail was given. */
enum err database_result(const struct database *database, struct errmsg *why);
bool database_failed(const struct database *database);
void database_fail(struct database *database, enum err rc, const char *reason);

/* One that has failed is left as it is. Accepts NULL. */
void database_close(struct database *database);

/* ---- Reading ---- */

/* Called in this order. The arguments are borrowed. */
struct database_reader {
    void (*served_at)(void *ctx, wall_ms time);                  /* when the node last served listings; 0 if never */
    bool (*row)(void *ctx, const struct row *row);               /* rules first; false if the row is damaged */
    void (*event)(void *ctx, const struct history_event *event); /* oldest first */
    void *ctx;
};

/* Call it straight after opening. It reads past any damage, and only then fails. A file whose newest commit is older
 * than `last_commit` counts as damaged. */
void database_read(struct database *database, wall_ms last_commit, const struct database_reader *reader);

/* The time of the newest commit, once it has been read; 0 if there is none. */
wall_ms database_written_at(const struct database *database);

/* ---- Writing, between begin and commit ---- */

/* The first one creates the format, or brings it up to date. */
void database_begin(struct database *database);
void database_commit(struct database *database);

void database_put_row(struct database *database, const struct row *row);
void database_drop_row(struct database *database, const struct key *key);
void database_drop_rows_since(struct database *database, wall_ms saved_at);
void database_put_event(struct database *database, const struct history_event *event);
void database_drop_events_before(struct database *database, uint64_t number);

/* The time that it writes rises with every commit, even if the clock steps back. */
void database_put_times(struct database *database, wall_ms now, bool serving);
