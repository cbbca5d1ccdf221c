#include "muster/cluster/peer_query.h"

#include <stdlib.h>
#include <sys/param.h>

#include "job.h"
#include "muster/base/hash.h"

struct peer_query {
    struct cluster *cluster;
    uint64_t id;
    const char *path;
    struct buf body;
    mono_ms deadline;

    /* Guarded by the cluster's lock while the query is in its table. */
    bool listed;
    size_t awaited;
    UT_hash_handle hh;
    size_t count;
    struct peer_query_answer answers[];
};

static void ask_peer(struct peer_query *query, struct peer *peer, mono_ms now)
{
    if ((query->answers[query->count].url = strdup(peer->shown_url)) == NULL) {
        query->body.failed = true;
        return;
    }
    struct question question = {query->id, query->count++};
    struct dispatch_task task = {&question, sizeof question, SEND_QUESTION, .due = now, .expiry = query->deadline};
    if (peer->kind == PEER_MUSTER && peer->up)
        query->awaited += query->cluster->options.driver->submit(peer->link, WORKER_QUERY, &task, now) == ERR_OK;
}

struct peer_query *peer_query_open(struct cluster *cluster, const char *path, const char *body)
{
    mono_ms now = cluster_now(cluster).mono;
    pthread_mutex_lock(&cluster->lock);
    bool room = HASH_COUNT(cluster->queries) < PEER_QUERY_MAX_OPEN;
    struct peer_query *query = room ? calloc(1, sizeof *query + cluster->peer_count * sizeof query->answers[0]) : NULL;
    if (query != NULL) {
        *query = (struct peer_query){cluster, ++cluster->last_query, path, .deadline = now + PEER_QUERY_TIME};
        buf_add_text(&query->body, body);
        HASH_ADD(hh, cluster->queries, id, sizeof query->id, query);
        query->listed = HASH_ADDED(hh, query);
        for (size_t i = 0; i < cluster->peer_count; i++)
            if (cluster->peers[i]->kind != PEER_SELF)
                ask_peer(query, cluster->peers[i], now);
    }
    pthread_mutex_unlock(&cluster->lock);
    if (query == NULL || (query->listed && !query->body.failed))
        return query;
    peer_query_close(query);
    return NULL;
}

bool peer_query_is_done(struct peer_query *query, struct watermark **watermark, uint64_t *after, mono_ms *deadline)
{
    struct cluster *cluster = query->cluster;
    *watermark = &cluster->queries_done;
    *deadline = query->deadline;
    pthread_mutex_lock(&cluster->lock);
    *after = watermark_value(*watermark);
    bool done = query->awaited == 0;
    pthread_mutex_unlock(&cluster->lock);
    return done || cluster_now(cluster).mono >= query->deadline;
}

const struct peer_query_answer *peer_query_answers(struct peer_query *query, size_t *count)
{
    struct cluster *cluster = query->cluster;
    pthread_mutex_lock(&cluster->lock);
    if (query->listed)
        HASH_DELETE(hh, cluster->queries, query);
    query->listed = false;
    pthread_mutex_unlock(&cluster->lock);
    *count = query->count;
    return query->answers;
}

void peer_query_close(struct peer_query *query)
{
    if (query == NULL)
        return;
    size_t count;
    peer_query_answers(query, &count);
    for (size_t i = 0; i < count; i++) {
        free(query->answers[i].url);
        buf_free(&query->answers[i].reply);
    }
    buf_free(&query->body);
    free(query);
}

/* Returns with the cluster's lock held. NULL if the query has been closed. */
static struct peer_query *lock_query(struct cluster *cluster, uint64_t id)
{
    struct peer_query *query;
    pthread_mutex_lock(&cluster->lock);
    HASH_FIND(hh, cluster->queries, &id, sizeof id, query);
    return query;
}

/* A refusal says nothing about the peer's health: an earlier release does not have the route. */
enum err peer_query_send(struct job *job, const struct question *question)
{
    struct cluster *cluster = job->peer->cluster;
    struct call call = {.method = "POST", .max_reply = PEER_QUERY_MAX_REPLY};
    struct peer_query *query = lock_query(cluster, question->query);
    if (query != NULL) {
        call.path = query->path;
        buf_add(&call.body, query->body.data, query->body.len);
    }
    pthread_mutex_unlock(&cluster->lock);

    enum err rc = call.path != NULL ? job_call(job, &call) : ERR_OK;
    if ((query = lock_query(cluster, question->query)) != NULL) {
        struct peer_query_answer *answer = &query->answers[question->answer];
        if (rc == ERR_OK) {
            *answer = (struct peer_query_answer){answer->url, call.reply, job_now(job).mono};
            call.reply = (struct buf){0};
        }
        if (--query->awaited == 0)
            watermark_raise(&cluster->queries_done, watermark_value(&cluster->queries_done) + 1);
    }
    pthread_mutex_unlock(&cluster->lock);
    call_free(&call);
    return call.status != 0 ? ERR_OK : rc;
}

void cluster_neighbours(struct cluster *cluster, mono_ms time, mono_ms memory, struct neighbours *neighbours)
{
    mono_ms now = cluster_now(cluster).mono, since = MAX(time, cluster->started) - MAX(memory, STRANGER_MEMORY);
    neighbours->java_up_for = MONO_NEVER;
    pthread_mutex_lock(&cluster->lock);
    neighbours->unidentified = !cluster->listed;
    neighbours->java = cluster->java_seen_at > since;
    for (size_t i = 0; i < cluster->peer_count; i++) {
        const struct peer *peer = cluster->peers[i];
        neighbours->unidentified |= peer->kind == PEER_UNKNOWN || peer_is_balancer(peer, now);
        neighbours->ignore_rules |= peer_ignores_rules(peer);
        neighbours->java |= peer->kind == PEER_EUREKA;
        if (peer->kind == PEER_MUSTER)
            numbers_add(&neighbours->nodes, peer->node);
        else if (peer->kind == PEER_EUREKA && peer->up)
            neighbours->java_up_for = MIN(neighbours->java_up_for, now - peer->up_since);
    }
    for (size_t i = 0; i < MAX_STRANGERS; i++)
        if (cluster->strangers[i].node != 0 && cluster->strangers[i].seen_at > since)
            numbers_add(&neighbours->nodes, cluster->strangers[i].node);
    pthread_mutex_unlock(&cluster->lock);
}
