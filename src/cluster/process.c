/* The task processor: what a worker does with a batch, and what the outcome says about the peer. */
#include "job.h"

static void set_has_copy(struct peer *peer, bool has_copy)
{
    pthread_mutex_lock(&peer->cluster->lock);
    peer->has_copy = has_copy;
    pthread_mutex_unlock(&peer->cluster->lock);
}

static enum err copy_from_java(struct job *job)
{
    if (!startup_begin_copy(job->peer, job->kind))
        return ERR_OK;
    size_t instances = 0;
    enum err rc = java_first_copy(job, &instances);
    if (rc == ERR_OK && instances == 0)
        set_has_copy(job->peer, false);
    startup_end_copy(job->peer, rc == ERR_OK && instances > 0);
    return rc;
}

/* A starting node copies from one peer at a time, and nobody repairs from it. */
static enum err compare_with_muster(struct job *job, const struct peer_header *hello)
{
    if (!hello->ready)
        return ERR_OK;
    if (!startup_begin_copy(job->peer, job->kind))
        return cluster_is_ready(job->peer->cluster) ? repair(job, hello) : ERR_OK;
    enum err rc = repair(job, hello);
    startup_end_copy(job->peer, rc == ERR_OK);
    return rc;
}

static enum err do_sync(struct job *job)
{
    struct peer_header hello;
    enum err rc = greet(job, &hello);
    if (rc != ERR_OK || job->kind == PEER_SELF)
        return rc;
    return job->kind == PEER_MUSTER ? compare_with_muster(job, &hello) : copy_from_java(job);
}

/* A request that is refused for good must not take the rest of its batch with it: towards Java there is no repair. */
static enum err send_batch(struct job *job, const struct dispatch_batch *batch, send_fn *send_request)
{
    enum err refusal = ERR_OK;
    for (size_t next = 0; next < batch->count;) {
        enum err rc = send_request(job, batch, &next);
        if (rc != ERR_OK && job->result != DISPATCH_PERMANENT_ERROR)
            return rc;
        if (rc != ERR_OK)
            refusal = rc;
    }
    if (refusal != ERR_OK)
        job->result = DISPATCH_PERMANENT_ERROR;
    return refusal;
}

static enum err do_replication(struct job *job, const struct dispatch_batch *batch)
{
    struct peer_header hello;
    enum err rc = job->kind == PEER_UNKNOWN ? greet(job, &hello) : ERR_OK;
    if (rc != ERR_OK || job->kind == PEER_SELF)
        return rc;
    if (job->kind == PEER_MUSTER)
        return send_batch(job, batch, muster_send_request);
    return job->role == WORKER_SYNC ? java_send_group(job, batch->tasks) : send_batch(job, batch, java_send_request);
}

static enum err do_query(struct job *job, const struct dispatch_task *task)
{
    if (task->flags == SEND_EXCHANGE)
        return exchange_send(job);
    return task->flags == SEND_QUESTION ? peer_query_send(job, task->id) : leases_confirm(job);
}

static struct job begin_job(struct peer *peer, enum worker_role role)
{
    struct job job = {.peer = peer, .registry = peer->cluster->options.registry, .role = role};
    job.result = DISPATCH_TRANSIENT_ERROR;
    pthread_mutex_lock(&peer->cluster->lock);
    job.kind = peer->greeted ? peer->kind : PEER_UNKNOWN;
    job.node = peer->node;
    job.knows_rules = peer->knows_rules;
    job.offset = peer->offset;
    job.balancer = peer_is_balancer(peer, job_now(&job).mono);
    pthread_mutex_unlock(&peer->cluster->lock);
    return job;
}

static void note_failure(const struct job *job, enum err rc)
{
    struct peer *peer = job->peer;
    pthread_mutex_lock(&peer->cluster->lock);
    bool news = peer->up || !peer->tried;
    peer->tried = true;
    peer->up = peer->greeted = false;
    peer->absent |= job->kind == PEER_UNKNOWN;
    peer->refused = rc == ERR_IO;
    peer->last_error = job->why;
    peer->last_error_at = job_now(job).wall;
    if (news)
        peer->down_since = peer->last_error_at;
    /* A URL that led to this node may lead to another after the failure. */
    if (peer->kind == PEER_SELF)
        peer->kind = PEER_UNKNOWN;
    pthread_mutex_unlock(&peer->cluster->lock);
    if (news)
        log_limited(&peer->cluster->peer_events, LOG_LEVEL_WARN, "peer %s is down: %s", peer->shown_url, job->why.text);
}

enum dispatch_result peer_process(struct peer *peer, enum worker_role role, const struct dispatch_batch *batch)
{
    struct job job = begin_job(peer, role);
    bool sync = batch->tasks[0].flags == 0;
    enum err rc = sync                   ? do_sync(&job)
                  : role == WORKER_QUERY ? do_query(&job, batch->tasks)
                                         : do_replication(&job, batch);
    if (rc == ERR_CANCELLED)
        return DISPATCH_TRANSIENT_ERROR;
    if (rc != ERR_OK)
        note_failure(&job, rc);
    if (sync)
        cluster_check_wait(peer->cluster);
    if (rc == ERR_OK)
        return DISPATCH_SUCCESS;
    if (role == WORKER_QUERY)
        return DISPATCH_PERMANENT_ERROR; /* whoever wants to know asks again */
    /* A round that was refused is repeated after a pause, like any other that failed. */
    return sync && job.result == DISPATCH_PERMANENT_ERROR ? DISPATCH_TRANSIENT_ERROR : job.result;
}
