/* Hellos in both directions: when a peer is greeted, who is behind its URL, and who else calls this node. */
#include "job.h"

#include <stdio.h>
#include <sys/param.h>

#define MAX_WAKES 16 /* in one probe interval, so that two nodes that fail each other do not spin */

/* How long a new URL is watched for signs of a balancer. */
#define BALANCER_WATCH MINUTES(2)

const char *peer_kind_name(enum peer_kind kind)
{
    static const char *const names[] = {"unknown", "muster", "eureka", "self"};
    return names[kind];
}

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

/* ---- Hellos from others ---- */

/* Its own place in the list, or else the one that has been quiet longest. */
static struct stranger *place_of_stranger(struct cluster *cluster, uint64_t node)
{
    struct stranger *place = cluster->strangers;
    for (struct stranger *each = place; each < cluster->strangers + MAX_STRANGERS && place->node != node; each++)
        if (each->node == node || (place->node != 0 && (each->node == 0 || each->seen_at < place->seen_at)))
            place = each;
    return place;
}

static bool is_known(const struct cluster *cluster, uint64_t node)
{
    for (size_t i = 0; i < cluster->peer_count; i++)
        if (cluster->peers[i]->up && cluster->peers[i]->node == node)
            return true;
    return node == cluster->options.node_id;
}

static bool may_wake(struct cluster *cluster, mono_ms now)
{
    mono_ms period = now / cluster->options.probe_interval;
    if (period != cluster->wake_period)
        cluster->wakes = 0;
    cluster->wake_period = period;
    return cluster->wakes++ < MAX_WAKES;
}

void cluster_notice_hello(struct cluster *cluster, uint64_t node)
{
    mono_ms now = cluster_now(cluster).mono;
    pthread_mutex_lock(&cluster->lock);
    bool known = is_known(cluster, node), wake = !known && may_wake(cluster, now);
    for (size_t i = 0; i < cluster->peer_count; i++)
        if (cluster->peers[i]->node == node)
            cluster->peers[i]->called_at = now;
    if (!known)
        *place_of_stranger(cluster, node) = (struct stranger){node, now};
    for (size_t i = 0; wake && i < cluster->peer_count; i++) {
        peer_schedule_sync(cluster->peers[i]);
        cluster->options.driver->resume(cluster->peers[i]->link, WORKER_SYNC);
    }
    pthread_mutex_unlock(&cluster->lock);
}

void peer_notice_removal(const struct peer *peer)
{
    struct cluster *cluster = peer->cluster;
    mono_ms now = cluster_now(cluster).mono;
    if (peer->kind == PEER_MUSTER)
        *place_of_stranger(cluster, peer->node) = (struct stranger){peer->node, now};
    else if (peer->kind == PEER_EUREKA)
        cluster->java_seen_at = now;
}

void cluster_notice_java_batch(struct cluster *cluster)
{
    pthread_mutex_lock(&cluster->lock);
    cluster->java_seen_at = cluster_now(cluster).mono;
    pthread_mutex_unlock(&cluster->lock);
}

/* ---- Hellos to a peer ---- */

/* A reading of the peer's clock is at least as old as its reply, so each gives a lower bound. The best one is kept,
 * less a thousandth of the time since for drift. */
static void track_clock(struct peer *peer, const struct peer_header *hello, mono_ms now)
{
    mono_ms kept = peer->offset - (now - peer->offset_at) / 1000 - 1, fresh = hello->clock - now;
    peer->offset = peer->node == hello->node && kept > fresh ? kept : fresh;
    peer->offset_at = now;
}

/* A peer that was away gets its batches again at once. One that answers every hello but refuses batches is overloaded,
 * and keeps its back-off. Only the sync worker ends a back-off, or two failing workers would wake each other for ever.
 */
static void welcome_back(const struct job *job, bool was_away)
{
    struct peer *peer = job->peer;
    if (job->role != WORKER_SYNC)
        peer_schedule_sync(peer);
    else if (was_away)
        peer->cluster->options.driver->resume(peer->link, WORKER_REPLICATION);
}

