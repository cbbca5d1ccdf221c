/* directory.h: the state directory itself: making it, keeping other processes out, and setting a file aside.
 * Every call may wait for the disk. Not thread-safe. */
#pragma once
#include <stdbool.h>

#include "muster/base/clock.h"
#include "muster/base/err.h"

#define DATABASE_NAME "muster.db"

struct directory {
    const char *path; /* borrowed */
    int fd;           /* holds the lock; start from -1 */
};

/* Makes the directory if need be, and locks it; or, called again, whatever has taken its place.
 * ERR_CONFLICT is for the operator to mend: it is in use, or no directory, or not ours. ERR_IO is the disk's fault. */
enum err directory_take(struct directory *directory, struct errmsg *why);
void directory_release(struct directory *directory);

/* A note in a file apart, made once each commit is synced. It is not synced itself, so it may lag but is never ahead.
 * It shows lost commits: SQLite takes damage in its log for the log's end, and silently drops what follows. */
struct commit_note {
    wall_ms written_at; /* as in the database */
    wall_ms next_by;    /* a node that is running then, on a sound disk, has committed again */
};

void directory_write_note(const struct directory *directory, struct commit_note note);
struct commit_note directory_read_note(const struct directory *directory); /* zeroes if there is none */

/* Whether there is a write-ahead log without a database, which SQLite would delete. */
bool directory_has_only_log(const struct directory *directory);

/* Renames the database and its write-ahead log, if they exist, and logs the new name with the `reason`.
 * ERR_IO while ten such files are there. */
enum err directory_set_aside(const struct directory *directory, const char *reason, struct errmsg *why);
