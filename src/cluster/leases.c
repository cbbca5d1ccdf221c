/* Asks peers about leases: in each round of repair, and before an eviction. */
#include "job.h"

#include <sys/param.h>

/* Each try may reach another node behind a balancer. */
#define ASKS_IF_BALANCER 8

struct lease_request {
    struct job *job;
    struct peer_builder builder;
    size_t count;
    mono_ms dated;
    enum err rc;
};

static void send_request(struct lease_request *request)
{
    struct job *job = request->job;
    struct answer answer = {0};
    request->count = 0;
    request->rc = job_ask(job, PEER_PATH_LEASES, &request->builder, request->dated, &answer);
    for (size_t i = 0; request->rc == ERR_OK && i < peer_message_lease_count(&answer.message); i++) {
        struct peer_lease lease = peer_message_lease(&answer.message, i);
        struct write write = job_write(job, ORIGIN_MUSTER_PEER);
        registry_merge_lease(job->registry, lease.app, lease.id, lease.ages, answer.asked_at, &write);
    }
    answer_close(&answer);
}

static void add_lease(void *ctx, const struct replica *replica)
{
    struct lease_request *request = ctx;
    if (request->rc != ERR_OK)
        return;
    peer_builder_add_lease(&request->builder, replica->record.key, replica->ages);
    if (++request->count == PEER_MAX_LEASES || peer_builder_size(&request->builder) >= job_message_budget(request->job))
        send_request(request);
}

static enum err ask_once(struct job *job, enum doubt doubt)
{
    struct moment now = job_now(job);
    struct lease_request request = {.job = job, .dated = now.mono};
    registry_visit_doubtful(job->registry, doubt, now, add_lease, &request);
    if (request.count > 0)
        send_request(&request);
    return request.rc;
}

enum err leases_ask(struct job *job, enum doubt doubt)
{
    enum err rc = ask_once(job, doubt);
    for (unsigned i = 1; rc == ERR_OK && job->balancer && i < ASKS_IF_BALANCER; i++) {
        job->node = 0;
        job->reconnect = true;
        rc = ask_once(job, doubt);
    }
    return rc;
}

/* Callers hold the cluster's lock. */
static bool is_worth_asking(const struct peer *peer)
{
    return !peer->tried || (peer->kind == PEER_MUSTER && peer->up);
}

/* Evicts the leases that had ended when each peer was last asked. */
static void evict_confirmed(struct cluster *cluster)
{
    struct moment now = cluster_now(cluster);
    mono_ms confirmed = now.mono;
    pthread_mutex_lock(&cluster->lock);
    for (size_t i = 0; i < cluster->peer_count; i++) {
        const struct peer *peer = cluster->peers[i];
        if (is_worth_asking(peer) && peer->leases_asked_since > now.mono - CLUSTER_LEASE_WAIT)
            confirmed = MIN(confirmed, peer->leases_confirmed);
    }
    pthread_mutex_unlock(&cluster->lock);
    registry_evict(cluster->options.registry, confirmed, now);
}

enum err leases_confirm(struct job *job)
{
    struct peer *peer = job->peer;
    struct peer_header hello;
    mono_ms asked_at = job_now(job).mono;
    enum err rc = job->kind == PEER_UNKNOWN ? greet(job, &hello) : ERR_OK;
    if (rc == ERR_OK && job->kind == PEER_MUSTER)
        rc = leases_ask(job, DOUBT_ENDING);
    if (rc == ERR_CANCELLED)
        return rc;

    pthread_mutex_lock(&peer->cluster->lock);
    peer->leases_confirmed = asked_at;
    peer->leases_asked_since = MONO_NEVER;
    pthread_mutex_unlock(&peer->cluster->lock);
    evict_confirmed(peer->cluster);
    return rc;
}

void cluster_sweep(struct cluster *cluster)
{
    struct moment now = cluster_now(cluster);
    if (!registry_review(cluster->options.registry, now))
        return;
    struct dispatch_task task = {"", 1, SEND_ENDING_LEASES, .due = now.mono, .expiry = MONO_NEVER};
    pthread_mutex_lock(&cluster->lock);
    for (size_t i = 0; i < cluster->peer_count; i++) {
        struct peer *peer = cluster->peers[i];
        if (!is_worth_asking(peer))
            continue;
        peer->leases_asked_since = MIN(peer->leases_asked_since, now.mono);
        cluster->options.driver->submit(peer->link, WORKER_QUERY, &task, now.mono); /* or at the next sweep */
    }
    pthread_mutex_unlock(&cluster->lock);
    evict_confirmed(cluster);
}
