/* The hello: who is behind a peer's URL at the moment. */
#include "job.h"

#include <stdio.h>

/* A reading of the peer's clock is at least as old as its reply, so each gives a lower bound. The best one is kept,
 * less a thousandth of the time since for drift. */
static void track_clock(struct peer *peer, const struct peer_header *hello, mono_ms now)
{
    mono_ms kept = peer->offset - (now - peer->offset_at) / 1000 - 1, fresh = hello->clock - now;
    peer->offset = peer->node == hello->node && kept > fresh ? kept : fresh;
    peer->offset_at = now;
}

/* Only sync ends the other worker's back-off, or two failing workers would spin; and only for a peer that was away,
 * since an overloaded one answers every hello. */
static void welcome_back(const struct job *job, bool was_away)
{
    struct peer *peer = job->peer;
    if (job->role == WORKER_REPLICATION)
        peer_schedule_sync(peer);
    else if (was_away)
        peer->cluster->options.driver->resume(peer->link, WORKER_REPLICATION);
}

static void note_greeting(struct job *job, const struct peer_header *hello)
{
    struct peer *peer = job->peer;
    struct moment now = job_now(job);
    pthread_mutex_lock(&peer->cluster->lock);
    bool was_away = peer->absent || peer->kind != job->kind || peer->node != hello->node;
    bool news = was_away || !peer->up;
    if (news || job->kind != PEER_EUREKA)
        peer->has_copy = job->kind == PEER_EUREKA || (job->kind == PEER_MUSTER && hello->ready);
    track_clock(peer, hello, now.mono);
    job->offset = peer->offset;
    job->node = peer->node = hello->node;
    peer->kind = job->kind;
    peer->tried = peer->up = peer->greeted = true;
    peer->absent = false;
    if (news)
        welcome_back(job, was_away);
    pthread_mutex_unlock(&peer->cluster->lock);

    if (news && job->kind == PEER_SELF)
        log_limited(&peer->cluster->peer_events, LOG_LEVEL_INFO, "%s is this node", peer->shown_url);
    else if (news)
        log_limited(&peer->cluster->peer_events, LOG_LEVEL_INFO, "peer %s is up (%s)", peer->shown_url,
                    peer_kind_name(job->kind));
}

enum err greet(struct job *job, struct peer_header *hello)
{
    uint64_t self = job->peer->cluster->options.node_id;
    char id[PEER_ID_SIZE], path[sizeof PEER_PATH_HELLO "?node=" + PEER_ID_SIZE];
    peer_format_id(id, self);
    snprintf(path, sizeof path, PEER_PATH_HELLO "?node=%s", id);

    struct answer answer = {0};
    job->node = 0;
    enum err rc = job_ask(job, path, NULL, 0, &answer);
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
