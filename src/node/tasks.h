/* tasks.h: the node's timed work, and the copies of remote regions that some of it refreshes. */
#pragma once
#include "muster/node/node.h"

/* Fills in the node's timers and tasks, but for those of remote regions. */
void tasks_list(struct node *node);

/* Adds their tasks, and names the copies in the catalog's options. False means out of memory. */
bool remote_regions_open(struct node *node);
void remote_regions_free(struct remote_regions *regions); /* after the catalog; accepts NULL */
