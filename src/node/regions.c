#include "regions.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "muster/base/log.h"

#define SHORTEST_TIMEOUT SECONDS(30)
#define BACKOFF_BOUND 5

struct remote_region {
    struct node *node;
    const char *name;
    char task_name[TASK_NAME_SIZE];
    struct region *copy;
    bool fetched;
};

struct remote_regions {
    size_t count;
    atomic_size_t fetched;
    struct remote_region each[CATALOG_MAX_REGIONS];
    struct catalog_region shown[CATALOG_MAX_REGIONS];
};

static enum err fetch(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    struct remote_region *region = ctx;
    struct node *node = region->node;
    enum err rc = region_refresh(region->copy, node->options.clock->now(node->options.clock), cancel, why);
    if (rc != ERR_OK || region->fetched)
        return rc;
    region->fetched = true;
    if (++node->regions->fetched == node->regions->count)
        node->regions_fetched = true;
    log_info("region %s is copied, with %zu instances", region->name,
             registry_stats(region_registry(region->copy)).listed);
    return ERR_OK;
}

static void add_task(struct node *node, struct remote_region *region)
{
    mono_ms interval = node->options.region_interval;
    snprintf(region->task_name, sizeof region->task_name, "region-%s", region->name);
    node->tasks[node->task_count++] = (struct supervised){.name = region->task_name,
                                                          .run = fetch,
                                                          .ctx = region,
                                                          .interval = interval,
                                                          .timeout = MAX(interval, SHORTEST_TIMEOUT),
                                                          .backoff_bound = BACKOFF_BOUND,
                                                          .back_off_on_failure = true,
                                                          .own_worker = true};
}

bool remote_regions_open(struct node *node)
{
    struct remote_regions *regions = node->regions = calloc(1, sizeof *regions);
    if (regions == NULL)
        return false;
    for (size_t i = 0; i < node->options.region_count; i++) {
        struct node_region given = node->options.regions[i];
        given.options.local = node->registry;
        struct remote_region *region = &regions->each[regions->count++];
        *region = (struct remote_region){node, given.options.name, .copy = region_new(&given.options)};
        if (region->copy == NULL)
            return false;
        regions->shown[i] =
            (struct catalog_region){region->name, region_registry(region->copy), (const char *const *)given.allowed};
        add_task(node, region);
    }
    node->options.catalog.regions = regions->shown;
    node->options.catalog.region_count = regions->count;
    node->regions_fetched = regions->count == 0;
    return true;
}

void remote_regions_free(struct remote_regions *regions)
{
    for (size_t i = 0; regions != NULL && i < regions->count; i++)
        region_free(regions->each[i].copy);
    free(regions);
}
