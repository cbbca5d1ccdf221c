#include "lanes.h"

#include "fiber.h"
#include "muster/dispatch/queue.h"
#include "network.h"
#include "oracle.h"

#define READ_TIMEOUT SECONDS(3)

struct worker {
    struct caller caller;
    struct event wake;
    struct peer *peer;
    enum lane lane;
    struct dispatch_queue *queue;
    struct fiber *fiber;
    bool closing;
    size_t bytes; /* sent and received in this turn */
};

struct channel {
    struct worker workers[LANES];
};

static struct channel channels[MAX_NODES][MAX_NODES];

static void plan_next_turn(struct worker *worker)
{
    mono_ms due = dispatch_queue_next_work(worker->queue);
    if (due != MONO_NEVER && !worker->closing)
        event_schedule(&worker->wake, due - worker->caller.from->mono_offset);
}

static void take_turn(void *ctx)
{
    struct worker *worker = ctx;
    const struct node *node = worker->caller.from;
    const struct dispatch_batch *batch = dispatch_queue_take(worker->queue, node_now(node).mono);
    if (batch != NULL) {
        worker->bytes = 0;
        enum dispatch_result result = peer_process(worker->peer, worker->lane, batch);
        dispatch_queue_finish(worker->queue, batch, result, node_now(node).mono);
        if (worker->lane == LANE_UPKEEP && !is_java(worker->caller.to))
            oracle_check_round(node, worker->bytes);
    }
    plan_next_turn(worker);
}

static void wake(struct event *event)
{
    struct worker *worker = OWNER_OF(event, struct worker, wake);
    fiber_run(worker->fiber, take_turn, worker);
}

static void resume_call(struct caller *caller)
{
    fiber_resume(OWNER_OF(caller, struct worker, caller)->fiber);
}

static struct channel *open_channel(struct driver *driver, struct peer *peer, const char *url,
                                    const struct dispatch_options options[LANES])
{
    struct node *from = OWNER_OF(driver, struct node, driver), *to = &world.nodes[url[strlen(NODE_URL_PREFIX)] - '0'];
    struct channel *channel = &channels[from->index][to->index];
    for (enum lane lane = 0; lane < LANES; lane++) {
        struct worker *worker = &channel->workers[lane];
        *worker = (struct worker){.caller = {.from = from, .to = to, .done = resume_call},
                                  .wake = {.run = wake, .on = from},
                                  .peer = peer,
                                  .lane = lane,
                                  .queue = dispatch_queue_new(&options[lane]),
                                  .fiber = worker->fiber != NULL ? worker->fiber : fiber_new()};
        must(worker->queue != NULL);
    }
    return channel;
}

static void stop_worker(struct worker *worker)
{
    worker->closing = true;
    event_cancel(&worker->wake);
    if (worker->caller.ticket != 0) {
        network_hang_up(&worker->caller);
        worker->caller.rc = ERR_CANCELLED;
        fiber_resume(worker->fiber);
    }
}

static void close_channel(struct channel *channel)
{
    for (size_t i = 0; i < LANES; i++)
        stop_worker(&channel->workers[i]);
    for (const struct worker *worker = channel->workers; worker < channel->workers + LANES; worker++) {
        struct dispatch_stats stats = dispatch_queue_stats(worker->queue, node_now(worker->caller.from).mono);
        totals.overflows += stats.shed + stats.overflowed;
        dispatch_queue_free(worker->queue);
    }
}

static enum err submit(struct channel *channel, enum lane lane, const struct dispatch_task *task, mono_ms now)
{
    enum err rc = dispatch_queue_submit(channel->workers[lane].queue, task, now);
    plan_next_turn(&channel->workers[lane]);
    return rc;
}

static void resume(struct channel *channel, enum lane lane)
{
    dispatch_queue_resume(channel->workers[lane].queue);
    plan_next_turn(&channel->workers[lane]);
}

static enum err make_call(struct channel *channel, enum lane lane, struct call *call, struct errmsg *why)
{
    struct worker *worker = &channel->workers[lane];
    if (worker->closing)
        return err_set(why, ERR_CANCELLED, "the call was cancelled");
    network_call(&worker->caller, call, call->patience > READ_TIMEOUT ? call->patience : READ_TIMEOUT,
                 (struct hearsay){0});
    fiber_yield(worker->fiber);
    worker->bytes += call->body.len + call->reply.len;
    return worker->caller.rc == ERR_OK ? ERR_OK : err_set(why, worker->caller.rc, "no answer");
}

/* No simulated node stops in good order or reports on its peers, so flushing and statistics are left out. */
struct driver lanes_driver(void)
{
    return (struct driver){
        .open = open_channel, .close = close_channel, .submit = submit, .resume = resume, .call = make_call};
}
