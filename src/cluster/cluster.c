/* The peer list. */
#include "peer.h"

#include <stdlib.h>
#include <sys/param.h>

#include "muster/base/text.h"
#include "muster/transport/transport.h"

#define BATCH_SIZE 1000
#define MAX_SINGLE_TASKS 10000

struct peer_header cluster_header(const struct cluster *cluster)
{
    return (struct peer_header){
        .node = cluster->options.node_id, .ready = cluster_is_ready(cluster), .clock = cluster_now(cluster).mono};
}

struct cluster *cluster_new(const struct cluster_options *options)
{
    struct cluster *cluster = calloc(1, sizeof *cluster);
    if (cluster == NULL)
        return NULL;
    cluster->options = *options;
    cluster->started = cluster_now(cluster).mono;
    cluster->ready_at = MONO_NEVER;
    cluster->java_seen_at = INT64_MIN;
    cluster->queries_done = WATERMARK_INIT;
    pthread_mutex_init(&cluster->lock, NULL);
    forward_start(cluster);
    return cluster;
}

static void peer_free(struct peer *peer)
{
    cancel_request(&peer->removal);
    if (peer->link != NULL)
        peer->cluster->options.driver->close(peer->link);
    cancel_destroy(&peer->removal);
    free(peer->url);
    free(peer->shown_url);
    free(peer);
}

static struct peer *peer_new(struct cluster *cluster, const char *url, uint64_t seed)
{
    const struct cluster_options *options = &cluster->options;
    struct dispatch_backoff backoff = {
        .congestion_delay = 500, .transient_delay = 100, .ceiling = MIN(SECONDS(5), options->probe_interval)};
    const struct dispatch_options workers[WORKER_ROLES] = {
        [WORKER_REPLICATION] = {options->max_queued, BATCH_SIZE, 1, backoff, seed},
        [WORKER_SYNC] = {MAX_SINGLE_TASKS, 1, 1, backoff, ~seed},
        [WORKER_QUERY] = {MAX_SINGLE_TASKS, 1, 1, backoff, seed},
    };
    struct peer *peer = calloc(1, sizeof *peer);
    if (peer == NULL)
        return NULL;
    *peer = (struct peer){.cluster = cluster,
                          .added_at = cluster_now(cluster).mono,
                          .called_at = INT64_MIN,
                          .leases_confirmed = INT64_MIN,
                          .leases_asked_since = MONO_NEVER};
    cancel_init(&peer->removal);
    if ((peer->url = strdup(url)) != NULL && (peer->shown_url = transport_shown_url(url)) != NULL &&
        (peer->link = options->driver->open(options->driver, peer, peer->url, workers)) != NULL)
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
            peer_schedule_sync(peers[i]);
    }
    for (size_t i = 0; i < old_count; i++)
        if (find_url(peers, count, old[i]->url) == NULL)
            peer_notice_removal(old[i]);
    cluster->peer_count = count;
    cluster->has_peers = count > 0;
    cluster->listed = true;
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
    cluster_check_wait(cluster);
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
    forward_stop(cluster);
    pthread_mutex_destroy(&cluster->lock);
    free(cluster);
}

static void describe(const struct peer *peer, struct peer_status *status)
{
    text_copy(status->url, sizeof status->url, peer->shown_url);
    text_copy(status->dns_name, sizeof status->dns_name, transport_name_of(peer->url));
    status->kind = peer->kind;
    status->up = peer->up;
    status->ignores_rules = peer_ignores_rules(peer);
    status->last_success = peer->last_success;
    status->last_error = peer->last_error;
    status->last_error_at = peer->last_error_at;
    status->down_since = peer->up ? 0 : peer->down_since;
    status->replication = peer->cluster->options.driver->stats(peer->link, WORKER_REPLICATION);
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
