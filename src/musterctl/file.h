/* file.h: reads a file that the user has named. No state. */
#pragma once
#include "muster/base/buf.h"
#include "muster/base/err.h"

/* Appends at most `max` bytes, else ERR_TOO_LARGE. The path "-" is standard input. */
enum err ctl_read_file(const char *path, size_t max, struct buf *content, struct errmsg *why);
const char *ctl_file_name(const char *path); /* for messages */
