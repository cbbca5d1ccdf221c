/* Sends a batch to a Java peer, and acts on its 404s and 409s. */
#include "job.h"

#include "muster/transport/transport.h"
#include "muster/wire/batch.h"

#define JAVA_BATCH_PATH PEER_PATH_JAVA_BATCH "/"

/* As many as Java sends itself, and so answers within its own time-outs. */
#define MAX_ITEMS 250
#define ITEMS_PER_TASK 4

struct java_request {
    struct job *job;
    struct call call;
    size_t count;
    struct {
        enum wire_action action;
        struct key *key;
    } sent[MAX_ITEMS];
};

static void add_item(struct java_request *request, struct wire_batch_item item, enum wire_action action)
{
    item.action = action;
    wire_batch_add(&request->call.body, &item);
    request->sent[request->count].action = action;
    request->sent[request->count++].key = key_ref(item.key);
}

static void add_override(struct java_request *request, struct wire_batch_item item, const struct record *record)
{
    bool set = item.override != STATUS_UNKNOWN;
    item.status = set ? item.override : status_of_record(record);
    add_item(request, item, set ? WIRE_STATUS_UPDATE : WIRE_DELETE_OVERRIDE);
}

/* Java keeps the higher dirty time, so one that was cancelled here must be cancelled there. */
static bool must_cancel(const struct record *record, uint32_t flags)
{
    bool superseded = (flags & SEND_REGISTER) && record->cancellation.dirty > record->registration.dirty &&
                      record->registration.instance != NULL;
    return stamp_exists(record->cancellation.stamp) && ((flags & SEND_CANCEL) || superseded);
}

/* A Java peer is not told of a rule's effect, which it would take for the instance's own report. */
static void add_task(struct java_request *request, const struct replica *replica, uint32_t flags, wall_ms now)
{
    const struct record *record = &replica->record;
    struct served served = {
        .instance = record->registration.instance,
        .status = status_of_record(record),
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
        add_item(request, item, WIRE_CANCEL);
    if (replica->ages.listed && (flags & (SEND_CANCEL | SEND_REGISTER)))
        add_item(request, item, WIRE_REGISTER);
    if (served.instance != NULL && (flags & SEND_OVERRIDE))
        add_override(request, item, record);
    if (replica->ages.listed && (flags & SEND_RENEWAL))
        add_item(request, item, WIRE_HEARTBEAT);
}

static void pack(struct java_request *request, const struct dispatch_batch *batch, size_t *next)
{
    struct moment now = job_now(request->job);
    wire_batch_open(&request->call.body);
    while (*next < batch->count && request->count + ITEMS_PER_TASK <= MAX_ITEMS &&
           request->call.body.len < job_message_budget(request->job)) {
        const struct dispatch_task *task = &batch->tasks[(*next)++];
        struct replica replica;
        if (job_export(request->job, task, now, &replica) != ERR_OK)
            continue;
        if (replica.record.key->kind == RECORD_INSTANCE)
            add_task(request, &replica, task->flags, now.wall);
        record_release(&replica.record);
    }
    wire_batch_close(&request->call.body);
}

static void take_result(void *ctx, const struct wire_reply_item *result)
{
    struct java_request *request = ctx;
    struct job *job = request->job;
    struct key *key = request->sent[result->index].key;
    enum wire_action action = request->sent[result->index].action;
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
    struct java_request request = {.job = job, .call = {.method = "POST", .path = JAVA_BATCH_PATH}};
    pack(&request, batch, next);
    enum err rc = job_call(job, &request.call);
    const struct buf *reply = &request.call.reply;
    if (rc == ERR_OK && (rc = wire_read_reply(buf_text(reply), reply->len, request.count,
                                              &job->peer->cluster->options.limits, take_result, &request, &job->why)))
        err_write(&job->why, "its reply cannot be read: %s", job->why.text);
    for (size_t i = 0; i < request.count; i++)
        key_unref(request.sent[i].key);
    call_free(&request.call);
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
    buf_printf(&path, "/status?value=%s", ruling_in_force(&group.record.ruling) ? "DISABLED" : "ENABLED");
    record_release(&group.record);

    struct call call = {.method = "PUT", .path = path.data, .extra_header = "x-netflix-discovery-replication: true"};
    enum err rc = path.failed ? err_nomem(&job->why) : job_call(job, &call);
    call_free(&call);
    buf_free(&path);
    return call.status == 400 ? ERR_OK : rc;
}
