/* peer_query.h: one question to every Muster peer at once, for what is not replicated. Nobody blocks on it.
 * Thread-safe, but a query belongs to one thread at a time. */
#pragma once
#include "muster/base/numbers.h"
#include "muster/base/watermark.h"
#include "muster/cluster/cluster.h"

#define PEER_QUERY_TIME SECONDS(2)
#define PEER_QUERY_MAX_OPEN 4096
#define PEER_QUERY_MAX_REPLY ((size_t)8 << 20)

struct peer_query_answer {
    char *url;        /* without credentials */
    struct buf reply; /* empty if the peer could not be asked, or did not answer in time */
    mono_ms answered_at;
};

struct peer_query;

/* POSTs `body` to `path`, which must be a constant. NULL means out of memory, or that PEER_QUERY_MAX_OPEN are open. */
struct peer_query *peer_query_open(struct cluster *cluster, const char *path, const char *body);
void peer_query_close(struct peer_query *query); /* accepts NULL */

/* True once every peer has answered or failed, or PEER_QUERY_TIME has passed. Until then, wait for `*watermark` to rise
 * above `*after`, at most until `*deadline`. */
bool peer_query_is_done(struct peer_query *query, struct watermark **watermark, uint64_t *after, mono_ms *deadline);

/* One for each peer but this node. Answers that come after this call are dropped. They live as long as the query. */
const struct peer_query_answer *peer_query_answers(struct peer_query *query, size_t *count);

/* The other servers that this node knows of, whether or not it can ask them. Start from {0}. */
struct neighbours {
    struct numbers nodes; /* the ids of Muster nodes: its peers, and those that call it without being its peers */
    bool unidentified;    /* a peer has never answered, or is a balancer */
    bool java;
    bool ignore_rules;   /* one of the peers does, as in struct peer_status */
    mono_ms java_up_for; /* the shortest time for which a Java peer has been up, if one is; else MONO_NEVER */
};

/* Includes the servers off the list that were last known of within `memory`, or at least a minute, before `time`. */
void cluster_neighbours(struct cluster *cluster, mono_ms time, mono_ms memory, struct neighbours *neighbours);

/* For how long this node has served listings; 0 before it does. */
mono_ms cluster_ready_for(const struct cluster *cluster);
