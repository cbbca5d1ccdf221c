#include "daemon.h"

#include <stdlib.h>
#include <unistd.h>

#include "muster/base/log.h"
#include "muster/base/memory.h"
#include "muster/base/random.h"
#include "muster/base/text.h"
#include "muster/feed/feed.h"

#define TASK_WORKERS 2
#define MEMORY_INTERVAL SECONDS(5)
#define DRAIN_TIME SECONDS(1)
#define STOP_TIME SECONDS(5)

static enum err no_resources(struct errmsg *why)
{
    return err_set(why, ERR_NOMEM, "out of memory or threads");
}

/* ---- The node ---- */

static struct wire_limits wire_limits_from(const struct settings *settings)
{
    /* Written again as JSON, one byte of a document can become six. */
    return (struct wire_limits){.nesting = (size_t)settings->limit_nesting,
                                .piece_bytes = WIRE_DEFAULT_PIECE_BYTES + 6 * (size_t)settings->limit_registration};
}

static struct registry_options registry_options_from(const struct settings *settings)
{
    return (struct registry_options){
        .lease_multiplier = settings->lease_multiplier,
        .retention = settings->retention,
        .sweep_interval = settings->eviction_interval,
        .guard = {.enabled = settings->self_preservation,
                  .min_late = (size_t)settings->guard_min_late,
                  .renewal_threshold = settings->renewal_threshold,
                  .max_hold = settings->guard_max_hold},
        .max_instances = (size_t)settings->limit_instances,
        .max_bytes = (size_t)settings->limit_registry_bytes,
        .log_capacity = FEED_LOG_CAPACITY,
    };
}

static struct cluster_options cluster_options_from(const struct settings *settings, struct driver *driver)
{
    return (struct cluster_options){
        .driver = driver,
        .probe_interval = settings->probe_interval,
        .renewal_delay = settings->renewal_delay,
        .renewal_expiry = settings->replication_expiry,
        .change_expiry = settings->retention,
        .max_queued = (size_t)settings->peer_queue_size,
        .max_message = (size_t)settings->limit_peer_batch,
        .limits = wire_limits_from(settings),
        .max_wait = settings->startup_max_wait,
        .standalone = !settings->fetch_registry && !settings->register_with_eureka,
    };
}

static void move_timer(void *ctx, enum node_timer timer, mono_ms when)
{
    scheduler_move(((struct daemon *)ctx)->timers[timer], when);
}

static void take_result(void *node, uint64_t id, uint64_t ticket, struct probe_result result)
{
    checks_take_result(((struct node *)node)->checks, id, ticket, result);
}

static void notice_close(void *node, uint64_t id)
{
    checks_notice_close(((struct node *)node)->checks, id);
}

static enum err open_node(struct daemon *daemon, struct errmsg *why)
{
    const struct settings *settings = daemon->settings;
    daemon->prober =
        live_prober_new(health_descriptors(), (struct probe_listener){take_result, notice_close, &daemon->node});
    if (daemon->prober == NULL || (daemon->trust = transport_trust_new()) == NULL ||
        !region_clients_open(&daemon->regions, settings, daemon->trust, wire_limits_from(settings)))
        return err_nomem(why);
    daemon->driver = live_driver_make((struct transport_options){.trust = daemon->trust,
                                                                 .connect_timeout = settings->peer_connect_timeout,
                                                                 .read_timeout = settings->peer_read_timeout});
    struct node_options options = {
        .id = random_from_system() | 1,
        .clock = &system_clock,
        .registry = registry_options_from(settings),
        .store.directory = settings->state_dir,
        .catalog = {.retention = settings->delta_retention, .fallback = !settings->remote_disable_fallback},
        .view = {.seed = random_from_system(), .own_id = daemon->self.key != NULL ? daemon->self.key->id : NULL},
        .cluster = cluster_options_from(settings, &daemon->driver.driver),
        .callers = {.seed = random_from_system(),
                    .interval = settings->registry_fetch_interval,
                    .cache_allowance = settings->callers_cache_allowance,
                    .max_callers = (size_t)settings->limit_callers,
                    .dns = settings->serve_dns_port != 0,
                    .dns_ttl = settings->serve_dns_ttl,
                    .cookies = settings->callers_cookies},
        .prober = live_prober_driver(daemon->prober),
        .render_event = api_render_event,
        .history_size = (size_t)settings->history_size,
        .reply_memory = (size_t)settings->limit_reply_memory,
        .has_peers = peers_are_configured(settings),
        .regions = daemon->regions.each,
        .region_count = daemon->regions.count,
        .region_interval = settings->remote_fetch_interval,
        .move_timer = move_timer,
        .ctx = daemon,
    };
    options.registry.node_name = daemon->self.name;
    return node_open(&daemon->node, &options, why);
}

/* ---- Threads ---- */

