/* The peer list. */
#include "peer.h"

#include <stdlib.h>

#include "muster/base/text.h"
#include "muster/cluster/transport.h"

#define BATCH_SIZE 1000
#define MAX_UPKEEP_TASKS 10000
#define MAX_WAKES 16 /* in one probe interval, so that two nodes that fail each other do not spin */

const char *peer_kind_name(enum peer_kind kind)
{
    static const char *const names[] = {"unknown", "muster", "eureka", "self"};
    return names[kind];
}

struct moment cluster_now(const struct cluster *cluster)
{
    return cluster->options.clock->now(cluster->options.clock);
}

struct peer_header cluster_header(const struct cluster *cluster)
{
    return (struct peer_header){
        .node = cluster->options.node_id, .ready = cluster->ready, .clock = cluster_now(cluster).mono};
}

struct cluster *cluster_new(const struct cluster_options *options)
{
    struct cluster *cluster = calloc(1, sizeof *cluster);
    if (cluster == NULL)
        return NULL;
    cluster->options = *options;
    cluster->started = cluster_now(cluster).mono;
    cluster->forwarded = registry_head(options->registry);
    pthread_mutex_init(&cluster->lock, NULL);
    return cluster;
}

static void peer_free(struct peer *peer)
{
    if (peer->channel != NULL)
        peer->cluster->options.driver->close(peer->channel);
    free(peer->url);
    free(peer->shown_url);
    free(peer);
}

static struct peer *peer_new(struct cluster *cluster, const char *url, uint64_t seed)
{
    const struct cluster_options *options = &cluster->options;
    struct dispatch_backoff backoff = {.congestion_delay = 500, .transient_delay = 100, .ceiling = SECONDS(5)};
    if (options->probe_interval < backoff.ceiling)
        backoff.ceiling = options->probe_interval;
    const struct dispatch_options lanes[LANES] = {
        [LANE_REPLICATION] = {options->max_queued, BATCH_SIZE, 1, backoff, seed},
        [LANE_UPKEEP] = {MAX_UPKEEP_TASKS, 1, 1, backoff, ~seed},
    };
    struct peer *peer = calloc(1, sizeof *peer);
    if (peer == NULL)
        return NULL;
    peer->cluster = cluster;
    if ((peer->url = strdup(url)) != NULL && (peer->shown_url = transport_shown_url(url)) != NULL &&
        (peer->channel = options->driver->open(options->driver, peer, peer->url, lanes)) != NULL)
        return peer;
    peer_free(peer);
    return NULL;
}

static struct peer *find_url(struct peer *const *peers, size_t count, const char *url)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(peers[i]->url, url) == 0)
            return peers[i];
    return NULL;
}

static void free_all_but(struct peer **peers, size_t count, struct peer *const *kept, size_t kept_count)
{
    for (size_t i = 0; i < count; i++)
        if (find_url(kept, kept_count, peers[i]->url) == NULL)
            peer_free(peers[i]);
}

/* Workers take the lock, so those of a removed peer are stopped after it is released. */
static void swap_peers(struct cluster *cluster, struct peer *const *peers, size_t count)
{
    struct peer *old[CLUSTER_MAX_PEERS];
    pthread_mutex_lock(&cluster->lock);
    size_t old_count = cluster->peer_count;
    memcpy(old, cluster->peers, sizeof old);
    for (size_t i = 0; i < count; i++) {
        cluster->peers[i] = peers[i];
        if (find_url(old, old_count, peers[i]->url) == NULL)
            peer_schedule_upkeep(peers[i]);
    }
    cluster->peer_count = count;
    cluster->has_peers = count > 0;
    pthread_mutex_unlock(&cluster->lock);
    free_all_but(old, old_count, peers, count);
}

static void log_differences(const char *verb, struct peer *const *peers, size_t count, struct peer *const *others,
                            size_t other_count)
{
    for (size_t i = 0; i < count; i++)
        if (find_url(others, other_count, peers[i]->url) == NULL)
            log_info("%s is %s the peer list", peers[i]->shown_url, verb);
}

