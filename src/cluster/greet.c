/* The hello: who is behind a peer's URL at the moment. */
#include "talk.h"

#include <stdio.h>

/* A reading of the peer's clock is at least as old as its reply, so each gives a lower bound. The best one is kept,
 * less a thousandth of the time since for drift. */
static void track_clock(struct peer *peer, const struct peer_header *hello, mono_ms now)
{
    mono_ms kept = peer->offset - (now - peer->offset_at) / 1000 - 1, fresh = hello->clock - now;
    peer->offset = peer->node == hello->node && kept > fresh ? kept : fresh;
    peer->offset_at = now;
}

/* Only upkeep ends the other lane's back-off, or two failing lanes would spin; and only for a peer that was away, since
 * an overloaded one answers every hello. */
static void welcome_back(const struct talk *talk, bool was_away)
{
    struct peer *peer = talk->peer;
    if (talk->lane == LANE_REPLICATION)
        peer_schedule_upkeep(peer);
    else if (was_away)
        peer->cluster->options.driver->resume(peer->channel, LANE_REPLICATION);
}

static void note_greeting(struct talk *talk, const struct peer_header *hello)
{
    struct peer *peer = talk->peer;
    struct moment now = talk_now(talk);
    pthread_mutex_lock(&peer->cluster->lock);
    bool was_away = peer->absent || peer->kind != talk->kind || peer->node != hello->node;
    bool news = was_away || !peer->up;
    if (news || talk->kind != PEER_EUREKA)
        peer->has_copy = talk->kind == PEER_EUREKA || (talk->kind == PEER_MUSTER && hello->ready);
    track_clock(peer, hello, now.mono);
    talk->offset = peer->offset;
    talk->node = peer->node = hello->node;
    peer->kind = talk->kind;
    peer->tried = peer->up = peer->greeted = true;
    peer->absent = false;
    if (news)
        welcome_back(talk, was_away);
    pthread_mutex_unlock(&peer->cluster->lock);

    if (news && talk->kind == PEER_SELF)
        log_limited(&peer->cluster->peer_events, LOG_LEVEL_INFO, "%s is this node", peer->shown_url);
    else if (news)
        log_limited(&peer->cluster->peer_events, LOG_LEVEL_INFO, "peer %s is up (%s)", peer->shown_url,
                    peer_kind_name(talk->kind));
}

enum err greet(struct talk *talk, struct peer_header *hello)
{
    uint64_t self = talk->peer->cluster->options.node_id;
    char id[PEER_ID_SIZE], path[sizeof PEER_PATH_HELLO "?node=" + PEER_ID_SIZE];
    peer_format_id(id, self);
    snprintf(path, sizeof path, PEER_PATH_HELLO "?node=%s", id);

    struct answer answer = {0};
    talk->node = 0;
    enum err rc = talk_ask(talk, path, NULL, 0, &answer);
    *hello = answer.message.header;
    talk->kind = hello->node == self ? PEER_SELF : PEER_MUSTER;
    if (answer.call.status == 404) {
        talk->kind = PEER_EUREKA;
        rc = java_ping(talk);
    }
    answer_close(&answer);
    if (rc == ERR_OK) {
        note_greeting(talk, hello);
        return ERR_OK;
    }
    talk->kind = PEER_UNKNOWN;
    if (talk->verdict == DISPATCH_PERMANENT_ERROR)
        talk->verdict = DISPATCH_TRANSIENT_ERROR; /* the batch that is waiting is not at fault */
    return rc;
}
