#include "server.h"

#include <stdio.h>
#include <sys/param.h>

#include "disk.h"
#include "health.h"
#include "java.h"
#include "muster/base/text.h"
#include "oracle.h"
#include "pollers.h"
#include "reader.h"
#include "workers.h"

#define SWEEPS_PER_READ 9

static struct moment read_clock(struct clock *clock)
{
    return server_now(OWNER_OF(clock, struct server, clock));
}

static enum err observe(void *server, const struct change *change)
{
    oracle_observe(server, change);
    health_observe(server, change);
    return ERR_OK;
}

static void on_change(void *ctx)
{
    struct server *server = ctx;
    must(follower_try_catch_up(&server->observer, SIZE_MAX) == ERR_OK);
}

void server_commit(struct server *server)
{
    store_save_if_due(server->node.store);
    struct store_status status = store_status(server->node.store);
    if (status.degraded || watermark_value(&server->node.committed) < registry_head(server->node.registry))
        fail("node %d has not saved its changes: %s", server->index, status.reason.text);
}

/* ---- Timers and tasks ---- */

static void after_sweep(struct server *server)
{
    server_commit(server);
    oracle_check_node(server);
    if (++server->sweeps % SWEEPS_PER_READ == 0 && cluster_is_ready(server->node.cluster))
        reader_poll(server);
}

static void move_work(struct timer *timer, mono_ms due)
{
    timer->due = due;
    if (due == MONO_NEVER)
        event_cancel(&timer->event);
    else
        event_schedule(&timer->event, due);
}

static void run_work(struct event *event)
{
    struct timer *timer = OWNER_OF(event, struct timer, event);
    struct server *server = event->on;
    const struct supervised *task = timer->task;
    struct errmsg why;
    move_work(timer, schedule_next(timer->schedule.kind, timer->schedule.period, timer->due, world.now));
    must((task != NULL ? task->run(task->ctx, NULL, &why) : timer->schedule.run(timer->schedule.ctx, &why)) == ERR_OK);
    if (server->ready_at == MONO_NEVER && cluster_is_ready(server->node.cluster)) {
        trace("node %d is ready", server->index);
        server->ready_at = world.now;
    }
    if (task != NULL && strcmp(task->name, "eviction") == 0)
        after_sweep(server);
}

static void move_timer(void *ctx, enum node_timer timer, mono_ms when)
{
    struct server *server = ctx;
    move_work(&server->timers[timer], when == MONO_NEVER ? when : MAX(world.now, when - server->mono_offset));
}

static void add_timers(struct server *server)
{
    const struct node *node = &server->node;
    struct timer *timer = server->timers;
    for (size_t i = 0; i < NODE_TIMERS; i++)
        *timer++ = (struct timer){.event = {.run = run_work, .on = server}, .schedule = node->timers[i]};
    for (const struct supervised *task = node->tasks; task < node->tasks + node->task_count; task++, timer++) {
        *timer = (struct timer){.event = {.run = run_work, .on = server},
                                .schedule = {.kind = task->fixed_rate ? SCHEDULE_FIXED_RATE : SCHEDULE_FIXED_DELAY,
                                             .period = task->interval},
                                .task = task};
        /* Nodes that start together must not run in step. */
        move_work(timer, world.now + pick(1, task->initial_delay > 0 ? task->initial_delay : SWEEP_INTERVAL));
    }
}

/* ---- The process ---- */

static struct node_options options_for(struct server *server, uint64_t id)
{
    return (struct node_options){
        .id = id,
        .clock = &server->clock,
        .registry = {.lease_multiplier = world.plan.lease_multiplier,
                     .retention = RETENTION,
                     .sweep_interval = SWEEP_INTERVAL,
                     .guard = {world.plan.guard, .min_late = 2, .renewal_threshold = 0.85, .max_hold = MAX_HOLD},
                     .max_instances = is_limited(server) ? (size_t)world.plan.limit : MAX_INSTANCES,
                     .max_bytes = 1 << 30,
                     .log_capacity = world.plan.ballast ? 4 * MAX_INSTANCES : 128},
        .store = {.directory = disk_path(server), .without_thread = true},
        .catalog.retention = DELTA_RETENTION,
        .view.seed = id,
        .cluster = {.driver = &server->driver,
                    .probe_interval = PROBE_INTERVAL,
                    .renewal_delay = 500,
                    .renewal_expiry = SECONDS(10),
                    .change_expiry = SECONDS(10), /* shorter than many faults, so that repair has work to do */
                    .max_queued = world.plan.tiny_queues ? 1 : MAX_INSTANCES,
                    .max_message = 64 << 10,
                    .max_wait = MAX_WAIT,
                    .standalone = world.plan.topology == TOPOLOGY_ALONE},
        .callers = {.seed = id,
                    .interval = POLL_INTERVAL,
                    .cache_allowance = CACHE_ALLOWANCE,
                    .max_callers = one_in(10) ? 2 : 100,
                    .cookies = true},
        .prober = health_prober(server),
        .history_size = 16,
        .reply_memory = 1 << 30,
        .has_peers = true,
        .move_timer = move_timer,
        .ctx = server,
    };
}

