/* The task processor: what a worker does in its turn, and what the outcome says about the peer. */
#include "talk.h"

static void set_has_copy(struct peer *peer, bool has_copy)
{
    pthread_mutex_lock(&peer->cluster->lock);
    peer->has_copy = has_copy;
    pthread_mutex_unlock(&peer->cluster->lock);
}

static enum err copy_from_java(struct talk *talk)
{
    if (!startup_begin_copy(talk->peer, talk->kind))
        return ERR_OK;
    size_t instances = 0;
    enum err rc = java_first_copy(talk, &instances);
    if (rc == ERR_OK && instances == 0)
        set_has_copy(talk->peer, false);
    startup_end_copy(talk->peer, talk->kind, rc == ERR_OK && instances > 0);
    return rc;
}

/* A starting node copies from one peer at a time, and is no source for repair itself. */
static enum err compare_with_muster(struct talk *talk, const struct peer_header *hello)
{
    if (!hello->ready)
        return ERR_OK;
    if (!startup_begin_copy(talk->peer, talk->kind))
        return cluster_is_ready(talk->peer->cluster) ? repair(talk, hello) : ERR_OK;
    enum err rc = repair(talk, hello);
    startup_end_copy(talk->peer, talk->kind, rc == ERR_OK);
    return rc;
}

static enum err do_upkeep(struct talk *talk)
{
    struct peer_header hello;
    enum err rc = greet(talk, &hello);
    if (rc != ERR_OK || talk->kind == PEER_SELF)
        return rc;
    return talk->kind == PEER_MUSTER ? compare_with_muster(talk, &hello) : copy_from_java(talk);
}

/* A parcel that is refused for good must not take the rest of its batch with it: towards Java there is no repair. */
static enum err send_batch(struct talk *talk, const struct dispatch_batch *batch, parcel_fn *send_parcel)
{
    enum err refusal = ERR_OK;
    for (size_t next = 0; next < batch->count;) {
        enum err rc = send_parcel(talk, batch, &next);
        if (rc != ERR_OK && talk->verdict != DISPATCH_PERMANENT_ERROR)
            return rc;
        if (rc != ERR_OK)
            refusal = rc;
    }
    if (refusal != ERR_OK)
        talk->verdict = DISPATCH_PERMANENT_ERROR;
    return refusal;
}

static enum err do_replication(struct talk *talk, const struct dispatch_batch *batch)
{
    struct peer_header hello;
    enum err rc = talk->kind == PEER_UNKNOWN ? greet(talk, &hello) : ERR_OK;
    if (rc != ERR_OK || talk->kind == PEER_SELF)
        return rc;
    if (talk->kind == PEER_MUSTER)
        return send_batch(talk, batch, muster_send_parcel);
    return talk->lane == LANE_UPKEEP ? java_send_group(talk, batch->tasks) : send_batch(talk, batch, java_send_parcel);
}

static struct talk begin_turn(struct peer *peer, enum lane lane)
{
    struct talk talk = {.peer = peer, .registry = peer->cluster->options.registry, .lane = lane};
    talk.verdict = DISPATCH_TRANSIENT_ERROR;
    pthread_mutex_lock(&peer->cluster->lock);
    talk.kind = peer->greeted ? peer->kind : PEER_UNKNOWN;
    talk.node = peer->node;
    talk.offset = peer->offset;
    pthread_mutex_unlock(&peer->cluster->lock);
    return talk;
}

static void note_failure(const struct talk *talk)
{
    struct peer *peer = talk->peer;
    pthread_mutex_lock(&peer->cluster->lock);
    bool news = peer->up || !peer->tried;
    peer->tried = true;
    peer->up = peer->greeted = false;
    peer->absent |= talk->kind == PEER_UNKNOWN;
    peer->last_error = talk->why;
    /* A URL that led here once may lead to a real peer next. */
    if (peer->kind == PEER_SELF)
        peer->kind = PEER_UNKNOWN;
    pthread_mutex_unlock(&peer->cluster->lock);
    if (news)
        log_limited(&peer->cluster->peer_events, LOG_LEVEL_WARN, "peer %s is down: %s", peer->shown_url,
                    talk->why.text);
}

enum dispatch_result peer_process(struct peer *peer, enum lane lane, const struct dispatch_batch *batch)
{
    struct talk talk = begin_turn(peer, lane);
    bool upkeep = batch->tasks[0].owed == 0;
    enum err rc = upkeep ? do_upkeep(&talk) : do_replication(&talk, batch);
    if (rc == ERR_CANCELLED)
        return DISPATCH_TRANSIENT_ERROR;
    if (rc != ERR_OK)
        note_failure(&talk);
    if (upkeep)
        startup_review(peer->cluster);
    if (rc == ERR_OK)
        return DISPATCH_SUCCESS;
    /* Dropping upkeep would gain nothing, and it must back off like any other failure. */
    return upkeep && talk.verdict == DISPATCH_PERMANENT_ERROR ? DISPATCH_TRANSIENT_ERROR : talk.verdict;
}
