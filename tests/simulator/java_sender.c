#include "java_sender.h"

#define BATCH_DELAY 500
#define READ_TIMEOUT 200 /* Spring's */
#define WORKERS 3
#define MAX_TASKS (MAX_SUBJECTS * (WIRE_DELETE_OVERRIDE + 1))

struct task {
    enum wire_action action;
    int number;
    mono_ms expiry;
};

struct tasks {
    struct task items[MAX_TASKS];
    size_t count;
};

struct worker {
    struct caller caller;
    struct call call;
    struct tasks batch;
};

static struct outbox {
    struct event timer;
    bool timer_is_set;
    struct tasks pending;
    struct worker workers[WORKERS];
} outboxes[MAX_SERVERS];

static void set_timer(struct outbox *outbox, mono_ms delay)
{
    if (!outbox->timer_is_set)
        event_schedule(&outbox->timer, world.now + delay);
    outbox->timer_is_set = true;
}

static void put(struct tasks *tasks, struct task task)
{
    size_t place = 0;
    while (place < tasks->count &&
           (tasks->items[place].action != task.action || tasks->items[place].number != task.number))
        place++;
    tasks->items[place] = task;
    tasks->count += place == tasks->count;
}

static void enqueue(struct outbox *outbox, enum wire_action action, int number)
{
    mono_ms life = action == WIRE_REGISTER || action == WIRE_HEARTBEAT ? world.plan.renewal_interval : SECONDS(30);
    put(&outbox->pending, (struct task){action, number, world.now + life});
    set_timer(outbox, BATCH_DELAY);
}

void java_send(enum wire_action action, int number)
{
    EACH_MUSTER(peer)
        enqueue(&outboxes[peer->index], action, number);
}

static void take_result(void *ctx, const struct wire_reply_item *result)
{
    const struct worker *worker = ctx;
    const struct task *task = &worker->batch.items[result->index];
    must(result->problem == NULL);
    if (task->action == WIRE_HEARTBEAT && result->status_code == 404)
        enqueue(&outboxes[worker->caller.to->index], WIRE_REGISTER, task->number);
    else if (task->action == WIRE_HEARTBEAT && result->entity != NULL)
        java_adopt(result->entity);
}

static void retry(struct outbox *outbox, struct tasks batch, mono_ms delay)
{
    for (size_t i = 0; i < outbox->pending.count; i++)
        put(&batch, outbox->pending.items[i]);
    outbox->pending = batch;
    set_timer(outbox, delay);
}

static void finish_batch(struct caller *caller)
{
    struct worker *worker = OWNER_OF(caller, struct worker, caller);
    const struct buf *reply = &worker->call.reply;
    if (caller->rc == ERR_OK)
        must(wire_read_reply(reply->data, reply->len, worker->batch.count, NULL, take_result, worker, NULL) == ERR_OK);
    else
        retry(&outboxes[caller->to->index], worker->batch, caller->rc == ERR_TIMEOUT ? SECONDS(1) : BATCH_DELAY);
    call_free(&worker->call);
}

static void send_batch(struct worker *worker)
{
    struct java_claims claims = {0};
    worker->call = (struct call){.path = PEER_PATH_JAVA_BATCH "/"};
    wire_batch_open(&worker->call.body);
    for (const struct task *task = worker->batch.items; task < worker->batch.items + worker->batch.count; task++) {
        struct wire_batch_item item = java_item(task->action, task->number);
        wire_batch_add(&worker->call.body, &item);
        bool revives = task->action == WIRE_REGISTER || task->action == WIRE_HEARTBEAT;
        *(revives ? &claims.revives : &claims.overrules) |= 1U << task->number;
    }
    wire_batch_close(&worker->call.body);
    network_call(&worker->caller, &worker->call, READ_TIMEOUT, claims);
}

static void hand_out(struct event *event)
{
    struct outbox *outbox = OWNER_OF(event, struct outbox, timer);
    outbox->timer_is_set = false;
    struct worker *worker = outbox->workers;
    while (worker < outbox->workers + WORKERS && worker->caller.ticket != 0)
        worker++;
    if (worker == outbox->workers + WORKERS) {
        set_timer(outbox, READ_TIMEOUT);
        return;
    }
    worker->batch.count = 0;
    for (size_t i = 0; i < outbox->pending.count; i++)
        if (outbox->pending.items[i].expiry > world.now)
            put(&worker->batch, outbox->pending.items[i]);
    outbox->pending.count = 0;
    if (worker->batch.count > 0)
        send_batch(worker);
}

void java_sender_start(struct server *server)
{
    EACH_MUSTER(peer) {
        struct outbox *outbox = &outboxes[peer->index];
        *outbox = (struct outbox){.timer = {.run = hand_out, .on = server}};
        for (size_t i = 0; i < WORKERS; i++)
            outbox->workers[i].caller = (struct caller){.from = server, .to = peer, .done = finish_batch};
    }
}

void java_sender_stop(void)
{
    EACH_MUSTER(peer) {
        struct outbox *outbox = &outboxes[peer->index];
        event_cancel(&outbox->timer);
        for (size_t i = 0; i < WORKERS; i++) {
            network_hang_up(&outbox->workers[i].caller);
            call_free(&outbox->workers[i].call);
        }
    }
}
