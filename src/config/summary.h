/* summary.h: the end of --check-config: what a node would do with valid settings. No state. */
#pragma once
#include "arena.h"

/* Appends whole lines, with secrets masked. */
void summary_print(struct arena *arena, const struct settings *settings, struct buf *out);
