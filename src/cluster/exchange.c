#include "muster/cluster/exchange.h"

#include "job.h"

#define MAX_REPLY ((size_t)4 << 20)

void cluster_set_exchange(struct cluster *cluster, struct peer_exchange exchange)
{
    cluster->exchange = exchange;
}

static void submit(struct peer *peer, mono_ms now)
{
    struct dispatch_task task = {"exchange", sizeof "exchange", SEND_EXCHANGE, .due = now, .expiry = MONO_NEVER};
    peer->cluster->options.driver->submit(peer->link, WORKER_QUERY, &task, now); /* or with the next */
}

void cluster_exchange(struct cluster *cluster)
{
    mono_ms now = cluster_now(cluster).mono;
    pthread_mutex_lock(&cluster->lock);
    for (size_t i = 0; i < cluster->peer_count; i++)
        if (cluster->peers[i]->kind == PEER_MUSTER && cluster->peers[i]->knows_rules)
            submit(cluster->peers[i], now);
    pthread_mutex_unlock(&cluster->lock);
}

enum err exchange_send(struct job *job)
{
    struct peer *peer = job->peer;
    const struct peer_exchange *exchange = &peer->cluster->exchange;
    struct call call = {.method = "POST", .path = exchange->path, .max_reply = MAX_REPLY};
    job->reconnect = peer->exchange_node == peer->cluster->options.node_id; /* through a balancer */
    exchange->write(exchange->ctx, peer->exchange_node, &call.body);
    enum err rc = job_call(job, &call);
    if (rc == ERR_OK) {
        struct exchange_outcome outcome = exchange->read(exchange->ctx, &call.reply);
        pthread_mutex_lock(&peer->cluster->lock);
        if (outcome.again)
            submit(peer, job_now(job).mono);
        pthread_mutex_unlock(&peer->cluster->lock);
        peer->exchange_node = outcome.node;
    } else if (call.status != 0) {
        log_limited(&peer->cluster->item_problems, LOG_LEVEL_WARN, "%s: %s", peer->shown_url, job->why.text);
    }
    call_free(&call);
    return call.status != 0 ? ERR_OK : rc; /* a refusal says nothing about the peer's health */
}
