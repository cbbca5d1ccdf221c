/* driver.h: what the cluster needs from the world for each peer: workers, each with a queue and a connection.
 * musterd uses threads and libcurl (live_driver.h); a test can put a simulated network here. */
#pragma once
#include "muster/base/err.h"
#include "muster/dispatch/task.h"
#include "muster/transport/call.h"

enum worker_role {
    WORKER_REPLICATION, /* batches of changes and renewals */
    WORKER_SYNC,        /* single tasks: greeting, first copy, repair, auto-scaling groups */
    WORKER_QUERY,       /* single questions that someone waits for, and that repair must not hold up */
};
#define WORKER_ROLES 3

struct peer;

/* The driver's own state for one peer. */
struct peer_link;

struct driver {
    /* Starts the workers, which call peer_process. `url` outlives the link. NULL means out of resources. */
    struct peer_link *(*open)(struct driver *driver, struct peer *peer, const char *url,
                              const struct dispatch_options options[WORKER_ROLES]);
    /* Cancels the calls under way, waits for the workers, and frees the link. */
    void (*close)(struct peer_link *link);

    /* These three are as in dispatcher.h, and run under the cluster's lock. */
    enum err (*submit)(struct peer_link *link, enum worker_role role, const struct dispatch_task *task, mono_ms now);
    void (*resume)(struct peer_link *link, enum worker_role role);
    struct dispatch_stats (*stats)(struct peer_link *link, enum worker_role role);

    /* As in dispatcher.h, for the replication worker. */
    void (*flush_start)(struct peer_link *link);
    bool (*flush_wait)(struct peer_link *link, mono_ms deadline);

    /* From that worker, with no lock held. */
    enum err (*call)(struct peer_link *link, enum worker_role role, struct call *call, struct errmsg *why);
};

/* The task processor of every worker. */
enum dispatch_result peer_process(struct peer *peer, enum worker_role role, const struct dispatch_batch *batch);
