#include "nemesis.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "disk.h"
#include "history.h"
#include "muster/base/text.h"
#include "muster/wire/peer_message.h"
#include "network.h"
#include "server.h"

#define YEAR (MINUTES(60) * 24 * 365)
#define LAST_SECOND 63 /* the heal comes before it */

static uint64_t troubled[MAX_SERVERS][MAX_SERVERS]; /* a bit for each second */
static unsigned allowed;                            /* a bit for each kind of fault */
static struct event next_fault, delayed_crash;

/* The end of a fault that something has to undo. */
struct recovery {
    struct event event;
    struct server *server;
    unsigned omitted;
};

static uint64_t seconds_between(mono_ms since, mono_ms until)
{
    int64_t first = since > 0 ? since / 1000 : 0, last = until / 1000 < LAST_SECOND ? until / 1000 : LAST_SECOND;
    return first > last ? 0 : (UINT64_MAX << first) & (UINT64_MAX >> (LAST_SECOND - last));
}

bool nemesis_was_steady(const struct server *from, const struct server *to, mono_ms since, mono_ms until)
{
    return names(from, to) && (troubled[from->index][to->index] & seconds_between(since, until)) == 0;
}

bool nemesis_left_alone(const struct server *server, mono_ms since, mono_ms until)
{
    uint64_t seconds = 0;
    EACH_SERVER(other)
        seconds |= troubled[server->index][other->index];
    return (seconds & seconds_between(since, until)) == 0;
}

static void mark_link(const struct server *from, const struct server *to, mono_ms until)
{
    troubled[from->index][to->index] |= seconds_between(world.now, until);
}

static void mark_server(const struct server *server, mono_ms until)
{
    EACH_SERVER(other) {
        mark_link(server, other, until);
        mark_link(other, server, until);
    }
}

static void spoil_link(const struct server *from, const struct server *to, enum link_state state, mono_ms until)
{
    static const char *const states[LINK_STATES] = {"good", "refusing", "silent", "deaf", "lossy", "slow", "trickling"};
    trace("link %d > %d is %s until %" PRId64, from->index, to->index, states[state], until);
    network_set_link(from, to, state, until);
    mark_link(from, to, until);
}

static enum link_state pick_bad_state(void)
{
    return (enum link_state)pick(LINK_GOOD + 1, LINK_STATES - 1);
}

static void spoil_one_way(struct server *server, mono_ms until)
{
    const struct server *to = pick_server();
    spoil_link(server, to, pick_bad_state(), until);
}

static void spoil_pair(struct server *server, mono_ms until)
{
    const struct server *other = &world.servers[(server->index + 1) % world.plan.servers];
    enum link_state state = pick_bad_state();
    spoil_link(server, other, state, until);
    spoil_link(other, server, state, until);
}

static void isolate(struct server *server, mono_ms until)
{
    enum link_state state = pick_bad_state();
    bool both_ways = !one_in(3), outwards = one_in(2);
    EACH_SERVER(other) {
        if (other != server && (both_ways || outwards))
            spoil_link(server, other, state, until);
        if (other != server && (both_ways || !outwards))
            spoil_link(other, server, state, until);
    }
}

static void recover(struct event *event)
{
    struct recovery *recovery = OWNER_OF(event, struct recovery, event);
    struct server *server = recovery->server;
    server->omitted &= ~recovery->omitted;
    if (!world.over && recovery->omitted == 0)
        server_start(server);
    else if (!world.over && server->running)
        server_list_peers(server);
    free(recovery);
}

static void plan_recovery(struct server *server, unsigned omitted, mono_ms at)
{
    struct recovery *recovery = malloc(sizeof *recovery);
    must(recovery != NULL);
    *recovery = (struct recovery){{.run = recover, .on = server, .allocated = true}, server, omitted};
    event_schedule(&recovery->event, at);
}

static void crash(struct server *server, mono_ms until, bool lose_disk)
{
    trace("node %d crashes%s until %" PRId64, server->index, lose_disk ? " and loses its disk" : "", until);
    totals.crashes++;
    mark_server(server, until);
    server_kill(server, lose_disk || is_java(server));
    plan_recovery(server, 0, until);
}

static void crash_with_disk(struct server *server, mono_ms until)
{
    crash(server, until, false);
}

static void crash_without_disk(struct server *server, mono_ms until)
{
    crash(server, until, true);
}

static void pause_server(struct server *server, mono_ms until)
{
    if (!server->running || is_paused(server))
        return;
    trace("node %d is paused until %" PRId64, server->index, until);
    mark_server(server, until);
    server->paused_until = until;
    server->paused_total += until - world.now;
}

