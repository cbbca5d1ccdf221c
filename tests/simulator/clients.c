#include "clients.h"

#include "health.h"
#include "muster/base/text.h"
#include "reader.h"
#include "request.h"

/* Real clients differ in what they do with lastDirtyTimestamp. */
enum dirty_rule { RAISES_ON_404, KEEPS_ON_404, SENDS_NONE };

static struct client {
    struct event beat;
    int number;
    enum dirty_rule dirty_rule;
    int64_t dirty;
    struct server *server;
    enum status status;
    bool running, must_register, backdated;
} clients[MAX_SUBJECTS];

static struct event next_act, ballast_beat, ballast_cancel;

/* Fails over until a node answers. In the storm an answer may be lost, so that two nodes act on one request. */
static bool send_anywhere(struct client *client, enum verb verb, enum err *rc)
{
    struct request request = {verb, client->number, client->dirty_rule == SENDS_NONE ? DIRTY_ABSENT : client->dirty,
                              client->status, client->backdated};
    for (int tries = 0; tries < world.plan.servers; tries++) {
        if (request_send(client->server, &request, rc) && !(is_stormy() && one_in(20)))
            return true;
        client->server = &world.servers[(client->server->index + 1) % world.plan.servers];
    }
    return false;
}

static void raise_dirty(struct client *client)
{
    client->dirty = server_now(client->server).wall > client->dirty && !client->backdated
                        ? server_now(client->server).wall
                        : client->dirty + 1;
}

static void send_registration(struct client *client)
{
    enum err rc;
    client->must_register = !send_anywhere(client, VERB_REGISTER, &rc);
}

static void report(struct client *client, enum status status)
{
    client->status = status;
    raise_dirty(client);
    send_registration(client);
}

static void beat(struct event *event)
{
    struct client *client = OWNER_OF(event, struct client, beat);
    event_schedule(event, world.now + world.plan.renewal_interval);
    enum err rc;
    if (client->must_register) {
        send_registration(client);
    } else if (send_anywhere(client, VERB_RENEW, &rc) && rc == ERR_NOT_FOUND) {
        if (client->dirty_rule == RAISES_ON_404)
            raise_dirty(client);
        send_registration(client);
    }
}

static void move(struct client *client)
{
    client->server = pick_server();
}

static void start(struct client *client)
{
    if (client->dirty > 0 && one_in(10)) {
        client->backdated = true;
        client->dirty -= MINUTES(120);
    }
    client->running = true;
    health_note_process(client->number, true);
    move(client);
    report(client, STATUS_STARTING);
    if (one_in(2))
        move(client);
    report(client, STATUS_UP);
    event_schedule(&client->beat, world.now + pick(1, world.plan.renewal_interval));
}

static void die(struct client *client)
{
    trace("instance %d ends", client->number);
    client->running = false;
    health_note_process(client->number, false);
    event_cancel(&client->beat);
}

static void stop(struct client *client)
{
    enum err rc;
    report(client, STATUS_DOWN);
    send_anywhere(client, VERB_CANCEL, &rc);
    die(client);
}

static void change_health(struct client *client)
{
    report(client, client->status == STATUS_UP ? STATUS_DOWN : STATUS_UP);
}

static void operate(const struct client *client)
{
    static const struct request choices[] = {
        {VERB_DRAIN, .status = STATUS_OUT_OF_SERVICE},
        {VERB_DRAIN, .status = STATUS_OUT_OF_SERVICE},
        {VERB_DRAIN, .status = STATUS_DOWN},
        {VERB_RESTORE, .status = STATUS_UNKNOWN},
        {VERB_RESTORE, .status = STATUS_UP},
        {VERB_EDIT, .status = STATUS_UP},
        {VERB_EDIT, .status = STATUS_DOWN},
        {VERB_CANCEL, .status = STATUS_UNKNOWN},
        {VERB_GROUP, .status = STATUS_UP},
        {VERB_GROUP, .status = STATUS_OUT_OF_SERVICE},
    };
    struct request request = choices[pick(0, (int64_t)COUNT_OF(choices) - 1)];
    request.number = client->number;
    enum err rc;
    request_send(pick_server(), &request, &rc);
}

