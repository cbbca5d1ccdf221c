#include "history.h"

#include <sys/param.h>

#include "nemesis.h"
#include "reader.h"

#define CHANGE_TRANSIT 50      /* "peers show it within milliseconds" */
#define RENEWAL_TRANSIT 1200   /* a renewal waits for its batch, and a Java server's may need two exchanges */
#define COMMIT_TIME SECONDS(2) /* until a peer's change is on the disk */
#define STAMP_CREEP 20         /* writes within one millisecond raise stamps above the clock */

struct history histories[MAX_SUBJECTS];

void history_begin(void)
{
    for (struct history *history = histories; history < histories + MAX_SUBJECTS; history++) {
        history->count = 0;
        history->alive_at = history->revived_at = history->overruled_at = HISTORY_NEVER;
    }
}

static void add(int number, const struct server *server, struct operation op)
{
    struct history *history = &histories[number];
    must(history->count < MAX_OPS);
    op.time = world.now;
    op.server = server;
    history->operations[history->count++] = op;
    if (!is_java(server) && (op.kind == OP_REGISTER || op.kind == OP_RENEW))
        history->alive_at = world.now;
}

static int64_t highest_dirty(const struct history *history)
{
    int64_t highest = 0;
    for (const struct operation *op = history->operations; op < history->operations + history->count; op++)
        highest = op->dirty > highest ? op->dirty : highest;
    return highest;
}

static void add_registration(const struct server *server, const struct request *request, const struct served *before,
                             const struct served *given)
{
    struct history *history = &histories[request->number];
    struct served after = served_at(server, request->number, NULL);
    if (after.instance == NULL)
        return; /* a late report of DOWN, which a cancellation has kept out */
    bool outranked = request->dirty != DIRTY_ABSENT && before->instance != NULL && before->dirty > request->dirty;
    if (before->instance == NULL && (request->backdated || after.dirty < highest_dirty(history)))
        history->overruled_at = MAX(history->overruled_at, world.now);
    add(request->number, server,
        (struct operation){OP_REGISTER, .dirty = request->dirty != DIRTY_ABSENT ? request->dirty : after.dirty,
                           .serial = document_serial(given->instance),
                           .outranked_by = outranked ? document_serial(after.instance) : 0});
    served_release(&after);
}

void history_add_answer(const struct server *server, const struct request *request, enum err rc,
                        const struct served *before, const struct served *given)
{
    enum verb verb = request->verb;
    if (verb == VERB_REGISTER)
        add_registration(server, request, before, given);
    else if (verb == VERB_RENEW && before->instance != NULL)
        add(request->number, server, (struct operation){.kind = OP_RENEW});
    else if (verb == VERB_CANCEL)
        add(request->number, server,
            (struct operation){OP_CANCEL, .override = STATUS_UNKNOWN,
                               .serial = before->instance != NULL ? document_serial(before->instance) : 0});
    else if ((verb == VERB_DRAIN || verb == VERB_RESTORE) && rc == ERR_OK)
        add(request->number, server,
            (struct operation){OP_OVERRIDE, .override = verb == VERB_DRAIN ? request->status : STATUS_UNKNOWN});
}

void history_add_java_renewal(const struct server *server, int number)
{
    add(number, server, (struct operation){.kind = OP_RENEW});
}

void history_add_future_stamp(int number)
{
    histories[number].revived_at = histories[number].overruled_at = world.plan.end;
}

bool history_may_outrank(mono_ms time, const struct operation *op)
{
    return time >= op->time - world.plan.skew - STAMP_CREEP;
}

/* Whether it had reached the node by `when`, sent by the one that took it. Back-off ends within the repair time. */
static bool was_pushed(const struct operation *op, const struct server *server, mono_ms transit, mono_ms when)
{
    mono_ms safe = op->time + transit + COMMIT_TIME;
    if (op->server == server)
        return op->time <= when;
    return !world.plan.tiny_queues && !is_limited(server) && op->time + transit <= when &&
           nemesis_was_steady(op->server, server, op->time - REPAIR_TIME, safe);
}

static bool could_compare(const struct server *server, const struct server *peer, mono_ms since)
{
    return peer != server && !is_limited(server) && peer->running && server->ready_at < since &&
           peer->ready_at < since && nemesis_was_steady(server, peer, since, world.now);
}

bool history_write_is_known(const struct operation *op, const struct server *server)
{
    if (server->wiped_at < op->time && was_pushed(op, server, CHANGE_TRANSIT, world.now))
        return true;
    mono_ms since = world.now - REPAIR_TIME;
    EACH_MUSTER(peer)
        if (peer->wiped_at < op->time && was_pushed(op, peer, CHANGE_TRANSIT, since) &&
            could_compare(server, peer, since))
            return true;
    return false;
}

/* Heartbeats are not on the disk, so no crash may come between. */
bool history_renewal_is_known(const struct operation *op, const struct server *server)
{
    return server->crashed_at < op->time && was_pushed(op, server, RENEWAL_TRANSIT, world.now);
}

bool history_renewal_can_be_asked_for(const struct operation *op, const struct server *server)
{
    /* The node asks its peers just before it evicts. If one is silent, the others' answers grow old while it waits. */
    mono_ms asked = world.now - CHANGE_TRANSIT;
    if (!nemesis_left_alone(server, world.now - REPAIR_TIME, world.now))
        asked -= CLUSTER_LEASE_WAIT + SWEEP_INTERVAL;
    EACH_MUSTER(peer)
        if (peer->crashed_at < op->time && was_pushed(op, peer, RENEWAL_TRANSIT, asked) &&
            could_compare(server, peer, asked - REPAIR_TIME))
            return true;
    return false;
}

bool history_renewal_was_known_at_crash(const struct operation *op, const struct server *server)
{
    /* A clock that steps far ahead makes the crash look long ago. */
    bool misled = world.plan.skew > STORE_COMMIT_TIMEOUT && server->stepped_at > server->crashed_at - RETENTION / 8;
    return !misled && server->wiped_at < op->time && was_pushed(op, server, RENEWAL_TRANSIT, server->crashed_at);
}
