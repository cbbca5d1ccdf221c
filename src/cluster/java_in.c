/* Answers a Java peer's batch. Its changes carry no time, so they are stamped on arrival. */
#include "peer.h"

#include "muster/base/numbers.h"
#include "muster/wire/batch.h"

struct intake {
    const struct inbound *request;
    struct registry *registry;
    struct write write;
    struct buf *out;
    bool out_of_memory;
    bool scanned;
    struct numbers cancelled; /* key digests of the batch's Cancel items, once scanned */
    struct errmsg why;
};

static void note_cancel(void *ctx, const struct wire_batch_item *item, const char *problem)
{
    (void)problem;
    if (item != NULL && item->action == WIRE_CANCEL)
        numbers_add(ctx, item->key->digest);
}

static bool batch_cancels(struct intake *intake, const struct key *key)
{
    const struct inbound *request = intake->request;
    if (!intake->scanned) {
        enum err rc = wire_read_batch(request->body, request->len, &request->cluster->options.limits, note_cancel,
                                      &intake->cancelled, NULL);
        intake->out_of_memory |= rc != ERR_OK || intake->cancelled.bytes.failed;
        intake->scanned = true;
        numbers_sort(&intake->cancelled);
    }
    return numbers_contain(&intake->cancelled, key->digest);
}

static enum err take_heartbeat(struct intake *intake, const struct wire_batch_item *item)
{
    const struct key *key = item->key;
    enum err rc = registry_renew(intake->registry, key->app, key->id, item->dirty, ORIGIN_JAVA_PEER, intake->write.now);
    if (rc == ERR_OK && item->override != STATUS_UNKNOWN)
        return registry_adopt_override(intake->registry, key->app, key->id, item->override, &intake->write);
    /* Java answers a 404 with a Register, even of an instance that it has cancelled since. A node that has just
     * replaced another gets many such pairs. */
    return rc == ERR_NOT_FOUND && batch_cancels(intake, key) ? ERR_OK : rc;
}

static enum err apply(struct intake *intake, const struct wire_batch_item *item)
{
    const struct key *key = item->key;
    struct registry *registry = intake->registry;
    if (item->action == WIRE_REGISTER)
        return registry_register(registry, item->served, &intake->write, &intake->why);
    if (item->action == WIRE_HEARTBEAT)
        return take_heartbeat(intake, item);
    if (item->action == WIRE_CANCEL)
        return registry_cancel(registry, key->app, key->id, &intake->write);
    /* Java accepts UNKNOWN as an override, which then hides nothing. */
    if (item->action == WIRE_STATUS_UPDATE && item->status != STATUS_UNKNOWN)
        return registry_set_override(registry, key->app, key->id, item->status, item->dirty, &intake->write);
    return registry_remove_override(registry, key->app, key->id, item->status, &intake->write);
}

static void answer_conflict(struct intake *intake, const struct key *key)
{
    struct served served = {0};
    if (registry_get(intake->registry, key->app, key->id, intake->write.now, &served, NULL) == ERR_OK) {
        struct served own = served_own(&served);
        wire_reply_add(intake->out, 409, &own);
    } else {
        wire_reply_add(intake->out, 404, NULL);
    }
    served_release(&served);
}

static void refuse(struct intake *intake, int status, const char *problem)
{
    log_limited(&intake->request->cluster->item_problems, LOG_LEVEL_WARN, "an item from the Java peer at %s failed: %s",
                intake->request->author.address, problem);
    wire_reply_add(intake->out, status, NULL);
}

static void take_item(void *ctx, const struct wire_batch_item *item, const char *problem)
{
    struct intake *intake = ctx;
    if (item == NULL) {
        refuse(intake, 400, problem);
        return;
    }
    if (!inbound_may_write(intake->request, item->key->app)) {
        wire_reply_add(intake->out, 403, NULL);
        return;
    }
    enum err rc = apply(intake, item);
    intake->out_of_memory |= rc == ERR_NOMEM;
    if (rc == ERR_CONFLICT)
        answer_conflict(intake, item->key);
    else if (rc == ERR_FULL)
        refuse(intake, 507, intake->why.text);
    else
        wire_reply_add(intake->out, rc == ERR_OK ? 200 : 404, NULL);
}

enum err inbound_java_batch(const struct inbound *request, struct buf *out, struct errmsg *why)
{
    const struct cluster_options *options = &request->cluster->options;
    struct intake intake = {.request = request, .registry = options->registry, .out = out};
    intake.write = (struct write){.now = cluster_now(request->cluster), .author = request->author};
    intake.write.author.origin = ORIGIN_JAVA_PEER;

    cluster_notice_java_batch(request->cluster);
    wire_reply_open(out);
    enum err rc = wire_read_batch(request->body, request->len, &options->limits, take_item, &intake, why);
    wire_reply_close(out);
    numbers_free(&intake.cancelled);
    /* Java never retries a failed item, but it does retry a batch that got 503. */
    return intake.out_of_memory || out->failed ? err_nomem(why) : rc;
}
