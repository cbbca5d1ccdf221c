#include "world.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "muster/base/text.h"

#define EPOCH INT64_C(1800000000000)
#define MAX_EVENTS 100000 /* far more than a healthy run has */

struct world world;
struct totals totals;
bool tracing;

int64_t pick(int64_t low, int64_t high)
{
    return random_between(&world.random, low, high);
}

bool one_in(int n)
{
    return pick(1, n) == 1;
}

struct server *pick_server(void)
{
    return &world.servers[pick(0, world.plan.servers - 1)];
}

/* Most runs are a plain mesh. The others have one odd set-up each. */
static void choose_setup(struct plan *plan)
{
    int64_t setup = pick(1, 16);
    if (setup <= 2) {
        plan->topology = setup == 1 ? TOPOLOGY_STAR : TOPOLOGY_INWARD;
    } else if (setup == 3) {
        plan->topology = TOPOLOGY_BALANCER;
        plan->servers = plan->musters = (int)pick(2, 3);
    } else if (setup == 4) {
        plan->subjects = (int)pick(2, 4);
        plan->limit = plan->ballast = 12;
    } else if (setup == 5 && one_in(4)) {
        plan->topology = TOPOLOGY_ALONE;
        plan->servers = plan->musters = 1;
    } else if (one_in(150)) {
        plan->ballast = MAX_BALLAST;
    }
    if (one_in(plan->topology == TOPOLOGY_MESH ? 6 : 2))
        plan->renewal_interval = SECONDS(1);
}

static void make_plan(struct plan *plan)
{
    static const mono_ms skews[] = {0, 0, 50, SECONDS(4), MINUTES(60)};
    bool java = one_in(4);
    plan->servers = one_in(8) ? (int)pick(2, MAX_SERVERS) : 3;
    plan->musters = plan->servers - java;
    plan->subjects = (int)pick(2, one_in(4) ? MAX_SUBJECTS : 4);
    plan->renewal_interval = SECONDS(5);
    if (!java)
        choose_setup(plan);
    /* A full node would own instances that it does not list. */
    plan->checks = plan->limit == 0 && one_in(4);
    if (plan->checks)
        plan->subjects = (int)pick(4, MAX_SUBJECTS);
    plan->guard = one_in(4);
    /* Renewals that a full queue has dropped can be asked for only by a node that names the sender. */
    plan->tiny_queues = one_in(6) && plan->topology == TOPOLOGY_MESH;
    plan->lease_multiplier = one_in(8) ? 2 : 1;
    plan->skew = skews[pick(0, (int64_t)COUNT_OF(skews) - 1 - java)];

    plan->heal = pick(SECONDS(20), SECONDS(60));
    /* Outside a mesh, a change can need one repair after another. */
    plan->repaired = plan->heal + (plan->topology == TOPOLOGY_MESH ? 1 : 2) * REPAIR_TIME;
    plan->room = plan->limit > 0 ? plan->repaired + 2 * PROBE_INTERVAL : MONO_NEVER;
    /* After a cancellation, what a Java peer says of that instance is ignored for half a minute. */
    mono_ms rest = one_in(25) ? RETENTION + SECONDS(15) : java ? SECONDS(40) : SECONDS(12);
    plan->end = (plan->limit > 0 ? plan->room : plan->repaired) + rest;
}

void world_begin(uint64_t seed)
{
    world = (struct world){.seed = seed, .random = {seed}};
    struct plan *plan = &world.plan;
    make_plan(plan);
    EACH_OF(server, MAX_SERVERS)
    *server = (struct server){.index = (int)(server - world.servers),
                              .wall_offset = pick(0, plan->skew),
                              .crashed_at = -1,
                              .wiped_at = -1,
                              .stepped_at = -1};
    static const char *const topologies[] = {"a mesh", "a star", "an inward star", "no peer", "a balancer"};
    trace("%d servers (%d Muster) with %s, %d subjects, ballast %d, limit %d, guard %d, tiny queues %d", plan->servers,
          plan->musters, topologies[plan->topology], plan->subjects, plan->ballast, plan->limit, plan->guard,
          plan->tiny_queues);
    trace("renewals every %" PRId64 " ms, leases x%d, skew %" PRId64 " ms, heal at %" PRId64 " ms",
          plan->renewal_interval, plan->lease_multiplier, plan->skew, plan->heal);
}

void event_cancel(struct event *event)
{
    heap_remove(&world.events, &event->place);
}

void event_schedule(struct event *event, mono_ms at)
{
    event_cancel(event);
    heap_add(&world.events, &event->place, at > world.now ? at : world.now, world.scheduled++);
}

static struct event *take_event(void)
{
    struct event *event = OWNER_OF(world.events.first, struct event, place);
    event_cancel(event);
    return event;
}

void world_run(void)
{
    while (!world.failed && heap_first_key(&world.events) <= world.plan.end) {
        world.now = heap_first_key(&world.events);
        struct event *event = take_event();
        /* A process that wakes runs its timers and reads its sockets in any order. */
        if (event->on != NULL && is_paused(event->on))
            event_schedule(event, event->on->paused_until + pick(0, 3));
        else
            event->run(event);
        if (world.scheduled > MAX_EVENTS)
            fail("the nodes spin");
    }
    totals.seconds += (uint64_t)(world.now / 1000);
}

void world_end(void)
{
    world.over = true;
    while (world.events.first != NULL) {
        struct event *event = take_event();
        if (event->allocated)
            event->run(event);
    }
}

struct moment server_now(const struct server *server)
{
    return (struct moment){world.now + server->mono_offset, EPOCH + world.now + server->wall_offset};
}

struct key *instance_key(int number)
{
    static struct key *keys[MAX_INSTANCES];
    if (keys[number] == NULL) {
        char id[12];
        snprintf(id, sizeof id, "%d", number);
        keys[number] = key_new(number % 2 == 0 ? "ORDERS" : "BILLING", id);
        must(keys[number] != NULL);
    }
    return keys[number];
}

int instance_number(const struct key *key)
{
    return key->kind == RECORD_RULE ? -1 : (int)strtol(key->id, NULL, 10);
}

__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list args)
{
    printf("%7.3f ", (double)world.now / 1000);
    vprintf(format, args);
    putchar('\n');
}

void world_trace(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(format, args);
    va_end(args);
}

void fail(const char *format, ...)
{
    if (world.failed)
        return;
    world.failed = true;
    printf("FAILED seed %" PRIu64 " at ", world.seed);
    va_list args;
    va_start(args, format);
    print_line(format, args);
    va_end(args);
}

void world_abort(const char *condition)
{
    printf("this does not hold: %s\n", condition);
    abort();
}
