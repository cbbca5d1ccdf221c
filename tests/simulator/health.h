/* health.h: the services as probes find them, one node that may be cut off from them, and what verdicts must then do.
 * Only runs with `plan.checks` have any of this. */
#pragma once
#include "world.h"

#define FIRST_SERVICE_PORT 1000 /* subject n listens on this plus n */

void health_begin(void);

struct prober *health_prober(const struct server *server);
void health_start_node(struct server *server); /* gives it its plan */

/* The process behind a subject starts or ends. */
void health_note_process(int number, bool running);

void health_observe(const struct server *server, const struct change *change);
void health_check_end(void);
