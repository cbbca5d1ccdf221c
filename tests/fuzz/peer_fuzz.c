/* What a peer sends or answers. Each input goes to every reader; what one accepts is written, read and written again,
 * and the two writings must be the same. */
#include "fuzz.h"
#include "muster/wire/batch.h"
#include "muster/wire/listing.h"
#include "muster/wire/peer_message.h"

/* Reads a message and writes what it understood. */
typedef enum err rewrite_fn(const char *body, size_t len, struct buf *out, struct errmsg *why);

static void copy_item(void *out, const struct wire_batch_item *item, const char *problem)
{
    require((item == NULL) != (problem == NULL));
    if (item != NULL && item->served != NULL)
        payload_check_renders(item->served);
    if (item != NULL)
        wire_batch_add(out, item);
}

static enum err rewrite_batch(const char *body, size_t len, struct buf *out, struct errmsg *why)
{
    wire_batch_open(out);
    enum err rc = wire_read_batch(body, len, NULL, copy_item, out, why);
    wire_batch_close(out);
    return rc;
}

static void copy_answer(void *out, const struct wire_reply_item *item)
{
    if (item->entity != NULL)
        payload_check_renders(item->entity);
    wire_reply_add(out, item->status_code != 0 ? item->status_code : 400, item->entity);
}

static size_t answer_count(const char *body, size_t len)
{
    struct wire_json root, list;
    bool found =
        wire_json_open(body, len, NULL, &root, NULL) == ERR_OK && wire_json_member(root, "responseList", &list);
    return found ? wire_json_count(list) : 0;
}

static enum err rewrite_reply(const char *body, size_t len, struct buf *out, struct errmsg *why)
{
    wire_reply_open(out);
    enum err rc = wire_read_reply(body, len, answer_count(body, len), NULL, copy_answer, out, why);
    wire_reply_close(out);
    return rc;
}

static const struct wire_style json = {.format = WIRE_JSON};

static enum err copy_instance(void *ctx, const struct served *served, struct errmsg *why)
{
    (void)why;
    struct buf *applications = ctx;
    payload_check_renders(served);
    if (applications->len > 0)
        wire_render_separator(applications, &json);
    wire_render_application_open(applications, &json, WIRE_ROOT_LISTING, served->instance->key->app);
    wire_render_instance(applications, &json, WIRE_ROOT_LISTING, served);
    wire_render_application_close(applications, &json, WIRE_ROOT_LISTING);
    return ERR_OK;
}

static enum err rewrite_listing(const char *body, size_t len, struct buf *out, struct errmsg *why)
{
    struct buf applications = {0};
    struct wire_listing listing = {0};
    struct wire_listing_reader reader = {.instance = copy_instance, .context = &applications};
    enum err rc = wire_read_listing(body, len, &reader, &listing, why);
    struct wire_summary summary = {.version = listing.version, .hash = "", .empty = applications.len == 0};
    wire_render_listing_open(out, &json, &summary);
    buf_add_text(out, buf_text(&applications));
    wire_render_listing_close(out, &json, &summary);
    buf_free(&applications);
    return rc;
}

static enum err copy_record(void *builder, const struct replica *replica, struct errmsg *why)
{
    (void)why;
    peer_builder_add_record(builder, replica);
    return ERR_OK;
}

static void copy_message(const struct peer_message *message, struct buf *out)
{
    struct peer_builder builder = {.header = message->header};
    buf_add(&builder.digests.bytes, message->digests.bytes.data, message->digests.bytes.len);
    buf_add(&builder.indexes.bytes, message->indexes.bytes.data, message->indexes.bytes.len);
    for (size_t i = 0; i < peer_message_lease_count(message); i++) {
        struct peer_lease lease = peer_message_lease(message, i);
        struct key *key = key_new(lease.app, lease.id);
        peer_builder_add_lease(&builder, key, lease.ages);
        key_unref(key);
    }
    struct errmsg why = {""};
    enum err rc = peer_message_read_records(message, copy_record, &builder, &why);
    if (rc != ERR_OK)
        fuzz_check_refusal(rc, &why);
    peer_builder_finish(&builder, out);
}

static enum err rewrite_message(const char *body, size_t len, struct buf *out, struct errmsg *why)
{
    struct peer_message message;
    enum err rc = peer_message_open(&message, body, len, NULL, why);
    if (rc == ERR_OK)
        copy_message(&message, out);
    peer_message_close(&message);
    return rc;
}

static void check(rewrite_fn *rewrite, const char *body, size_t len)
{
    struct buf first = {0}, second = {0};
    struct errmsg why = {""};
    enum err rc = rewrite(body, len, &first, &why);
    if (rc != ERR_OK) {
        fuzz_check_refusal(rc, &why);
        buf_free(&first);
        return;
    }
    if (rewrite(first.data, first.len, &second, &why) != ERR_OK)
        fail_msg("%s: %s", why.text, first.data);
    fuzz_check_same(&first, &second);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    static rewrite_fn *const rewrites[] = {rewrite_batch, rewrite_reply, rewrite_listing, rewrite_message};
    char *body = fuzz_text(bytes, len);
    for (size_t i = 0; i < COUNT_OF(rewrites); i++)
        check(rewrites[i], body, len);
    free(body);
    return 0;
}
