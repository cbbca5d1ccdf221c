/* exchange.h: lets an area above the cluster swap messages with each Muster peer, for state that is no record.
 * A message is written just before it is sent, and one is in flight for each peer. Thread-safe. */
#pragma once
#include "muster/cluster/cluster.h"

struct exchange_outcome {
    uint64_t node; /* that answered; behind a balancer, the next message is written for it */
    bool again;    /* another message should follow at once */
};

/* The callbacks run on a peer's worker, with no lock held. */
struct peer_exchange {
    const char *path; /* after the service URL */
    void (*write)(void *ctx, uint64_t node, struct buf *body);
    struct exchange_outcome (*read)(void *ctx, const struct buf *reply);
    void *ctx;
};

/* Call it once, before the first cluster_exchange. */
void cluster_set_exchange(struct cluster *cluster, struct peer_exchange exchange);

/* Has a message sent to each Muster peer, also to those that are down. A failed one is not repeated. */
void cluster_exchange(struct cluster *cluster);