static void act(struct event *event)
{
    static void (*const acts[])(struct client *client) = {move, change_health, stop, die, start};
    if (!is_stormy())
        return;
    event_schedule(event, world.now + pick(1, one_in(4) ? 20 : SECONDS(5)));
    struct client *client = &clients[pick(0, world.plan.subjects - 1)];
    if (one_in(2))
        operate(client);
    else if (client->running)
        acts[pick(0, (int64_t)COUNT_OF(acts) - 1)](client);
    else if (one_in(2))
        start(client);
}

/* The ballast registers all at once, and renews once, at the heal. */
static void beat_ballast(struct event *event)
{
    if (is_stormy())
        event_schedule(event, world.plan.heal + 10);
    struct server *server = world.plan.limit > 0 ? world.servers : pick_server();
    for (int number = MAX_SUBJECTS; number < MAX_SUBJECTS + world.plan.ballast; number++) {
        enum err rc;
        if (request_send(server, &(struct request){VERB_RENEW, number, .dirty = 1}, &rc) && rc == ERR_NOT_FOUND)
            request_send(server, &(struct request){VERB_REGISTER, number, 1, .status = STATUS_UP}, &rc);
    }
}

/* Leaves room for every subject on the node that was full. */
static void cancel_ballast(struct event *event)
{
    (void)event;
    enum err rc;
    for (int i = 0; i < world.plan.subjects; i++)
        request_send(world.servers, &(struct request){VERB_CANCEL, .number = MAX_SUBJECTS + i}, &rc);
}

void clients_begin(void)
{
    for (int i = 0; i < world.plan.subjects; i++) {
        clients[i] = (struct client){.beat.run = beat, .number = i, .dirty_rule = (enum dirty_rule)pick(0, SENDS_NONE)};
        start(&clients[i]);
    }
    next_act = (struct event){.run = act};
    event_schedule(&next_act, STORM_START);
    ballast_beat = (struct event){.run = beat_ballast};
    if (world.plan.ballast)
        event_schedule(&ballast_beat, STORM_START);
    ballast_cancel = (struct event){.run = cancel_ballast};
    event_schedule(&ballast_cancel, world.plan.room);
}

static void check_running(const struct client *client, const struct server *server)
{
    struct served served = served_at(server, client->number, NULL);
    if (served.instance == NULL || (client->dirty_rule != SENDS_NONE && served.dirty < client->dirty))
        fail("a running instance is missing or out of date: instance %d on node %d", client->number, server->index);
    served_release(&served);
}

static void check_forgotten(const struct client *client, const struct server *server)
{
    const struct key *key = instance_key(client->number);
    struct replica replica = {0};
    /* An override that has overtaken its registration is kept for as long as Java's default lease. */
    if (registry_export(server->node.registry, key->app, key->id, server_now(server), &replica) == ERR_OK &&
        (replica.record.registration.instance != NULL || record_override(&replica.record) == STATUS_UNKNOWN))
        fail("a record outlasts its retention: instance %d on node %d", client->number, server->index);
    record_release(&replica.record);
}

static void check_ballast(const struct server *server)
{
    for (int i = world.plan.limit > 0 ? world.plan.subjects : 0; i < world.plan.ballast; i++)
        check_running(&(struct client){.number = MAX_SUBJECTS + i}, server);
}

void clients_check_end(void)
{
    EACH_MUSTER(server) {
        check_ballast(server);
        for (const struct client *client = clients; client < clients + world.plan.subjects; client++) {
            if (client->running)
                check_running(client, server);
            else if (world.plan.end > world.plan.heal + RETENTION)
                check_forgotten(client, server);
        }
    }
}
