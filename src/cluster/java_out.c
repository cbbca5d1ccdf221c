/* Sends a batch to a Java peer, and acts on its 404s and 409s. */
#include "job.h"

#include "muster/transport/transport.h"
#include "muster/wire/batch.h"

#define JAVA_BATCH_PATH PEER_PATH_JAVA_BATCH "/"

/* As many as Java sends itself, and so answers within its own time-outs. */
#define MAX_ITEMS 250
#define ITEMS_PER_TASK 4

struct outgoing {
    struct job *job;
    struct call call;
    size_t count;
    struct {
        enum wire_action action;
        struct key *key;
    } sent[MAX_ITEMS];
};

static void add_item(struct outgoing *outgoing, struct wire_batch_item item, enum wire_action action)
{
    item.action = action;
    wire_batch_add(&outgoing->call.body, &item);
    outgoing->sent[outgoing->count].action = action;
    outgoing->sent[outgoing->count++].key = key_ref(item.key);
}

/* A Java peer would take any other reason for a status as the instance's own report. */
static enum status own_status(const struct record *record)
{
    return status_decide(record, (struct status_context){0}).status;
}

static void add_override(struct outgoing *outgoing, struct wire_batch_item item, const struct record *record)
{
    bool set = item.override != STATUS_UNKNOWN;
    item.status = set ? item.override : own_status(record);
    add_item(outgoing, item, set ? WIRE_STATUS_UPDATE : WIRE_DELETE_OVERRIDE);
}

/* Java keeps the higher dirty time, so one that was cancelled here must be cancelled there. */
static bool must_cancel(const struct record *record, uint32_t flags)
{
    bool superseded = (flags & SEND_REGISTER) && record->cancellation.dirty > record->registration.dirty &&
                      record->registration.instance != NULL;
    return stamp_exists(record->cancellation.stamp) && ((flags & SEND_CANCEL) || superseded);
}

static void add_task(struct outgoing *outgoing, const struct replica *replica, uint32_t flags, wall_ms now)
{
    const struct record *record = &replica->record;
    struct served served = {
        .instance = record->registration.instance,
        .status = own_status(record),
        .override = record_override(record),
        .dirty = record->registration.dirty,
        .updated_at = now,
    };
    struct wire_batch_item item = {.key = record->key,
                                   .dirty = served.dirty,
                                   .status = served.status,
                                   .override = served.override,
                                   .served = &served};
    if (must_cancel(record, flags))
        add_item(outgoing, item, WIRE_CANCEL);
    if (replica->ages.listed && (flags & (SEND_CANCEL | SEND_REGISTER)))
        add_item(outgoing, item, WIRE_REGISTER);
    if (served.instance != NULL && (flags & SEND_OVERRIDE))
        add_override(outgoing, item, record);
    if (replica->ages.listed && (flags & SEND_RENEWAL))
        add_item(outgoing, item, WIRE_HEARTBEAT);
}

static void pack(struct outgoing *outgoing, const struct dispatch_batch *batch, size_t *next)
{
    struct moment now = job_now(outgoing->job);
    wire_batch_open(&outgoing->call.body);
    while (*next < batch->count && outgoing->count + ITEMS_PER_TASK <= MAX_ITEMS &&
           outgoing->call.body.len < job_message_budget(outgoing->job)) {
        const struct dispatch_task *task = &batch->tasks[(*next)++];
        struct replica replica;
        if (job_export(outgoing->job, task, now, &replica) != ERR_OK)
            continue;
        add_task(outgoing, &replica, task->flags, now.wall);
        record_release(&replica.record);
    }
    wire_batch_close(&outgoing->call.body);
}

static void take_result(void *ctx, const struct wire_reply_item *result)
{
    struct outgoing *outgoing = ctx;
    struct job *job = outgoing->job;
    struct key *key = outgoing->sent[result->index].key;
    enum wire_action action = outgoing->sent[result->index].action;
    if (result->status_code == 404 && action != WIRE_REGISTER) {
        if (action != WIRE_CANCEL)
            job_enqueue(job, key, SEND_REGISTER);
    } else if (result->status_code == 409 && result->entity != NULL && key_equal(result->entity->instance->key, key)) {
        struct write write = job_write(job, ORIGIN_JAVA_PEER);
        registry_register(job->registry, result->entity, &write, NULL); /* or at the next heartbeat's 409 */
    } else if (result->status_code / 100 != 2) {
        log_limited(&job->peer->cluster->item_problems, LOG_LEVEL_WARN, "%s answered %d for %s/%s%s%s",
                    job->peer->shown_url, result->status_code, key->app, key->id, result->problem != NULL ? ": " : "",
                    result->problem != NULL ? result->problem : "");
    }
}

enum err java_send_request(struct job *job, const struct dispatch_batch *batch, size_t *next)
{
    struct outgoing outgoing = {.job = job, .call = {.method = "POST", .path = JAVA_BATCH_PATH}};
    pack(&outgoing, batch, next);
    enum err rc = job_call(job, &outgoing.call);
    const struct buf *reply = &outgoing.call.reply;
    if (rc == ERR_OK && (rc = wire_read_reply(buf_text(reply), reply->len, outgoing.count,
                                              &job->peer->cluster->options.limits, take_result, &outgoing, &job->why)))
        err_write(&job->why, "its reply cannot be read: %s", job->why.text);
    for (size_t i = 0; i < outgoing.count; i++)
        key_unref(outgoing.sent[i].key);
    call_free(&outgoing.call);
    return rc;
}

enum err java_ping(struct job *job)
{
    return java_send_request(job, &(struct dispatch_batch){0}, &(size_t){0});
}

/* Only Netflix's AWS registry takes this. Spring's answers 400, which says nothing about its health. */
enum err java_send_group(struct job *job, const struct dispatch_task *task)
{
    struct replica group;
    if (job_export(job, task, job_now(job), &group) != ERR_OK)
        return ERR_OK;
    struct buf path = {0};
    buf_add_text(&path, "asg/");
    transport_add_escaped(&path, group.record.key->id);
    buf_printf(&path, "/status?value=%s", group.record.group.disabled ? "DISABLED" : "ENABLED");
    record_release(&group.record);

    struct call call = {.method = "PUT", .path = path.data, .extra_header = "x-netflix-discovery-replication: true"};
    enum err rc = path.failed ? err_nomem(&job->why) : job_call(job, &call);
    call_free(&call);
    buf_free(&path);
    return call.status == 400 ? ERR_OK : rc;
}