void server_list_peers(struct server *server)
{
    char texts[MAX_SERVERS][40];
    const char *urls[MAX_SERVERS];
    size_t count = 0;
    EACH_SERVER(peer) {
        snprintf(texts[peer->index], sizeof *texts, NODE_URL_PREFIX "%d/eureka/", peer->index);
        if (names(server, peer) && (server->omitted & 1U << peer->index) == 0)
            urls[count++] = texts[peer->index];
    }
    if (world.plan.topology == TOPOLOGY_BALANCER)
        urls[count++] = BALANCER_URL;
    if (world.plan.topology == TOPOLOGY_ALONE)
        urls[count++] = NODE_URL_PREFIX "1/eureka/";
    must(cluster_set_peers(server->node.cluster, urls, count, NULL) == ERR_OK);
}

static void start_muster(struct server *server)
{
    struct node_options options = options_for(server, random_next(&world.random) | 1);
    server->mono_offset = pick(0, MINUTES(1000)) - world.now;
    server->clock.now = read_clock;
    server->driver = workers_driver();
    server->started_at = world.now;
    server->ready_at = MONO_NEVER;
    server->sweeps = (unsigned)pick(0, SWEEPS_PER_READ);
    must(node_open(&server->node, &options, NULL) == ERR_OK);
    add_timers(server);
    server->observer = (struct follower){.apply = observe, .wake = on_change, .ctx = server};
    follower_start(&server->observer, server->node.registry);
    oracle_note_start(server);
    must(node_start(&server->node, NULL) == ERR_OK);
    health_start_node(server);
    server_list_peers(server);
}

void server_start(struct server *server)
{
    if (server->running)
        return;
    trace("node %d starts", server->index);
    server->running = true;
    if (is_java(server))
        java_start(server);
    else
        start_muster(server);
}

static void kill_muster(struct server *server)
{
    pollers_forget_server(server);
    must(node_stop(&server->node));
    node_free(&server->node);
    for (size_t i = 0; i < COUNT_OF(server->timers); i++)
        event_cancel(&server->timers[i].event);
    reader_forget(server);
}

void server_kill(struct server *server, bool lose_disk)
{
    if (server->running && is_java(server))
        java_kill();
    else if (server->running)
        kill_muster(server);
    server->running = false;
    server->paused_until = server->paused_total = 0;
    server->crashed_at = world.now;
    if (lose_disk) {
        server->wiped_at = world.now;
        disk_wipe(server);
    }
}

void server_answer(struct server *server, struct call *call)
{
    static const struct {
        const char *path;
        inbound_fn *answer;
    } routes[] = {
#define PEER(method, path, name, body, answer) {path, answer}
#include "muster/node/peer_routes.def"
    };
    const char *sender = strchr(call->path, '=');
    struct inbound request = {server->node.cluster, buf_text(&call->body), call->body.len,
                              .sender = sender != NULL ? sender + 1 : NULL};
    struct errmsg why;
    call->status = 404;
    if (pollers_answer_peer(server, call))
        return;
    if (strcmp(call->path, PEER_PATH_FINDINGS) == 0) {
        must(checks_answer_peer(server->node.checks, request.body, request.len, &call->reply, &why) == ERR_OK);
        call->status = 200;
    }
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (!text_starts_with(call->path, routes[i].path))
            continue;
        call->status = 200;
        if (routes[i].answer(&request, &call->reply, &why) != ERR_OK)
            fail("node %d refuses a peer's %s: %s", server->index, call->path, why.text);
    }
}
