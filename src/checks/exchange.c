/* The nodes that check together, and their messages. A request and its reply have the same form, so it is enough that
 * one of two nodes names the other. */
#include "state.h"

#include <inttypes.h>
#include <stdlib.h>

#include "muster/cluster/exchange.h"
#include "muster/wire/peer_message.h"

/* ---- Members ---- */

void member_free(struct member *member)
{
    check_plan_free(member->plan);
    findings_free(&member->findings);
    free(member);
}

static struct member *find_peer(const struct checks *checks, uint64_t node)
{
    for (size_t i = 1; i < checks->member_count; i++)
        if (checks->members[i]->node == node)
            return checks->members[i];
    return NULL;
}

static enum err add_member(struct checks *checks, uint64_t node, struct member **member, struct errmsg *why)
{
    if (checks->member_count > CLUSTER_MAX_PEERS)
        return err_set(why, ERR_FULL, "%d nodes send their findings already", CLUSTER_MAX_PEERS);
    if ((*member = calloc(1, sizeof **member)) == NULL)
        return err_nomem(why);
    (*member)->node = node;
    checks->members[checks->member_count++] = *member;
    return ERR_OK;
}

/* Silence counts only while this node runs, or a pause of its own would leave it thinking that it is alone. */
void members_expire(struct checks *checks)
{
    mono_ms now = checks->now.mono;
    bool paused = checks->ran_at != MONO_NEVER && now - checks->ran_at > 2 * CHECKS_EXCHANGE_INTERVAL;
    checks->ran_at = now;
    for (size_t i = checks->member_count - 1; i > 0; i--) {
        struct member *member = checks->members[i];
        if (paused)
            member->heard_at = now;
        if (now - member->heard_at < CHECKS_SILENCE)
            continue;
        checks->plans_changed |= member->plan != NULL;
        checks->members[i] = checks->members[--checks->member_count];
        member_free(member);
    }
    if (checks->listening_since == MONO_NEVER)
        return;
    if (paused)
        checks->listening_since = now;
    if (!checks->options.has_peers || now - checks->listening_since >= CHECKS_SILENCE) {
        checks->listening_since = MONO_NEVER;
        checks->plans_changed = true;
    }
}

/* ---- Messages ---- */

static int append(const char *bytes, size_t len, void *out)
{
    buf_add(out, bytes, len);
    return 0;
}

/* A node that is still starting claims no share of the instances. */
static void write_message(struct checks *checks, uint64_t to, struct buf *out)
{
    const struct member *own = own_member(checks), *peer = find_peer(checks, to);
    json_t *plan = cluster_is_ready(checks->options.cluster) ? plan_described(own->plan) : NULL;
    buf_printf(out, "{\"node\":\"%016" PRIx64 "\",\"to\":\"%016" PRIx64 "\",\"serial\":%lld,\"has\":%" PRIu64 ",",
               own->node, to, ++checks->serial, peer != NULL ? peer->findings.version : 0);
    findings_write(&own->findings, peer != NULL ? peer->has : 0, out);
    buf_add_text(out, ",\"plan\":");
    out->failed |=
        json_dump_callback(plan != NULL ? plan : json_null(), append, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0;
    buf_add_char(out, '}');
}

static enum err read_plan(struct checks *checks, struct member *member, json_t *described, struct errmsg *why)
{
    struct check_plan *plan = NULL;
    if (json_is_object(described) ? json_equal(described, plan_described(member->plan)) : member->plan == NULL)
        return ERR_OK;
    enum err rc = json_is_object(described) ? check_plan_new(described, &plan, why) : ERR_OK;
    if (rc != ERR_OK)
        return rc;
    check_plan_free(member->plan);
    member->plan = plan;
    checks->plans_changed = true;
    return ERR_OK;
}

static void notice_finding(void *ctx, uint64_t id)
{
    struct target *target = target_find(ctx, id);
    if (target != NULL)
        target_mark_stale(ctx, target);
}

static enum err read_message(struct checks *checks, json_t *message, struct exchange_outcome *outcome,
                             struct errmsg *why)
{
    const char *from, *to;
    json_int_t serial, has;
    uint64_t addressee;
    if (json_unpack(message, "{ss ss sI sI}", "node", &from, "to", &to, "serial", &serial, "has", &has) != 0 ||
        !peer_parse_id(from, &outcome->node) || !peer_parse_id(to, &addressee) || outcome->node == 0)
        return err_set(why, ERR_INVALID, "the message needs node, to, serial and has");
    if (outcome->node == checks->options.node_id)
        return ERR_OK;
    struct member *member = find_peer(checks, outcome->node);
    enum err rc = member != NULL ? ERR_OK : add_member(checks, outcome->node, &member, why);
    if (rc != ERR_OK || serial <= member->serial)
        return rc;

    uint64_t had = member->has, version = member->findings.version;
    member->serial = serial;
    member->heard_at = checks->now.mono;
    if (addressee == checks->options.node_id)
        member->has = (uint64_t)has;
    if ((rc = read_plan(checks, member, json_object_get(message, "plan"), why)) == ERR_OK)
        rc = findings_read(&member->findings, message, notice_finding, checks, why);
    /* Either side may have more than one message holds. Only progress earns another, so that two nodes cannot spin. */
    outcome->again = member->findings.version != version ||
                     (member->has != had && member->has < own_member(checks)->findings.version);
    return rc;
}

static enum err take_message(struct checks *checks, const char *text, size_t len, struct exchange_outcome *outcome,
                             struct errmsg *why)
{
    json_t *message;
    enum err rc = wire_json_parse(text, len, &checks->options.limits, &message, why);
    if (rc != ERR_OK)
        return rc;
    checks_lock(checks);
    rc = read_message(checks, message, outcome, why);
    json_decref(message);
    checks_unlock(checks);
    return rc;
}

static void write_for(void *ctx, uint64_t node, struct buf *out)
{
    checks_lock(ctx);
    write_message(ctx, node, out);
    checks_unlock(ctx);
}

static struct exchange_outcome take_reply(void *ctx, const struct buf *reply)
{
    struct checks *checks = ctx;
    struct exchange_outcome outcome = {0};
    struct errmsg why;
    if (take_message(checks, buf_text(reply), reply->len, &outcome, &why) != ERR_OK)
        log_limited(&checks->events, LOG_LEVEL_WARN, "a peer's findings cannot be read: %s", why.text);
    return outcome;
}

enum err checks_answer_peer(struct checks *checks, const char *body, size_t len, struct buf *reply, struct errmsg *why)
{
    struct exchange_outcome outcome = {0};
    enum err rc = take_message(checks, body, len, &outcome, why);
    if (rc == ERR_OK)
        write_for(checks, outcome.node, reply);
    return reply->failed ? err_nomem(why) : rc;
}

void exchange_begin(struct checks *checks)
{
    cluster_set_exchange(checks->options.cluster,
                         (struct peer_exchange){PEER_PATH_FINDINGS, write_for, take_reply, checks});
}

void exchange_if_due(struct checks *checks, bool at_once)
{
    uint64_t version = own_member(checks)->findings.version;
    if (!at_once && version == checks->exchanged_version &&
        checks->now.mono < checks->exchanged_at + CHECKS_EXCHANGE_INTERVAL)
        return;
    checks->exchanged_version = version;
    checks->exchanged_at = checks->now.mono;
    if (checks->active || at_once)
        cluster_exchange(checks->options.cluster);
}
