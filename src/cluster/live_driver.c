#include "muster/cluster/live_driver.h"

#include <stdlib.h>

#include "muster/dispatch/dispatcher.h"

struct peer_worker {
    struct peer *peer;
    enum worker_role role;
    struct dispatcher *dispatcher;
    struct transport *transport;
    struct cancel cancel;
};

struct peer_link {
    struct peer_worker workers[WORKER_ROLES];
};

static enum dispatch_result process_batch(void *ctx, const struct dispatch_batch *batch)
{
    const struct peer_worker *worker = ctx;
    return peer_process(worker->peer, worker->role, batch);
}

static enum dispatch_result process_single(void *ctx, const struct dispatch_task *task)
{
    return process_batch(ctx, &(struct dispatch_batch){task, 1});
}

/* The workers submit to each other, so all stop before any is freed. */
static void close_link(struct peer_link *link)
{
    for (size_t i = 0; i < WORKER_ROLES; i++)
        cancel_request(&link->workers[i].cancel);
    for (size_t i = 0; i < WORKER_ROLES; i++)
        if (link->workers[i].dispatcher != NULL)
            dispatcher_stop(link->workers[i].dispatcher);
    for (size_t i = 0; i < WORKER_ROLES; i++) {
        dispatcher_free(link->workers[i].dispatcher);
        transport_free(link->workers[i].transport);
        cancel_destroy(&link->workers[i].cancel);
    }
    free(link);
}

static struct peer_link *open_link(struct driver *driver, struct peer *peer, const char *url,
                                   const struct dispatch_options options[WORKER_ROLES])
{
    struct peer_link *link = calloc(1, sizeof *link);
    if (link == NULL)
        return NULL;
    static const char *const names[WORKER_ROLES] = {"replication", "sync", "query"};
    bool complete = true;
    for (enum worker_role role = 0; role < WORKER_ROLES; role++) {
        struct peer_worker *worker = &link->workers[role];
        *worker = (struct peer_worker){.peer = peer, .role = role};
        cancel_init(&worker->cancel);
        worker->transport = transport_new(url, &((struct live_driver *)driver)->transport);
        worker->dispatcher =
            role == WORKER_REPLICATION
                ? dispatcher_new_batching(&system_clock, names[role], &options[role], process_batch, worker)
                : dispatcher_new_single(&system_clock, names[role], &options[role], process_single, worker);
        complete &= worker->transport != NULL && worker->dispatcher != NULL;
    }
    if (complete)
        return link;
    close_link(link);
    return NULL;
}

static enum err submit(struct peer_link *link, enum worker_role role, const struct dispatch_task *task, mono_ms now)
{
    return dispatcher_submit(link->workers[role].dispatcher, task, now);
}

static void resume(struct peer_link *link, enum worker_role role)
{
    dispatcher_resume(link->workers[role].dispatcher);
}

static struct dispatch_stats stats(struct peer_link *link, enum worker_role role)
{
    return dispatcher_stats(link->workers[role].dispatcher);
}

static void flush_start(struct peer_link *link)
{
    dispatcher_flush_start(link->workers[WORKER_REPLICATION].dispatcher);
}

static bool flush_wait(struct peer_link *link, mono_ms deadline)
{
    return dispatcher_flush_wait(link->workers[WORKER_REPLICATION].dispatcher, deadline);
}

static enum err make_call(struct peer_link *link, enum worker_role role, struct call *call, struct errmsg *why)
{
    return transport_call(link->workers[role].transport, call, &link->workers[role].cancel, why);
}

struct live_driver live_driver_make(struct transport_options transport)
{
    return (struct live_driver){
        .driver = {open_link, close_link, submit, resume, stats, flush_start, flush_wait, make_call},
        .transport = transport,
    };
}
