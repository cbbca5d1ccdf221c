#include "muster/cluster/live_driver.h"

#include <stdlib.h>

#include "muster/dispatch/dispatcher.h"

struct peer_link {
    struct peer *peer;
    struct {
        struct dispatcher *dispatcher;
        struct transport *transport;
        struct cancel cancel;
    } workers[WORKER_ROLES];
};

static enum dispatch_result process_batch(void *ctx, const struct dispatch_batch *batch)
{
    const struct peer_link *link = ctx;
    return peer_process(link->peer, WORKER_REPLICATION, batch);
}

static enum dispatch_result process_single(void *ctx, const struct dispatch_task *task)
{
    const struct peer_link *link = ctx;
    return peer_process(link->peer, WORKER_SYNC, &(struct dispatch_batch){task, 1});
}

/* Each worker's worker submits to the other, so both stop before either is freed. */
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
    link->peer = peer;
    link->workers[WORKER_REPLICATION].dispatcher =
        dispatcher_new_batching(&system_clock, "replication", &options[WORKER_REPLICATION], process_batch, link);
    link->workers[WORKER_SYNC].dispatcher =
        dispatcher_new_single(&system_clock, "sync", &options[WORKER_SYNC], process_single, link);
    bool complete = true;
    for (size_t i = 0; i < WORKER_ROLES; i++) {
        cancel_init(&link->workers[i].cancel);
        link->workers[i].transport = transport_new(url, &((struct live_driver *)driver)->transport);
        complete &= link->workers[i].transport != NULL && link->workers[i].dispatcher != NULL;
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
