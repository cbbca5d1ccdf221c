#include "workers.h"

#include "fiber.h"
#include "muster/dispatch/queue.h"
#include "network.h"
#include "oracle.h"

#define READ_TIMEOUT SECONDS(3)

struct worker {
    struct caller caller;
    struct event wake;
    struct peer *peer;
    enum worker_role role;
    struct dispatch_queue *queue;
    struct fiber *fiber;
    bool closing;
    bool balanced, connected; /* a balancer chooses `caller.to` for each new connection */
    size_t bytes;             /* sent and received for this batch */
};

struct peer_link {
    struct worker workers[WORKER_ROLES];
};

static struct peer_link links[MAX_SERVERS][MAX_SERVERS];

static void schedule_wake(struct worker *worker)
{
    mono_ms due = dispatch_queue_next_work(worker->queue);
    if (due != MONO_NEVER && !worker->closing)
        event_schedule(&worker->wake, due - worker->caller.from->mono_offset);
}

static void process_batch(void *ctx)
{
    struct worker *worker = ctx;
    const struct server *server = worker->caller.from;
    const struct dispatch_batch *batch = dispatch_queue_take(worker->queue, server_now(server).mono);
    if (batch != NULL) {
        worker->bytes = 0;
        enum dispatch_result result = peer_process(worker->peer, worker->role, batch);
        dispatch_queue_finish(worker->queue, batch, result, server_now(server).mono);
        if (worker->role == WORKER_SYNC && !is_java(worker->caller.to))
            oracle_check_round(server, worker->bytes);
    }
    schedule_wake(worker);
}

static void wake(struct event *event)
{
    struct worker *worker = OWNER_OF(event, struct worker, wake);
    fiber_run(worker->fiber, process_batch, worker);
}

static void resume_call(struct caller *caller)
{
    fiber_resume(OWNER_OF(caller, struct worker, caller)->fiber);
}

static struct peer_link *open_link(struct driver *driver, struct peer *peer, const char *url,
                                   const struct dispatch_options options[WORKER_ROLES])
{
    bool balanced = strcmp(url, BALANCER_URL) == 0;
    struct server *from = OWNER_OF(driver, struct server, driver);
    struct server *to = balanced ? from : &world.servers[url[strlen(NODE_URL_PREFIX)] - '0'];
    struct peer_link *link = &links[from->index][to->index];
    for (enum worker_role role = 0; role < WORKER_ROLES; role++) {
        struct worker *worker = &link->workers[role];
        *worker = (struct worker){.caller = {.from = from, .to = to, .done = resume_call},
                                  .wake = {.run = wake, .on = from},
                                  .peer = peer,
                                  .role = role,
                                  .balanced = balanced,
                                  .queue = dispatch_queue_new(&options[role]),
                                  .fiber = worker->fiber != NULL ? worker->fiber : fiber_new()};
        must(worker->queue != NULL);
    }
    return link;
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

static void close_link(struct peer_link *link)
{
    for (size_t i = 0; i < WORKER_ROLES; i++)
        stop_worker(&link->workers[i]);
    for (const struct worker *worker = link->workers; worker < link->workers + WORKER_ROLES; worker++) {
        struct dispatch_stats stats = dispatch_queue_stats(worker->queue, server_now(worker->caller.from).mono);
        totals.overflows += stats.shed + stats.overflowed;
        dispatch_queue_free(worker->queue);
    }
}

static enum err submit(struct peer_link *link, enum worker_role role, const struct dispatch_task *task, mono_ms now)
{
    enum err rc = dispatch_queue_submit(link->workers[role].queue, task, now);
    schedule_wake(&link->workers[role]);
    return rc;
}

static void resume(struct peer_link *link, enum worker_role role)
{
    dispatch_queue_resume(link->workers[role].queue);
    schedule_wake(&link->workers[role]);
}

static enum err make_call(struct peer_link *link, enum worker_role role, struct call *call, struct errmsg *why)
{
    struct worker *worker = &link->workers[role];
    if (worker->closing)
        return err_set(why, ERR_CANCELLED, "the call was cancelled");
    if (worker->balanced && (call->new_connection || !worker->connected))
        worker->caller.to = network_balance();
    network_call(&worker->caller, call, call->read_timeout > READ_TIMEOUT ? call->read_timeout : READ_TIMEOUT,
                 (struct java_claims){0});
    fiber_yield(worker->fiber);
    worker->connected = worker->caller.rc == ERR_OK;
    worker->bytes += call->body.len + call->reply.len;
    return worker->caller.rc == ERR_OK ? ERR_OK : err_set(why, worker->caller.rc, "no answer");
}

/* No simulated node stops in good order or reports on its peers, so flushing and statistics are left out. */
struct driver workers_driver(void)
{
    return (struct driver){
        .open = open_link, .close = close_link, .submit = submit, .resume = resume, .call = make_call};
}
