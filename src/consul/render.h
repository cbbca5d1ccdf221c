/* render.h: instances as Consul's JSON. No state. */
#pragma once
#include "muster/replies/replies.h"

#define DATACENTER "dc1"

/* A variant is one of these letters, and then each tag that an instance must have, with a TAG_END after it. */
enum wanted_health { WANT_ANY = 'a', WANT_PASSING = 'p', WANT_CRITICAL = 'c', WANT_NONE = 'n' };
#define TAG_END '\n'

reply_render_fn consul_render_services, consul_render_nodes;                       /* these two ignore the variant */
reply_render_fn consul_render_catalog, consul_render_health, consul_render_checks; /* an item for each instance */