enum err cluster_set_peers(struct cluster *cluster, const char *const *urls, size_t count, struct errmsg *why)
{
    if (count > CLUSTER_MAX_PEERS)
        return err_set(why, ERR_TOO_LARGE, "%zu peers are listed, and the limit is %d", count, CLUSTER_MAX_PEERS);
    struct peer *peers[CLUSTER_MAX_PEERS];
    size_t made = 0;
    for (size_t i = 0; i < count; i++) {
        if (find_url(peers, made, urls[i]) != NULL)
            continue;
        struct peer *peer = find_url(cluster->peers, cluster->peer_count, urls[i]);
        if (peer == NULL && (peer = peer_new(cluster, urls[i], cluster->options.node_id + i)) == NULL) {
            free_all_but(peers, made, cluster->peers, cluster->peer_count);
            return err_set(why, ERR_NOMEM, "no memory or threads for another peer");
        }
        peers[made++] = peer;
    }
    log_differences("on", peers, made, cluster->peers, cluster->peer_count);
    log_differences("no longer on", cluster->peers, cluster->peer_count, peers, made);
    swap_peers(cluster, peers, made);

    pthread_mutex_lock(&cluster->lock);
    cluster->listed = true;
    pthread_mutex_unlock(&cluster->lock);
    startup_review(cluster);
    return ERR_OK;
}

void cluster_free(struct cluster *cluster)
{
    if (cluster == NULL)
        return;
    pthread_mutex_lock(&cluster->lock);
    cluster->opening = true; /* an empty list must not open the node now */
    pthread_mutex_unlock(&cluster->lock);
    swap_peers(cluster, NULL, 0);
    pthread_mutex_destroy(&cluster->lock);
    free(cluster);
}

void peer_schedule_upkeep(struct peer *peer)
{
    mono_ms now = cluster_now(peer->cluster).mono;
    struct dispatch_task task = {.id = "", .id_len = 1, .due = now, .expiry = MONO_NEVER};
    peer->cluster->options.driver->submit(peer->channel, LANE_UPKEEP, &task, now); /* or at the next probe */
}

void cluster_probe(struct cluster *cluster)
{
    pthread_mutex_lock(&cluster->lock);
    for (size_t i = 0; i < cluster->peer_count; i++)
        peer_schedule_upkeep(cluster->peers[i]);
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
        peer_schedule_upkeep(cluster->peers[i]);
        cluster->options.driver->resume(cluster->peers[i]->channel, LANE_UPKEEP);
    }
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
        driver->flush_start(cluster->peers[i]->channel);
    for (size_t i = 0; i < cluster->peer_count; i++) {
        struct peer *peer = cluster->peers[i];
        if (!driver->flush_wait(peer->channel, worth_flushing(peer) ? deadline : 0))
            log_warn("stopping with changes that %s has not received", peer->shown_url);
    }
}

static void describe(const struct peer *peer, struct peer_status *status)
{
    text_copy(status->url, sizeof status->url, peer->shown_url);
    status->kind = peer->kind;
    status->up = peer->up;
    status->last_success = peer->last_success;
    status->last_error = peer->last_error;
    status->replication = peer->cluster->options.driver->stats(peer->channel, LANE_REPLICATION);
    if (status->replication.oldest != MONO_NEVER)
        status->lag = cluster_now(peer->cluster).mono - status->replication.oldest;
}

struct peer_status *cluster_peers(struct cluster *cluster, size_t *count)
{
    *count = 0;
    pthread_mutex_lock(&cluster->lock);
    struct peer_status *statuses = calloc(cluster->peer_count + 1, sizeof *statuses);
    for (size_t i = 0; statuses != NULL && i < cluster->peer_count; i++)
        if (cluster->peers[i]->kind != PEER_SELF)
            describe(cluster->peers[i], &statuses[(*count)++]);
    pthread_mutex_unlock(&cluster->lock);
    return statuses;
}
