/* Builds the areas from the settings, joins them, and takes them down again. */
#include "node.h"

#include <stdlib.h>

#include "muster/base/memory.h"
#include "muster/base/random.h"
#include "muster/dashboard/dashboard.h"
#include "muster/http/wait.h"

#define TASK_WORKERS 2
#define DRAIN_TIME SECONDS(1)
#define STOP_TIME SECONDS(5)

static enum err apply_groups(void *ctx, struct errmsg *why)
{
    (void)why;
    registry_apply_groups(((struct node *)ctx)->registry, clock_now());
    return ERR_OK;
}

static enum err schedule_groups(void *ctx)
{
    scheduler_move(((struct node *)ctx)->apply_groups, 0);
    return ERR_OK;
}

static enum err notice_group(void *ctx, const struct change *change)
{
    return change->key->kind == RECORD_GROUP ? schedule_groups(ctx) : ERR_OK;
}

/* The view is built before the first reader comes, or event loops would wait for its lock. */
static void on_opening(void *ctx, bool copied)
{
    struct node *node = ctx;
    storage_notice_opening(node, copied);
    view_subscribe(node->view, &system_clock);
    view_maintain(node->view, clock_now());
}

static struct registry *make_registry(const struct node *node)
{
    const struct settings *settings = node->settings;
    return registry_new(&(struct registry_options){
        .node_id = node->id,
        .lease_multiplier = settings->lease_multiplier,
        .retention = settings->retention,
        .sweep_interval = settings->eviction_interval,
        .guard = {.enabled = settings->self_preservation,
                  .min_late = (size_t)settings->guard_min_late,
                  .renewal_threshold = settings->renewal_threshold,
                  .max_hold = settings->guard_max_hold},
        .max_instances = (size_t)settings->limit_instances,
        .max_bytes = (size_t)settings->limit_registry_bytes,
        .log_capacity = API_LOG_CAPACITY,
    });
}

static enum err open_foundations(struct node *node, struct errmsg *why)
{
    const struct settings *settings = node->settings;
    node->id = random_from_system() | 1;
    /* Written again as JSON, one byte of a document can become six. */
    node->limits =
        (struct wire_limits){.nesting = (size_t)settings->limit_nesting,
                             .piece_bytes = WIRE_DEFAULT_PIECE_BYTES + 6 * (size_t)settings->limit_registration};
    node->registry = make_registry(node);
    node->supervisor = supervisor_new(&system_clock, TASK_WORKERS);
    node->trust = transport_trust_new();
    node->committed = WATERMARK_INIT;
    node->dashboard = dashboard_new(&(struct dashboard_options){.path = settings->dashboard_path});
    bool complete = node->registry && node->supervisor && node->trust && node->dashboard;
    return complete ? ERR_OK : err_set(why, ERR_NOMEM, "out of memory or threads");
}

static enum err open_view(struct node *node, struct errmsg *why)
{
    struct view_options options = {
        .registry = node->registry,
        .seed = random_from_system(),
        .own_id = node->self != NULL ? node->self->id : NULL,
        .delta_retention = node->settings->delta_retention,
    };
    enum err rc = regions_open(node, &options, why);
    if (rc == ERR_OK && (node->view = view_new(&options)) == NULL)
        return err_nomem(why);
    return rc;
}

static enum err open_cluster(struct node *node, struct errmsg *why)
{
    const struct settings *settings = node->settings;
    node->driver = live_driver_make((struct transport_options){.trust = node->trust,
                                                               .connect_timeout = settings->peer_connect_timeout,
                                                               .read_timeout = settings->peer_read_timeout});
    node->cluster = cluster_new(&(struct cluster_options){
        .registry = node->registry,
        .clock = &system_clock,
        .driver = &node->driver.driver,
        .node_id = node->id,
        .probe_interval = settings->probe_interval,
        .renewal_delay = settings->renewal_delay,
        .renewal_expiry = settings->replication_expiry,
        .change_expiry = settings->retention,
        .max_queued = (size_t)settings->peer_queue_size,
        .max_message = (size_t)settings->limit_peer_batch,
        .limits = node->limits,
        .max_wait = settings->startup_max_wait,
        .restored = node->restored,
        .opening = on_opening,
        .opening_ctx = node,
    });
    return node->cluster != NULL ? ERR_OK : err_nomem(why);
}

/* A node with nothing to wait for is whole before its first request. Peers are called later, once it can answer the
 * hello that it may be sending to itself. */
static enum err join_areas(struct node *node, struct errmsg *why)
{
    struct schedule groups = {.name = "groups", .delay = MONO_NEVER, .run = apply_groups, .ctx = node};
    if ((node->scheduler = scheduler_new(&system_clock, "groups", 1)) == NULL ||
        (node->apply_groups = scheduler_add(node->scheduler, &groups)) == NULL)
        return err_nomem(why);
    node->group_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    node->group_follower = (struct follower){notice_group, schedule_groups, node, .lock = &node->group_lock};
    follower_init(&node->group_follower, node->registry);
    follower_subscribe(&node->group_follower);
    journal_start(&node->journal, node->registry);
    enum err rc = peers_are_configured(node->settings) ? ERR_OK : cluster_set_peers(node->cluster, NULL, 0, why);
    cluster_check_wait(node->cluster);
    return rc;
}

enum err node_start(struct node *node, struct settings *settings, struct settings_input input, struct errmsg *why)
{
    static enum err (*const steps[])(struct node *, struct errmsg *) = {
        open_foundations, self_open,    storage_open, open_view,     open_cluster,
        join_areas,       serving_open, tasks_start,  regions_start, NULL,
    };
    *node = (struct node){.input = input, .settings = settings, .journal.lock = PTHREAD_MUTEX_INITIALIZER};
    node->input.first = settings;
    memory_tune();
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && steps[i] != NULL; i++)
        rc = steps[i](node, why);
    return rc;
}

static void stop_writers(struct node *node)
{
    mono_ms deadline = clock_now().mono + STOP_TIME;
    if (node->server != NULL)
        http_server_drain(node->server, DRAIN_TIME);
    if (node->supervisor != NULL)
        supervisor_stop(node->supervisor);
    if (node->scheduler != NULL)
        scheduler_stop(node->scheduler);
    if (node->server != NULL) {
        http_server_free(node->server);
        self_cancel(node);
        cluster_flush(node->cluster, deadline);
    }
    cluster_free(node->cluster);
}

void node_stop(struct node *node)
{
    stop_writers(node);
    scheduler_free(node->scheduler);
    storage_close(node);
    api_free(node->api);
    dashboard_free(node->dashboard);
    supervisor_free(node->supervisor);
    view_free(node->view);
    regions_close(node);
    registry_free(node->registry);
    transport_trust_free(node->trust);
    key_unref(node->self);
    buf_free(&node->info);
    settings_free(node->latest);
    settings_free(node->settings);
}

struct pairs node_add_pairs(struct buf *pairs, const struct setting_map *map)
{
    for (size_t i = 0; i < map->count; i++)
        buf_add(pairs, &(struct pair){map->pairs[i].key, map->pairs[i].text}, sizeof(struct pair));
    return (struct pairs){(const struct pair *)pairs->data, pairs->len / sizeof(struct pair)};
}
