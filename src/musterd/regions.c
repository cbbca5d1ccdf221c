/* Remote regions: a copy, a connection and a supervised task for each. */
#include "node.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "muster/base/text.h"
#include "muster/cluster/region.h"

#define SHORTEST_TIMEOUT SECONDS(30)
#define BACKOFF_BOUND 5

static_assert(SETTINGS_MAX_REGIONS <= VIEW_MAX_REGIONS, "the view must have room for every region");

struct remote {
    struct node *node;
    const char *name;
    struct transport *transport;
    struct region *region;
    char **allowed; /* ended by NULL; NULL: every application */
    bool fetched;
};

struct regions {
    size_t count;
    atomic_size_t fetched;
    struct remote remotes[SETTINGS_MAX_REGIONS];
    struct view_region shown[SETTINGS_MAX_REGIONS];
};

static enum err call_remote(void *transport, struct call *call, struct cancel *cancel, struct errmsg *why)
{
    return transport_call(transport, call, cancel, why);
}

static enum err fetch(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    struct remote *remote = ctx;
    struct node *node = remote->node;
    enum err rc = region_refresh(remote->region, clock_now(), cancel, why);
    if (rc != ERR_OK || remote->fetched)
        return rc;
    remote->fetched = true;
    if (++node->regions->fetched == node->regions->count)
        node->regions_fetched = true;
    log_info("region %s is copied, with %zu instances", remote->name,
             registry_stats(region_registry(remote->region)).listed);
    return ERR_OK;
}

/* False means out of memory. */
static bool read_allowed(struct remote *remote, const struct setting_map *lists)
{
    const struct setting_pair *entry = setting_map_find(lists, remote->name);
    if (entry == NULL && (entry = setting_map_find(lists, SETTINGS_EVERY_OTHER_REGION)) == NULL)
        return true;
    bool complete = (remote->allowed = calloc(entry->list.count + 1, sizeof *remote->allowed)) != NULL;
    for (size_t i = 0; complete && i < entry->list.count; i++)
        complete = (remote->allowed[i] = text_upper(entry->list.items[i])) != NULL;
    return complete;
}

static bool remote_open(struct remote *remote, struct node *node, const struct setting_pair *url)
{
    const struct settings *settings = node->settings;
    *remote = (struct remote){.node = node, .name = url->key};
    remote->transport =
        transport_new(url->text, &(struct transport_options){node->trust, settings->remote_connect_timeout,
                                                             settings->remote_read_timeout});
    remote->region = region_new(&(struct region_options){
        .name = remote->name,
        .local = node->registry,
        .max_instances = (size_t)settings->limit_instances,
        .max_bytes = (size_t)settings->limit_registry_bytes,
        .max_reply = (size_t)settings->limit_region_reply,
        .limits = node->limits,
        .use_delta = !settings->remote_disable_delta,
        .call = call_remote,
        .ctx = remote->transport,
    });
    return remote->transport != NULL && remote->region != NULL && read_allowed(remote, &settings->remote_region_apps);
}

static void remote_close(struct remote *remote)
{
    for (size_t i = 0; remote->allowed != NULL && remote->allowed[i] != NULL; i++)
        free(remote->allowed[i]);
    free(remote->allowed);
    region_free(remote->region);
    transport_free(remote->transport);
}

enum err regions_open(struct node *node, struct view_options *view, struct errmsg *why)
{
    const struct setting_map *urls = &node->settings->remote_regions;
    struct regions *regions = node->regions = calloc(1, sizeof *regions);
    if (regions == NULL)
        return err_nomem(why);
    for (size_t i = 0; i < urls->count; i++) {
        struct remote *remote = &regions->remotes[regions->count++];
        if (!remote_open(remote, node, &urls->pairs[i]))
            return err_nomem(why);
        regions->shown[i] =
            (struct view_region){remote->name, region_registry(remote->region), (const char *const *)remote->allowed};
    }
    view->regions = regions->shown;
    view->region_count = regions->count;
    view->fallback = !node->settings->remote_disable_fallback;
    node->regions_fetched = regions->count == 0;
    return ERR_OK;
}

static enum err remote_start(struct remote *remote, struct errmsg *why)
{
    struct node *node = remote->node;
    mono_ms interval = node->settings->remote_fetch_interval;
    char name[TASK_NAME_SIZE];
    snprintf(name, sizeof name, "region-%s", remote->name);
    struct supervised task = {.name = name,
                              .run = fetch,
                              .ctx = remote,
                              .interval = interval,
                              .timeout = interval > SHORTEST_TIMEOUT ? interval : SHORTEST_TIMEOUT,
                              .backoff_bound = BACKOFF_BOUND,
                              .back_off_on_failure = true,
                              .own_worker = true};
    return supervisor_add(node->supervisor, &task, why);
}

enum err regions_start(struct node *node, struct errmsg *why)
{
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && i < node->regions->count; i++)
        rc = remote_start(&node->regions->remotes[i], why);
    return rc;
}

void regions_close(struct node *node)
{
    for (size_t i = 0; node->regions != NULL && i < node->regions->count; i++)
        remote_close(&node->regions->remotes[i]);
    free(node->regions);
}
