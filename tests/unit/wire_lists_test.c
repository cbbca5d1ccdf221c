#include "muster/base/text.h"
#include "muster/wire/batch.h"
#include "muster/wire/json.h"
#include "muster/wire/listing.h"
#include "muster/wire/peer_message.h"
#include "support/allocation.h"
#include "support/payloads.h"

#define INSTANCE(id)                                                                                                   \
    "{\"instanceId\":\"" id "\",\"app\":\"a\",\"hostName\":\"h\",\"ipAddr\":\"i\","                                    \
    "\"dataCenterInfo\":{\"name\":\"MyOwn\"}}"

/* The callbacks write down what they see, in a buffer that is big enough not to allocate. */
static struct buf seen;

static int start_seeing(void **state)
{
    (void)state;
    json_set_alloc_funcs(malloc, free); /* the malloc that can be made to fail */
    return !buf_reserve(&seen, 1 << 16);
}

static int stop_seeing(void **state)
{
    (void)state;
    buf_free(&seen);
    return 0;
}

static enum err see_instance(void *context, const struct served *served, struct errmsg *why)
{
    buf_printf(&seen, "%s;", served->instance->key->id);
    return context != NULL ? err_set(why, ERR_FULL, "%s", (char *)context) : ERR_OK;
}

static void see_skipped(void *context, const char *reason)
{
    (void)context;
    buf_printf(&seen, "(%s);", reason);
}

static enum err read_listing(const char *body, struct wire_listing *listing, struct errmsg *why)
{
    struct wire_listing_reader reader = {.instance = see_instance, .skipped = see_skipped};
    buf_clear(&seen);
    return wire_read_listing(body, strlen(body), &reader, listing, why);
}

TEST(full_and_compact_listings_give_their_instances_and_summary)
{
    const char *files[] = {"listing.json", "listing-compact.json"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct buf body = payload_load(files[i]);
        struct wire_listing listing;
        assert_int_equal(read_listing(body.data, &listing, NULL), ERR_OK);
        assert_string_equal(seen.data, "i-0a1;orders-1.example.test:orders:8080;orders-2.example.test;");
        assert_string_equal(listing.hash, "OUT_OF_SERVICE_1_UP_2_");
        assert_true(listing.version == 1 && listing.instances == 3 && listing.skipped == 0);
        buf_free(&body);
    }
}

#define MIXED_LISTING                                                                                                  \
    "{\"applications\": {\"versions__delta\": 7, \"application\": [ {\"instance\": " INSTANCE(                         \
        "one") "}, {},"                                                                                                \
               "{\"instance\": [ {\"app\":\"b\",\"hostName\":\"bad\"} , null, " INSTANCE("two") " ] } ] } }"

TEST(an_unreadable_instance_is_skipped_with_its_reason)
{
    struct wire_listing listing;
    assert_int_equal(read_listing(MIXED_LISTING, &listing, NULL), ERR_OK);
    assert_string_equal(seen.data, "one;(instance 'bad' of 'b': Missing ip address);"
                                   "(instance '' of '': instance must be an object);two;");
    assert_true(listing.version == 7 && listing.instances == 2 && listing.skipped == 2);
    assert_contains(listing.first_skipped.text, "'bad'");
}

TEST(what_is_no_listing_is_an_error)
{
    const char *bodies[] = {"",
                            "<html>",
                            "{}",
                            "[]",
                            "null",
                            "{\"applications\":{}}",
                            "{\"applications\":[]}",
                            "{\"status\":404}",
                            "{\"applications\":{\"application\":[1]}}"};
    struct wire_listing listing;
    struct errmsg why;
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        assert_int_equal(read_listing(bodies[i], &listing, &why), ERR_INVALID);
        assert_contains(why.text, "not a Eureka listing");
    }
    assert_int_equal(read_listing("{\"applications\":{\"application\":[ ]}}", &listing, &why), ERR_OK);
    assert_int_equal(read_listing("{\"applications\":{\"apps__hashcode\":\"\"}}", &listing, &why), ERR_OK);
}

