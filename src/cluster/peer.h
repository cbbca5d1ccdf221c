/* peer.h: the state that the cluster's files share, under the lock that cluster.h describes. The cluster owns its
 * peers, and a peer outlives its workers. */
#pragma once
#include "muster/base/log.h"
#include "muster/base/watermark.h"
#include "muster/cluster/exchange.h"
#include "muster/cluster/inbound.h"
#include "muster/registry/follower.h"
#include "muster/schedule/cancel.h"
#include "muster/wire/peer_message.h"

/* What a task sends. For the first four its id is a record's key, and a Muster peer gets the whole record for any but a
 * renewal. A task with no flag is a round of greeting and repair. */
enum send_flag {
    SEND_RENEWAL = 1,
    SEND_CANCEL = 2,
    SEND_REGISTER = 4,
    SEND_OVERRIDE = 8,
    SEND_ENDING_LEASES = 16,
    SEND_QUESTION = 32,
    SEND_CORRECTION = 64, /* with SEND_REGISTER: it may give way to others in a full queue */
    SEND_EXCHANGE = 128,
};

#define REMEMBERED_NODES 8

struct peer {
    struct cluster *cluster;
    struct peer_link *link;
    char *url, *shown_url;
    mono_ms added_at;
    struct cancel removal;  /* ends the reading of a long reply */
    uint64_t exchange_node; /* that last answered an exchange; the query worker's own */

    /* Guarded by the cluster's lock. */
    enum peer_kind kind;
    bool greeted;  /* nothing has failed since the last hello, so `kind` still holds */
    bool tried;    /* a first hello has ended, one way or the other */
    bool up;       /* the last exchange went well */
    bool absent;   /* the last hello failed */
    bool refused;  /* and did so at once, not by a time-out */
    bool has_copy; /* a Muster peer that is ready, or a Java peer not known to be empty */
    bool knows_rules;
    uint64_t node;  /* of a Muster peer */
    mono_ms offset; /* at most its monotonic clock minus ours */
    mono_ms offset_at, up_since;
    wall_ms last_success;
    struct errmsg last_error;
    wall_ms last_error_at, down_since;

    mono_ms called_at; /* its last hello to this node */
    bool relay;        /* it does not name this node, so it cannot ask for the renewals that come from others */

    uint64_t answerers[REMEMBERED_NODES]; /* the nodes that have answered at this URL, the latest first */
    mono_ms balancer_until;               /* the URL counts as a balancer until then */

    bool copying;             /* a first copy is coming from it */
    mono_ms copy_progress_at; /* when that last got a reply */

    mono_ms leases_confirmed;   /* it has been asked about every lease that had ended by then */
    mono_ms leases_asked_since; /* MONO_NEVER unless an answer about them is awaited */
};

#define MAX_STRANGERS 16

/* A node that names this one calls it well within this time. */
#define STRANGER_MEMORY SECONDS(60)

/* A node that has called this one or was its peer, and is not on its list. */
struct stranger {
    uint64_t node;
    mono_ms seen_at;
};

struct cluster {
    struct cluster_options options;
    mono_ms started;
    _Atomic mono_ms ready_at; /* MONO_NEVER until then */
    atomic_bool has_peers, has_relays;
    struct log_limit peer_events, item_problems;
    struct watermark queries_done;
    struct peer_exchange exchange;

    pthread_mutex_t lock; /* guards all below; the thread that sets the list may read it without */
    struct peer *peers[CLUSTER_MAX_PEERS];
    size_t peer_count;
    bool listed;  /* cluster_set_peers has succeeded */
    bool opening; /* one thread has undertaken to set `ready_at` */
    bool copied;  /* from a peer, in this run */
    struct follower follower;
    struct peer_query *queries; /* the open ones, by id */
    uint64_t last_query;
    struct stranger strangers[MAX_STRANGERS];
    mono_ms java_seen_at; /* a Java server last called, or left the list */
    mono_ms wake_period;
    unsigned wakes; /* by strangers' hellos, in that period */
};

static inline struct moment cluster_now(const struct cluster *cluster)
{
    return clock_read(cluster->options.clock);
}

/* What a node says of itself in every message. */
struct peer_header cluster_header(const struct cluster *cluster);

/* The XOR of all buckets but the rules', as a hello gives it. */
uint64_t digests_fold(const struct digests *digests);

/* Logs a refusal. */
bool inbound_may_write(const struct inbound *request, const char *app);

/* ---- Callers hold the lock ---- */

void peer_enqueue(struct peer *peer, const struct key *key, enum send_flag flags, mono_ms now);
void peer_schedule_sync(struct peer *peer);
/* A peer that is taken off the list may go on serving its callers for a while. */
void peer_notice_removal(const struct peer *peer);

static inline bool peer_is_balancer(const struct peer *peer, mono_ms now)
{
    return now < peer->balancer_until;
}

/* Whether it is known to be a Java server, or a node of the first release. */
static inline bool peer_ignores_rules(const struct peer *peer)
{
    return peer->kind == PEER_EUREKA || (peer->kind == PEER_MUSTER && !peer->knows_rules);
}

/* ---- Callers do not hold the lock ---- */

/* Between these two, what clients do is queued for the peers. */
void forward_start(struct cluster *cluster);
void forward_stop(struct cluster *cluster);

/* A hello from a node that is new or was down means that a peer is back. */
void cluster_notice_hello(struct cluster *cluster, uint64_t node);
void cluster_notice_java_batch(struct cluster *cluster);

/* Whether a first copy may come from `peer`, greeted as `kind`, now. If so, follow with startup_end_copy. */
bool startup_begin_copy(struct peer *peer, enum peer_kind kind);
void startup_end_copy(struct peer *peer, bool copied);
