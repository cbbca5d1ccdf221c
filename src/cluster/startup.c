/* When a starting node may serve listings, and which peer its first copy comes from. */
#include "peer.h"

bool cluster_is_ready(const struct cluster *cluster)
{
    return cluster->ready;
}

static bool is_copying(const struct cluster *cluster, enum peer_kind kind)
{
    return cluster->copying & 1U << kind;
}

/* A Java listing has no stamps, ages or cancellations, so it is the last choice. It may also hang for long, so a Muster
 * peer does not wait for it. */
static bool may_copy_from(const struct peer *peer)
{
    const struct cluster *cluster = peer->cluster;
    bool busy = is_copying(cluster, PEER_MUSTER) || is_copying(cluster, peer->kind);
    if (cluster->copied || busy || !peer->up || !peer->has_copy)
        return false;
    for (size_t i = 0; peer->kind == PEER_EUREKA && i < cluster->peer_count; i++) {
        const struct peer *other = cluster->peers[i];
        if (!other->tried || (other->kind == PEER_MUSTER && other->up && other->has_copy))
            return false;
    }
    return true;
}

bool startup_begin_copy(struct peer *peer, enum peer_kind kind)
{
    pthread_mutex_lock(&peer->cluster->lock);
    bool may = peer->kind == kind && may_copy_from(peer);
    if (may)
        peer->cluster->copying |= 1U << kind;
    pthread_mutex_unlock(&peer->cluster->lock);
    return may;
}

void startup_end_copy(struct peer *peer, enum peer_kind kind, bool copied)
{
    pthread_mutex_lock(&peer->cluster->lock);
    peer->cluster->copying &= ~(1U << kind);
    peer->cluster->copied |= copied;
    pthread_mutex_unlock(&peer->cluster->lock);
}

static bool nobody_has_a_copy(const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->peer_count; i++)
        if (!cluster->peers[i]->up || cluster->peers[i]->has_copy)
            return false;
    return true;
}

/* NULL while the node has to wait. A Muster peer's copy that is under way is awaited: its pages come soon or fail. */
static const char *reason_to_open(const struct cluster *cluster)
{
    if (cluster->copied)
        return "copied from a peer";
    if (cluster->options.restored)
        return "restored from the state directory";
    if (cluster->listed && nobody_has_a_copy(cluster))
        return cluster->peer_count == 0 ? "there are no peers" : "no peer has a registry to copy";
    if (!is_copying(cluster, PEER_MUSTER) && cluster_now(cluster).mono - cluster->started >= cluster->options.max_wait)
        return "no peer gave a copy within muster.startup.max-wait";
    return NULL;
}

void cluster_check_wait(struct cluster *cluster)
{
    pthread_mutex_lock(&cluster->lock);
    const char *reason = !cluster->opening ? reason_to_open(cluster) : NULL;
    bool copied = cluster->copied;
    cluster->opening |= reason != NULL;
    pthread_mutex_unlock(&cluster->lock);
    if (reason == NULL)
        return;
    if (cluster->options.opening != NULL)
        cluster->options.opening(cluster->options.opening_ctx, copied);
    cluster->ready = true;
    log_info("ready with %zu instances: %s", registry_stats(cluster->options.registry).listed, reason);
    cluster_probe(cluster);
}

void startup_review(struct cluster *cluster)
{
    cluster_check_wait(cluster);
    pthread_mutex_lock(&cluster->lock);
    for (size_t i = 0; i < cluster->peer_count; i++)
        if (may_copy_from(cluster->peers[i]))
            peer_schedule_sync(cluster->peers[i]);
    pthread_mutex_unlock(&cluster->lock);
}
