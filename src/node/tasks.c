#include "tasks.h"

#include <sys/param.h>

#include "muster/base/log.h"

#define STARTUP_INTERVAL 50

static struct moment now_of(const struct node *node)
{
    return node->options.clock->now(node->options.clock);
}

static enum err tick(void *ctx, struct errmsg *why)
{
    (void)why;
    struct node *node = ctx;
    registry_tick(node->registry, now_of(node));
    return ERR_OK;
}

static enum err check_startup(void *ctx, struct errmsg *why)
{
    (void)why;
    struct node *node = ctx;
    cluster_check_wait(node->cluster);
    if (cluster_is_ready(node->cluster))
        node->options.move_timer(node->options.ctx, NODE_TIMER_STARTUP, MONO_NEVER);
    return ERR_OK;
}

static enum err apply_groups(void *ctx, struct errmsg *why)
{
    (void)why;
    struct node *node = ctx;
    registry_apply_groups(node->registry, now_of(node));
    return ERR_OK;
}

static void log_guard(struct node *node)
{
    struct guard_state guard = registry_stats(node->registry).guard;
    if (guard.holding && !node->guard_holding)
        log_warn("the guard holds: %zu of %zu leases are late, so nothing is evicted for up to %lld s", guard.late,
                 guard.leases, (long long)(node->options.registry.guard.max_hold / 1000));
    else if (!guard.holding && node->guard_holding)
        log_info("the guard no longer holds, and eviction goes on");
    node->guard_holding = guard.holding;
}

static enum err evict(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    (void)cancel, (void)why;
    struct node *node = ctx;
    cluster_sweep(node->cluster);
    log_guard(node);
    return ERR_OK;
}

static enum err probe_peers(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    (void)cancel, (void)why;
    cluster_probe(((struct node *)ctx)->cluster);
    return ERR_OK;
}

static enum err drop_outdated(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    (void)cancel;
    struct node *node = ctx;
    callers_maintain(node->callers);
    return view_maintain(node->view, now_of(node)) == ERR_OK ? ERR_OK : err_nomem(why);
}

static void add_task(struct node *node, struct supervised task)
{
    task.ctx = node;
    task.timeout = NODE_TASK_TIMEOUT;
    node->tasks[node->task_count++] = task;
}

void tasks_list(struct node *node)
{
    const struct node_options *options = &node->options;
    node->timers[NODE_TIMER_TICK] =
        (struct schedule){"tick", SCHEDULE_FIXED_RATE, MONO_NEVER, options->registry.tick_interval, tick, node};
    node->timers[NODE_TIMER_STARTUP] =
        (struct schedule){"startup", SCHEDULE_FIXED_DELAY, MONO_NEVER, STARTUP_INTERVAL, check_startup, node};
    node->timers[NODE_TIMER_GROUPS] = (struct schedule){"groups", SCHEDULE_ONCE, MONO_NEVER, 0, apply_groups, node};

    add_task(node, (struct supervised){.name = "eviction",
                                       .run = evict,
                                       .interval = options->registry.sweep_interval,
                                       .fixed_rate = true,
                                       .own_worker = true});
    add_task(node, (struct supervised){.name = "peer-probe",
                                       .run = probe_peers,
                                       .interval = options->cluster.probe_interval,
                                       .initial_delay = options->cluster.probe_interval,
                                       .fixed_rate = true});
    add_task(node, (struct supervised){.name = "delta-retention",
                                       .run = drop_outdated,
                                       .interval = MIN(options->catalog.retention, CATALOG_MAINTENANCE_INTERVAL)});
}
