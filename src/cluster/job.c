/* One request to a peer, and what its status means for the batch. */
#include "job.h"

#include <sys/param.h>

#define MESSAGE_BUDGET ((size_t)1 << 20)
#define MIN_REPLY_BOUND ((size_t)16 << 20)
#define FIRST_TIMEOUT SECONDS(5)

/* Tries of one request: to see whether a URL that leads here also leads elsewhere, and to get through a balancer. */
#define TRIES_IF_SELF 3
#define TRIES_IF_BALANCER 16

/* How long a sign of a balancer counts. */
#define BALANCER_MEMORY MINUTES(10)

struct moment job_now(const struct job *job)
{
    return cluster_now(job->peer->cluster);
}

struct write job_write(const struct job *job, enum origin origin)
{
    return (struct write){.now = job_now(job), .author.origin = origin};
}

void job_enqueue(struct job *job, const struct key *key, enum send_flag flags)
{
    mono_ms now = job_now(job).mono;
    pthread_mutex_lock(&job->peer->cluster->lock);
    peer_enqueue(job->peer, key, flags, now);
    pthread_mutex_unlock(&job->peer->cluster->lock);
}

size_t job_message_budget(const struct job *job)
{
    return MIN(job->peer->cluster->options.max_message / 4, MESSAGE_BUDGET);
}

enum err job_export(const struct job *job, const struct dispatch_task *task, struct moment now, struct replica *replica)
{
    const char *app = task->id;
    return registry_export(job->registry, app, app + strlen(app) + 1, now, replica);
}

/* Wrong credentials and server errors may be mended, so only a message that can never be accepted is dropped. */
static enum dispatch_result result_for(long status)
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

static enum err refuse(struct job *job, const struct call *call)
{
    job->result = result_for(call->status);
    const char *hint = hint_for(call->status);
    bool quote = *hint == '\0' && call->reply.len > 0;
    return err_set(&job->why, ERR_IO, "%s %.*s answered %ld%s%.200s", call->method, (int)strcspn(call->path, "?"),
                   call->path, call->status, quote ? ": " : hint, quote ? call->reply.data : "");
}

/* A lost request looks like a slow answer, so a long time-out is spent on two tries. Only reads have one. */
static enum err call_in_two_tries(struct job *job, struct call *call)
{
    const struct driver *driver = job->peer->cluster->options.driver;
    mono_ms rest = call->read_timeout - FIRST_TIMEOUT;
    if (rest > 0) {
        call->read_timeout = FIRST_TIMEOUT;
        enum err rc = driver->call(job->peer->link, job->role, call, &job->why);
        if (rc != ERR_TIMEOUT)
            return rc;
        buf_clear(&call->reply);
        call->read_timeout = rest;
    }
    return driver->call(job->peer->link, job->role, call, &job->why);
}

enum err job_call(struct job *job, struct call *call)
{
    struct peer *peer = job->peer;
    const struct cluster_options *options = &peer->cluster->options;
    job->result = DISPATCH_TRANSIENT_ERROR;
    if (call->body.failed)
        return err_nomem(&job->why);
    if (call->max_reply == 0)
        call->max_reply = MAX(options->max_message, MIN_REPLY_BOUND);

    call->new_connection = job->reconnect;
    job->reconnect = false;
    enum err rc = call_in_two_tries(job, call);
    if (rc == ERR_TIMEOUT)
        job->result = DISPATCH_CONGESTION;
    if (rc != ERR_OK)
        return rc;
    if (call->status != 200)
        return refuse(job, call);

    struct moment now = job_now(job);
    pthread_mutex_lock(&peer->cluster->lock);
    peer->last_success = now.wall;
    if (job->role == WORKER_SYNC)
        peer->copy_progress_at = now.mono;
    pthread_mutex_unlock(&peer->cluster->lock);
    return ERR_OK;
}

static enum err read_answer(struct job *job, struct answer *answer)
{
    const struct buf *reply = &answer->call.reply;
    enum err rc = peer_message_open(&answer->message, buf_text(reply), reply->len, &job->peer->cluster->options.limits,
                                    &job->why);
    if (rc != ERR_OK)
        return err_set(&job->why, rc, "its reply cannot be read: %s", job->why.text);
    if (answer->message.header.node == 0)
        return err_set(&job->why, ERR_INVALID, "its reply names no node");
    return ERR_OK;
}

/* Ids are new for each process, so one that comes back after another shows that several nodes are behind the URL.
 * `earlier` answered the try before, or is 0. */
static void note_answerer(struct job *job, uint64_t node, uint64_t earlier)
{
    struct peer *peer = job->peer;
    mono_ms now = job_now(job).mono;
    pthread_mutex_lock(&peer->cluster->lock);
    size_t at = 0;
    while (at < REMEMBERED_NODES - 1 && peer->answerers[at] != node)
        at++;
    bool several = (at > 0 && peer->answerers[at] == node) || (earlier != 0 && earlier != node);
    memmove(&peer->answerers[1], &peer->answerers[0], at * sizeof node);
    peer->answerers[0] = node;
    bool news = several && !peer_is_balancer(peer, now);
    if (several)
        peer->balancer_until = now + BALANCER_MEMORY;
    pthread_mutex_unlock(&peer->cluster->lock);

    job->balancer |= several;
    if (news)
        log_warn("%s is a load balancer in front of several nodes, so changes can take a round of repair to reach them "
                 "all; name each node in defaultZone, or find them with muster.peers.dns-url",
                 peer->shown_url);
}

/* A starting node that wrongly took a balancer for itself would open empty, so it tries harder. */
static unsigned most_tries(const struct job *job, bool reached_self)
{
    if (job->balancer || (reached_self && !cluster_is_ready(job->peer->cluster)))
        return TRIES_IF_BALANCER;
    return reached_self ? TRIES_IF_SELF : 1;
}

enum err job_ask(struct job *job, const char *path, struct peer_builder *builder, mono_ms dated, struct answer *answer)
{
    answer->call = (struct call){.method = builder != NULL ? "POST" : "GET", .path = path};
    if (builder != NULL) {
        /* The ages are dated on the peer's clock, so that a delayed request does not make a lease look younger. */
        builder->header = cluster_header(job->peer->cluster);
        builder->header.to = job->node;
        builder->header.clock = dated + job->offset;
        peer_builder_finish(builder, &answer->call.body);
    }
    uint64_t self = job->peer->cluster->options.node_id, earlier = 0;
    for (unsigned tries = 1;; tries++) {
        answer->asked_at = job_now(job).mono;
        enum err rc = job_call(job, &answer->call);
        if (rc != ERR_OK || (rc = read_answer(job, answer)) != ERR_OK)
            return rc;
        uint64_t node = answer->message.header.node;
        note_answerer(job, node, earlier);
        if (job->node != 0 ? node == job->node : node != self)
            return ERR_OK;
        if (tries >= most_tries(job, node == self))
            return job->node == 0 ? ERR_OK
                                  : err_set(&job->why, ERR_CONFLICT, "another process answers at this URL now");
        earlier = node;
        job->reconnect = true;
        peer_message_close(&answer->message);
        answer->message = (struct peer_message){0};
        buf_clear(&answer->call.reply);
        answer->call.status = 0;
    }
}

void answer_close(struct answer *answer)
{
    peer_message_close(&answer->message);
    call_free(&answer->call);
}
