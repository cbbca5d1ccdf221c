/* files.h: reads one file of settings or secrets within a bound, and a `configtree:` directory of them. No state. */
#pragma once
#include "sources.h"

#define FILE_MAX_MIB 1

/* Adds a regular file's bytes to `out`, which may fail. ERR_NOT_FOUND if there is none; ERR_IO; ERR_TOO_LARGE. */
enum err file_read_whole(const char *path, struct buf *out, struct errmsg *why);

/* Makes one source, with a property for each file below `directory`, as Kubernetes mounts a secret. */
void tree_read(struct config_load *load, const char *directory);
