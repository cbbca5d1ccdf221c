/* disk.h: the nodes' state directories, which are real, under TMPDIR. Syncing is made free. */
#pragma once
#include "world.h"

/* The directories are removed at the exit, unless the program dies. */
void disk_begin(void);

const char *disk_path(const struct server *server);
void disk_wipe(const struct server *server);

/* Cuts the end off the database or its log. */
void disk_cut(const struct server *server);
