/* Answers a Muster peer. */
#include "peer.h"

/* A page of records ends after the record that passes this. */
#define PAGE_BYTES ((size_t)2 << 20)

struct visit {
    const struct inbound *request;
    struct registry *registry;
    struct peer_message message;
    struct peer_builder reply;
    struct write write;
    mono_ms dated; /* when the ages in the message were true */
};

static enum err finish(struct peer_builder *builder, struct buf *out, struct errmsg *why)
{
    peer_builder_finish(builder, out);
    return out->failed ? err_nomem(why) : ERR_OK;
}

enum err inbound_hello(const struct inbound *request, struct buf *out, struct errmsg *why)
{
    uint64_t sender;
    if (request->sender != NULL && peer_parse_id(request->sender, &sender))
        cluster_notice_hello(request->cluster, sender);
    /* Read before the digests, so that a node which opens just now is not taken for ready and empty. */
    struct peer_builder builder = {.header = cluster_header(request->cluster)};
    struct digests digests;
    registry_digests(request->cluster->options.registry, &digests);
    builder.header.digest = digests_fold(&digests);
    builder.header.rules = digests.buckets[REGISTRY_RULE_BUCKET];
    builder.header.evicted = digests.evicted;
    return finish(&builder, out, why);
}

enum err inbound_digests(const struct inbound *request, struct buf *out, struct errmsg *why)
{
    struct digests digests;
    struct peer_builder builder = {.header = cluster_header(request->cluster)};
    registry_digests(request->cluster->options.registry, &digests);
    buf_add(&builder.digests.bytes, digests.buckets, REGISTRY_BUCKETS * sizeof *digests.buckets);
    return finish(&builder, out, why);
}

static enum err serve(const struct inbound *request, enum err (*handle)(struct visit *visit, struct errmsg *why),
                      struct buf *out, struct errmsg *why)
{
    const struct cluster_options *options = &request->cluster->options;
    struct visit visit = {.request = request, .registry = options->registry, .write.author = request->author};
    visit.write.author.origin = ORIGIN_MUSTER_PEER;
    visit.write.now = cluster_now(request->cluster);
    visit.reply.header = cluster_header(request->cluster);

    enum err rc = peer_message_open(&visit.message, request->body, request->len, &options->limits, why);
    const struct peer_header *header = &visit.message.header;
    visit.write.from_first_protocol = header->protocol < PEER_PROTOCOL_RULES;
    bool on_our_clock = header->to == options->node_id && header->clock < visit.write.now.mono;
    visit.dated = on_our_clock ? header->clock : visit.write.now.mono;
    /* Ages on another process's clock cannot be dated. The reply names this node, so the sender greets and repeats. */
    if (rc == ERR_OK && (header->to == 0 || header->to == options->node_id))
        rc = handle(&visit, why);
    if (rc == ERR_OK)
        rc = finish(&visit.reply, out, why);
    peer_builder_free(&visit.reply);
    peer_message_close(&visit.message);
    return rc;
}

bool inbound_may_write(const struct inbound *request, const char *app)
{
    if (request->may_write == NULL || request->may_write(request->ctx, app))
        return true;
    log_limited(&request->cluster->item_problems, LOG_LEVEL_WARN, "the peer at %s may not change %s",
                request->author.address, app);
    return false;
}

/* A full registry refuses the record, not the message, which would only come again. */
static enum err take_record(void *ctx, const struct replica *replica, struct errmsg *why)
{
    struct visit *visit = ctx;
    if (!inbound_may_write(visit->request, replica->record.key->app))
        return ERR_OK;
    enum err rc = registry_merge(visit->registry, replica, visit->dated, &visit->write, why);
    if (rc != ERR_FULL)
        return rc;
    log_limited(&visit->request->cluster->item_problems, LOG_LEVEL_WARN, "a record from %s was left out: %s",
                visit->request->author.address, why->text);
    return ERR_OK;
}

