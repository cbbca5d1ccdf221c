#include "muster/wire/peer_message.h"
#include "support/allocation.h"
#include "support/site.h"

#define STAMP "[5,\"00000000000000ff\"]"
#define GOOD "{\"app\":\"A\",\"id\":\"good\",\"idle\":0,\"cancellation\":{\"stamp\":" STAMP ",\"dirty\":1}}"
#define INSTANCE(members)                                                                                              \
    "\"instance\":{\"app\":\"A\",\"hostName\":\"h\",\"ipAddr\":\"192.0.2.1\",\"dataCenterInfo\":{\"name\":"            \
    "\"MyOwn\"}" members "}"

struct taken {
    size_t count;
    struct replica last;
};

static enum err take(void *ctx, const struct replica *replica, struct errmsg *why)
{
    (void)why;
    struct taken *taken = ctx;
    record_release(&taken->last.record);
    taken->last = (struct replica){record_copy(&replica->record), replica->ages};
    taken->count++;
    return ERR_OK;
}

static enum err read_all(const char *text, size_t len, struct taken *taken, struct errmsg *why)
{
    struct peer_message message;
    enum err rc = peer_message_open(&message, text, len, NULL, why);
    if (rc == ERR_OK)
        rc = peer_message_read_records(&message, take, taken, why);
    peer_message_close(&message);
    return rc;
}

static struct replica full_replica(void)
{
    struct offer offer = site_usual("caf\xc3\xa9 \"1\"\\");
    offer.note = "<&>\n";
    struct instance *instance = site_document(offer);
    struct record record = {
        .key = key_ref(instance->key),
        .cancellation = {{10, 1}, 7},
        .registration = {{20, UINT64_MAX}, {30, 3}, instance, DIRTY_MAX, STATUS_STARTING, true},
        .override = {{40, 4}, STATUS_OUT_OF_SERVICE, 8},
    };
    return (struct replica){record, {.lease = 1500, .idle = 900, .restored = true}};
}

static struct buf message_with(const struct replica *replica)
{
    struct peer_builder builder = {0};
    struct buf text = {0};
    peer_builder_add_record(&builder, replica);
    peer_builder_finish(&builder, &text);
    return text;
}

static void expect_round_trip(const struct replica *sent)
{
    struct buf text = message_with(sent);
    struct taken taken = {0};
    assert_int_equal(read_all(text.data, text.len, &taken, NULL), ERR_OK);
    const struct record *a = &sent->record, *b = &taken.last.record;
    require(taken.count == 1 && record_digest(a) == record_digest(b));
    assert_true(a->cancellation.dirty == b->cancellation.dirty && a->override.dirty == b->override.dirty);
    assert_true(a->override.status == b->override.status && a->registration.reported == b->registration.reported);
    assert_int_equal(a->registration.report_missing, b->registration.report_missing);
    assert_true(a->registration.instance == NULL || instance_equal(a->registration.instance, b->registration.instance));
    struct ages x = sent->ages, y = taken.last.ages;
    assert_true(x.lease == y.lease && x.idle == y.idle && x.restored == y.restored && x.listed == y.listed &&
                x.kept == y.kept);
    record_release(&taken.last.record);
    buf_free(&text);
}

TEST(a_record_arrives_with_every_part_and_age)
{
    struct replica replica = full_replica();
    expect_round_trip(&replica);
    replica.ages = (struct ages){.listed = true};
    replica.record.registration.report_missing = false;
    expect_round_trip(&replica);
    record_cancel(&replica.record, (struct cancellation){{50, 5}, 9});
    replica.ages = (struct ages){.idle = 5};
    expect_round_trip(&replica);
    replica.ages = (struct ages){.lease = 70, .idle = 5, .kept = true};
    expect_round_trip(&replica);
    record_release(&replica.record);
}

/* Released nodes send this text and must be understood for good. */
static const char protocol_1[] =
    "{\"protocol\":2,\"ready\":true,\"clock\":-12,\"node\":\"ffffffffffffffff\",\"to\":\"0000000000000002\","
    "\"digest\":\"0000000000000003\",\"evicted\":\"0000000000000004\",\"done\":5,"
    "\"digests\":\"0123456789abcdef0000000000000000\",\"indexes\":[0,255],\"leases\":[[\"A\",\"a\",250],[\"A\",\"a\",0,"
    "true]]}";

