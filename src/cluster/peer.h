/* peer.h: the state that the cluster's files share, under the lock that cluster.h describes. The cluster owns its
 * peers, and a peer outlives its workers. */
#pragma once
#include "muster/base/log.h"
#include "muster/cluster/inbound.h"
#include "muster/registry/follower.h"
#include "muster/wire/peer_message.h"

/* What a replication task owes for its instance. A Muster peer gets the whole record for any but a renewal.
 * The task that owes nothing is the sync itself. */
enum send_flag { SEND_RENEWAL = 1, SEND_CANCEL = 2, SEND_REGISTER = 4, SEND_OVERRIDE = 8 };

struct peer {
    struct cluster *cluster;
    struct peer_link *link;
    char *url, *shown_url;

    /* Guarded by the cluster's lock. */
    enum peer_kind kind;
    bool greeted;   /* nothing has failed since the last hello, so `kind` still holds */
    bool tried;     /* a first hello has ended, one way or the other */
    bool up;        /* the last exchange went well */
    bool absent;    /* the last hello failed */
    bool has_copy;  /* a Muster peer that is ready, or a Java peer not known to be empty */
    uint64_t node;  /* of a Muster peer */
    mono_ms offset; /* at most its monotonic clock minus ours */
    mono_ms offset_at;
    wall_ms last_success;
    struct errmsg last_error;
};

struct cluster {
    struct cluster_options options;
    mono_ms started;
    atomic_bool ready;
    atomic_bool has_peers;
    struct log_limit peer_events, item_problems;

    pthread_mutex_t lock; /* guards all below; the thread that sets the list may read it without */
    struct peer *peers[CLUSTER_MAX_PEERS];
    size_t peer_count;
    bool listed;      /* cluster_set_peers has succeeded */
    bool opening;     /* one thread has undertaken to set `ready` */
    bool copied;      /* from a peer, in this run */
    unsigned copying; /* a bit for each kind of peer that a first copy is coming from */
    struct follower follower;
    mono_ms wake_period;
    unsigned wakes; /* by strangers' hellos, in that period */
};

struct moment cluster_now(const struct cluster *cluster);

/* What a node says of itself in every message. */
struct peer_header cluster_header(const struct cluster *cluster);

/* The XOR of all buckets, as a hello gives it. */
uint64_t digests_fold(const struct digests *digests);

/* Logs a refusal. */
bool inbound_may_write(const struct inbound *request, const char *app);

/* ---- Callers hold the lock ---- */

void peer_enqueue(struct peer *peer, const struct key *key, enum send_flag flags, mono_ms now);
void peer_schedule_sync(struct peer *peer);

/* ---- Callers do not hold the lock ---- */

/* Between these two, what clients do is queued for the peers. */
void forward_start(struct cluster *cluster);
void forward_stop(struct cluster *cluster);

/* A hello from a node that is new or was down means that a peer is back. */
void cluster_notice_caller(struct cluster *cluster, uint64_t node);

/* Whether a first copy may come from `peer`, greeted as `kind`, now. If so, follow with startup_end_copy. */
bool startup_begin_copy(struct peer *peer, enum peer_kind kind);
void startup_end_copy(struct peer *peer, enum peer_kind kind, bool copied);

/* Opens the node if there is nothing to wait for, or else asks a peer that may have a copy. */
void startup_review(struct cluster *cluster);
