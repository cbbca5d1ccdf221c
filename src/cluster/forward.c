/* Turns what clients do into tasks for the peers, and sends what is still queued when the node stops. */
#include "peer.h"

void peer_enqueue(struct peer *peer, const struct key *key, enum send_flag flags, mono_ms now)
{
    const struct cluster_options *options = &peer->cluster->options;
    if (peer->kind == PEER_SELF || (key_is_named_rule(key) && peer_ignores_rules(peer)))
        return;
    bool renewal = flags == SEND_RENEWAL;
    struct dispatch_task task = {
        .id = key->app,
        .id_len = key->size,
        .flags = flags,
        .sheddable = renewal || (flags & SEND_CORRECTION) != 0,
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

/* A peer's renewal comes here only if it was news, so relaying cannot go round in circles. */
static void forward_renewal(void *ctx, const struct key *key, enum origin origin)
{
    struct cluster *cluster = ctx;
    if (!(origin == ORIGIN_CLIENT ? cluster->has_peers : cluster->has_relays))
        return;
    mono_ms now = cluster_now(cluster).mono;
    pthread_mutex_lock(&cluster->lock);
    for (size_t i = 0; i < cluster->peer_count; i++)
        if (origin == ORIGIN_CLIENT || cluster->peers[i]->relay)
            peer_enqueue(cluster->peers[i], key, SEND_RENEWAL, now);
    pthread_mutex_unlock(&cluster->lock);
}

static enum send_flag flag_for(enum change_cause cause)
{
    if (cause == CAUSE_CANCELLATION)
        return SEND_CANCEL;
    return cause == CAUSE_OVERRIDE || cause == CAUSE_OVERRIDE_REMOVAL ? SEND_OVERRIDE : SEND_REGISTER;
}

/* A Java server that has copied our listing keeps the statuses and metadata in it until it is told otherwise. */
static void correct_java_peers(struct cluster *cluster, const struct key *key)
{
    for (size_t i = 0; i < cluster->peer_count; i++)
        if (cluster->peers[i]->kind == PEER_EUREKA)
            peer_enqueue(cluster->peers[i], key, SEND_REGISTER | SEND_CORRECTION, cluster_now(cluster).mono);
}

static enum err forward_change(void *ctx, const struct change *change)
{
    struct cluster *cluster = ctx;
    bool steered = change->cause == CAUSE_CHECK || change->cause == CAUSE_RULE || change->cause == CAUSE_GROUP;
    if (steered && (change->served.reason == STATUS_BY_REPORT || change->served.reason == STATUS_BY_OVERRIDE))
        correct_java_peers(cluster, change->key);
    /* The first clock to reach a rule's time ends it on all nodes. */
    bool own = change->author.origin == ORIGIN_CLIENT || change->cause == CAUSE_RULE_EXPIRY;
    if (own && cluster->peer_count > 0)
        enqueue_for_all(cluster, change->key, flag_for(change->cause), cluster_now(cluster).mono);
    return ERR_OK;
}

/* Repair finds the changes that were not forwarded. */
static enum err repair_all(void *ctx)
{
    struct cluster *cluster = ctx;
    for (size_t i = 0; i < cluster->peer_count; i++)
        peer_schedule_sync(cluster->peers[i]);
    return ERR_OK;
}

void forward_start(struct cluster *cluster)
{
    cluster->follower = (struct follower){forward_change, repair_all, cluster, .lock = &cluster->lock};
    follower_start(&cluster->follower, cluster->options.registry);
    registry_set_renewal_hook(cluster->options.registry, forward_renewal, cluster);
}

void forward_stop(struct cluster *cluster)
{
    registry_set_renewal_hook(cluster->options.registry, NULL, NULL);
    follower_unsubscribe(&cluster->follower);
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
