/* tasks.h: the node's timed work. */
#pragma once
#include "muster/node/node.h"

/* Fills in the node's timers and tasks, but for those of remote regions. */
void tasks_list(struct node *node);
