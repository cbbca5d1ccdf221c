/* authors.h: every node names the author of a change as the node that took it did, and hears of no request twice. */
#pragma once
#include "world.h"

void authors_begin(void);

/* A client's write, with an author and a reason that no other has. The reason is good until the next call. */
struct write authors_write(struct server *server);

void authors_observe(const struct server *server, const struct change *change);