TEST(a_listing_that_is_cut_short_gives_no_instance)
{
    char body[] = MIXED_LISTING;
    struct wire_listing listing;
    for (size_t len = strlen(body); len-- > 0;) {
        body[len] = '\0';
        assert_int_equal(read_listing(body, &listing, NULL), ERR_INVALID);
        assert_int_equal(seen.len, 0);
    }
}

TEST(the_callback_can_end_a_listing)
{
    struct wire_listing listing;
    struct errmsg why;
    struct wire_listing_reader reader = {.instance = see_instance, .context = "no room"};
    assert_int_equal(wire_read_listing(MIXED_LISTING, strlen(MIXED_LISTING), &reader, &listing, &why), ERR_FULL);
    assert_string_equal(why.text, "no room");
    assert_int_equal(listing.instances, 1);
}

TEST(want_of_memory_fails_a_listing_instead_of_shortening_it)
{
    bool struck = true;
    for (unsigned nth = 1; struck; nth++) {
        struct wire_listing listing;
        allocation_fail_at(nth);
        enum err rc = read_listing(MIXED_LISTING, &listing, NULL);
        struck = allocation_failed();
        assert_true(rc == ERR_OK ? listing.instances == 2 : rc == ERR_NOMEM && struck);
    }
}

static struct buf repeated(const char *before, const char *item, size_t count, const char *after)
{
    struct buf body = {0};
    buf_add_text(&body, before);
    for (size_t i = 0; i < count; i++)
        buf_printf(&body, "%s,", item);
    buf_add_text(&body, after);
    return body;
}

#define APPLICATIONS "{\"applications\":{\"application\":["
#define INSTANCES APPLICATIONS "{\"instance\":["

