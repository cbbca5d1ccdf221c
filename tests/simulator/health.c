#include "health.h"

#include <stdlib.h>

#include "history.h"
#include "nemesis.h"
#include "pollers.h"
#include "reader.h"

#define INTERVAL SECONDS(1)
#define TIMEOUT 400
#define MAX_TURNS 4 /* of one service's health, so that no hold for flapping outlasts the run */
#define LAST_PROBES SECONDS(5)

enum condition { WELL, SICK, FROZEN, DEAD };

static struct service {
    enum condition condition;
    int turns;
    bool echoes; /* it has fetched a listing in which it is DOWN or OUT_OF_SERVICE, and answers as Spring then does */
    mono_ms unwell_at; /* when it last was */
    struct {
        uint64_t id, node; /* of the connection that a node has to it, and that node's run; or 0 */
        mono_ms probed_at;
    } from[MAX_SERVERS];
} services[MAX_SUBJECTS];

static struct prober probers[MAX_SERVERS];
static struct event next_turn, next_fetch;
static mono_ms changed_at; /* a listing on any node, other than by a verdict */

/* Its probes time out during that time. */
static struct {
    const struct server *server;
    mono_ms since, until;
} blind;

static bool is_blind(const struct server *server)
{
    return server == blind.server && world.now >= blind.since && world.now < blind.until;
}

static bool is_spring(const struct service *service)
{
    return (service - services) % 3 == 0;
}

/* ---- Probes ---- */

/* A result, or with no ticket a close, on its way to one run of a node. */
struct notice {
    struct event event;
    uint64_t node, id, ticket;
    struct probe_result result;
};

static void deliver(struct event *event)
{
    struct notice *notice = OWNER_OF(event, struct notice, event);
    struct node *node = &event->on->node;
    if (!world.over && event->on->running && node->options.id == notice->node) {
        if (notice->ticket != 0)
            checks_take_result(node->checks, notice->id, notice->ticket, notice->result);
        else
            checks_notice_close(node->checks, notice->id);
    }
    free(notice);
}

static void notify(struct server *server, struct notice notice, mono_ms delay)
{
    struct notice *copy = malloc(sizeof *copy);
    must(copy != NULL);
    *copy = notice;
    copy->event = (struct event){.run = deliver, .on = server, .allocated = true};
    event_schedule(&copy->event, world.now + delay);
}

static bool start_probe(struct prober *prober, const struct probe *probe)
{
    static const struct probe_result results[] = {[WELL] = {PROBE_ANSWERED, 200},
                                                  [SICK] = {PROBE_ANSWERED, 503},
                                                  [FROZEN] = {PROBE_TIMED_OUT, 0},
                                                  [DEAD] = {PROBE_REFUSED, 0}};
    struct server *server = &world.servers[prober - probers];
    struct service *service = &services[probe->endpoint.port - FIRST_SERVICE_PORT];
    struct notice notice = {.node = server->node.options.id, .id = probe->id, .ticket = probe->ticket};
    notice.result = results[is_blind(server) ? FROZEN : service->condition];
    if (is_spring(service) && notice.result.outcome == PROBE_ANSWERED &&
        (service->echoes || service->condition == SICK))
        notice.result = (struct probe_result){PROBE_ACTUATOR_DOWN, 503};
    service->from[server->index].id = notice.result.outcome == PROBE_ANSWERED ? probe->id : 0;
    service->from[server->index].node = notice.node;
    service->from[server->index].probed_at = world.now;
    notify(server, notice, notice.result.outcome == PROBE_TIMED_OUT ? TIMEOUT : pick(1, 5));
    return true;
}

/* Its result still comes, as one can that has just been read. */
static void forget_probe(struct prober *prober, uint64_t id)
{
    (void)prober, (void)id;
}

struct prober *health_prober(const struct server *server)
{
    probers[server->index] = (struct prober){start_probe, forget_probe, .capacity = (size_t)pick(3, 8)};
    return &probers[server->index];
}

void health_start_node(struct server *server)
{
    if (!world.plan.checks)
        return;
    json_t *described = json_pack("{s[s] s[{ss s[s] ss ss sb si si si si}]}", "networks", "192.0.2.0/24", "checks",
                                  "name", "all", "apps", "*", "kind", "http", "path", "/", "anyCertificate", false,
                                  "intervalMs", (int)INTERVAL, "timeoutMs", TIMEOUT, "failures", 2, "passes", 1);
    struct check_plan *plan;
    must(described != NULL && check_plan_new(described, &plan, NULL) == ERR_OK);
    json_decref(described);
    checks_set_plan(server->node.checks, plan);
}

/* ---- The services ---- */

static void set_condition(int number, enum condition condition)
{
    static const char *const names[] = {"well", "sick", "frozen", "dead"};
    struct service *service = &services[number];
    trace("service %d is %s", number, names[condition]);
    if (service->condition != WELL)
        service->unwell_at = world.now;
    service->condition = condition;
    EACH_MUSTER(server) {
        struct notice close = {.node = service->from[server->index].node, .id = service->from[server->index].id};
        if (condition == DEAD && close.id != 0 && !is_blind(server))
            notify(server, close, 1);
    }
}

void health_note_process(int number, bool running)
{
    if (world.plan.checks)
        set_condition(number, running ? WELL : DEAD);
}

