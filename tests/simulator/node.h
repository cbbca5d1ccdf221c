/* node.h: a server's process. A Muster one is wired as musterd wires it. */
#pragma once
#include "world.h"

/* Each does nothing if the node is in that state already. */
void node_start(struct node *node);
void node_kill(struct node *node, bool lose_disk);

/* These two are for a Muster node that is running. */
void node_list_peers(struct node *node);
void node_serve(struct node *node, struct call *call);