TEST(a_listing_of_junk_is_given_up_early)
{
    static const char *const examples[][3] = {
        {INSTANCES, "{}", "0]}]}}"},
        {INSTANCES, "0", "0]}]}}"},
        {INSTANCES, INSTANCE("good") ",0,0,0,0,0,0,0,0,0", "0]}]}}"},
        {APPLICATIONS, "{}", "{}]}}"},
        {APPLICATIONS, "{\"instance\":[{}]}", "{}]}}"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct buf body = repeated(examples[i][0], examples[i][1], 20000, examples[i][2]);
        struct wire_listing listing;
        struct errmsg why;
        assert_int_equal(read_listing(body.data, &listing, &why), ERR_INVALID);
        assert_contains(why.text, "items that cannot be read");
        assert_true(listing.skipped < 2 * WIRE_FREE_BAD_ITEMS);
        buf_free(&body);
    }
}

TEST(any_number_of_unreadable_instances_of_a_real_size_holds_up_no_other)
{
    char bad[400];
    snprintf(bad, sizeof bad, "{\"app\":\"a\",\"homePageUrl\":\"%0300d\"}", 0);
    struct buf body = repeated(INSTANCES, bad, 5000, INSTANCE("good") "]}]}}");
    struct wire_listing listing;
    assert_int_equal(read_listing(body.data, &listing, NULL), ERR_OK);
    assert_true(listing.skipped == 5000 && listing.instances == 1);
    buf_free(&body);
}

static void cancel_when_skipping(void *cancel, const char *reason)
{
    (void)reason;
    cancel_request(cancel);
}

TEST(cancelling_ends_a_listing_among_bad_items_too)
{
    struct cancel cancel;
    cancel_init(&cancel);
    struct wire_listing listing;
    struct wire_listing_reader reader = {see_instance, cancel_when_skipping, &cancel, .cancel = &cancel};
    const char *body = INSTANCES "0,0,0]}]}}";
    assert_int_equal(wire_read_listing(body, strlen(body), &reader, &listing, NULL), ERR_CANCELLED);
    assert_int_equal(listing.skipped, 1);
    cancel_destroy(&cancel);
}

static enum err count_record(void *count, const struct replica *replica, struct errmsg *why)
{
    (void)replica, (void)why;
    ++*(size_t *)count;
    return ERR_OK;
}

TEST(a_peers_records_are_read_past_a_few_bad_ones_but_not_past_junk)
{
    for (size_t junk = 0; junk < 2; junk++) {
        struct buf body = repeated("{\"protocol\":1,\"records\":[", "0", junk ? 20000 : WIRE_FREE_BAD_ITEMS,
                                   "{\"app\":\"A\",\"id\":\"a\",\"idle\":0}]}");
        struct peer_message message;
        size_t count = 0;
        struct errmsg why;
        assert_int_equal(peer_message_open(&message, body.data, body.len, NULL, NULL), ERR_OK);
        assert_int_equal(peer_message_read_records(&message, count_record, &count, &why),
                         junk ? ERR_TOO_LARGE : ERR_INVALID);
        assert_int_equal(count, !junk);
        peer_message_close(&message);
        buf_free(&body);
    }
}

TEST(limits_apply_to_each_piece_and_not_to_the_list)
{
    const char *body = "[[1,2], [1,2,3], [1,2]]";
    struct wire_limits limits = {.piece_values = 3};
    struct wire_json list, item = {0};
    json_t *tree;
    assert_int_equal(wire_json_parse(body, strlen(body), &limits, &tree, NULL), ERR_TOO_LARGE);
    assert_int_equal(wire_json_open(body, strlen(body), &limits, &list, NULL), ERR_OK);
    for (size_t i = 0; i < 3; i++) {
        require(wire_json_next(list, &item));
        assert_int_equal(wire_json_load(item, &limits, &tree, NULL), i == 1 ? ERR_TOO_LARGE : ERR_OK);
        json_decref(tree);
    }
    assert_false(wire_json_next(list, &item));
    assert_int_equal(wire_json_open(body, strlen(body), &(struct wire_limits){.nesting = 2}, &list, NULL), ERR_OK);
    assert_int_equal(wire_json_open(body, strlen(body), &(struct wire_limits){.nesting = 1}, &list, NULL), ERR_INVALID);
}

static void echo_request(void *context, const struct wire_batch_item *item, const char *problem)
{
    (void)context;
    if (item != NULL)
        wire_batch_add(&seen, item);
    else
        buf_printf(&seen, "(%s)", problem);
}

static void echo_reply(void *context, const struct wire_reply_item *item)
{
    (void)context;
    wire_reply_add(&seen, item->status_code, item->entity);
    if (item->problem != NULL)
        buf_printf(&seen, "(%zu: %s)", item->index, item->problem);
}

static enum err echo_batch(const char *body, struct errmsg *why)
{
    buf_clear(&seen);
    wire_batch_open(&seen);
    enum err rc = wire_read_batch(body, strlen(body), NULL, echo_request, NULL, why);
    wire_batch_close(&seen);
    return rc;
}

static enum err echo_replies(const char *body, size_t expected, struct errmsg *why)
{
    buf_clear(&seen);
    wire_reply_open(&seen);
    enum err rc = wire_read_reply(body, strlen(body), expected, NULL, echo_reply, NULL, why);
    wire_reply_close(&seen);
    return rc;
}

TEST(javas_batches_are_read_and_written_byte_for_byte)
{
    struct buf lines = payload_load("peer-batches.jsonl");
    /* Java forwards a first registration before it has a lease. Ours always has one. */
    assert_int_equal(echo_batch(strtok(lines.data, "\n"), NULL), ERR_OK);
    assert_contains(seen.data, "\"leaseInfo\":{\"renewalIntervalInSecs\":30,\"durationInSecs\":90,");
    size_t count = 0;
    for (char *line; (line = strtok(NULL, "\n")) != NULL; count++) {
        assert_int_equal(echo_batch(line, NULL), ERR_OK);
        assert_string_equal(seen.data, line);
    }
    assert_int_equal(count, 6);
    buf_free(&lines);
}

TEST(javas_replies_are_read_and_written_byte_for_byte)
{
    struct buf lines = payload_load("peer-replies.jsonl");
    size_t count = 0;
    for (char *line = strtok(lines.data, "\n"); line != NULL; line = strtok(NULL, "\n"), count++) {
        assert_int_equal(echo_replies(line, 1, NULL), ERR_OK);
        assert_string_equal(seen.data, line);
    }
    assert_int_equal(count, 3);
    buf_free(&lines);
}

#define ITEM(action, rest) "{\"appName\":\"a\",\"id\":\"x\",\"action\":\"" action "\"" rest "}"
#define CANCEL "{\"appName\":\"A\",\"id\":\"x\",\"action\":\"Cancel\"}"

TEST(java_is_sent_nothing_that_would_spoil_its_xml_or_its_dashboard)
{
    const char *body = "{\"replicationList\":[" ITEM(
        "Register", ",\"instanceInfo\":{\"app\":\"a\",\"hostName\":\"h\\u0001\",\"ipAddr\":\"i\","
                    "\"dataCenterInfo\":{\"name\":\"Amazon\",\"metadata\":{\"ami-id\":\"7\"}},"
                    "\"metadata\":{\"\":\"1\",\"a:b\":\"c:\\t\\uffff\"}}") "]}";
    assert_int_equal(echo_batch(body, NULL), ERR_OK);
    assert_contains(seen.data, "\"id\":\"h\uFFFD\"");
    assert_contains(seen.data, "{\"ami-id\":\"7\",\"instance-id\":\"h\uFFFD\",\"availability-zone\":\"\"}");
    assert_contains(seen.data, "{\"\uFFFD\":\"1\",\"a\uFFFDb\":\"c:\\t\uFFFD\"}");
}

TEST(a_bad_item_does_not_fail_the_others)
{
    static const char *const examples[][2] = {
        {"7", "(an item must be an object)"},
        {"{}", "(action must be given, but is absent)"},
        {"{\"action\":\"Cancel\",\"appName\":\"a\"}", "(id must be text"},
        {"{\"id\":\"\\x\"}", "no valid escape"},
        {ITEM("Explode", ""), "(action must be one of Register, Heartbeat"},
        {ITEM("StatusUpdate", ""), "(status must be given"},
        {ITEM("Register", ""), "(instanceInfo: instance must be an object)"},
        {ITEM("Register", ",\"appName\":\"b\",\"instanceInfo\":" INSTANCE("x")), "(Mismatched appName"},
    };
    struct buf body = {0};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        buf_clear(&body);
        buf_printf(&body, "{\"replicationList\":[" CANCEL ",%s," ITEM("Cancel", ",\"new\":[]") "]}", examples[i][0]);
        assert_int_equal(echo_batch(body.data, NULL), ERR_OK);
        assert_contains(seen.data, "[" CANCEL "(");
        assert_contains(seen.data, examples[i][1]);
        assert_contains(seen.data, ")," CANCEL "]}");
    }
    buf_free(&body);
}

