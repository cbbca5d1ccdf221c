/* group.h: auto-scaling groups. While a group is disabled, its instances that would be UP without an override are
 * served as OUT_OF_SERVICE. Locking and errors are as in registry.h.
 *
 * A group is a record with no application and no registration, whose override says whether it is disabled. So it is
 * copied, repaired and stored like any other. A disabled group is kept for good. */
#pragma once
#include "muster/registry/registry.h"

#define GROUP_APP ""

static inline bool key_is_group(const struct key *key)
{
    return key->app[0] == '\0';
}

/* `name` is at most a quarter of KEY_SIZE_MAX. ERR_FULL and ERR_NOMEM fill in `why`. */
enum err registry_set_group(struct registry *registry, const char *name, bool disabled, struct write *write,
                            struct errmsg *why);
