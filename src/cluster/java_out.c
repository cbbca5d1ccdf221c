/* Sends a batch to a Java peer, and acts on its 404s and 409s. */
#include "talk.h"

#include "muster/cluster/transport.h"
#include "muster/wire/batch.h"

#define JAVA_BATCH_PATH PEER_PATH_JAVA_BATCH "/"

/* As many as Java sends itself, and so answers within its own time-outs. */
#define MAX_ITEMS 250
#define ITEMS_PER_TASK 4

struct parcel {
    struct talk *talk;
    struct call call;
    size_t count;
    struct {
        enum wire_action action;
        struct key *key;
    } sent[MAX_ITEMS];
};

static void add_item(struct parcel *parcel, struct wire_batch_item item, enum wire_action action)
{
    item.action = action;
    wire_batch_add(&parcel->call.body, &item);
    parcel->sent[parcel->count].action = action;
    parcel->sent[parcel->count++].key = key_ref(item.key);
}

static void add_override(struct parcel *parcel, struct wire_batch_item item, const struct record *record)
{
    bool set = item.override != STATUS_UNKNOWN;
    item.status = set ? item.override : record_status(record);
    add_item(parcel, item, set ? WIRE_STATUS_UPDATE : WIRE_DELETE_OVERRIDE);
}

/* Java keeps the higher dirty time, so one that was cancelled here must be cancelled there. */
static bool must_cancel(const struct record *record, uint32_t owed)
{
    bool buried = (owed & OWED_REGISTER) && record->cancellation.dirty > record->registration.dirty &&
                  record->registration.instance != NULL;
    return stamp_exists(record->cancellation.stamp) && ((owed & OWED_CANCEL) || buried);
}

static void add_task(struct parcel *parcel, const struct replica *replica, uint32_t owed, wall_ms now)
{
    const struct record *record = &replica->record;
    struct served served = {
        .instance = record->registration.instance,
        .status = record_status(record),
        .override = record_override(record),
        .dirty = record->registration.dirty,
        .updated_at = now,
    };
    struct wire_batch_item item = {.key = record->key,
                                   .dirty = served.dirty,
                                   .status = served.status,
                                   .override = served.override,
                                   .served = &served};
    if (must_cancel(record, owed))
        add_item(parcel, item, WIRE_CANCEL);
    if (replica->ages.listed && (owed & (OWED_CANCEL | OWED_REGISTER)))
        add_item(parcel, item, WIRE_REGISTER);
    if (served.instance != NULL && (owed & OWED_OVERRIDE))
        add_override(parcel, item, record);
    if (replica->ages.listed && (owed & OWED_RENEWAL))
        add_item(parcel, item, WIRE_HEARTBEAT);
}

static void pack(struct parcel *parcel, const struct dispatch_batch *batch, size_t *next)
{
    struct moment now = talk_now(parcel->talk);
    wire_batch_open(&parcel->call.body);
    while (*next < batch->count && parcel->count + ITEMS_PER_TASK <= MAX_ITEMS &&
           parcel->call.body.len < talk_message_budget(parcel->talk)) {
        const struct dispatch_task *task = &batch->tasks[(*next)++];
        struct replica replica;
        if (talk_export(parcel->talk, task, now, &replica) != ERR_OK)
            continue;
        add_task(parcel, &replica, task->owed, now.wall);
        record_release(&replica.record);
    }
    wire_batch_close(&parcel->call.body);
}

static bool is_same_key(const struct key *a, const struct key *b)
{
    return a->size == b->size && memcmp(a->app, b->app, a->size) == 0;
}

static void take_result(void *ctx, const struct wire_reply_item *result)
{
    struct parcel *parcel = ctx;
    struct talk *talk = parcel->talk;
    struct key *key = parcel->sent[result->index].key;
    enum wire_action action = parcel->sent[result->index].action;
    if (result->status_code == 404 && action != WIRE_REGISTER) {
        if (action != WIRE_CANCEL)
            talk_owe(talk, key, OWED_REGISTER);
    } else if (result->status_code == 409 && result->entity != NULL &&
               is_same_key(result->entity->instance->key, key)) {
        struct write write = talk_write(talk, ORIGIN_JAVA_PEER);
        registry_register(talk->registry, result->entity, &write, NULL); /* or at the next heartbeat's 409 */
    } else if (result->status_code / 100 != 2) {
        log_limited(&talk->peer->cluster->item_problems, LOG_LEVEL_WARN, "%s answered %d for %s/%s%s%s",
                    talk->peer->shown_url, result->status_code, key->app, key->id, result->problem != NULL ? ": " : "",
                    result->problem != NULL ? result->problem : "");
    }
}

enum err java_send_parcel(struct talk *talk, const struct dispatch_batch *batch, size_t *next)
{
    struct parcel parcel = {.talk = talk, .call = {.method = "POST", .path = JAVA_BATCH_PATH}};
    pack(&parcel, batch, next);
    enum err rc = talk_call(talk, &parcel.call);
    const struct buf *reply = &parcel.call.reply;
    if (rc == ERR_OK && (rc = wire_read_reply(buf_text(reply), reply->len, parcel.count,
                                              &talk->peer->cluster->options.limits, take_result, &parcel, &talk->why)))
        err_write(&talk->why, "its reply cannot be read: %s", talk->why.text);
    for (size_t i = 0; i < parcel.count; i++)
        key_unref(parcel.sent[i].key);
    call_free(&parcel.call);
    return rc;
}

enum err java_ping(struct talk *talk)
{
    return java_send_parcel(talk, &(struct dispatch_batch){0}, &(size_t){0});
}

/* Only Netflix's AWS registry takes this. Spring's answers 400, which says nothing about its health. */
enum err java_send_group(struct talk *talk, const struct dispatch_task *task)
{
    struct replica group;
    if (talk_export(talk, task, talk_now(talk), &group) != ERR_OK)
        return ERR_OK;
    struct buf path = {0};
    buf_add_text(&path, "asg/");
    transport_add_escaped(&path, group.record.key->id);
    buf_printf(&path, "/status?value=%s", record_override(&group.record) != STATUS_UNKNOWN ? "DISABLED" : "ENABLED");
    record_release(&group.record);

    struct call call = {.method = "PUT", .path = path.data, .extra_header = "x-netflix-discovery-replication: true"};
    enum err rc = path.failed ? err_nomem(&talk->why) : talk_call(talk, &call);
    call_free(&call);
    buf_free(&path);
    return call.status == 400 ? ERR_OK : rc;
}
