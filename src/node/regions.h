/* regions.h: the copies of remote regions, each with a task that refreshes it. */
#pragma once
#include "muster/node/node.h"

/* Adds the tasks to the node's, and names the copies in its catalog's options. False means out of memory. */
bool remote_regions_open(struct node *node);
void remote_regions_free(struct remote_regions *regions); /* after the catalog; accepts NULL */
