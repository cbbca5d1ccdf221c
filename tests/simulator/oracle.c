#include "oracle.h"

#include <inttypes.h>
#include <sys/param.h>

#include "authors.h"
#include "history.h"
#include "nemesis.h"
#include "reader.h"
#include "steering.h"

#define AGE_ERROR 100 /* ages are dated from before a message left, so a copied lease looks a little older */
#define IDLE_ROUND_BYTES 2048
#define LATE_REPORT SECONDS(10)
#define JAVA_ECHO SECONDS(30)

static struct {
    struct event comparison;
    mono_ms restored_at;            /* a node last took leases from its disk, or from Java's listing */
    mono_ms written_at, changed_at; /* anywhere: by a client or Java; by anyone */
    mono_ms holding_since[MAX_SERVERS], held_at[MAX_SERVERS]; /* of the guard */
    bool restored[MAX_SERVERS][MAX_SUBJECTS];                 /* listed from the disk, and ever since */
    mono_ms unsure_until[MAX_SERVERS][MAX_SUBJECTS];          /* the node could not tell that the lease had ended */
    /* What a client has cancelled at a node, while that is the last that the node knows. */
    struct {
        int64_t dirty;
        mono_ms at, until;
    } cancelled[MAX_SERVERS][MAX_SUBJECTS];
} seen;

#define EACH_OP(each, history)                                                                                         \
    for (const struct operation *(each) = (history)->operations; (each) < (history)->operations + (history)->count;    \
         (each)++)

static mono_ms lease_of(int number)
{
    mono_ms asked = SECONDS(lease_duration_s(number)), least = world.plan.renewal_interval * 5 / 2;
    return (asked > least ? asked : least) * world.plan.lease_multiplier;
}

/* ---- One instance on one node ---- */

/* A registration that lost to the listed one changed nothing, so it stands and falls with that one. */
static const struct operation *standing_for(const struct history *history, const struct operation *registration)
{
    EACH_OP(op, history)
        if (op->kind == OP_REGISTER && op->serial == registration->outranked_by)
            return op;
    return registration;
}

static bool may_be_cancelled(const struct history *history, const struct operation *registration)
{
    registration = standing_for(history, registration);
    EACH_OP(op, history)
        if (op->kind == OP_CANCEL && history_may_outrank(op->time, registration))
            return true;
    return history_may_outrank(history->overruled_at, registration);
}

static void check_eviction(const struct server *server, int number)
{
    EACH_OP(op, &histories[number]) {
        bool renews = op->kind == OP_REGISTER || op->kind == OP_RENEW;
        mono_ms lease = lease_of(number) - (op->server == server ? 0 : AGE_ERROR);
        if (!renews || world.now - op->time > lease)
            continue;
        if (history_renewal_is_known(op, server) ||
            (history_renewal_can_be_asked_for(op, server) && !may_be_cancelled(&histories[number], op)))
            fail("a renewing instance was evicted: instance %d on node %d, renewed at %" PRId64 " on node %d", number,
                 server->index, op->time, op->server->index);
        if (seen.restored[server->index][number] && history_renewal_was_known_at_crash(op, server))
            fail("a restored lease was cut short: instance %d on node %d, renewed at %" PRId64, number, server->index,
                 op->time);
    }
}

static void check_lease(const struct server *server, int number, const struct lease *lease)
{
    mono_ms alive_at = lease->restored ? seen.restored_at : histories[number].alive_at;
    if (world.now - lease->age > alive_at)
        fail("copying has prolonged a life: instance %d on node %d", number, server->index);
    mono_ms allowance = server->paused_until + AGE_ERROR >= alive_at ? server->paused_total + AGE_ERROR : 0;
    /* The sweep that finds the lease ended, or the guard gone, asks the peers first. */
    mono_ms due = MAX(alive_at + lease_of(number) + allowance, seen.held_at[server->index]);
    /* It has also had no chance while it was paused, before a peer's copy listed the instance, or while it took the
     * lease for a restored one. */
    mono_ms *unsure_until = &seen.unsure_until[server->index][number];
    due = MAX(due, MAX(*unsure_until, server->paused_until));
    if (lease->restored)
        *unsure_until = MAX(*unsure_until, MIN(world.now + SWEEP_INTERVAL, alive_at + lease_of(number)));
    bool all_answer = nemesis_left_alone(server, world.now - REPAIR_TIME, world.now);
    if (world.now > due + SWEEP_INTERVAL + (all_answer ? 0 : CLUSTER_LEASE_WAIT))
        fail("a dead instance is still listed: instance %d on node %d", number, server->index);
}