TEST(a_message_is_written_as_protocol_1_has_it)
{
    struct peer_builder builder = {
        .header = {UINT64_MAX, .ready = true, .clock = -12, .to = 2, .digest = 3, .evicted = 4, .done = 5}};
    struct key *key = key_new("A", "a");
    numbers_add(&builder.digests, 0x0123456789abcdef);
    numbers_add(&builder.digests, 0);
    numbers_add(&builder.indexes, 0);
    numbers_add(&builder.indexes, 255);
    peer_builder_add_lease(&builder, key, (struct ages){.lease = 250});
    peer_builder_add_lease(&builder, key, (struct ages){.restored = true});
    struct buf text = {0};
    peer_builder_finish(&builder, &text);
    assert_string_equal(text.data, protocol_1);
    buf_free(&text);
    key_unref(key);
}

TEST(a_message_of_protocol_1_is_read)
{
    struct peer_message message;
    assert_int_equal(peer_message_open(&message, protocol_1, strlen(protocol_1), NULL, NULL), ERR_OK);
    struct peer_header header = message.header;
    assert_true(header.node == UINT64_MAX && header.ready && header.clock == -12 && header.to == 2);
    assert_true(header.digest == 3 && header.evicted == 4 && header.done == 5);
    assert_true(numbers_count(&message.digests) == 2 && numbers_at(&message.digests, 0) == 0x0123456789abcdef);
    assert_true(numbers_count(&message.indexes) == 2 && numbers_at(&message.indexes, 1) == 255);
    assert_int_equal(peer_message_lease_count(&message), 2);
    struct peer_lease lease = peer_message_lease(&message, 0);
    assert_true(strcmp(lease.app, "A") == 0 && strcmp(lease.id, "a") == 0 && lease.ages.lease == 250 &&
                !lease.ages.restored);
    assert_true(peer_message_lease(&message, 1).ages.restored);
    peer_message_close(&message);
}

TEST(a_lease_keeps_any_character_of_its_names)
{
    const char *text = "{\"protocol\":1,\"leases\":[ [ \"BÜCHER\" , \"a\\\"\\\\\\u00e9]\" , 7 ] ]}";
    struct peer_message message;
    assert_int_equal(peer_message_open(&message, text, strlen(text), NULL, NULL), ERR_OK);
    struct peer_lease lease = peer_message_lease(&message, 0);
    assert_string_equal(lease.app, "BÜCHER");
    assert_string_equal(lease.id, "a\"\\é]");
    assert_int_equal(lease.ages.lease, 7);
    peer_message_close(&message);
}

TEST(a_record_of_protocol_1_is_read_among_a_later_releases_members)
{
    const char *text =
        "{\"protocol\":2,\"a-long-name-from-the-future\":{\"x\":[1.5]},\"records\":[{\"app\":\"A\",\"id\":\"h\","
        "\"idle\":3,\"new\":1,\"override\":{\"stamp\":" STAMP ",\"dirty\":6,\"status\":\"DOWN\"},"
        "\"registration\":{\"stamp\":" STAMP
        ",\"age\":4,\"evicted\":true,\"new\":[]," INSTANCE(",\"lastDirtyTimestamp\":\"6\"") "}}]}";
    struct taken taken = {0};
    assert_int_equal(read_all(text, strlen(text), &taken, NULL), ERR_OK);
    assert_int_equal(status_of_record(&taken.last.record), STATUS_DOWN);
    assert_true(taken.last.ages.idle == 3 && taken.last.ages.lease == 4 && !taken.last.ages.listed);
    record_release(&taken.last.record);
}

static void expect_refusal(const struct buf *text, const char *cause, size_t good_records)
{
    struct taken taken = {0};
    struct errmsg why = {""};
    if (read_all(text->data, text->len, &taken, &why) != ERR_INVALID || strstr(why.text, cause) == NULL)
        fail_msg("%.200s gives \"%s\"", text->data, why.text);
    assert_int_equal(taken.count, good_records);
    record_release(&taken.last.record);
}

