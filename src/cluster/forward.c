/* Turns what clients do into tasks for the peers, and sees the last of them off. */
#include "peer.h"

#include "muster/base/text.h"

void peer_enqueue(struct peer *peer, const struct key *key, enum send_flag flags, mono_ms now)
{
    const struct cluster_options *options = &peer->cluster->options;
    if (peer->kind == PEER_SELF)
        return;
    bool renewal = flags == SEND_RENEWAL;
    struct dispatch_task task = {
        .id = key->app,
        .id_len = key->size,
        .flags = flags,
        .sheddable = renewal,
        .due = renewal ? now + options->renewal_delay : now,
        .expiry = now + (renewal ? options->renewal_delay + options->renewal_expiry : options->change_expiry),
    };
    /* A task lost for want of memory is made good by repair, or by a Java peer's 404. */
    options->driver->submit(peer->link, key_is_group(key) ? WORKER_SYNC : WORKER_REPLICATION, &task, now);
}

static void enqueue_for_all(struct cluster *cluster, const struct key *key, enum send_flag flags, mono_ms now)
{
    for (size_t i = 0; i < cluster->peer_count; i++)
        peer_enqueue(cluster->peers[i], key, flags, now);
}

void cluster_forward_renewal(struct cluster *cluster, const struct key *key)
{
    if (!cluster->has_peers)
        return;
    mono_ms now = cluster_now(cluster).mono;
    pthread_mutex_lock(&cluster->lock);
    enqueue_for_all(cluster, key, SEND_RENEWAL, now);
    pthread_mutex_unlock(&cluster->lock);
}

static enum send_flag flag_for(enum change_cause cause)
{
    if (cause == CAUSE_CANCELLATION)
        return SEND_CANCEL;
    return cause == CAUSE_OVERRIDE || cause == CAUSE_OVERRIDE_REMOVAL ? SEND_OVERRIDE : SEND_REGISTER;
}

/* Every writer comes through here, so the log cannot run far ahead. If it has, repair finds what was missed. */
static void skip_to_head(struct cluster *cluster)
{
    cluster->forwarded = registry_head(cluster->options.registry);
    for (size_t i = 0; i < cluster->peer_count; i++)
        peer_schedule_sync(cluster->peers[i]);
}

static void forward_some(struct cluster *cluster)
{
    struct change changes[32];
    size_t count;
    if (cluster->peer_count == 0 || registry_read_changes(cluster->options.registry, cluster->forwarded, changes,
                                                          COUNT_OF(changes), &count) != ERR_OK) {
        skip_to_head(cluster);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (changes[i].author.origin == ORIGIN_CLIENT)
            enqueue_for_all(cluster, changes[i].key, flag_for(changes[i].cause), cluster_now(cluster).mono);
        change_release(&changes[i]);
    }
    cluster->forwarded += count;
}

void cluster_forward_changes(struct cluster *cluster)
{
    uint64_t head = registry_head(cluster->options.registry);
    pthread_mutex_lock(&cluster->lock);
    while (cluster->forwarded < head)
        forward_some(cluster);
    pthread_mutex_unlock(&cluster->lock);
}

static bool worth_flushing(struct peer *peer)
{
    pthread_mutex_lock(&peer->cluster->lock);
    bool worth = peer->up || !peer->tried;
    pthread_mutex_unlock(&peer->cluster->lock);
    return worth;
}

void cluster_flush(struct cluster *cluster, mono_ms deadline)
{
    const struct driver *driver = cluster->options.driver;
    for (size_t i = 0; i < cluster->peer_count; i++)
        driver->flush_start(cluster->peers[i]->link);
    for (size_t i = 0; i < cluster->peer_count; i++) {
        struct peer *peer = cluster->peers[i];
        if (!driver->flush_wait(peer->link, worth_flushing(peer) ? deadline : 0))
            log_warn("stopping with changes that %s has not received", peer->shown_url);
    }
}
