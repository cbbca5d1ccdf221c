/* cursor.h: a place in this process's change log, as watchers see it. No state. */
#pragma once
#include "muster/base/buf.h"
#include "muster/base/err.h"

void cursor_add(struct buf *out, uint64_t node, uint64_t sequence);

/* ERR_INVALID if the text is no cursor; ERR_NOT_FOUND if it is from another node or run. */
enum err cursor_parse(const char *text, uint64_t node, uint64_t *sequence);
