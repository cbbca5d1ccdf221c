#include "muster/registry/past_lease.h"

#include "table.h"

struct lease registry_past_lease(const struct registry *registry, const struct change *change)
{
    const struct instance *instance = change->served.instance;
    struct entry renewed_at_zero = {.interval = SECONDS(instance->fields.renewal_interval_s),
                                    .duration = lease_duration(&registry->options, instance)};
    return lease_describe(&renewed_at_zero, change->time - change->served.renewed_at);
}
