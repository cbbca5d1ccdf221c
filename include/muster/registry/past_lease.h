/* past_lease.h: the lease of an instance that may no longer be listed. Takes no lock and cannot fail. */
#pragma once
#include "muster/registry/registry.h"

/* As it stood at the time of the change, which is not CHANGE_UNLISTED. */
struct lease registry_past_lease(const struct registry *registry, const struct change *change);
