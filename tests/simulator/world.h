/* world.h: one run of the simulator: its plan, its time, and its nodes.
 *
 * A run is calm, then a storm of faults and writes, then calm again from `plan.heal`. Everything follows from the seed.
 * The nodes, their state directories and the wire formats are the real ones. The network, the clients and the Java
 * server are models. */
#pragma once
#include "muster/base/heap.h"
#include "muster/base/random.h"
#include "muster/cluster/inbound.h"
#include "muster/node/node.h"
#include "muster/registry/replica.h"

#define MAX_SERVERS 4
#define MAX_SUBJECTS 8  /* instances that clients and operators act on */
#define MAX_BALLAST 400 /* instances that only take up room, numbered after the subjects */
#define MAX_INSTANCES (MAX_SUBJECTS + MAX_BALLAST)

#define SWEEP_INTERVAL SECONDS(1)
#define PROBE_INTERVAL SECONDS(5)
#define RETENTION SECONDS(150)
#define DELTA_RETENTION SECONDS(10)
#define MAX_HOLD SECONDS(15)
#define MAX_WAIT SECONDS(15) /* for a first copy */
#define STORM_START SECONDS(4)
#define REPAIR_TIME SECONDS(10) /* the promise: nodes agree this long after a heal */

/* Whom the nodes name as their peers. */
enum topology {
    TOPOLOGY_MESH,     /* each names all */
    TOPOLOGY_STAR,     /* node 0 names all, and the others only node 0 */
    TOPOLOGY_INWARD,   /* all name only node 0 */
    TOPOLOGY_ALONE,    /* one node that is set up to be alone, with a leftover URL that refuses it */
    TOPOLOGY_BALANCER, /* each names one URL, whose connections go to the nodes in turn */
};

/* What the seed has chosen. */
struct plan {
    int servers, musters; /* the server after the Muster nodes, if any, is a Java one */
    enum topology topology;
    int subjects, ballast;
    bool guard, tiny_queues, checks;
    int limit; /* of instances on the last node, which is full until `room`; or 0 */
    mono_ms renewal_interval;
    int lease_multiplier;
    mono_ms skew; /* no two wall clocks differ by more */

    mono_ms heal;     /* the storm ends */
    mono_ms repaired; /* nodes must agree from then on */
    mono_ms room;     /* some of the ballast is cancelled; or MONO_NEVER */
    mono_ms end;
};

struct event {
    struct heap_node place;
    void (*run)(struct event *event);
    struct server *on; /* the event waits while this node is paused; may be NULL */
    bool allocated;    /* `run` frees it, and is also called when the run is over */
};

/* One of a node's timers or tasks. */
struct timer {
    struct event event;
    struct schedule schedule;
    const struct supervised *task; /* NULL for a timer */
    mono_ms due;
};

struct server {
    int index;
    bool running;
    wall_ms wall_offset;
    mono_ms mono_offset;
    mono_ms paused_until, paused_total;
    mono_ms crashed_at, wiped_at, stepped_at; /* -1: never */

    /* Muster only. */
    struct clock clock;
    struct driver driver;
    struct node node;
    struct timer timers[NODE_TIMERS + NODE_MAX_TASKS];
    struct follower observer; /* for the oracle */
    unsigned sweeps;
    mono_ms started_at;
    mono_ms ready_at; /* MONO_NEVER until then */
    unsigned omitted; /* a bit for each node that is off this one's peer list for a while */
};

struct world {
    uint64_t seed;
    struct plan plan;
    struct random random;
    mono_ms now;
    struct heap events;
    int64_t scheduled, serial; /* counts of events and of documents */
    bool over, failed;
    struct server servers[MAX_SERVERS];
};

/* Over all seeds, to show that the runs did something. */
struct totals {
    uint64_t seconds, writes, calls, faults, crashes, overflows, evictions, idle_rounds, deltas, own_deltas,
        safe_drains, verdicts;
};

extern struct world world;
extern struct totals totals;
extern bool tracing;

void world_begin(uint64_t seed);
void world_run(void); /* until the plan's end or the first failure */
void world_end(void);

/* Moves the event if it is already scheduled. */
void event_schedule(struct event *event, mono_ms at);
void event_cancel(struct event *event);

int64_t pick(int64_t low, int64_t high);
bool one_in(int n);
struct server *pick_server(void);

static inline bool is_java(const struct server *server)
{
    return server->index >= world.plan.musters;
}

static inline bool is_paused(const struct server *server)
{
    return world.now < server->paused_until;
}

static inline bool is_stormy(void)
{
    return world.now < world.plan.heal;
}

/* Whether its limit may keep out what the others have. */
static inline bool is_limited(const struct server *server)
{
    return world.plan.limit > 0 && server->index == world.plan.musters - 1 && world.now < world.plan.room + REPAIR_TIME;
}

/* Whether the peer has its own URL on the server's list, faults aside. */
static inline bool names(const struct server *server, const struct server *peer)
{
    enum topology topology = world.plan.topology;
    if (topology == TOPOLOGY_STAR || topology == TOPOLOGY_INWARD)
        return peer->index == 0 || (topology == TOPOLOGY_STAR && server->index == 0);
    return topology == TOPOLOGY_MESH;
}

#define EACH_OF(each, count) for (struct server * (each) = world.servers; (each) < world.servers + (count); (each)++)
#define EACH_MUSTER(each) EACH_OF(each, world.plan.musters)
#define EACH_SERVER(each) EACH_OF(each, world.plan.servers)

struct moment server_now(const struct server *server);

/* Instance n has the id "n". The keys last for good. A group has no number, and gives -1. */
struct key *instance_key(int number);
int instance_number(const struct key *key);

void world_trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define trace(...) (tracing ? world_trace(__VA_ARGS__) : (void)0)

/* Ends the run as a failure. */
void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For what cannot go wrong in a simulation, such as memory running out. */
#define must(condition) ((condition) ? (void)0 : world_abort(#condition))
_Noreturn void world_abort(const char *condition);
