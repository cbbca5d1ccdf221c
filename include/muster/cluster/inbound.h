/* inbound.h: answers peers' requests. Thread-safe.
 * Each call appends the JSON reply to `out`, or fails with ERR_INVALID, ERR_TOO_LARGE, ERR_FULL or ERR_NOMEM. One bad
 * item does not keep the others of its message from being applied. */
#pragma once
#include "muster/cluster/cluster.h"

/* Paths after the service URL. */
#define PEER_PATH_HELLO "peerreplication/muster/hello"
#define PEER_PATH_CHANGES "peerreplication/muster/changes"
#define PEER_PATH_DIGESTS "peerreplication/muster/digests"
#define PEER_PATH_RECORDS "peerreplication/muster/records"
#define PEER_PATH_LEASES "peerreplication/muster/leases"
#define PEER_PATH_JAVA_BATCH "peerreplication/batch"

struct inbound {
    struct cluster *cluster;
    const char *body;
    size_t len;
    const char *sender;   /* the `node` parameter of a hello, or NULL */
    struct author author; /* its origin is ignored */
    /* Optional: whether the sender's login covers an application. */
    bool (*may_write)(const void *ctx, const char *app);
    const void *ctx;
};

typedef enum err inbound_fn(const struct inbound *request, struct buf *out, struct errmsg *why);

inbound_fn inbound_hello, inbound_changes, inbound_digests, inbound_records, inbound_leases, inbound_java_batch;
