/* The periodic jobs, all under the supervisor. */
#include "node.h"

#include "muster/base/memory.h"
#include "muster/base/text.h"

#define TASK_TIMEOUT SECONDS(10)
#define MEMORY_INTERVAL SECONDS(5)

static void log_guard(struct node *node)
{
    struct guard_state guard = registry_stats(node->registry).guard;
    if (guard.holding && !node->guard_holding)
        log_warn("the guard holds: %zu of %zu leases are late, so nothing is evicted for up to %lld s", guard.late,
                 guard.leases, (long long)(node->settings->guard_max_hold / 1000));
    else if (!guard.holding && node->guard_holding)
        log_info("the guard no longer holds, and eviction goes on");
    node->guard_holding = guard.holding;
}

static enum err evict(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    (void)cancel, (void)why;
    struct node *node = ctx;
    registry_sweep(node->registry, clock_now());
    log_guard(node);
    return ERR_OK;
}

static enum err probe_peers(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    (void)cancel, (void)why;
    cluster_probe(((struct node *)ctx)->cluster);
    return ERR_OK;
}

static enum err maintain_view(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    (void)cancel;
    return view_maintain(((struct node *)ctx)->view, clock_now()) == ERR_OK ? ERR_OK : err_nomem(why);
}

static enum err sample_activity(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    (void)cancel;
    return api_sample_activity(((struct node *)ctx)->api) == ERR_OK ? ERR_OK : err_nomem(why);
}

static enum err give_memory_back(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    (void)ctx, (void)cancel, (void)why;
    memory_give_back();
    return ERR_OK;
}

enum err tasks_start(struct node *node, struct errmsg *why)
{
    const struct settings *settings = node->settings;
    mono_ms upkeep =
        settings->delta_retention < VIEW_MAINTENANCE_INTERVAL ? settings->delta_retention : VIEW_MAINTENANCE_INTERVAL;
    struct supervised tasks[] = {
        {.name = "eviction", .run = evict, .interval = settings->eviction_interval, .own_worker = true},
        {.name = TASK_PEER_REFRESH,
         .run = peers_refresh,
         .interval = settings->peer_refresh_interval,
         .backoff_bound = 10},
        {.name = "peer-probe",
         .run = probe_peers,
         .interval = settings->probe_interval,
         .initial_delay = settings->probe_interval},
        {.name = "delta-retention", .run = maintain_view, .interval = upkeep},
        {.name = "activity", .run = sample_activity, .interval = API_ACTIVITY_INTERVAL},
        {.name = "memory", .run = give_memory_back, .interval = MEMORY_INTERVAL},
        {.name = "self-registration",
         .run = node->self != NULL ? self_renew : NULL,
         .interval = settings->instance_renewal_interval},
    };
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && i < COUNT_OF(tasks); i++) {
        tasks[i].ctx = node;
        tasks[i].timeout = TASK_TIMEOUT;
        if (tasks[i].run != NULL)
            rc = supervisor_add(node->supervisor, &tasks[i], why);
    }
    return rc;
}
