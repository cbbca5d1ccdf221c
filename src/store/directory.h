/* directory.h: the state directory itself: making it, keeping other processes out, and setting a file aside.
 * Every call may wait for the disk. Not thread-safe. */
#pragma once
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

/* Renames the database and its write-ahead log, if they exist, and logs the new name with the `reason`.
 * ERR_IO while ten such files are there. */
enum err directory_set_aside(const struct directory *directory, const char *reason, struct errmsg *why);