static void turn(struct event *event)
{
    if (!is_stormy())
        return;
    event_schedule(event, world.now + pick(1, SECONDS(5)));
    int number = (int)pick(0, world.plan.subjects - 1);
    if (services[number].condition != DEAD && services[number].turns++ < MAX_TURNS)
        set_condition(number, services[number].condition != WELL ? WELL : one_in(2) ? SICK : FROZEN);
}

/* An echo from a node that others have not heard from looks like a sickness to them. */
static void fetch(struct event *event)
{
    event_schedule(event, world.now + POLL_INTERVAL);
    for (struct service *service = services; service < services + world.plan.subjects; service++) {
        const struct server *server = &world.servers[pick(0, world.plan.musters - 1)];
        if (!is_spring(service) || !server->running)
            continue;
        struct served served = served_at(server, (int)(service - services), NULL);
        bool echoed = service->echoes;
        service->echoes =
            served.instance != NULL && (served.status == STATUS_DOWN || served.status == STATUS_OUT_OF_SERVICE);
        if (echoed || service->echoes)
            service->unwell_at = world.now + POLL_INTERVAL;
        served_release(&served);
    }
}

void health_begin(void)
{
    memset(services, 0, sizeof services);
    blind.server = NULL;
    if (!world.plan.checks)
        return;
    next_turn = (struct event){.run = turn};
    event_schedule(&next_turn, STORM_START);
    next_fetch = (struct event){.run = fetch};
    event_schedule(&next_fetch, POLL_INTERVAL);
    if (one_in(2)) {
        blind.server = &world.servers[pick(0, world.plan.musters - 1)];
        blind.since = pick(0, world.plan.heal);
        blind.until = pick(blind.since, world.plan.heal);
        trace("node %d is cut off from the services from %ld to %ld", blind.server->index, blind.since, blind.until);
    }
}

/* ---- What must hold ---- */

static bool would_be_up(const struct served *served)
{
    return served->instance != NULL && (served->status == STATUS_UP || served->reason == STATUS_BY_CHECK);
}

/* Whether the node would serve another instance of the application as UP: one that it does now, or one that is well. */
static bool has_sibling(const struct server *server, int number, bool by_condition)
{
    bool found = false;
    for (int other = number % 2; !found && other < MAX_SUBJECTS + world.plan.ballast; other += 2) {
        struct served served = served_at(server, other, NULL);
        bool well = other >= MAX_SUBJECTS || services[other].condition == WELL || served.reported != STATUS_UP;
        found = other != number && would_be_up(&served) && (by_condition ? well : served.status == STATUS_UP);
        served_release(&served);
    }
    return found;
}

/* Long ago if only Java has seen the registration. */
static mono_ms registered_at(int number, const struct served *served)
{
    const struct history *history = &histories[number];
    for (size_t i = 0; i < history->count; i++)
        if (history->operations[i].kind == OP_REGISTER &&
            history->operations[i].serial == document_serial(served->instance))
            return history->operations[i].time;
    return 0;
}

/* A node that hears from no other has only its own probes to go by. */
static bool may_be_misled(const struct server *server)
{
    mono_ms since = world.now > 3 * REPAIR_TIME ? world.now - 3 * REPAIR_TIME : 0;
    return server == blind.server && world.now >= blind.since &&
           (world.plan.musters == 1 || world.plan.topology == TOPOLOGY_BALANCER ||
            !nemesis_left_alone(server, since, world.now));
}

void health_observe(const struct server *server, const struct change *change)
{
    if (change->type != CHANGE_UNLISTED && change->cause != CAUSE_CHECK)
        changed_at = world.now;
    if (change->type == CHANGE_UNLISTED || change->served.reason != STATUS_BY_CHECK)
        return;
    int number = instance_number(change->key);
    const struct service *service = &services[number];
    if (change->cause == CAUSE_REGISTRATION)
        fail("a registration is held down by its predecessor's verdict: instance %d on node %d", number, server->index);
    if (change->cause != CAUSE_CHECK)
        return;
    totals.verdicts++;
    if (service->condition == WELL && service->unwell_at < registered_at(number, &change->served) &&
        !may_be_misled(server))
        fail("an instance that has been well since it registered is taken out: %d on node %d", number, server->index);
    if (!has_sibling(server, number, false))
        fail("a verdict has emptied an application: instance %d on node %d", number, server->index);
}

static void check_one_checker(int number)
{
    int checkers = 0;
    EACH_MUSTER(server)
        checkers += services[number].from[server->index].probed_at > world.now - LAST_PROBES;
    if (checkers != 1)
        fail("a well instance is not probed by exactly one node: %d by %d", number, checkers);
}

static void check_verdict(const struct server *server, int number, const struct served *served)
{
    bool well = services[number].condition == WELL, held = served->reason == STATUS_BY_CHECK;
    if (held && (well || !has_sibling(server, number, true)))
        fail("a verdict outlasts its cause: instance %d on node %d", number, server->index);
    if (!held && !well && has_sibling(server, number, true))
        fail("an unwell instance is served as UP: %d on node %d", number, server->index);
    if (well && world.plan.topology == TOPOLOGY_MESH)
        check_one_checker(number);
}

/* A late registration or eviction starts things anew. */
void health_check_end(void)
{
    bool settled = world.now - changed_at > 2 * LAST_PROBES;
    EACH_MUSTER(server) {
        for (int number = 0; world.plan.checks && number < world.plan.subjects; number++) {
            struct served served = served_at(server, number, NULL);
            if (settled && would_be_up(&served) && served.reported == STATUS_UP && served.reason != STATUS_BY_OVERRIDE)
                check_verdict(server, number, &served);
            served_release(&served);
        }
    }
}
