#include "steering.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "history.h"
#include "muster/base/text.h"
#include "muster/registry/rules.h"
#include "reader.h"
#include "server.h"

#define MAX_WRITES 128
#define EXPIRY_DELAY SECONDS(1)

/* The first drains. The others set a weight, and compete for it. */
static const char *const rule_names[] = {DRAIN_RULE, "light", "heavy"};
#define NAMES COUNT_OF(rule_names)

/* An acknowledged write. Its index is the rule's reason, and the weight that it sets. */
struct rule_write {
    struct operation op;
    size_t name;
    bool sets;
    const char *app;
    mono_ms lasts; /* 0: until it is removed */
};

static struct {
    struct event act;
    struct rule_write writes[MAX_WRITES];
    size_t count;
    mono_ms changed_at[MAX_SERVERS]; /* any rule on that node */
} book;

/* ---- The operator ---- */

static enum err send_write(struct server *server, const struct rule_write *wanted, const char *serial)
{
    struct write write = {.now = server_now(server), .author.origin = ORIGIN_CLIENT};
    if (!wanted->sets)
        return registry_remove_rule(server->node.registry, rule_names[wanted->name], serial, &write, NULL);
    struct rule *rule =
        rule_new(&(struct rule_fields){.name = rule_names[wanted->name],
                                       .match[RULE_APP] = wanted->app,
                                       .drains = wanted->name == 0,
                                       .metadata = {&(struct pair){"weight", serial}, wanted->name != 0},
                                       .until = wanted->lasts > 0 ? write.now.wall + wanted->lasts : 0,
                                       .reason = serial});
    must(rule != NULL && registry_set_rule(server->node.registry, rule, &write, NULL) == ERR_OK);
    rule_unref(rule);
    return ERR_OK;
}

static void act(struct event *event)
{
    if (!is_stormy() || book.count == MAX_WRITES)
        return;
    event_schedule(event, world.now + pick(1, one_in(4) ? 20 : SECONDS(12)));
    struct server *server = &world.servers[pick(0, world.plan.musters - 1)];
    if (!server->running || is_paused(server) || !cluster_is_ready(server->node.cluster))
        return;
    struct rule_write wanted = {.op = {.time = world.now, .server = server}};
    wanted.name = one_in(2) ? 0 : (size_t)pick(1, NAMES - 1);
    wanted.sets = !one_in(3);
    wanted.app = instance_key((int)pick(0, 1))->app;
    wanted.lasts = one_in(4) ? pick(SECONDS(1), SECONDS(30)) : 0;
    char serial[24];
    snprintf(serial, sizeof serial, "%zu", book.count);
    trace("node %d is asked to %s the rule %s (%s, serial %s, for %" PRId64 ")", server->index,
          wanted.sets ? "set" : "remove", rule_names[wanted.name], wanted.app, serial, wanted.lasts);
    book.writes[book.count] = wanted;
    book.count += send_write(server, &wanted, serial) == ERR_OK;
    totals.writes++;
    server_commit(server);
}

void steering_begin(void)
{
    memset(&book, 0, sizeof book);
    book.act.run = act;
    if (one_in(2))
        event_schedule(&book.act, STORM_START);
}

/* ---- The oracle ---- */

/* What a node has under one name. */
struct held {
    const struct rule_write *write; /* NULL if it has no record */
    enum rule_state state;
    struct stamp stamp;
    wall_ms until;
};

static struct held held_at(const struct server *server, size_t name)
{
    struct ruling ruling;
    if (registry_get_rule(server->node.registry, rule_names[name], &ruling) != ERR_OK)
        return (struct held){.state = RULE_REMOVED};
    const struct rule_fields *fields = &ruling.rule->fields;
    struct held held = {&book.writes[strtol(fields->reason, NULL, 10)], ruling.state, ruling.stamp, fields->until};
    rule_unref(ruling.rule);
    return held;
}

static void check_served(const struct server *server, const struct served *served)
{
    bool drained = false;
    struct held weight = {0};
    for (size_t name = 0; name < NAMES; name++) {
        struct held held = held_at(server, name);
        if (held.state != RULE_IN_FORCE || strcmp(held.write->app, served->instance->key->app) != 0)
            continue;
        drained |= name == 0;
        if (name != 0 && stamp_compare(held.stamp, weight.stamp) > 0)
            weight = held;
    }
    const char *given = pairs_find(served->instance->common->metadata, "weight");
    bool right_weight =
        weight.write == NULL ? given == NULL : given != NULL && strtol(given, NULL, 10) == weight.write - book.writes;
    bool right_status =
        drained ? served->status != STATUS_UP || served->override == STATUS_UP : served->reason != STATUS_BY_RULE;
    if (!right_weight || !right_status)
        fail("an instance is not served as the rules say: instance %s on node %d", served->instance->key->id,
             server->index);
    if (pairs_find(instance_own(served->instance)->common->metadata, "weight") != NULL)
        fail("a rule's metadata has become the instance's own: instance %s on node %d", served->instance->key->id,
             server->index);
}

void steering_observe(const struct server *server, const struct change *change)
{
    if (change->key->kind == RECORD_RULE)
        book.changed_at[server->index] = world.now;
    else if (change->type == CHANGE_REGISTERED && change->sequence == registry_head(server->node.registry))
        check_served(server, &change->served);
}

/* Whether the node may have no record of a rule that was set: something ended it, and was then forgotten. */
static bool may_have_ended(const struct rule_write *set)
{
    for (const struct rule_write *other = book.writes; other < book.writes + book.count; other++)
        if (other->name == set->name && (!other->sets || other->lasts > 0) &&
            history_may_outrank(other->op.time, &set->op))
            return true;
    return false;
}

static void check_rule(const struct server *server, size_t name)
{
    struct held held = held_at(server, name);
    for (const struct rule_write *write = book.writes; write < book.writes + book.count; write++) {
        bool explained =
            held.write != NULL ? history_may_outrank(held.write->op.time, &write->op) : may_have_ended(write);
        if (write->name == name && !explained && history_write_is_known(&write->op, server))
            fail("a change to a rule is lost: %s on node %d, changed at %" PRId64, rule_names[name], server->index,
                 write->op.time);
    }
    if (held.write == NULL)
        return;
    bool undisturbed = world.now - MAX(server->paused_until, server->stepped_at) > EXPIRY_DELAY;
    if (held.state == RULE_IN_FORCE && held.until != 0 && undisturbed &&
        server_now(server).wall > held.until + EXPIRY_DELAY)
        fail("a rule outlasts its time: %s on node %d", rule_names[name], server->index);
    if (held.state == RULE_EXPIRED &&
        (held.write->lasts == 0 || world.now < held.write->op.time + held.write->lasts - world.plan.skew))
        fail("a rule has expired early: %s on node %d", rule_names[name], server->index);
}

void steering_check_node(const struct server *server)
{
    if (book.count == 0)
        return;
    for (size_t name = 0; name < NAMES; name++)
        check_rule(server, name);
    /* The listed instances follow within the same millisecond. */
    if (world.now <= MAX(book.changed_at[server->index], server->paused_until))
        return;
    for (int number = 0; number < world.plan.subjects; number++) {
        struct served served = served_at(server, number, NULL);
        if (served.instance != NULL)
            check_served(server, &served);
        served_release(&served);
    }
}
