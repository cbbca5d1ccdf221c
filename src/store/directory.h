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

/* SQLite takes damage in its log for the log's end, and silently drops the commits after it. So the time of each commit
 * is noted in a file apart, once it is synced. The note is not synced and may lag or fail, but it is never ahead. */
void directory_note_commit(const struct directory *directory, wall_ms written_at);
wall_ms directory_last_commit(const struct directory *directory); /* 0 if none is noted */

/* Whether there is a write-ahead log without a database, which SQLite would delete. */
bool directory_has_only_log(const struct directory *directory);

/* Renames the database and its write-ahead log, if they exist, and logs the new name with the `reason`.
 * ERR_IO while ten such files are there. */
enum err directory_set_aside(const struct directory *directory, const char *reason, struct errmsg *why);