static bool has_ended(const struct history *history, const struct operation *cancel, int64_t serial)
{
    if (history_may_outrank(history->revived_at, cancel))
        return false;
    if (serial == cancel->serial)
        return true;
    EACH_OP(op, history)
        if (op->kind == OP_REGISTER && op->serial == serial)
            return !history_may_outrank(op->time, cancel);
    return true; /* Java's, which was taken before the cancellation */
}

static void check_not_cancelled(const struct server *server, int number, const struct served *served)
{
    const struct history *history = &histories[number];
    EACH_OP(op, history)
        if (op->kind == OP_CANCEL && has_ended(history, op, document_serial(served->instance)) &&
            history_write_is_known(op, server))
            fail("a cancelled instance is listed: instance %d on node %d, cancelled at %" PRId64, number, server->index,
                 op->time);
}

/* Whether `op`, or a write that may have won over it, leaves this override. */
static bool explains_override(const struct history *history, const struct operation *op, enum status override)
{
    if (history_may_outrank(history->overruled_at, op) ||
        (override != STATUS_UNKNOWN && history_may_outrank(history->revived_at, op)))
        return true;
    EACH_OP(other, history)
        if ((other->kind == OP_OVERRIDE || other->kind == OP_CANCEL) && other->override == override &&
            history_may_outrank(other->time, op))
            return true;
    return false;
}

static void check_nothing_lost(const struct server *server, int number, const struct served *served)
{
    const struct history *history = &histories[number];
    EACH_OP(op, history) {
        if (op->kind == OP_OVERRIDE && !explains_override(history, op, served->override) &&
            history_write_is_known(op, server))
            fail("an override is lost: instance %d on node %d has %s, not %s as set at %" PRId64, number, server->index,
                 status_name(served->override), status_name(op->override), op->time);
        if (op->kind == OP_REGISTER && served->dirty < op->dirty && !may_be_cancelled(history, op) &&
            history_write_is_known(op, server))
            fail("a registration is lost: instance %d on node %d, registered at %" PRId64, number, server->index,
                 op->time);
    }
}

static void check_listed(const struct server *server, int number, const struct served *served)
{
    check_not_cancelled(server, number, served);
    check_nothing_lost(server, number, served);
}

/* ---- One node ---- */

static void check_guard(const struct server *server)
{
    mono_ms *since = &seen.holding_since[server->index];
    bool holding = registry_stats(server->node.registry).guard.holding;
    if (!holding || *since == MONO_NEVER)
        *since = holding ? world.now : MONO_NEVER;
    if (holding && (!world.plan.guard || world.now - *since > MAX_HOLD))
        fail("the guard of node %d holds past its limit", server->index);
    if (holding)
        seen.held_at[server->index] = world.now;
}

static void check_startup(const struct server *server)
{
    mono_ms since = MAX(server->started_at, server->paused_until + 1);
    if (cluster_is_ready(server->node.cluster) || world.now < since + AGE_ERROR)
        return;
    if (world.now > server->started_at + MAX_WAIT + AGE_ERROR)
        fail("max-wait is no bound: node %d is not ready", server->index);
    if (world.plan.topology == TOPOLOGY_ALONE)
        fail("a node that is set up to be alone waits for a peer");
    mono_ms offered = world.now - REPAIR_TIME;
    EACH_MUSTER(peer)
        if (since < offered && peer->ready_at < offered && nemesis_was_steady(server, peer, offered, world.now))
            fail("no copy came from a healthy peer: node %d waits beside node %d", server->index, peer->index);
}