TEST(a_bad_envelope_gives_no_item)
{
    struct errmsg why;
    struct buf body = {0};
    assert_int_equal(echo_batch("{\"replicationList\":" CANCEL "}", &why), ERR_INVALID);
    assert_contains(why.text, "'replicationList'");
    assert_int_equal(echo_batch("{\"replicationList\":[" CANCEL " " CANCEL "]}", &why), ERR_INVALID);
    assert_string_equal(seen.data, "{\"replicationList\":[]}");
    wire_batch_open(&body);
    for (size_t i = 0; i < WIRE_MAX_BATCH_ITEMS; i++)
        buf_add_text(&body, "{},");
    buf_add_text(&body, "{}]}");
    assert_int_equal(echo_batch(body.data, &why), ERR_TOO_LARGE);
    assert_contains(why.text, "limit of 10000 items");
    assert_string_equal(seen.data, "{\"replicationList\":[]}");
    buf_free(&body);
}

TEST(replies_keep_their_places)
{
    const char *body = "{\"responseList\":[{},{\"statusCode\":409,\"responseEntity\":{\"app\":\"a\"}},"
                       "{\"statusCode\":200,\"responseEntity\":null}]}";
    struct errmsg why;
    assert_int_equal(echo_replies(body, 3, &why), ERR_OK);
    assert_string_equal(seen.data,
                        "{\"responseList\":[{\"statusCode\":0}(0: statusCode must be given, but is absent),"
                        "{\"statusCode\":409}(1: responseEntity: Missing instanceId),{\"statusCode\":200}]}");
    assert_int_equal(echo_replies(body, 2, &why), ERR_INVALID);
    assert_string_equal(why.text, "responseList has 3 items for the 2 sent");
}

