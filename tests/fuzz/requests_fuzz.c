/* A sequence of requests against a registry with its view, one a line: "[!]METHOD TARGET [BODY]", where the mark adds
 * the replication header, or "+ SECONDS" to let time pass. In the end the listings must show exactly what the registry
 * holds, each record must read back from its stored form, and each instance must be there to renew and cancel. */
#include "../../src/store/row.h"
#include "../unit/support/desk.h"
#include "fuzz.h"
#include "muster/wire/listing.h"

#define MAX_LINES 40

static void check_document(const struct desk_reply *reply)
{
    if (reply->body.len == 0 || reply->status == 400) /* as from Java, a failed check is bare text */
        return;
    if (strstr(reply->type, "xml") != NULL) {
        require(payload_is_xml(reply->body.data, reply->body.len));
        return;
    }
    json_t *tree = json_loadb(reply->body.data, reply->body.len, JSON_REJECT_DUPLICATES, NULL);
    require(tree != NULL);
    json_decref(tree);
}

static unsigned ask(struct desk_request request)
{
    struct desk_reply reply = desk_ask(request);
    require(reply.status < 500 || reply.status == 507);
    check_document(&reply);
    buf_free(&reply.body);
    return reply.status;
}

static void play(char *line)
{
    struct desk_request request = {.replicated = *line == '!'};
    line += request.replicated;
    request.method = strsep(&line, " ");
    request.target = strsep(&line, " ");
    request.body = line;
    if (request.target != NULL && strcmp(request.method, "+") == 0)
        desk_wait(SECONDS(strtoul(request.target, NULL, 10) % 1000));
    else if (request.target != NULL)
        ask(request);
}

static enum err check_listed(void *registry, const struct served *listed, struct errmsg *why)
{
    (void)why;
    const struct key *key = listed->instance->key;
    struct served held;
    require(registry_get(registry, key->app, key->id, desk_now(), &held, NULL) == ERR_OK);
    require(instance_equal(held.instance, listed->instance));
    require(held.status == listed->status && held.dirty == listed->dirty);
    served_release(&held);
    return ERR_OK;
}

static enum err ignore(void *ctx, const struct served *served, struct errmsg *why)
{
    (void)ctx, (void)served, (void)why;
    return ERR_OK;
}

static struct wire_listing fetch(const char *target, struct wire_listing_reader reader)
{
    require(ask((struct desk_request){"GET", target, .accept = "application/xml"}) == 200);
    struct desk_reply reply = desk_ask((struct desk_request){.method = "GET", .target = target});
    struct wire_listing listing;
    require(wire_read_listing(reply.body.data, reply.body.len, &reader, &listing, NULL) == ERR_OK);
    if (listing.skipped > 0)
        fail_msg("%s: %s", target, listing.first_skipped.text);
    buf_free(&reply.body);
    return listing;
}

static void count_status(void *counts, const struct served *served, const struct lease *lease)
{
    (void)lease;
    ((size_t *)counts)[served->status]++;
}

static void check_listings(struct registry *registry)
{
    size_t counts[STATUS_COUNT] = {0};
    char hash[WIRE_HASH_SIZE];
    registry_visit(registry, desk_now(), count_status, counts);
    wire_hash(hash, counts);
    struct wire_listing all = fetch("/eureka/apps", (struct wire_listing_reader){check_listed, .context = registry});
    struct wire_listing delta = fetch("/eureka/apps/delta", (struct wire_listing_reader){.instance = ignore});
    assert_int_equal(all.instances, registry_stats(registry).listed);
    assert_string_equal(all.hash, hash);
    assert_string_equal(delta.hash, hash);
    assert_int_equal(ask((struct desk_request){.method = "GET", .target = "/muster/v1/instances"}), 200);
    assert_int_equal(ask((struct desk_request){.method = "GET", .target = "/muster/v1/apps"}), 200);
}

/* One row that does not read back would have the whole state directory set aside as damaged. */
static void check_stored(void *ctx, const struct replica *replica)
{
    (void)ctx;
    struct buf first = {0}, second = {0};
    struct replica loaded;
    struct row row = row_encode(replica, desk_now().wall, &first);
    require(row_decode(&row, &loaded) == ERR_OK);
    assert_int_equal(row_encode(&loaded, row.saved_at, &second).checksum, row.checksum);
    const struct instance *instance = record_document(&replica->record);
    require(instance == NULL || instance_equal(instance, loaded.record.registration.instance));
    record_release(&loaded.record);
    buf_free(&first);
    buf_free(&second);
}

static void renew_and_cancel(void *ctx, const struct served *served, const struct lease *lease)
{
    (void)ctx, (void)lease;
    struct buf target = {0};
    buf_add_text(&target, "/eureka/apps/");
    fuzz_add_escaped(&target, served->instance->key->app);
    buf_add_char(&target, '/');
    fuzz_add_escaped(&target, served->instance->key->id);
    assert_int_equal(ask((struct desk_request){.method = "GET", .target = target.data}), 200);
    assert_int_equal(ask((struct desk_request){"PUT", target.data, .replicated = true}), 200);
    assert_int_equal(ask((struct desk_request){.method = "DELETE", .target = target.data}), 200);
    buf_free(&target);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    char *text = fuzz_text(bytes, len), *rest = text;
    struct registry *registry = desk_open();
    for (int lines = 0; rest != NULL && lines < MAX_LINES; lines++)
        play(strsep(&rest, "\n"));
    check_listings(registry);
    for (unsigned bucket = 0; bucket < REGISTRY_ALL_BUCKETS; bucket++)
        registry_visit_bucket(registry, bucket, desk_now(), check_stored, NULL);
    registry_visit(registry, desk_now(), renew_and_cancel, NULL);
    assert_int_equal(registry_stats(registry).listed, 0);
    desk_close();
    free(text);
    return 0;
}
