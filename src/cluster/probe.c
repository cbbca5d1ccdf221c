/* When a peer is greeted and compared with. */
#include "peer.h"

#define MAX_WAKES 16 /* in one probe interval, so that two nodes that fail each other do not spin */

void peer_schedule_sync(struct peer *peer)
{
    mono_ms now = cluster_now(peer->cluster).mono;
    struct dispatch_task task = {.id = "", .id_len = 1, .due = now, .expiry = MONO_NEVER};
    peer->cluster->options.driver->submit(peer->link, WORKER_SYNC, &task, now); /* or at the next probe */
}

void cluster_probe(struct cluster *cluster)
{
    pthread_mutex_lock(&cluster->lock);
    for (size_t i = 0; i < cluster->peer_count; i++)
        peer_schedule_sync(cluster->peers[i]);
    pthread_mutex_unlock(&cluster->lock);
}

static bool may_wake(struct cluster *cluster, uint64_t node)
{
    for (size_t i = 0; i < cluster->peer_count; i++)
        if (cluster->peers[i]->up && cluster->peers[i]->node == node)
            return false;
    mono_ms period = cluster_now(cluster).mono / cluster->options.probe_interval;
    if (period != cluster->wake_period)
        cluster->wakes = 0;
    cluster->wake_period = period;
    return cluster->wakes++ < MAX_WAKES;
}

void cluster_notice_caller(struct cluster *cluster, uint64_t node)
{
    pthread_mutex_lock(&cluster->lock);
    bool wake = node != cluster->options.node_id && may_wake(cluster, node);
    for (size_t i = 0; wake && i < cluster->peer_count; i++) {
        peer_schedule_sync(cluster->peers[i]);
        cluster->options.driver->resume(cluster->peers[i]->link, WORKER_SYNC);
    }
    pthread_mutex_unlock(&cluster->lock);
}
