/* server.h: a server's process. A Muster one is a real node, whose timers and tasks run as events. */
#pragma once
#include "world.h"

/* Each does nothing if the node is in that state already. */
void server_start(struct server *server);
void server_kill(struct server *server, bool lose_disk);

/* These are for a Muster node that is running. */
void server_list_peers(struct server *server);
void server_commit(struct server *server); /* as a write waits for before it is answered */
void server_answer(struct server *server, struct call *call);
