#include "weather.h"

#include <inttypes.h>
#include <stdlib.h>

#include "muster/base/text.h"
#include "network.h"
#include "node.h"

#define LAST_SECOND 63 /* the heal comes before it */

static uint64_t troubled[MAX_NODES][MAX_NODES]; /* a bit for each second */
static unsigned allowed;                        /* a bit for each kind of fault */
static struct event next_fault;

/* The end of a fault that something has to undo. */
struct recovery {
    struct event event;
    struct node *node;
    unsigned omitted;
};

static uint64_t seconds_between(mono_ms since, mono_ms until)
{
    int64_t first = since > 0 ? since / 1000 : 0, last = until / 1000 < LAST_SECOND ? until / 1000 : LAST_SECOND;
    return first > last ? 0 : (UINT64_MAX << first) & (UINT64_MAX >> (LAST_SECOND - last));
}

bool weather_was_steady(const struct node *from, const struct node *to, mono_ms since, mono_ms until)
{
    return (troubled[from->index][to->index] & seconds_between(since, until)) == 0;
}

static void mark_link(const struct node *from, const struct node *to, mono_ms until)
{
    troubled[from->index][to->index] |= seconds_between(world.now, until);
}

static void mark_node(const struct node *node, mono_ms until)
{
    EACH_NODE(other) {
        mark_link(node, other, until);
        mark_link(other, node, until);
    }
}

static void spoil_link(const struct node *from, const struct node *to, enum link_state state, mono_ms until)
{
    static const char *const names[LINK_STATES] = {"good", "refusing", "silent", "deaf", "lossy", "slow"};
    trace("link %d > %d is %s until %" PRId64, from->index, to->index, names[state], until);
    network_set_link(from, to, state, until);
    mark_link(from, to, until);
}

static enum link_state pick_bad_state(void)
{
    return (enum link_state)pick(LINK_GOOD + 1, LINK_STATES - 1);
}

static void spoil_one_way(struct node *node, mono_ms until)
{
    const struct node *to = pick_node();
    spoil_link(node, to, pick_bad_state(), until);
}

static void spoil_pair(struct node *node, mono_ms until)
{
    const struct node *other = &world.nodes[(node->index + 1) % world.plan.nodes];
    enum link_state state = pick_bad_state();
    spoil_link(node, other, state, until);
    spoil_link(other, node, state, until);
}

static void isolate(struct node *node, mono_ms until)
{
    enum link_state state = pick_bad_state();
    bool both_ways = !one_in(3), outwards = one_in(2);
    EACH_NODE(other) {
        if (other != node && (both_ways || outwards))
            spoil_link(node, other, state, until);
        if (other != node && (both_ways || !outwards))
            spoil_link(other, node, state, until);
    }
}

static void recover(struct event *event)
{
    struct recovery *recovery = OWNER_OF(event, struct recovery, event);
    struct node *node = recovery->node;
    node->omitted &= ~recovery->omitted;
    if (!world.over && recovery->omitted == 0)
        node_start(node);
    else if (!world.over && node->running)
        node_list_peers(node);
    free(recovery);
}

static void plan_recovery(struct node *node, unsigned omitted, mono_ms at)
{
    struct recovery *recovery = malloc(sizeof *recovery);
    must(recovery != NULL);
    *recovery = (struct recovery){{.run = recover, .on = node, .allocated = true}, node, omitted};
    event_schedule(&recovery->event, at);
}

static void crash(struct node *node, mono_ms until, bool lose_disk)
{
    trace("node %d crashes%s until %" PRId64, node->index, lose_disk ? " and loses its disk" : "", until);
    totals.crashes++;
    mark_node(node, until);
    node_kill(node, lose_disk || is_java(node));
    plan_recovery(node, 0, until);
}

static void crash_with_disk(struct node *node, mono_ms until)
{
    crash(node, until, false);
}

static void crash_without_disk(struct node *node, mono_ms until)
{
    crash(node, until, true);
}

static void pause_node(struct node *node, mono_ms until)
{
    if (!node->running || is_paused(node))
        return;
    trace("node %d is paused until %" PRId64, node->index, until);
    mark_node(node, until);
    node->paused_until = until;
    node->paused_total += until - world.now;
}

static void step_clock(struct node *node, mono_ms until)
{
    (void)until;
    node->wall_offset = pick(0, world.plan.skew);
    trace("node %d steps its clock to %+" PRId64, node->index, node->wall_offset);
}

static void drop_from_peer_list(struct node *node, mono_ms until)
{
    const struct node *peer = pick_node();
    if (is_java(node) || !node->running || is_paused(node))
        return;
    trace("node %d does not list node %d until %" PRId64, node->index, peer->index, until);
    mark_link(node, peer, until);
    node->omitted |= 1U << peer->index;
    node_list_peers(node);
    plan_recovery(node, 1U << peer->index, until);
}

static void (*const faults[])(struct node *node, mono_ms until) = {
    spoil_one_way,      spoil_pair, isolate,    crash_with_disk,
    crash_without_disk, pause_node, step_clock, drop_from_peer_list,
};

static void strike(struct event *event)
{
    if (!is_stormy())
        return;
    int64_t kind = pick(0, (int64_t)COUNT_OF(faults) - 1);
    bool strikes = allowed & 1U << kind;
    if (strikes) {
        mono_ms until = world.now + pick(1, one_in(2) ? SECONDS(3) : SECONDS(45));
        faults[kind](pick_node(), until < world.plan.heal ? until : world.plan.heal);
        totals.faults++;
    }
    event_schedule(event, world.now + pick(1, strikes ? SECONDS(14) : SECONDS(1)));
}

void weather_begin(void)
{
    memset(troubled, 0, sizeof troubled);
    network_begin();
    allowed = 0;
    int rarity = (int)pick(1, 4);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        allowed |= (unsigned)one_in(rarity) << i;
    next_fault = (struct event){.run = strike};
    event_schedule(&next_fault, pick(0, 2 * STORM_START));
}