static void review_relays(struct cluster *cluster, mono_ms now)
{
    mono_ms since = now - MAX(STRANGER_MEMORY, 3 * cluster->options.probe_interval);
    bool any = false;
    for (size_t i = 0; i < cluster->peer_count; i++) {
        struct peer *peer = cluster->peers[i];
        any |= peer->relay = peer->kind == PEER_MUSTER && peer->called_at < since;
    }
    cluster->has_relays = any;
}

static void note_greeting(struct job *job, const struct peer_header *hello)
{
    struct peer *peer = job->peer;
    struct moment now = job_now(job);
    pthread_mutex_lock(&peer->cluster->lock);
    bool was_away = peer->absent || peer->kind != job->kind || peer->node != hello->node;
    bool news = was_away || !peer->up, worth_logging = !peer->up || (was_away && !job->balancer);
    if (news)
        peer->up_since = now.mono;
    struct stranger *stranger = place_of_stranger(peer->cluster, hello->node);
    if (stranger->node == hello->node && hello->node != 0) {
        peer->called_at = stranger->seen_at;
        *stranger = (struct stranger){0};
    }
    if (news || job->kind != PEER_EUREKA)
        peer->has_copy = job->kind == PEER_EUREKA || (job->kind == PEER_MUSTER && hello->ready);
    track_clock(peer, hello, now.mono);
    job->offset = peer->offset;
    job->node = peer->node = hello->node;
    job->knows_rules = peer->knows_rules = hello->protocol >= PEER_PROTOCOL_RULES;
    peer->kind = job->kind;
    peer->tried = peer->up = peer->greeted = true;
    peer->absent = false;
    review_relays(peer->cluster, now.mono);
    if (news)
        welcome_back(job, was_away);
    pthread_mutex_unlock(&peer->cluster->lock);

    if (worth_logging && job->kind == PEER_SELF)
        log_limited(&peer->cluster->peer_events, LOG_LEVEL_INFO, "%s is this node", peer->shown_url);
    else if (worth_logging)
        log_limited(&peer->cluster->peer_events, LOG_LEVEL_INFO, "peer %s is up (%s)", peer->shown_url,
                    peer_kind_name(job->kind));
}

/* A kept connection stays with one node. A balancer is usually the only URL, and shows itself on new connections. */
static bool should_reconnect(const struct job *job)
{
    struct peer *peer = job->peer;
    pthread_mutex_lock(&peer->cluster->lock);
    bool suspected = peer->cluster->peer_count == 1 && job_now(job).mono - peer->added_at < BALANCER_WATCH;
    pthread_mutex_unlock(&peer->cluster->lock);
    return job->role == WORKER_SYNC && (job->balancer || suspected);
}

enum err greet(struct job *job, struct peer_header *hello)
{
    uint64_t self = job->peer->cluster->options.node_id;
    char id[PEER_ID_SIZE], path[sizeof PEER_PATH_HELLO "?node=" + PEER_ID_SIZE];
    peer_format_id(id, self);
    snprintf(path, sizeof path, PEER_PATH_HELLO "?node=%s", id);

    struct answer answer = {0};
    job->node = 0;
    bool suspected = job->reconnect = should_reconnect(job);
    enum err rc = job_ask(job, path, NULL, 0, &answer);
    /* Two nodes that take turns at a round-robin balancer would each meet only the other. */
    if (rc == ERR_OK && suspected && !job->balancer && answer.message.header.node != self) {
        answer_close(&answer);
        answer = (struct answer){0};
        job->reconnect = true;
        rc = job_ask(job, path, NULL, 0, &answer);
    }
    *hello = answer.message.header;
    job->kind = hello->node == self ? PEER_SELF : PEER_MUSTER;
    if (answer.call.status == 404) {
        job->kind = PEER_EUREKA;
        rc = java_ping(job);
    }
    answer_close(&answer);
    if (rc == ERR_OK) {
        note_greeting(job, hello);
        return ERR_OK;
    }
    job->kind = PEER_UNKNOWN;
    if (job->result == DISPATCH_PERMANENT_ERROR)
        job->result = DISPATCH_TRANSIENT_ERROR; /* the batch that is waiting is not at fault */
    return rc;
}
