/* When a starting node may serve listings, and which peer its first copy comes from. */
#include "peer.h"

#include <sys/param.h>

#include "muster/cluster/peer_query.h"

/* A Muster peer sends its copy in pages, each within milliseconds. */
#define PAGE_TIME SECONDS(1)

bool cluster_is_ready(const struct cluster *cluster)
{
    return cluster->ready_at != MONO_NEVER;
}

mono_ms cluster_ready_for(const struct cluster *cluster)
{
    return MAX(0, cluster_now(cluster).mono - cluster->ready_at);
}

/* Such a copy goes on, but no longer keeps other peers from giving theirs. A Java listing comes in one piece. */
static bool has_stalled(const struct peer *peer, mono_ms now)
{
    mono_ms allowed = peer->cluster->options.max_wait / 3;
    allowed = peer->kind == PEER_MUSTER ? MIN(allowed, PAGE_TIME) : allowed;
    return peer->copying && now - peer->copy_progress_at > allowed;
}

/* A Java listing has no stamps, ages or cancellations, and a node of the first release has no rules. */
static int worth_of_copy(const struct peer *peer)
{
    return peer->kind != PEER_MUSTER ? 0 : peer->knows_rules ? 2 : 1;
}

/* One copy comes at a time, and from the best peer, which does not wait for a worse one. */
static bool goes_before(const struct peer *other, const struct peer *peer, mono_ms now)
{
    if (has_stalled(other, now))
        return false;
    if (other->copying)
        return worth_of_copy(other) >= worth_of_copy(peer);
    bool may_yet_answer = !other->tried && now - other->added_at <= peer->cluster->options.max_wait / 3;
    bool better = worth_of_copy(other) > worth_of_copy(peer) && other->up && other->has_copy;
    return better || (may_yet_answer && peer_ignores_rules(peer));
}

static bool may_copy_from(const struct peer *peer)
{
    const struct cluster *cluster = peer->cluster;
    bool may = !cluster->copied && !peer->copying && peer->up && peer->has_copy;
    for (size_t i = 0; may && i < cluster->peer_count; i++)
        may = !goes_before(cluster->peers[i], peer, cluster_now(cluster).mono);
    return may;
}

bool startup_begin_copy(struct peer *peer, enum peer_kind kind)
{
    pthread_mutex_lock(&peer->cluster->lock);
    bool may = peer->kind == kind && may_copy_from(peer);
    if (may) {
        peer->copying = true;
        peer->copy_progress_at = cluster_now(peer->cluster).mono;
    }
    pthread_mutex_unlock(&peer->cluster->lock);
    return may;
}

void startup_end_copy(struct peer *peer, bool copied)
{
    pthread_mutex_lock(&peer->cluster->lock);
    peer->copying = false;
    peer->cluster->copied |= copied;
    pthread_mutex_unlock(&peer->cluster->lock);
}

/* The URLs of a node that is set up to be alone are leftovers, unless one leads to a node: itself, or one that hangs.
 */
static bool nobody_has_a_copy(const struct cluster *cluster)
{
    bool all_empty = true, all_refuse = cluster->options.standalone;
    for (size_t i = 0; i < cluster->peer_count; i++) {
        const struct peer *peer = cluster->peers[i];
        all_empty &= peer->up && !peer->has_copy;
        all_refuse &= peer->kind == PEER_UNKNOWN && peer->refused;
    }
    return all_empty || all_refuse;
}

/* NULL while the node has to wait. */
static const char *reason_to_open(const struct cluster *cluster)
{
    if (cluster->copied)
        return "copied from a peer";
    if (cluster->options.restored)
        return "restored from the state directory";
    if (cluster->listed && nobody_has_a_copy(cluster))
        return cluster->peer_count == 0 ? "there are no peers" : "no peer has a registry to copy";
    if (cluster_now(cluster).mono - cluster->started >= cluster->options.max_wait)
        return "no peer gave a copy within muster.startup.max-wait";
    return NULL;
}

void cluster_check_wait(struct cluster *cluster)
{
    pthread_mutex_lock(&cluster->lock);
    const char *reason = !cluster->opening ? reason_to_open(cluster) : NULL;
    bool copied = cluster->copied;
    cluster->opening |= reason != NULL;
    for (size_t i = 0; i < cluster->peer_count; i++)
        if (may_copy_from(cluster->peers[i]))
            peer_schedule_sync(cluster->peers[i]);
    pthread_mutex_unlock(&cluster->lock);
    if (reason == NULL)
        return;

    if (cluster->options.opening != NULL)
        cluster->options.opening(cluster->options.opening_ctx, copied);
    cluster->ready_at = cluster_now(cluster).mono;
    log_info("ready with %zu instances: %s", registry_stats(cluster->options.registry).listed, reason);
    cluster_probe(cluster);
}