void oracle_check_node(const struct server *server)
{
    check_startup(server);
    check_guard(server);
    steering_check_node(server);
    for (int number = 0; number < world.plan.subjects; number++) {
        struct lease lease;
        struct served served = served_at(server, number, &lease);
        if (served.instance == NULL)
            continue;
        check_lease(server, number, &lease);
        check_listed(server, number, &served);
        served_release(&served);
    }
}

static void check_change(const struct server *server, int number, const struct change *change)
{
    if (change->type == CHANGE_REGISTERED)
        seen.unsure_until[server->index][number] = world.now + AGE_ERROR;
    if (change->type == CHANGE_EVICTED)
        check_eviction(server, number);
    if (change->type == CHANGE_EVICTED || change->type == CHANGE_CANCELLED)
        seen.restored[server->index][number] = false;
    if (change->type == CHANGE_REGISTERED && change->author.origin != ORIGIN_CLIENT)
        check_not_cancelled(server, number, &change->served);
    bool echo = change->type == CHANGE_REGISTERED && change->author.origin == ORIGIN_JAVA_PEER &&
                world.now < seen.cancelled[server->index][number].until &&
                server->wiped_at < seen.cancelled[server->index][number].at &&
                change->served.dirty <= seen.cancelled[server->index][number].dirty;
    if (echo)
        fail("Java has brought back a cancelled instance: instance %d on node %d", number, server->index);
    seen.cancelled[server->index][number].until = 0;
}

void oracle_observe(const struct server *server, const struct change *change)
{
    static const char *const types[] = {"lists", "updates", "cancels", "evicts", "notes"};
    static const char *const origins[] = {"client", "peer", "Java", "disk", "sweep"};
    trace("node %d %s %s (%s)", server->index, types[change->type], change->key->id, origins[change->author.origin]);
    seen.changed_at = world.now;
    if (change->author.origin == ORIGIN_CLIENT || change->author.origin == ORIGIN_JAVA_PEER ||
        change->cause == CAUSE_RULE_EXPIRY)
        seen.written_at = world.now;
    steering_observe(server, change);
    if (change->author.origin == ORIGIN_JAVA_PEER || change->author.origin == ORIGIN_DISK)
        seen.restored_at = world.now;
    totals.evictions += change->type == CHANGE_EVICTED;
    authors_observe(server, change);
    int number = instance_number(change->key);
    if (number >= 0 && number < MAX_SUBJECTS)
        check_change(server, number, change);
}

static bool shows(const struct request *request, const struct served *after)
{
    if (request->verb == VERB_CANCEL)
        return after->instance == NULL;
    if (request->verb == VERB_DRAIN || request->verb == VERB_RESTORE)
        return after->override == (request->verb == VERB_DRAIN ? request->status : STATUS_UNKNOWN);
    return request->verb == VERB_GROUP || (after->instance != NULL && after->dirty >= request->dirty);
}

/* A client that stops reports DOWN and cancels at once, so such a report just after a cancellation is kept out. */
static bool is_late_report(const struct request *request, const struct served *before)
{
    if (request->verb != VERB_REGISTER || request->status != STATUS_DOWN || before->instance != NULL)
        return false;
    const struct history *history = &histories[request->number];
    mono_ms since = world.now - LATE_REPORT - world.plan.skew;
    bool cancelled = history->overruled_at != HISTORY_NEVER, recent = history->overruled_at >= since;
    EACH_OP(op, history) {
        cancelled |= op->kind == OP_CANCEL;
        recent |= op->time >= since; /* what was done where the cancellation had not come yet counts too */
    }
    return cancelled && (recent || MAX(history->alive_at, seen.restored_at) >= since);
}

void oracle_check_answer(const struct server *server, const struct request *request, enum err rc,
                         const struct served *before)
{
    if (rc != ERR_OK)
        return;
    struct served after = served_at(server, request->number, NULL);
    if (!shows(request, &after) && !is_late_report(request, before))
        fail("a read does not show the write before it: instance %d on node %d", request->number, server->index);
    served_release(&after);
    if (request->verb == VERB_CANCEL) {
        seen.cancelled[server->index][request->number].dirty = before->dirty;
        seen.cancelled[server->index][request->number].at = world.now;
        seen.cancelled[server->index][request->number].until = world.now + JAVA_ECHO - world.plan.skew;
    }
}

