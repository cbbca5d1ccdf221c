#include "network.h"

#include <stdlib.h>
#include <sys/param.h>

#include "java.h"
#include "muster/base/text.h"
#include "oracle.h"
#include "server.h"

static struct {
    enum link_state state;
    mono_ms until;
} links[MAX_SERVERS][MAX_SERVERS];

static uint64_t tickets;
static int balanced; /* connections so far */

/* A request, and then its reply. */
struct exchange {
    struct event event;
    struct caller *caller;
    uint64_t ticket;
    char path[64];
    struct call call; /* a status of 0 in the reply: the connection was refused */
    struct java_claims claims;
};

void network_begin(void)
{
    memset(links, 0, sizeof links);
    balanced = 0;
}

void network_set_link(const struct server *from, const struct server *to, enum link_state state, mono_ms until)
{
    links[from->index][to->index].state = state;
    links[from->index][to->index].until = until;
}

struct server *network_balance(void)
{
    return &world.servers[balanced++ % world.plan.servers];
}

static enum link_state state_of(const struct caller *caller)
{
    int from = caller->from->index, to = caller->to->index;
    return world.now < links[from][to].until ? links[from][to].state : LINK_GOOD;
}

/* Nothing is still under way after the heal. */
static mono_ms arrival_time(enum link_state state)
{
    mono_ms slow = state == LINK_SLOW ? world.now + pick(0, one_in(4) ? SECONDS(8) : SECONDS(2)) : world.now;
    return (state == LINK_SLOW && slow > world.plan.heal ? world.plan.heal : slow) + pick(1, 4);
}

static bool is_lost(enum link_state state, enum link_state always_lost)
{
    return state == always_lost || (state == LINK_LOSSY && one_in(3));
}

static void exchange_free(struct exchange *exchange)
{
    call_free(&exchange->call);
    free(exchange);
}

static void finish(struct caller *caller, enum err rc)
{
    network_hang_up(caller);
    caller->rc = rc;
    caller->done(caller);
}

static void deliver_reply(struct event *event)
{
    struct exchange *exchange = OWNER_OF(event, struct exchange, event);
    struct caller *caller = exchange->caller;
    if (!world.over && caller->ticket == exchange->ticket) {
        const struct call *answered = &exchange->call;
        caller->call->status = answered->status;
        buf_add(&caller->call->reply, answered->reply.data, answered->reply.len);
        oracle_note_claims(exchange->claims);
        finish(caller, answered->status != 0 ? ERR_OK : ERR_IO);
    }
    exchange_free(exchange);
}

static void serve(struct exchange *exchange, struct server *server)
{
    struct call *call = &exchange->call;
    oracle_note_claims(exchange->claims);
    exchange->claims = (struct java_claims){0};
    if (is_java(server))
        java_serve(call, &exchange->claims);
    else
        server_answer(server, call);
    trace("  %d > %d %s %.1500s => %ld %.1500s", exchange->caller->from->index, server->index, call->path,
          buf_text(&call->body), call->status, buf_text(&call->reply));
}

static void deliver_request(struct event *event)
{
    struct exchange *exchange = OWNER_OF(event, struct exchange, event);
    struct caller *caller = exchange->caller;
    enum link_state state = state_of(caller);
    if (world.over || is_lost(state, LINK_SILENT)) {
        exchange_free(exchange);
        return;
    }
    if (event->on->running && state != LINK_REFUSING)
        serve(exchange, event->on);
    if (is_lost(state, LINK_DEAF)) {
        exchange_free(exchange);
        return;
    }
    event->run = deliver_reply;
    event->on = caller->from;
    bool trickles = state == LINK_TRICKLING && exchange->call.status != 0 && caller->ticket == exchange->ticket &&
                    !text_starts_with(exchange->path, PEER_PATH_HELLO);
    event_schedule(event, trickles ? links[caller->from->index][caller->to->index].until : arrival_time(state));
    if (trickles && !is_java(caller->from))
        event_schedule(&caller->timeout, caller->deadline);
}

static void send_request(struct caller *caller, struct java_claims claims)
{
    struct exchange *exchange = malloc(sizeof *exchange);
    must(exchange != NULL);
    *exchange = (struct exchange){.event = {.run = deliver_request, .on = caller->to, .allocated = true},
                                  .caller = caller,
                                  .ticket = caller->ticket,
                                  .call.path = exchange->path,
                                  .claims = claims};
    must(memccpy(exchange->path, caller->call->path, '\0', sizeof exchange->path) != NULL);
    buf_add(&exchange->call.body, caller->call->body.data, caller->call->body.len);
    event_schedule(&exchange->event, arrival_time(state_of(caller)));
}

static void time_out(struct event *event)
{
    struct caller *caller = OWNER_OF(event, struct caller, timeout);
    trace("  %d > %d %s timed out", caller->from->index, caller->to->index, caller->call->path);
    finish(caller, ERR_TIMEOUT);
}

void network_call(struct caller *caller, struct call *call, mono_ms timeout, struct java_claims claims)
{
    totals.calls++;
    caller->call = call;
    caller->deadline = call->time_limit > 0 ? world.now + call->time_limit : MONO_NEVER;
    caller->ticket = ++tickets;
    caller->timeout = (struct event){.run = time_out, .on = caller->from};
    event_schedule(&caller->timeout, MIN(world.now + timeout, caller->deadline));
    send_request(caller, claims);
    if (state_of(caller) == LINK_SLOW && one_in(3))
        send_request(caller, claims);
}

void network_hang_up(struct caller *caller)
{
    caller->ticket = 0;
    event_cancel(&caller->timeout);
}