TEST(a_long_reply_stops_taking_entities)
{
    struct served served = payload_accept_file("amazon.json");
    struct buf out = {0};
    wire_reply_open(&out);
    for (size_t i = 0; i < WIRE_MAX_BATCH_ITEMS; i++)
        wire_reply_add(&out, 409, &served);
    wire_reply_close(&out);
    assert_in_range(out.len, WIRE_REPLY_ENTITY_BYTES, WIRE_REPLY_ENTITY_BYTES + 20 * WIRE_MAX_BATCH_ITEMS);
    assert_contains(out.data, ",{\"statusCode\":409}]}");
    buf_free(&out);
    served_release(&served);
}

TEST(want_of_memory_fails_the_batch_and_blames_no_item)
{
    bool struck = true;
    for (unsigned nth = 1; struck; nth++) {
        allocation_fail_at(nth);
        enum err rc = echo_batch(
            "{\"replicationList\":[" ITEM("Register", ",\"instanceInfo\":" INSTANCE("x")) "," CANCEL "]}", NULL);
        struck = allocation_failed();
        assert_int_equal(rc, struck ? ERR_NOMEM : ERR_OK);
        assert_null(strstr(seen.data, "out of memory"));
        assert_int_equal(strstr(seen.data, CANCEL) == NULL, struck);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_and_compact_listings_give_their_instances_and_summary),
        cmocka_unit_test(an_unreadable_instance_is_skipped_with_its_reason),
        cmocka_unit_test(what_is_no_listing_is_an_error),
        cmocka_unit_test(a_listing_that_is_cut_short_gives_no_instance),
        cmocka_unit_test(the_callback_can_end_a_listing),
        cmocka_unit_test(want_of_memory_fails_a_listing_instead_of_shortening_it),
        cmocka_unit_test(a_listing_of_junk_is_given_up_early),
        cmocka_unit_test(any_number_of_unreadable_instances_of_a_real_size_holds_up_no_other),
        cmocka_unit_test(cancelling_ends_a_listing_among_bad_items_too),
        cmocka_unit_test(a_peers_records_are_read_past_a_few_bad_ones_but_not_past_junk),
        cmocka_unit_test(limits_apply_to_each_piece_and_not_to_the_list),
        cmocka_unit_test(javas_batches_are_read_and_written_byte_for_byte),
        cmocka_unit_test(javas_replies_are_read_and_written_byte_for_byte),
        cmocka_unit_test(java_is_sent_nothing_that_would_spoil_its_xml_or_its_dashboard),
        cmocka_unit_test(a_bad_item_does_not_fail_the_others),
        cmocka_unit_test(a_bad_envelope_gives_no_item),
        cmocka_unit_test(replies_keep_their_places),
        cmocka_unit_test(a_long_reply_stops_taking_entities),
        cmocka_unit_test(want_of_memory_fails_the_batch_and_blames_no_item),
    };
    return cmocka_run_group_tests(tests, start_seeing, stop_seeing);
}
