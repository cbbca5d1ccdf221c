/* disk.h: a model of the state directory. It has every record as of its last commit. */
#pragma once
#include "world.h"

void disk_commit(struct node *node);

/* Fills the node's new registry, and tells whether that is a whole copy. */
bool disk_restore(struct node *node);

void disk_wipe(const struct node *node);