/* There is a worker for each timer, so that none waits for another. */
static enum err start_node(struct daemon *daemon, struct errmsg *why)
{
    daemon->supervisor = supervisor_new(&system_clock, TASK_WORKERS);
    daemon->scheduler = scheduler_new(&system_clock, "node-timer", NODE_TIMERS);
    if (daemon->supervisor == NULL || daemon->scheduler == NULL || !budget_start(daemon->node.budget))
        return no_resources(why);
    for (size_t i = 0; i < NODE_TIMERS; i++)
        if ((daemon->timers[i] = scheduler_add(daemon->scheduler, &daemon->node.timers[i])) == NULL)
            return no_resources(why);
    return node_start(&daemon->node, why);
}

static enum err sample_activity(void *api, struct cancel *cancel, struct errmsg *why)
{
    (void)cancel;
    return api_sample_activity(api) == ERR_OK ? ERR_OK : err_nomem(why);
}

static enum err give_memory_back(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    (void)ctx, (void)cancel, (void)why;
    memory_give_back();
    return ERR_OK;
}

/* The node's tasks, and those that only a daemon has. They start once the ports are open, since the peer list may name
 * this node, which must then answer its own hello. */
static enum err start_tasks(struct daemon *daemon, struct errmsg *why)
{
    const struct settings *settings = daemon->settings;
    daemon->peers =
        (struct peer_list){&daemon->input, settings, .cluster = daemon->node.cluster, .supervisor = daemon->supervisor};
    struct supervised tasks[] = {
        {TASK_PEER_REFRESH, peers_refresh, &daemon->peers, settings->peer_refresh_interval, .backoff_bound = 10},
        {"activity", sample_activity, daemon->serving.api, API_ACTIVITY_INTERVAL, .fixed_rate = true},
        {"memory", give_memory_back, .interval = MEMORY_INTERVAL},
        {"self-registration", daemon->self.key != NULL ? self_renew : NULL, &daemon->self,
         settings->instance_renewal_interval, .fixed_rate = true},
    };
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && i < daemon->node.task_count; i++)
        rc = supervisor_add(daemon->supervisor, &daemon->node.tasks[i], why);
    for (size_t i = 0; rc == ERR_OK && i < COUNT_OF(tasks); i++) {
        tasks[i].timeout = NODE_TASK_TIMEOUT;
        if (tasks[i].run != NULL)
            rc = supervisor_add(daemon->supervisor, &tasks[i], why);
    }
    return rc;
}

/* ---- Starting and stopping ---- */

static enum err open_ports(struct daemon *daemon, struct errmsg *why)
{
    daemon->self.registry = daemon->node.registry;
    daemon->serving = (struct serving){.settings = daemon->settings,
                                       .node = &daemon->node,
                                       .self = &daemon->self,
                                       .supervisor = daemon->supervisor,
                                       .trust = daemon->trust};
    return serving_open(&daemon->serving, why);
}

/* After the ports, whose opening raises the limit on descriptors. */
static enum err start_checks(struct daemon *daemon, struct errmsg *why)
{
    struct health health;
    enum err rc = health_load(&health, daemon->settings, why);
    if (rc == ERR_OK)
        rc = health_apply(&health, daemon->node.checks, daemon->prober, why);
    health_release(&health);
    return rc;
}

enum err daemon_start(struct daemon *daemon, struct settings *settings, struct settings_input input, struct errmsg *why)
{
    static enum err (*const steps[])(struct daemon *, struct errmsg *) = {open_node, start_node, open_ports,
                                                                          start_checks, start_tasks};
    *daemon = (struct daemon){.input = input, .settings = settings};
    daemon->input.first = settings;
    enum err rc = self_open(&daemon->self, settings, why);
    for (size_t i = 0; rc == ERR_OK && i < COUNT_OF(steps); i++)
        rc = steps[i](daemon, why);
    return rc;
}

static void stop_writers(struct daemon *daemon)
{
    struct http_server *server = daemon->serving.server;
    mono_ms deadline = clock_now().mono + STOP_TIME;
    if (server != NULL)
        http_server_drain(server, DRAIN_TIME);
    if (daemon->supervisor != NULL)
        supervisor_stop(daemon->supervisor);
    live_prober_stop(daemon->prober);
    if (daemon->scheduler != NULL)
        scheduler_stop(daemon->scheduler);
    if (server != NULL) {
        http_server_free(server);
        self_cancel(&daemon->self);
        cluster_flush(daemon->node.cluster, deadline);
    }
}

void daemon_stop(struct daemon *daemon)
{
    stop_writers(daemon);
    dns_server_free(daemon->serving.dns);
    if (!node_stop(&daemon->node)) {
        log_error("stopping without the state directory, whose disk does not answer; the last changes may be unsaved");
        log_flush();
        _exit(EXIT_FAILURE);
    }
    serving_free(&daemon->serving);
    supervisor_free(daemon->supervisor);
    scheduler_free(daemon->scheduler);
    node_free(&daemon->node);
    live_prober_free(daemon->prober);
    region_clients_close(&daemon->regions);
    transport_trust_free(daemon->trust);
    key_unref(daemon->self.key);
    settings_free(daemon->peers.latest);
    settings_free(daemon->settings);
}
