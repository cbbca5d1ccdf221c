/* One request to a peer, and what its status means for the batch. */
#include "talk.h"

#include <sys/param.h>

#define MESSAGE_BUDGET ((size_t)1 << 20)
#define MIN_REPLY_BOUND ((size_t)16 << 20)
#define FIRST_PATIENCE SECONDS(5)

struct moment talk_now(const struct talk *talk)
{
    return cluster_now(talk->peer->cluster);
}

struct write talk_write(const struct talk *talk, enum origin origin)
{
    return (struct write){.now = talk_now(talk), .author.origin = origin};
}

void talk_owe(struct talk *talk, const struct key *key, enum owed owed)
{
    mono_ms now = talk_now(talk).mono;
    pthread_mutex_lock(&talk->peer->cluster->lock);
    peer_owe(talk->peer, key, owed, now);
    pthread_mutex_unlock(&talk->peer->cluster->lock);
}

size_t talk_message_budget(const struct talk *talk)
{
    return MIN(talk->peer->cluster->options.max_message / 4, MESSAGE_BUDGET);
}

enum err talk_export(const struct talk *talk, const struct dispatch_task *task, struct moment now,
                     struct replica *replica)
{
    const char *app = task->id;
    return registry_export(talk->registry, app, app + strlen(app) + 1, now, replica);
}

/* Wrong credentials and server errors pass, so only a message that can never be accepted is dropped. */
static enum dispatch_result verdict_on(long status)
{
    if (status == 429 || status == 503)
        return DISPATCH_CONGESTION;
    return status == 400 || status == 413 || status == 507 ? DISPATCH_PERMANENT_ERROR : DISPATCH_TRANSIENT_ERROR;
}

static const char *hint_for(long status)
{
    if (status == 401 || status == 403)
        return ": the URL needs the name and password of a user with the role peer";
    return status == 404 ? ": is this a registry's service URL?" : "";
}

static enum err refuse(struct talk *talk, const struct call *call)
{
    talk->verdict = verdict_on(call->status);
    const char *hint = hint_for(call->status);
    bool quote = *hint == '\0' && call->reply.len > 0;
    return err_set(&talk->why, ERR_IO, "%s %.*s answered %ld%s%.200s", call->method, (int)strcspn(call->path, "?"),
                   call->path, call->status, quote ? ": " : hint, quote ? call->reply.data : "");
}

/* A lost request looks like a slow answer, so a long patience is spent on two tries. Only reads have one. */
static enum err call_patiently(struct talk *talk, struct call *call)
{
    const struct driver *driver = talk->peer->cluster->options.driver;
    mono_ms rest = call->patience - FIRST_PATIENCE;
    if (rest > 0) {
        call->patience = FIRST_PATIENCE;
        enum err rc = driver->call(talk->peer->channel, talk->lane, call, &talk->why);
        if (rc != ERR_TIMEOUT)
            return rc;
        buf_clear(&call->reply);
        call->patience = rest;
    }
    return driver->call(talk->peer->channel, talk->lane, call, &talk->why);
}

enum err talk_call(struct talk *talk, struct call *call)
{
    struct peer *peer = talk->peer;
    const struct cluster_options *options = &peer->cluster->options;
    talk->verdict = DISPATCH_TRANSIENT_ERROR;
    if (call->body.failed)
        return err_nomem(&talk->why);
    if (call->max_reply == 0)
        call->max_reply = MAX(options->max_message, MIN_REPLY_BOUND);

    enum err rc = call_patiently(talk, call);
    if (rc == ERR_TIMEOUT)
        talk->verdict = DISPATCH_CONGESTION;
    if (rc != ERR_OK)
        return rc;
    if (call->status != 200)
        return refuse(talk, call);

    wall_ms now = talk_now(talk).wall;
    pthread_mutex_lock(&peer->cluster->lock);
    peer->last_success = now;
    pthread_mutex_unlock(&peer->cluster->lock);
    return ERR_OK;
}

static enum err read_answer(struct talk *talk, struct answer *answer)
{
    const struct buf *reply = &answer->call.reply;
    enum err rc = peer_message_open(&answer->message, buf_text(reply), reply->len, &talk->peer->cluster->options.limits,
                                    &talk->why);
    if (rc != ERR_OK)
        return err_set(&talk->why, rc, "its reply cannot be read: %s", talk->why.text);
    if (answer->message.header.node == 0)
        return err_set(&talk->why, ERR_INVALID, "its reply names no node");
    if (talk->node != 0 && answer->message.header.node != talk->node)
        return err_set(&talk->why, ERR_CONFLICT, "another process answers at this URL now");
    return ERR_OK;
}

enum err talk_ask(struct talk *talk, const char *path, struct peer_draft *draft, mono_ms dated, struct answer *answer)
{
    answer->call = (struct call){.method = draft != NULL ? "POST" : "GET", .path = path};
    if (draft != NULL) {
        /* Dated on the peer's own clock, so that a request which lay in its socket cannot prolong a lease. */
        draft->header = cluster_header(talk->peer->cluster);
        draft->header.to = talk->node;
        draft->header.clock = dated + talk->offset;
        peer_draft_finish(draft, &answer->call.body);
    }
    answer->asked_at = talk_now(talk).mono;
    enum err rc = talk_call(talk, &answer->call);
    return rc == ERR_OK ? read_answer(talk, answer) : rc;
}

void answer_close(struct answer *answer)
{
    peer_message_close(&answer->message);
    call_free(&answer->call);
}
