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

static void make_plan(struct plan *plan)
{
    static const mono_ms skews[] = {0, 0, 50, SECONDS(4), MINUTES(60)};
    bool java = one_in(4);
    plan->servers = one_in(8) ? (int)pick(2, MAX_SERVERS) : 3;
    plan->musters = plan->servers - java;
    plan->subjects = (int)pick(2, one_in(4) ? MAX_SUBJECTS : 4);
    plan->ballast = !java && one_in(200);
    plan->guard = one_in(4);
    plan->tiny_queues = one_in(6);
    plan->lease_multiplier = one_in(8) ? 2 : 1;
    plan->skew = skews[pick(0, (int64_t)COUNT_OF(skews) - 1 - java)];
    plan->heal = pick(SECONDS(20), SECONDS(60));
    /* After a cancellation, a Java peer's word on that instance is ignored for half a minute. */
    plan->end = plan->heal + (one_in(25) ? RETENTION + SECONDS(25) : java ? SECONDS(50) : SECONDS(22));
}

void world_begin(uint64_t seed)
{
    world = (struct world){.seed = seed, .random = {seed}};
    struct plan *plan = &world.plan;
    make_plan(plan);
    EACH_SERVER(server)
    *server = (struct server){
        .index = (int)(server - world.servers), .wall_offset = pick(0, plan->skew), .crashed_at = -1, .wiped_at = -1};
    trace("%d nodes (%d Muster), %d subjects, ballast %d, guard %d, tiny queues %d, leases x%d, skew %" PRId64
          " ms, heal at %" PRId64 " ms",
          plan->servers, plan->musters, plan->subjects, plan->ballast, plan->guard, plan->tiny_queues,
          plan->lease_multiplier, plan->skew, plan->heal);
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
    return key->kind == RECORD_GROUP ? -1 : (int)strtol(key->id, NULL, 10);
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
