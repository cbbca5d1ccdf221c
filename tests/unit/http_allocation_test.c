/* Each allocation of a request fails in turn, through the real handlers. The leak checker sees to the rest. */
#include "muster/registry/replica.h"
#include "support/desk.h"

#include "muster/base/text.h"

#define INSTANCE(id, zone)                                                                                             \
    "{\"instanceId\":\"" id "\",\"app\":\"ORDERS\",\"hostName\":\"h\",\"ipAddr\":\"192.0.2.1\",\"vipAddress\":\"v\","  \
    "\"dataCenterInfo\":{\"name\":\"MyOwn\"},\"metadata\":{\"tags\":\"a,b\",\"zone\":\"" zone                          \
    "\"},\"lastDirtyTimestamp\":\"7\"}"

static const struct desk_request listing = {.method = "GET", .target = "/eureka/apps"};

/* The listing and a digest of every record, hidden ones too. */
static struct buf picture(struct registry *registry)
{
    struct desk_reply reply = desk_ask(listing);
    assert_int_equal(reply.status, 200);
    struct digests digests;
    registry_digests(registry, &digests);
    /* The version counts the view's own rebuilds. */
    struct buf out = {0};
    buf_add_text(&out, strstr(reply.body.data, "apps__hashcode"));
    for (size_t i = 0; i < REGISTRY_BUCKETS; i++)
        buf_add_int(&out, (int64_t)digests.buckets[i]);
    buf_free(&reply.body);
    return out;
}

static struct registry *open_with_one_instance(void)
{
    struct registry *registry = desk_open();
    struct desk_request first = {"POST", "/eureka/apps/ORDERS", .body = "{\"instance\":" INSTANCE("1", "a") "}"};
    struct desk_reply reply = desk_ask(first);
    assert_int_equal(reply.status, 204);
    buf_free(&reply.body);
    return registry;
}

struct outcome {
    struct desk_reply reply;
    struct buf picture;
    bool struck;
};

static void outcome_free(struct outcome *outcome)
{
    buf_free(&outcome->reply.body);
    buf_free(&outcome->picture);
}

static struct outcome attempt(struct desk_request request, unsigned failing)
{
    struct registry *registry = open_with_one_instance();
    struct outcome outcome = {0};
    outcome.reply = desk_ask_failing(request, failing, &outcome.struck);
    outcome.picture = picture(registry);
    desk_close();
    return outcome;
}

static bool same(const struct buf *a, const struct buf *b)
{
    return strcmp(buf_text(a), buf_text(b)) == 0;
}

/* The request succeeds as it does with memory to spare, or gets 503, having done all of its change or none. */
static void check_every_failure(struct desk_request request, unsigned status)
{
    struct outcome before = attempt(listing, 0), whole = attempt(request, 0);
    assert_int_equal(whole.reply.status, status);
    bool reads = strcmp(request.method, "GET") == 0 || text_starts_with(request.target, ENVOY_PREFIX);
    assert_int_equal(same(&before.picture, &whole.picture), reads);
    unsigned failing = 0;
    for (bool struck = true; struck;) {
        struct outcome tried = attempt(request, ++failing);
        bool done = same(&tried.picture, &whole.picture);
        if (tried.reply.status == 503
                ? !done && !same(&tried.picture, &before.picture)
                : !done || tried.reply.status != status || tried.reply.body.len != whole.reply.body.len)
            fail_msg("allocation %u: %u %s\n%.800s", failing, tried.reply.status, buf_text(&tried.reply.body),
                     tried.picture.data);
        struck = tried.struck;
        outcome_free(&tried);
    }
    assert_true(failing > 3);
    outcome_free(&before);
    outcome_free(&whole);
}

static void check_post(const char *target, const char *body, unsigned status)
{
    check_every_failure((struct desk_request){"POST", target, .body = body}, status);
}

TEST(a_registration_is_taken_whole_or_not_at_all)
{
    check_post("/eureka/apps/ORDERS", "{\"instance\":" INSTANCE("2", "a") "}", 204);
    check_post("/eureka/apps/ORDERS", "{\"instance\":" INSTANCE("1", "b") "}", 204);
    check_post("/eureka/apps/BILLING",
               "<instance><app>billing</app><hostName>h</hostName><ipAddr>192.0.2.2</ipAddr><dataCenterInfo><name>MyOwn"
               "</name></dataCenterInfo><metadata><zone>a</zone></metadata></instance>",
               204);
}

TEST(a_rule_is_set_whole_or_not_at_all)
{
    const char *rule = "{\"match\":{\"app\":\"orders\"},\"status\":\"OUT_OF_SERVICE\"}";
    check_every_failure((struct desk_request){"PUT", "/muster/v1/rules/all?force=true", .body = rule}, 200);
}

TEST(a_listing_is_whole_or_refused)
{
    static const char *const targets[] = {"/eureka/apps", "/eureka/apps/delta", "/eureka/apps/orders",
                                          "/eureka/vips/v"};
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
        check_every_failure((struct desk_request){.method = "GET", .target = targets[i]}, 200);
        check_every_failure((struct desk_request){"GET", targets[i], .accept = "application/xml"}, 200);
    }
}

TEST(a_reply_to_consul_or_envoy_is_whole_or_refused)
{
    static const char *const targets[] = {"/v1/catalog/services", "/v1/catalog/nodes",
                                          "/v1/health/service/orders?tag=b"};
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        check_every_failure((struct desk_request){.method = "GET", .target = targets[i]}, 200);
    check_post("/v3/discovery:clusters", "{}", 200);
    check_post("/v3/discovery:endpoints", "{\"node\":{\"id\":\"e\"},\"resource_names\":[\"orders\"]}", 200);
}

TEST(an_item_of_a_batch_is_taken_whole_or_asked_for_again)
{
    check_post("/eureka/peerreplication/muster/changes",
               "{\"protocol\":1,\"records\":[{\"app\":\"ORDERS\",\"id\":\"2\",\"idle\":0,\"registration\":{\"stamp\":"
               "[5,\"00000000000000a1\"],\"age\":0,\"instance\":" INSTANCE("2", "a") "}}]}",
               200);
    check_post("/eureka/peerreplication/batch",
               "{\"replicationList\":[{\"appName\":\"ORDERS\",\"id\":\"2\",\"action\":\"Register\","
               "\"instanceInfo\":" INSTANCE("2", "a") "}]}",
               200);
}

TEST(an_edit_is_taken_whole_or_not_at_all)
{
    check_every_failure((struct desk_request){.method = "PUT", .target = "/eureka/apps/ORDERS/1/metadata?a=1&b=2"},
                        200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_registration_is_taken_whole_or_not_at_all),
        cmocka_unit_test(a_rule_is_set_whole_or_not_at_all),
        cmocka_unit_test(a_listing_is_whole_or_refused),
        cmocka_unit_test(a_reply_to_consul_or_envoy_is_whole_or_refused),
        cmocka_unit_test(an_item_of_a_batch_is_taken_whole_or_asked_for_again),
        cmocka_unit_test(an_edit_is_taken_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
