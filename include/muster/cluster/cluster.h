/* cluster.h: this node among its peers: who they are, what is queued for them, and whether it has its first copy.
 * Time and transport are handed in. Thread-safe. One lock guards the peers; it is taken before the registry's and the
 * dispatchers', and is never held during a call to a peer. */
#pragma once
#include "muster/cluster/driver.h"
#include "muster/registry/registry.h"
#include "muster/wire/format.h"

#define CLUSTER_MAX_PEERS 64

struct cluster_options {
    struct registry *registry;
    struct clock *clock;
    struct driver *driver;
    uint64_t node_id;
    mono_ms probe_interval; /* at which the owner calls cluster_probe */
    mono_ms renewal_delay, renewal_expiry, change_expiry;
    size_t max_queued;  /* tasks for one peer */
    size_t max_message; /* bytes that a peer is expected to accept */
    struct wire_limits limits;
    mono_ms max_wait; /* for a first copy */
    bool standalone;  /* the settings say that it is alone, so it does not wait for peers that fail to answer */
    bool restored;    /* the registry has its first copy from disk */
    /* Optional. Runs once, with no lock held, just before the node opens: with a copy from a peer, or without. */
    void (*opening)(void *ctx, bool copied);
    void *opening_ctx;
};

struct cluster;

/* Borrows what the options point to. Until the first cluster_set_peers the peers are unknown, not absent.
 * NULL means out of memory. */
struct cluster *cluster_new(const struct cluster_options *options);
void cluster_free(struct cluster *cluster); /* stops the peers' workers first; accepts NULL */

/* Starts new peers and stops those that are no longer listed. The URLs end in a slash, and may include this node's.
 * After an error the old list stays. One thread at a time calls this, cluster_flush and cluster_free. */
enum err cluster_set_peers(struct cluster *cluster, const char *const *urls, size_t count, struct errmsg *why);

/* Has every peer greeted and compared with, in the background. */
void cluster_probe(struct cluster *cluster);

/* In place of registry_sweep. An instance may have renewed on a node that does not forward to this one, so the Muster
 * peers that are up are asked before it is evicted. That takes one round trip, or CLUSTER_LEASE_WAIT if one is silent.
 */
#define CLUSTER_LEASE_WAIT SECONDS(2)
void cluster_sweep(struct cluster *cluster);

/* Whether listings may be served. Takes no lock. */
bool cluster_is_ready(const struct cluster *cluster);

/* Opens the node if it was restored or `max_wait` has passed, and turns to another peer if the first copy has stalled.
 * Call it several times a second until the node is ready. */
void cluster_check_wait(struct cluster *cluster);

/* Sends what is queued for the peers that are up, until `deadline` at the latest. */
void cluster_flush(struct cluster *cluster, mono_ms deadline);

enum peer_kind { PEER_UNKNOWN, PEER_MUSTER, PEER_EUREKA, PEER_SELF };

const char *peer_kind_name(enum peer_kind kind);

struct peer_status {
    char url[512];      /* without credentials */
    char dns_name[256]; /* whose record gave the address in `url`; else "" */
    enum peer_kind kind;
    bool up;
    bool ignores_rules;       /* it is known to be a Java server, or a node of the first release */
    wall_ms last_success;     /* 0: never */
    struct errmsg last_error; /* however long ago; "" if there was none */
    wall_ms last_error_at;    /* 0: never */
    wall_ms down_since;       /* 0: it is up, or has not been tried */
    mono_ms lag;              /* how long the oldest undelivered task has waited */
    struct dispatch_stats replication;
};

/* Every peer but the node itself. The caller frees the array; NULL means out of memory. */
struct peer_status *cluster_peers(struct cluster *cluster, size_t *count);
