#include "muster/cluster/live_driver.h"

#include <stdlib.h>

#include "muster/dispatch/dispatcher.h"

struct channel {
    struct peer *peer;
    struct {
        struct dispatcher *dispatcher;
        struct transport *transport;
        struct cancel cancel;
    } lanes[LANES];
};

static enum dispatch_result process_batch(void *ctx, const struct dispatch_batch *batch)
{
    const struct channel *channel = ctx;
    return peer_process(channel->peer, LANE_REPLICATION, batch);
}

static enum dispatch_result process_single(void *ctx, const struct dispatch_task *task)
{
    const struct channel *channel = ctx;
    return peer_process(channel->peer, LANE_UPKEEP, &(struct dispatch_batch){task, 1});
}

/* Each lane's worker submits to the other, so both stop before either is freed. */
static void close_channel(struct channel *channel)
{
    for (size_t i = 0; i < LANES; i++)
        cancel_request(&channel->lanes[i].cancel);
    for (size_t i = 0; i < LANES; i++)
        if (channel->lanes[i].dispatcher != NULL)
            dispatcher_stop(channel->lanes[i].dispatcher);
    for (size_t i = 0; i < LANES; i++) {
        dispatcher_free(channel->lanes[i].dispatcher);
        transport_free(channel->lanes[i].transport);
        cancel_destroy(&channel->lanes[i].cancel);
    }
    free(channel);
}

static struct channel *open_channel(struct driver *driver, struct peer *peer, const char *url,
                                    const struct dispatch_options options[LANES])
{
    struct channel *channel = calloc(1, sizeof *channel);
    if (channel == NULL)
        return NULL;
    channel->peer = peer;
    channel->lanes[LANE_REPLICATION].dispatcher =
        dispatcher_new_batching(&system_clock, "replication", &options[LANE_REPLICATION], process_batch, channel);
    channel->lanes[LANE_UPKEEP].dispatcher =
        dispatcher_new_single(&system_clock, "upkeep", &options[LANE_UPKEEP], process_single, channel);
    bool complete = true;
    for (size_t i = 0; i < LANES; i++) {
        cancel_init(&channel->lanes[i].cancel);
        channel->lanes[i].transport = transport_new(url, &((struct live_driver *)driver)->transport);
        complete &= channel->lanes[i].transport != NULL && channel->lanes[i].dispatcher != NULL;
    }
    if (complete)
        return channel;
    close_channel(channel);
    return NULL;
}

static enum err submit(struct channel *channel, enum lane lane, const struct dispatch_task *task, mono_ms now)
{
    return dispatcher_submit(channel->lanes[lane].dispatcher, task, now);
}

static void resume(struct channel *channel, enum lane lane)
{
    dispatcher_resume(channel->lanes[lane].dispatcher);
}

static struct dispatch_stats stats(struct channel *channel, enum lane lane)
{
    return dispatcher_stats(channel->lanes[lane].dispatcher);
}

static void flush_start(struct channel *channel)
{
    dispatcher_flush_start(channel->lanes[LANE_REPLICATION].dispatcher);
}

static bool flush_wait(struct channel *channel, mono_ms deadline)
{
    return dispatcher_flush_wait(channel->lanes[LANE_REPLICATION].dispatcher, deadline);
}

static enum err make_call(struct channel *channel, enum lane lane, struct call *call, struct errmsg *why)
{
    return transport_call(channel->lanes[lane].transport, call, &channel->lanes[lane].cancel, why);
}

struct live_driver live_driver_make(struct transport_options transport)
{
    return (struct live_driver){
        .driver = {open_channel, close_channel, submit, resume, stats, flush_start, flush_wait, make_call},
        .transport = transport,
    };
}
