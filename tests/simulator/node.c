#include "node.h"

#include <stdio.h>

#include "disk.h"
#include "java.h"
#include "muster/base/text.h"
#include "oracle.h"
#include "reader.h"
#include "workers.h"

#define TICK SECONDS(1)
#define TICKS_PER_READ 9

static struct moment read_clock(struct clock *clock)
{
    return node_now(OWNER_OF(clock, struct node, clock));
}

static void apply_groups(struct event *event)
{
    registry_apply_groups(event->on->registry, node_now(event->on));
}

static enum err take_change(void *ctx, const struct change *change)
{
    struct node *node = ctx;
    oracle_observe(node, change);
    if (change->key->kind == RECORD_GROUP)
        event_schedule(&node->apply_groups, world.now);
    return ERR_OK;
}

static void changed(void *ctx)
{
    struct node *node = ctx;
    must(follower_try_catch_up(&node->follower, SIZE_MAX) == ERR_OK);
}

static void opening(void *ctx, bool copied)
{
    struct node *node = ctx;
    trace("node %d opens%s", node->index, copied ? " with a peer's copy" : "");
    node->ready_at = world.now;
}

static void tick(struct event *event)
{
    struct node *node = OWNER_OF(event, struct node, tick);
    event_schedule(event, world.now + TICK);
    registry_sweep(node->registry, node_now(node));
    cluster_check_wait(node->cluster);
    disk_commit(node);
    if (++node->ticks % (PROBE_INTERVAL / TICK) == 0) {
        cluster_probe(node->cluster);
        must(view_maintain(node->view, node_now(node)) == ERR_OK);
    }
    oracle_check_node(node);
    if (node->ticks % TICKS_PER_READ == 0 && cluster_is_ready(node->cluster))
        reader_poll(node);
}

static struct registry *make_registry(uint64_t id)
{
    return registry_new(&(struct registry_options){
        .node_id = id,
        .lease_multiplier = world.plan.lease_multiplier,
        .retention = RETENTION,
        .sweep_interval = TICK,
        .guard = {.enabled = world.plan.guard, .min_late = 2, .renewal_threshold = 0.85, .max_hold = MAX_HOLD},
        .max_instances = MAX_INSTANCES,
        .max_bytes = 1 << 30,
        .log_capacity = world.plan.ballast ? 4 * MAX_INSTANCES : 128,
    });
}

static struct cluster *make_cluster(struct node *node, uint64_t id, bool restored)
{
    return cluster_new(&(struct cluster_options){
        .registry = node->registry,
        .clock = &node->clock,
        .driver = &node->driver,
        .node_id = id,
        .probe_interval = PROBE_INTERVAL,
        .renewal_delay = 500,
        .renewal_expiry = SECONDS(10),
        .change_expiry = SECONDS(10), /* shorter than many faults, so that repair has work to do */
        .max_queued = world.plan.tiny_queues ? 1 : MAX_INSTANCES,
        .max_message = 64 << 10,
        .max_wait = SECONDS(15),
        .restored = restored,
        .opening = opening,
        .opening_ctx = node,
    });
}

void node_list_peers(struct node *node)
{
    char texts[MAX_NODES][40];
    const char *urls[MAX_NODES];
    size_t count = 0;
    EACH_NODE(peer) {
        snprintf(texts[peer->index], sizeof *texts, NODE_URL_PREFIX "%d/eureka/", peer->index);
        if ((node->omitted & 1U << peer->index) == 0)
            urls[count++] = texts[peer->index];
    }
    must(cluster_set_peers(node->cluster, urls, count, NULL) == ERR_OK);
}

static void start_muster(struct node *node)
{
    uint64_t id = random_next(&world.random) | 1;
    node->mono_offset = pick(0, MINUTES(1000)) - world.now;
    node->clock.now = read_clock;
    node->driver = workers_driver();
    node->ready_at = MONO_NEVER;
    node->ticks = (unsigned)pick(0, 100);
    must((node->registry = make_registry(id)) != NULL);
    bool restored = disk_restore(node);
    node->view =
        view_new(&(struct view_options){.registry = node->registry, .seed = id, .delta_retention = DELTA_RETENTION});
    must(node->view != NULL);
    must((node->cluster = make_cluster(node, id, restored)) != NULL);
    view_subscribe(node->view, &node->clock);
    node->apply_groups = (struct event){.run = apply_groups, .on = node};
    node->follower = (struct follower){.apply = take_change, .wake = changed, .ctx = node};
    follower_init(&node->follower, node->registry);
    follower_subscribe(&node->follower);
    oracle_note_start(node);
    node_list_peers(node);
    node->tick = (struct event){.run = tick, .on = node};
    event_schedule(&node->tick, world.now + pick(1, TICK));
}

void node_start(struct node *node)
{
    if (node->running)
        return;
    trace("node %d starts", node->index);
    node->running = true;
    if (is_java(node))
        java_start(node);
    else
        start_muster(node);
}

static void kill_muster(struct node *node)
{
    event_cancel(&node->tick);
    event_cancel(&node->apply_groups);
    cluster_free(node->cluster);
    view_free(node->view);
    registry_free(node->registry);
    reader_forget(node);
}

void node_kill(struct node *node, bool lose_disk)
{
    if (node->running && is_java(node))
        java_kill();
    else if (node->running)
        kill_muster(node);
    node->running = false;
    node->paused_until = node->paused_total = 0;
    node->crashed_at = world.now;
    if (lose_disk) {
        node->wiped_at = world.now;
        disk_wipe(node);
    }
}

void node_serve(struct node *node, struct call *call)
{
    static const struct {
        const char *path;
        inbound_fn *answer;
    } routes[] = {
        {PEER_PATH_HELLO, inbound_hello},     {PEER_PATH_CHANGES, inbound_changes},
        {PEER_PATH_DIGESTS, inbound_digests}, {PEER_PATH_RECORDS, inbound_records},
        {PEER_PATH_LEASES, inbound_leases},   {PEER_PATH_JAVA_BATCH, inbound_java_batch},
    };
    const char *caller = strchr(call->path, '=');
    struct inbound request = {node->cluster, buf_text(&call->body), call->body.len,
                              .caller = caller != NULL ? caller + 1 : NULL};
    struct errmsg why;
    call->status = 404;
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (!text_starts_with(call->path, routes[i].path))
            continue;
        call->status = 200;
        if (routes[i].answer(&request, &call->reply, &why) != ERR_OK)
            fail("node %d refuses a peer's %s: %s", node->index, call->path, why.text);
    }
}