void oracle_check_round(const struct server *server, size_t bytes)
{
    if (world.now < world.plan.repaired || world.now - seen.changed_at <= PROBE_INTERVAL + SECONDS(1))
        return;
    totals.idle_rounds++;
    /* Through a balancer, the question about leases is repeated to reach every node. */
    if (bytes > IDLE_ROUND_BYTES * (world.plan.topology == TOPOLOGY_BALANCER ? 4U : 1U))
        fail("an idle round of repair costs node %d %zu bytes", server->index, bytes);
}

/* ---- All nodes, once the storm is over ---- */

/* Verdicts take their own time, and health.c judges them. */
static struct served without_verdict(struct served served)
{
    if (served.reason == STATUS_BY_CHECK)
        served.status = STATUS_UP;
    return served;
}

static void compare_listings(const struct server *server, const struct server *other, int number)
{
    struct lease lease;
    struct served own = without_verdict(served_at(server, number, &lease)),
                  theirs = without_verdict(served_at(other, number, NULL));
    /* Each node ends a lease by its own sweep, guard and restart. */
    bool may_be_gone = own.instance == NULL || lease.restored || lease.age > lease.duration - AGE_ERROR;
    if (!served_alike(&own, &theirs) && own.instance != NULL && (theirs.instance != NULL || !may_be_gone))
        fail("nodes do not converge: %d and %d list instance %d differently", server->index, other->index, number);
    served_release(&own);
    served_release(&theirs);
}

static void compare_with_next(const struct server *server)
{
    const struct server *other = &world.servers[(server->index + 1) % world.plan.musters];
    if (is_limited(server) || is_limited(other))
        return;
    struct digests own, theirs;
    registry_digests(server->node.registry, &own);
    registry_digests(other->node.registry, &theirs);
    /* Each drops old records by its own sweep too. */
    if (world.now < RETENTION && memcmp(own.buckets, theirs.buckets, sizeof own.buckets) != 0)
        fail("nodes do not converge: %d and %d have different records", server->index, other->index);
    for (int number = 0; number < world.plan.subjects; number++)
        compare_listings(server, other, number);
}

static void compare(struct event *event)
{
    /* What Java says is not forwarded, and a full queue drops tasks: both wait for a round of repair. */
    bool by_repair = world.plan.tiny_queues || world.plan.musters < world.plan.servers;
    mono_ms transit = world.plan.topology != TOPOLOGY_MESH ? REPAIR_TIME : by_repair ? PROBE_INTERVAL : 0;
    bool settled = world.now - seen.written_at > transit + AGE_ERROR;
    event_schedule(event, world.now + (settled ? SECONDS(1) : AGE_ERROR));
    EACH_MUSTER(server) {
        if (!cluster_is_ready(server->node.cluster))
            fail("node %d is not ready", server->index);
        if (settled)
            compare_with_next(server);
    }
}

void oracle_begin(void)
{
    memset(&seen, 0, sizeof seen);
    history_begin();
    authors_begin();
    seen.comparison.run = compare;
    event_schedule(&seen.comparison, world.plan.repaired);
}

void oracle_note_start(struct server *server)
{
    if (registry_head(server->node.registry) > 0)
        seen.restored_at = world.now;
    seen.holding_since[server->index] = MONO_NEVER;
    for (int number = 0; number < world.plan.subjects; number++) {
        struct served served = served_at(server, number, NULL);
        seen.restored[server->index][number] = served.instance != NULL;
        seen.unsure_until[server->index][number] = world.now + SWEEP_INTERVAL;
        served_release(&served);
    }
}

void oracle_note_claims(struct java_claims claims)
{
    if (claims.revives != 0)
        seen.restored_at = world.now;
    for (int number = 0; number < world.plan.subjects; number++) {
        struct history *history = &histories[number];
        if (claims.revives & 1U << number)
            history->revived_at = MAX(history->revived_at, history->alive_at = world.now);
        if (claims.overrules & 1U << number)
            history->overruled_at = MAX(history->overruled_at, world.now);
    }
}