static void crash_and_cut_files(struct server *server, mono_ms until)
{
    crash(server, until, is_java(server));
    server->wiped_at = world.now;
    disk_cut(server);
}

static mono_ms soon(mono_ms latest)
{
    mono_ms time = world.now + pick(1, SECONDS(1));
    return MIN(time, latest);
}

static void crash_briefly(struct event *event)
{
    crash(event->on, soon(world.plan.heal), false);
}

/* The node takes heartbeats that no peer hears of, and restarts as they wake. */
static void restart_beside_frozen_peers(struct server *server, mono_ms until)
{
    if (is_paused(server))
        return;
    EACH_SERVER(other)
        if (other != server)
            pause_server(other, until);
    event_cancel(&delayed_crash);
    delayed_crash = (struct event){.run = crash_briefly, .on = server};
    event_schedule(&delayed_crash, until - 1);
}

static void copy_from_slow_peer(struct server *server, mono_ms until)
{
    crash(server, soon(until), true);
    if (one_in(3))
        EACH_SERVER(peer)
            spoil_link(server, peer, LINK_TRICKLING, until);
    else
        spoil_link(server, pick_server(), LINK_TRICKLING, until);
}

/* A peer's message with a record that the node has, but for the registration's stamp. */
static void send_future_stamp(struct server *server, mono_ms until)
{
    (void)until;
    int number = (int)pick(0, world.plan.subjects - 1);
    const struct key *key = instance_key(number);
    struct replica replica;
    if (is_java(server) || !server->running || is_paused(server) ||
        registry_export(server->node.registry, key->app, key->id, server_now(server), &replica) != ERR_OK)
        return;
    wall_ms time = one_in(3) ? server_now(server).wall + 100 * YEAR : (INT64_C(1) << 53) - pick(0, 1);
    trace("node %d is sent instance %d with the stamp %" PRId64, server->index, number, time);
    replica.record.registration.stamp.time = time;
    struct peer_builder builder = {.header.node = 1};
    struct buf body = {0}, reply = {0};
    struct errmsg why;
    peer_builder_add_record(&builder, &replica);
    peer_builder_finish(&builder, &body);
    if (inbound_changes(&(struct inbound){server->node.cluster, body.data, .len = body.len}, &reply, &why) == ERR_OK)
        history_add_future_stamp(number);
    record_release(&replica.record);
    buf_free(&body);
    buf_free(&reply);
}

static void step_clock(struct server *server, mono_ms until)
{
    (void)until;
    server->wall_offset = pick(0, world.plan.skew);
    server->stepped_at = world.now;
    trace("node %d steps its clock to %+" PRId64, server->index, server->wall_offset);
}

static void drop_from_peer_list(struct server *server, mono_ms until)
{
    const struct server *peer = pick_server();
    if (is_java(server) || !server->running || is_paused(server) || !names(server, peer))
        return;
    trace("node %d does not list node %d until %" PRId64, server->index, peer->index, until);
    mark_link(server, peer, until);
    server->omitted |= 1U << peer->index;
    server_list_peers(server);
    plan_recovery(server, 1U << peer->index, until);
}

static void (*const faults[])(struct server *server, mono_ms until) = {
    spoil_one_way,
    spoil_pair,
    isolate,
    crash_with_disk,
    crash_without_disk,
    pause_server,
    step_clock,
    drop_from_peer_list,
    crash_and_cut_files,
    restart_beside_frozen_peers,
    copy_from_slow_peer,
    send_future_stamp,
};

static void inject_fault(struct event *event)
{
    if (!is_stormy())
        return;
    int64_t kind = pick(0, (int64_t)COUNT_OF(faults) - 1);
    bool injected = allowed & 1U << kind;
    if (injected) {
        mono_ms until = world.now + pick(1, one_in(2) ? SECONDS(3) : SECONDS(45));
        faults[kind](pick_server(), until < world.plan.heal ? until : world.plan.heal);
        totals.faults++;
    }
    event_schedule(event, world.now + pick(1, injected ? SECONDS(14) : SECONDS(1)));
}

void nemesis_begin(void)
{
    memset(troubled, 0, sizeof troubled);
    network_begin();
    allowed = 0;
    int rarity = (int)pick(1, 4);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        allowed |= (unsigned)one_in(rarity) << i;
    next_fault = (struct event){.run = inject_fault};
    event_schedule(&next_fault, pick(0, 2 * STORM_START));
}
