#include "regions.h"

#include <assert.h>
#include <stdlib.h>

#include "muster/base/text.h"

static_assert(SETTINGS_MAX_REGIONS <= CATALOG_MAX_REGIONS, "the catalog must have room for every region");

static enum err call_region(void *transport, struct call *call, struct cancel *cancel, struct errmsg *why)
{
    return transport_call(transport, call, cancel, why);
}

/* False means out of memory. */
static bool read_allowed(struct node_region *region, const struct setting_map *lists)
{
    const struct setting_pair *apps = setting_map_find(lists, region->options.name);
    if (apps == NULL && (apps = setting_map_find(lists, SETTINGS_EVERY_OTHER_REGION)) == NULL)
        return true;
    bool complete = (region->allowed = calloc(apps->list.count + 1, sizeof *region->allowed)) != NULL;
    for (size_t i = 0; complete && i < apps->list.count; i++)
        complete = (region->allowed[i] = text_upper(apps->list.items[i])) != NULL;
    return complete;
}

bool region_clients_open(struct region_clients *regions, const struct settings *settings, struct transport_trust *trust,
                         struct wire_limits limits)
{
    struct transport_options transport = {.trust = trust,
                                          .connect_timeout = settings->remote_connect_timeout,
                                          .read_timeout = settings->remote_read_timeout};
    for (size_t i = 0; i < settings->remote_regions.count; i++) {
        const struct setting_pair *url = &settings->remote_regions.pairs[i];
        struct node_region *region = &regions->each[regions->count++];
        region->options = (struct region_options){
            .name = url->key,
            .max_instances = (size_t)settings->limit_instances,
            .max_bytes = (size_t)settings->limit_registry_bytes,
            .max_reply = (size_t)settings->limit_region_reply,
            .limits = limits,
            .use_delta = !settings->remote_disable_delta,
            .call = call_region,
            .ctx = transport_new(url->text, &transport),
        };
        if (region->options.ctx == NULL || !read_allowed(region, &settings->remote_region_apps))
            return false;
    }
    return true;
}

void region_clients_close(struct region_clients *regions)
{
    for (const struct node_region *region = regions->each; region < regions->each + regions->count; region++) {
        for (size_t i = 0; region->allowed != NULL && region->allowed[i] != NULL; i++)
            free(region->allowed[i]);
        free(region->allowed);
        transport_free(region->options.ctx);
    }
}