TEST(a_bad_member_is_named_and_no_record_is_taken)
{
    static const char *const members[][2] = {
        {"protocol", "0"},
        {"protocol", "\"1\""},
        {"ready", "1"},
        {"ready", "truer"},
        {"ready", "null"},
        {"done", "[1]"},
        {"done", "100000000000000000000000000"},
        {"clock", "1.5"},
        {"clock", "9223372036854775807"},
        {"node", "1"},
        {"node", "\"1\""},
        {"to", "\"00000000000000001\""},
        {"digest", "\"000000000000000G\""},
        {"digests", "\"abc\""},
        {"digests", "\"-000000000000001\""},
        {"digests", "[]"},
        {"indexes", "[-1]"},
        {"indexes", "7"},
        {"leases", "[[\"A\",\"a\"]]"},
        {"leases", "[[\"A\",\"a\",-1]]"},
        {"leases", "[[1,\"a\",1]]"},
        {"leases", "[[\"A\",\"a\\xb\",1]]"},
        {"leases", "[[\"A\",\"\xff\",1]]"},
        {"leases", "[\"A\",\"a\",1]"},
        {"leases", "{}"},
        {"records", "{}"},
    };
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        struct buf text = {0};
        buf_printf(&text, "{\"protocol\":1,\"records\":[" GOOD "],\"%s\":%s}", members[i][0], members[i][1]);
        expect_refusal(&text, members[i][0], 0);
        buf_free(&text);
    }
}

TEST(leases_in_one_message_are_bounded)
{
    struct buf text = {0};
    buf_add_text(&text, "{\"protocol\":1,\"leases\":[");
    for (int i = 0; i < PEER_MAX_LEASES; i++)
        buf_add_text(&text, "[\"A\",\"a\",1],");
    buf_add_text(&text, "[\"A\",\"a\",1]]}");
    struct errmsg why;
    assert_int_equal(read_all(text.data, text.len, &(struct taken){0}, &why), ERR_TOO_LARGE);
    assert_string_equal(why.text, "leases is over the limit of 10000 items");
    buf_free(&text);
}

TEST(a_bad_record_is_named_and_its_neighbours_are_taken)
{
    static const char *const records[][2] = {
        {"\"id\":7", "app or id"},
        {"\"idle\":-1", "A/h: idle"},
        {"\"age\":\"old\"", "A/h: age"},
        {"\"cancellation\":{\"stamp\":[0,\"00000000000000ff\"],\"dirty\":1}", "cancellation"},
        {"\"cancellation\":{\"stamp\":[9223372036854775807,\"00000000000000ff\"],\"dirty\":1}", "cancellation"},
        {"\"override\":{\"stamp\":" STAMP ",\"dirty\":1,\"status\":\"up\"}", "override"},
        {"\"registration\":{\"stamp\":" STAMP "}", "registration"},
        {"\"registration\":{\"stamp\":" STAMP ",\"age\":0}", "A/h: "},
        {"\"registration\":{\"stamp\":" STAMP ",\"age\":0," INSTANCE("") "}", "lastDirtyTimestamp"},
        {"\"registration\":{\"stamp\":" STAMP
         ",\"age\":0," INSTANCE(",\"lastDirtyTimestamp\":1,\"instanceId\":\"x\"") "}",
         "another id"},
    };
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        struct buf text = {0};
        buf_printf(&text, "{\"protocol\":1,\"records\":[" GOOD ",{\"app\":\"A\",\"id\":\"h\",\"idle\":0,%s}," GOOD "]}",
                   records[i][0]);
        expect_refusal(&text, records[i][1], 2);
        buf_free(&text);
    }
}

TEST(a_message_that_is_cut_short_gives_no_record)
{
    struct replica replica = full_replica();
    struct buf text = message_with(&replica);
    while (text.len-- > 0)
        expect_refusal(&text, "line 1", 0);
    buf_free(&text);
    record_release(&replica.record);
}

TEST(a_message_that_lacked_memory_is_marked_as_failed)
{
    struct replica replica = full_replica();
    unsigned nth = 0;
    for (bool failed = true; failed;) {
        allocation_fail_at(++nth);
        struct buf text = message_with(&replica);
        failed = allocation_failed();
        assert_int_equal(text.failed, failed);
        buf_free(&text);
    }
    assert_true(nth > 2);
    record_release(&replica.record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_arrives_with_every_part_and_age),
        cmocka_unit_test(a_message_is_written_as_protocol_1_has_it),
        cmocka_unit_test(a_message_of_protocol_1_is_read),
        cmocka_unit_test(a_lease_keeps_any_character_of_its_names),
        cmocka_unit_test(a_record_of_protocol_1_is_read_among_a_later_releases_members),
        cmocka_unit_test(a_bad_member_is_named_and_no_record_is_taken),
        cmocka_unit_test(leases_in_one_message_are_bounded),
        cmocka_unit_test(a_bad_record_is_named_and_its_neighbours_are_taken),
        cmocka_unit_test(a_message_that_is_cut_short_gives_no_record),
        cmocka_unit_test(a_message_that_lacked_memory_is_marked_as_failed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
