/* reach.h: the wait of --until-safe, until every caller has had the change to an instance or rule. For the main thread
 * only. */
#pragma once
#include "checked.h"
#include "output.h"

/* ERR_OK only when a node says that it is safe, and does not list it as UP. Shows who it waits for. */
enum err ctl_wait_until_safe(struct checked_servers *servers, const struct key *key, const struct deadline *deadline,
                             mono_ms read_timeout, struct errmsg *why);
