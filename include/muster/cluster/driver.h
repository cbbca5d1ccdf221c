/* driver.h: what the cluster needs from the world for each peer: two queues, each with a worker and a connection.
 * musterd uses threads and libcurl (live_driver.h); a test can put a simulated network here. */
#pragma once
#include "muster/base/err.h"
#include "muster/cluster/call.h"
#include "muster/dispatch/task.h"

enum lane {
    LANE_REPLICATION, /* batches of changes and renewals */
    LANE_UPKEEP,      /* single tasks: greeting, first copy, repair, auto-scaling groups */
};
#define LANES 2

struct peer;

/* The driver's own state for one peer. */
struct channel;

struct driver {
    /* Starts the lanes, whose workers call peer_process. `url` outlives the channel. NULL means out of resources. */
    struct channel *(*open)(struct driver *driver, struct peer *peer, const char *url,
                            const struct dispatch_options options[LANES]);
    /* Cancels the calls under way, waits for the workers, and frees the channel. */
    void (*close)(struct channel *channel);

    /* These three are as in dispatcher.h, and run under the cluster's lock. */
    enum err (*submit)(struct channel *channel, enum lane lane, const struct dispatch_task *task, mono_ms now);
    void (*resume)(struct channel *channel, enum lane lane);
    struct dispatch_stats (*stats)(struct channel *channel, enum lane lane);

    /* As in dispatcher.h, for the replication lane. */
    void (*flush_start)(struct channel *channel);
    bool (*flush_wait)(struct channel *channel, mono_ms deadline);

    /* From the lane's worker, with no lock held. */
    enum err (*call)(struct channel *channel, enum lane lane, struct call *call, struct errmsg *why);
};

/* The task processor of both lanes. */
enum dispatch_result peer_process(struct peer *peer, enum lane lane, const struct dispatch_batch *batch);