static enum err take_changes(struct visit *visit, struct errmsg *why)
{
    for (size_t i = 0; i < peer_message_lease_count(&visit->message); i++) {
        struct peer_lease lease = peer_message_lease(&visit->message, i);
        if (inbound_may_write(visit->request, lease.app) &&
            registry_merge_lease(visit->registry, lease.app, lease.id, lease.ages, visit->dated, &visit->write) ==
                ERR_NOT_FOUND)
            numbers_add(&visit->reply.indexes, i);
    }
    return peer_message_read_records(&visit->message, take_record, visit, why);
}

enum err inbound_changes(const struct inbound *request, struct buf *out, struct errmsg *why)
{
    return serve(request, take_changes, out, why);
}

struct record_page {
    struct visit *visit;
    struct numbers held; /* the digests of this node's records in the buckets so far */
    bool full;
};

static void offer_record(void *ctx, const struct replica *replica)
{
    struct record_page *page = ctx;
    uint64_t digest = record_digest(&replica->record);
    numbers_add(&page->held, digest);
    if (numbers_contain(&page->visit->message.digests, digest))
        return;
    page->full = peer_builder_size(&page->visit->reply) >= PAGE_BYTES;
    if (!page->full)
        peer_builder_add_record(&page->visit->reply, replica);
}

/* Only a page that covers every bucket can tell which of the sender's records this node lacks. */
static void list_wanted(struct record_page *page)
{
    const struct numbers *theirs = &page->visit->message.digests;
    numbers_sort(&page->held);
    for (size_t i = 0; i < numbers_count(theirs); i++)
        if (!numbers_contain(&page->held, numbers_at(theirs, i)))
            numbers_add(&page->visit->reply.digests, numbers_at(theirs, i));
}

static enum err offer_records(struct visit *visit, struct errmsg *why)
{
    const struct numbers *buckets = &visit->message.indexes;
    for (size_t i = 0; i < numbers_count(buckets); i++)
        if (numbers_at(buckets, i) >= REGISTRY_ALL_BUCKETS ||
            (i > 0 && numbers_at(buckets, i) <= numbers_at(buckets, i - 1)))
            return err_set(why, ERR_INVALID, "indexes must be rising bucket numbers below %d", REGISTRY_ALL_BUCKETS);

    struct record_page page = {.visit = visit};
    numbers_sort(&visit->message.digests);
    for (size_t i = 0; i < numbers_count(buckets) && !page.full; i++) {
        unsigned bucket = (unsigned)numbers_at(buckets, i);
        registry_visit_bucket(visit->registry, bucket, visit->write.now, offer_record, &page);
        registry_add_refused_digests(visit->registry, bucket, &page.held);
        visit->reply.header.done += !page.full;
    }
    if (!page.full)
        list_wanted(&page);
    bool failed = page.held.bytes.failed;
    numbers_free(&page.held);
    return failed ? err_nomem(why) : ERR_OK;
}

enum err inbound_records(const struct inbound *request, struct buf *out, struct errmsg *why)
{
    return serve(request, offer_records, out, why);
}

static enum err offer_leases(struct visit *visit, struct errmsg *why)
{
    (void)why;
    struct moment now = visit->write.now;
    for (size_t i = 0; i < peer_message_lease_count(&visit->message); i++) {
        struct peer_lease theirs = peer_message_lease(&visit->message, i);
        struct replica own;
        if (registry_export(visit->registry, theirs.app, theirs.id, now, &own) != ERR_OK)
            continue;
        bool fresher = now.mono - own.ages.lease > visit->dated - theirs.ages.lease;
        if (record_document(&own.record) != NULL && !own.ages.restored && (fresher || theirs.ages.restored))
            peer_builder_add_lease(&visit->reply, own.record.key, own.ages);
        record_release(&own.record);
    }
    return ERR_OK;
}

enum err inbound_leases(const struct inbound *request, struct buf *out, struct errmsg *why)
{
    return serve(request, offer_leases, out, why);
}
