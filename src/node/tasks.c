#include "tasks.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "muster/base/log.h"
#include "muster/registry/rules.h"

#define STARTUP_INTERVAL 50
#define EXPIRY_INTERVAL SECONDS(1)

static struct moment now_of(const struct node *node)
{
    return clock_read(node->options.clock);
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

static enum err apply_rules(void *ctx, struct errmsg *why)
{
    (void)why;
    struct node *node = ctx;
    while (registry_apply_rules(node->registry, now_of(node)))
        continue;
    return ERR_OK;
}

static enum err run_checks(void *ctx, struct errmsg *why)
{
    (void)why;
    checks_run(((struct node *)ctx)->checks);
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

static void add_place(struct buf *out, const struct instance *instance)
{
    const struct instance_fields *fields = instance->common;
    buf_printf(out, "%.200s:%d (%.60s)", instance->host,
               (fields->port.enabled ? fields->port : fields->secure_port).number, instance_ip(instance));
}

static void log_id_conflicts(struct node *node)
{
    static struct log_limit limit;
    for (struct id_conflict conflict; registry_take_conflict(node->registry, &conflict);
         id_conflict_release(&conflict)) {
        struct buf signs = {0};
        add_place(&signs, conflict.one);
        buf_add_text(&signs, conflict.other != NULL
                                 ? " and "
                                 : " is listed, and one that registered before it still sends heartbeats");
        if (conflict.other != NULL) {
            add_place(&signs, conflict.other);
            buf_add_text(&signs, " keep replacing each other");
        }
        log_limited(&limit, LOG_LEVEL_WARN,
                    "%.1024s/%.1024s is the id of two processes: %s; give each its own eureka.instance.instance-id",
                    conflict.one->key->app, conflict.one->key->id, buf_text(&signs));
        buf_free(&signs);
    }
}

static enum err evict(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    (void)cancel, (void)why;
    struct node *node = ctx;
    cluster_sweep(node->cluster);
    log_guard(node);
    log_id_conflicts(node);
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
    assert(node->task_count < NODE_MAX_TASKS);
    task.ctx = task.ctx != NULL ? task.ctx : node;
    task.timeout = task.timeout > 0 ? task.timeout : NODE_TASK_TIMEOUT;
    node->tasks[node->task_count++] = task;
}

void tasks_list(struct node *node)
{
    const struct node_options *options = &node->options;
    node->timers[NODE_TIMER_TICK] =
        (struct schedule){"tick", SCHEDULE_FIXED_RATE, MONO_NEVER, options->registry.tick_interval, tick, node};
    node->timers[NODE_TIMER_STARTUP] =
        (struct schedule){"startup", SCHEDULE_FIXED_DELAY, MONO_NEVER, STARTUP_INTERVAL, check_startup, node};
    node->timers[NODE_TIMER_RULES] =
        (struct schedule){"rules", SCHEDULE_FIXED_DELAY, MONO_NEVER, EXPIRY_INTERVAL, apply_rules, node};
    node->timers[NODE_TIMER_CHECKS] = (struct schedule){"checks", SCHEDULE_ONCE, MONO_NEVER, 0, run_checks, node};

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

/* ---- Remote regions ---- */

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
    enum err rc = region_refresh(region->copy, now_of(node), cancel, why);
    if (rc != ERR_OK || region->fetched)
        return rc;
    region->fetched = true;
    if (++node->regions->fetched == node->regions->count)
        node->regions_fetched = true;
    log_info("region %s is copied, with %zu instances", region->name,
             registry_stats(region_registry(region->copy)).listed);
    return ERR_OK;
}

static void add_region_task(struct node *node, struct remote_region *region)
{
    mono_ms interval = node->options.region_interval;
    snprintf(region->task_name, sizeof region->task_name, "region-%s", region->name);
    add_task(node, (struct supervised){.name = region->task_name,
                                       .run = fetch,
                                       .ctx = region,
                                       .interval = interval,
                                       .timeout = MAX(interval, SHORTEST_TIMEOUT),
                                       .backoff_bound = BACKOFF_BOUND,
                                       .back_off_on_failure = true,
                                       .own_worker = true});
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
        add_region_task(node, region);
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
