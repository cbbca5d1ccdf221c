#include "muster/node/node.h"

#include "journal.h"
#include "muster/registry/rules.h"
#include "tasks.h"

#define TICK_INTERVAL 250

static void raise_committed(void *committed, uint64_t sequence)
{
    watermark_raise(committed, sequence);
}

static enum err open_store(struct node *node, struct errmsg *why)
{
    struct store_options options = node->options.store;
    options.registry = node->registry;
    options.history = node->history;
    options.clock = node->options.clock;
    options.retention = node->options.registry.retention;
    options.has_peers = node->options.has_peers;
    options.settled = raise_committed;
    options.ctx = &node->committed;
    return options.directory != NULL ? store_open(&options, &node->store, why) : ERR_OK;
}

static bool open_view(struct node *node)
{
    struct node_options *options = &node->options;
    options->catalog.registry = node->registry;
    options->catalog.budget = options->view.budget = node->budget;
    options->view.catalog = node->catalog = catalog_new(&options->catalog);
    return node->catalog != NULL && (node->view = view_new(&options->view)) != NULL;
}

/* The catalog is built before the first reader comes, or event loops would wait for its lock. */
static void on_opening(void *ctx, bool copied)
{
    struct node *node = ctx;
    if (node->store != NULL)
        store_notice_opening(node->store, copied);
    while (registry_apply_rules(node->registry, clock_read(node->options.clock)))
        continue;
    catalog_subscribe(node->catalog, node->options.clock);
    view_maintain(node->view, clock_read(node->options.clock));
}

static bool open_cluster(struct node *node)
{
    struct cluster_options options = node->options.cluster;
    options.registry = node->registry;
    options.clock = node->options.clock;
    options.node_id = node->options.id;
    options.restored = node->store != NULL && store_gave_first_copy(node->store);
    options.opening = on_opening;
    options.opening_ctx = node;
    return (node->cluster = cluster_new(&options)) != NULL;
}

static bool open_callers(struct node *node)
{
    struct callers_options options = node->options.callers;
    options.registry = node->registry;
    options.cluster = node->cluster;
    options.clock = node->options.clock;
    options.node_id = node->options.id;
    return (node->callers = callers_new(&options)) != NULL;
}

static void run_checks_at(void *ctx, mono_ms when)
{
    const struct node *node = ctx;
    node->options.move_timer(node->options.ctx, NODE_TIMER_CHECKS, when);
}

static bool open_checks(struct node *node)
{
    const struct node_options *options = &node->options;
    node->checks = checks_new(&(struct checks_options){.registry = node->registry,
                                                       .cluster = node->cluster,
                                                       .clock = options->clock,
                                                       .prober = options->prober,
                                                       .node_id = options->id,
                                                       .has_peers = options->has_peers,
                                                       .fetch_interval = options->callers.interval,
                                                       .limits = options->cluster.limits,
                                                       .run_at = run_checks_at,
                                                       .ctx = node});
    return node->checks != NULL;
}

enum err node_open(struct node *node, const struct node_options *options, struct errmsg *why)
{
    *node = (struct node){.options = *options, .committed = WATERMARK_INIT, .rule_lock = PTHREAD_MUTEX_INITIALIZER};
    node->options.registry.node_id = options->id;
    node->options.registry.tick_interval = TICK_INTERVAL;
    tasks_list(node);
    if ((node->budget = budget_new(options->reply_memory)) == NULL ||
        (node->registry = registry_new(&node->options.registry)) == NULL ||
        (node->history = history_new(node->registry, options->history_size)) == NULL)
        return err_nomem(why);
    /* The other followers come after the restore, so that they do not take it record by record. */
    enum err rc = open_store(node, why);
    if (rc != ERR_OK)
        return rc;
    bool opened =
        remote_regions_open(node) && open_view(node) && open_cluster(node) && open_callers(node) && open_checks(node) &&
        (node->feed = feed_new(&(struct feed_options){node->registry, node->budget, options->render_event})) != NULL &&
        (node->replies =
             replies_new(&(struct replies_options){node->catalog, node->feed, node->budget, options->clock})) != NULL &&
        (node->journal = journal_new(node->registry)) != NULL;
    return opened ? ERR_OK : err_nomem(why);
}

static enum err schedule_rules(void *ctx)
{
    const struct node *node = ctx;
    node->options.move_timer(node->options.ctx, NODE_TIMER_RULES, 0);
    return ERR_OK;
}

static enum err notice_rule(void *ctx, const struct change *change)
{
    return change->key->kind == RECORD_RULE ? schedule_rules(ctx) : ERR_OK;
}

enum err node_start(struct node *node, struct errmsg *why)
{
    node->rule_follower = (struct follower){notice_rule, schedule_rules, node, .lock = &node->rule_lock};
    follower_start(&node->rule_follower, node->registry);
    node->options.move_timer(node->options.ctx, NODE_TIMER_TICK, 0);
    schedule_rules(node);
    enum err rc = node->options.has_peers ? ERR_OK : cluster_set_peers(node->cluster, NULL, 0, why);
    cluster_check_wait(node->cluster);
    node->options.move_timer(node->options.ctx, NODE_TIMER_STARTUP, 0);
    return rc;
}

bool node_stop(struct node *node)
{
    cluster_free(node->cluster);
    return store_close(node->store);
}

void node_free(struct node *node)
{
    follower_unsubscribe(&node->rule_follower);
    journal_free(node->journal);
    replies_free(node->replies);
    feed_free(node->feed);
    checks_free(node->checks);
    callers_free(node->callers);
    view_free(node->view);
    catalog_free(node->catalog);
    remote_regions_free(node->regions);
    history_free(node->history);
    registry_free(node->registry);
    if (node->budget != NULL)
        budget_free(node->budget);
}
