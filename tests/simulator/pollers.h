/* pollers.h: callers that keep a copy of the registry, and an operator who asks when a change has reached them.
 * Fails the run if reach is early or never comes, or if a caller's own delta leaves its copy wrong. */
#pragma once
#include "world.h"

#define POLL_INTERVAL SECONDS(3)
#define CACHE_ALLOWANCE SECONDS(8)

void pollers_begin(void);
void pollers_end(void);

/* Before a node's process ends. */
void pollers_forget_server(const struct server *server);

/* False if the call is no question about callers. */
bool pollers_answer_peer(struct server *server, struct call *call);
