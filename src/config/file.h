/* file.h: reads one file of settings or secrets, within a bound. No state. */
#pragma once
#include "muster/base/buf.h"
#include "muster/base/err.h"

#define FILE_MAX_MIB 1

/* Adds a regular file's bytes to `out`, which may fail. ERR_NOT_FOUND if there is none; ERR_IO; ERR_TOO_LARGE. */
enum err file_read_whole(const char *path, struct buf *out, struct errmsg *why);
