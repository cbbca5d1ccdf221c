#include <string.h>

#include "support/allocation.h"
#include "support/site.h"

static struct site site_with_a(void)
{
    struct site site = site_open(1);
    site_register(&site, "a", 100, STATUS_UP);
    return site;
}

TEST(an_older_registration_renews_but_changes_nothing)
{
    struct site site = site_with_a();
    site_wait(&site, SECONDS(10));
    site_register(&site, "a", 99, STATUS_STARTING);
    assert_shows(&site, "a", "UP");
    assert_int_equal(site_lease(&site, "a").age, 0);
    assert_int_equal(registry_head(site.registry), 1);
    site_register(&site, "a", 100, STATUS_DOWN);
    assert_shows(&site, "a", "DOWN");
    site_close(&site);
}

TEST(an_absent_dirty_time_is_now_or_above_the_stored_one)
{
    struct site site = site_with_a();
    site_register(&site, "a", DIRTY_ABSENT, STATUS_UP);
    assert_int_equal(site_served(&site, "a").dirty, SITE_EPOCH);
    site_register(&site, "a", SITE_EPOCH + 500, STATUS_UP);
    site_register(&site, "a", DIRTY_ABSENT, STATUS_DOWN);
    assert_int_equal(site_served(&site, "a").dirty, SITE_EPOCH + 501);
    site_register(&site, "a", DIRTY_MAX, STATUS_DOWN);
    site_register(&site, "a", DIRTY_ABSENT, STATUS_STARTING);
    assert_int_equal(site_served(&site, "a").dirty, DIRTY_MAX);
    assert_shows(&site, "a", "STARTING");
    site_close(&site);
}

TEST(every_heartbeat_renews_and_a_newer_one_is_told_to_register)
{
    static const struct {
        int64_t dirty;
        enum origin origin;
        enum err answer;
    } beats[] = {
        {DIRTY_ABSENT, ORIGIN_CLIENT, ERR_OK},
        {99, ORIGIN_CLIENT, ERR_OK},
        {100, ORIGIN_CLIENT, ERR_OK},
        {101, ORIGIN_CLIENT, ERR_NOT_FOUND},
        {99, ORIGIN_JAVA_PEER, ERR_CONFLICT},
        {101, ORIGIN_JAVA_PEER, ERR_NOT_FOUND},
        {DIRTY_ABSENT, ORIGIN_JAVA_PEER, ERR_OK},
    };
    struct site site = site_with_a();
    for (size_t i = 0; i < COUNT_OF(beats); i++) {
        site_wait(&site, SECONDS(5));
        site.origin = beats[i].origin;
        assert_int_equal(site_renew(&site, "a", beats[i].dirty), beats[i].answer);
        assert_int_equal(site_lease(&site, "a").age, 0);
    }
    assert_int_equal(registry_head(site.registry), 1);
    assert_int_equal(site_renew(&site, "stranger", 1), ERR_NOT_FOUND);
    assert_shows(&site, "stranger", "unknown");
    site_close(&site);
}

TEST(a_drain_outlasts_a_restart_and_its_removal_shows_at_once)
{
    struct site site = site_with_a();
    site_override(&site, "a", STATUS_OUT_OF_SERVICE);
    site_register(&site, "a", 200, STATUS_STARTING);
    assert_shows(&site, "a", "STARTING");
    site_register(&site, "a", 201, STATUS_UP);
    assert_shows(&site, "a", "OUT_OF_SERVICE");
    site_restore(&site, "a", STATUS_UNKNOWN);
    assert_shows(&site, "a", "UP");
    site_close(&site);
}

TEST(the_value_of_a_removal_counts_only_if_there_was_an_override)
{
    struct site site = site_with_a();
    site_restore(&site, "a", STATUS_DOWN);
    assert_shows(&site, "a", "UP");
    site_override(&site, "a", STATUS_OUT_OF_SERVICE);
    site_restore(&site, "a", STATUS_DOWN);
    assert_shows(&site, "a", "DOWN");
    site_close(&site);
}

TEST(a_cancel_ends_the_override_too)
{
    struct site site = site_with_a();
    site_override(&site, "a", STATUS_OUT_OF_SERVICE);
    assert_int_equal(site_cancel(&site, "a"), ERR_OK);
    site_register(&site, "a", 1, STATUS_UP);
    assert_shows(&site, "a", "UP");
    site_close(&site);
}

TEST(a_later_edit_on_another_node_cannot_undo_a_cancel)
{
    struct site site = site_with_a(), peer = site_open(2);
    site_override(&site, "a", STATUS_DOWN);
    site_send(&site, &peer, "a");
    assert_int_equal(site_cancel(&site, "a"), ERR_OK);
    site_wait(&peer, SECONDS(5));
    site_edit(&peer, "a", "late");
    site_restore(&peer, "a", STATUS_STARTING);
    assert_shows(&peer, "a", "STARTING/late");
    site_send(&peer, &site, "a");
    site_send(&site, &peer, "a");
    assert_shows(&site, "a", "unlisted");
    assert_shows(&peer, "a", "unlisted");
    site_close(&site);
    site_close(&peer);
}

TEST(a_cancel_of_an_unknown_instance_gets_404_yet_reaches_the_peer_that_lists_it)
{
    struct site site = site_with_a(), peer = site_open(2);
    site_wait(&peer, 1);
    assert_int_equal(site_cancel(&peer, "a"), ERR_NOT_FOUND);
    assert_int_equal(registry_head(peer.registry), 1);
    site_send(&peer, &site, "a");
    assert_shows(&site, "a", "unlisted");
    site_close(&site);
    site_close(&peer);
}

TEST(a_write_wins_over_what_its_node_has_seen_though_the_clock_has_stepped_back)
{
    struct site site = site_with_a(), peer = site_open(2);
    site_send(&site, &peer, "a");
    peer.now.wall -= MINUTES(60);
    assert_int_equal(site_cancel(&peer, "a"), ERR_OK);
    site_send(&peer, &site, "a");
    assert_shows(&site, "a", "unlisted");
    site_close(&site);
    site_close(&peer);
}

TEST(a_registration_that_lost_to_a_cancelled_one_is_asked_for_again)
{
    struct site site = site_with_a(), peer = site_open(2);
    site_send(&site, &peer, "a");
    assert_int_equal(site_cancel(&peer, "a"), ERR_OK);
    site_register(&peer, "a", 10, STATUS_STARTING);
    site_register(&site, "a", 11, STATUS_UP);
    site_send(&peer, &site, "a");
    assert_shows(&site, "a", "STARTING");
    assert_int_equal(site_renew(&site, "a", 11), ERR_NOT_FOUND);
    site_close(&site);
    site_close(&peer);
}

TEST(a_java_peers_late_override_does_not_drain_the_next_instance)
{
    struct site site = site_with_a();
    assert_int_equal(site_cancel(&site, "a"), ERR_OK);
    site.origin = ORIGIN_JAVA_PEER;
    assert_int_equal(registry_set_override(site.registry, SITE_APP, "a", STATUS_DOWN, 100, site_write(&site)),
                     ERR_NOT_FOUND);
    site.origin = ORIGIN_CLIENT;
    site_register(&site, "a", 200, STATUS_UP);
    assert_shows(&site, "a", "UP");
    site_close(&site);
}

TEST(a_java_peers_register_is_an_echo_for_30_s_after_a_cancel_unless_it_is_newer)
{
    static const struct {
        mono_ms delay;
        int64_t dirty;
        const char *shown;
    } cases[] = {{SECONDS(29), 100, "unlisted"}, {SECONDS(29), 101, "UP"}, {SECONDS(31), 100, "UP"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct site site = site_with_a();
        assert_int_equal(site_cancel(&site, "a"), ERR_OK);
        site_wait(&site, cases[i].delay);
        site.origin = ORIGIN_JAVA_PEER;
        site_register(&site, "a", cases[i].dirty, STATUS_UP);
        assert_shows(&site, "a", cases[i].shown);
        site_close(&site);
    }
}

TEST(a_full_registry_refuses_newcomers_and_serves_those_it_has)
{
    struct registry_options options = site_options(1);
    options.max_instances = 2;
    struct site site = site_open_with(options);
    site_register_many(&site, 0, 2);
    assert_int_equal(site_offer(&site, site_usual("third")), ERR_FULL);
    assert_string_equal(site.why.text, "the registry is full: muster.limits.instances is 2");
    assert_shows(&site, "third", "unknown");
    site_register(&site, "0", 2, STATUS_DOWN);
    assert_int_equal(site_renew(&site, "1", 1), ERR_OK);
    assert_int_equal(site_cancel(&site, "1"), ERR_OK);
    assert_int_equal(site_offer(&site, site_usual("third")), ERR_OK);
    site_close(&site);
}

TEST(the_limit_on_bytes_refuses_growth_and_keeps_the_old_document)
{
    char large[4000] = {0};
    struct registry_options options = site_options(1);
    options.max_bytes = sizeof large;
    struct site site = site_open_with(options);
    struct offer offer = site_usual("a");
    assert_int_equal(site_offer(&site, offer), ERR_OK);
    offer.note = memset(large, 'x', sizeof large - 1);
    assert_int_equal(site_offer(&site, offer), ERR_FULL);
    assert_string_equal(site.why.text, "the registry is full: muster.limits.registry-bytes is 4000");
    struct pairs changes = {&(struct pair){"note", large}, 1};
    assert_int_equal(registry_edit_metadata(site.registry, SITE_APP, "a", changes, 1 << 20, site_write(&site), NULL),
                     ERR_FULL);
    assert_int_equal(registry_edit_metadata(site.registry, SITE_APP, "a", changes, 2000, site_write(&site), NULL),
                     ERR_TOO_LARGE);
    assert_shows(&site, "a", "UP");
    site_close(&site);
}

TEST(cancellations_of_strangers_are_bounded_and_never_block_a_real_one)
{
    struct registry_options options = site_options(1);
    options.max_instances = 1;
    struct site site = site_open_with(options);
    site_register(&site, "a", 1, STATUS_UP);
    for (int number = 0; number < 11000; number++)
        assert_int_equal(site_cancel(&site, site_id(number)), ERR_NOT_FOUND);
    assert_in_range(registry_stats(site.registry).records, 10000, 10002);
    assert_int_equal(site_cancel(&site, "a"), ERR_OK);
    site_close(&site);
}

TEST(a_registration_without_memory_leaves_no_trace)
{
    struct served given = {site_document(site_usual("a")), STATUS_UP, .override = STATUS_UNKNOWN};
    unsigned nth = 0;
    for (bool failed = true; failed;) {
        struct site site = site_open(1);
        allocation_fail_at(++nth);
        enum err rc = registry_register(site.registry, &given, site_write(&site), NULL);
        failed = allocation_failed();
        /* If only its author found no memory, it is listed without one. */
        struct attributions *attributions = registry_attributions(site.registry, given.instance->key);
        assert_int_equal(attributions == NULL, failed);
        attributions_unref(attributions);
        assert_true(rc == ERR_OK || (failed && rc == ERR_NOMEM));
        assert_shows(&site, "a", rc == ERR_OK ? "UP" : "unknown");
        site_close(&site);
    }
    assert_true(nth > 1);
    served_release(&given);
}

TEST(the_log_names_each_change_and_says_when_it_no_longer_reaches_back)
{
    static const struct change expected[] = {
        {.type = CHANGE_REGISTERED, .cause = CAUSE_REGISTRATION},
        {.type = CHANGE_UPDATED, .cause = CAUSE_OVERRIDE},
        {.type = CHANGE_UPDATED, .cause = CAUSE_OVERRIDE_REMOVAL},
        {.type = CHANGE_UPDATED, .cause = CAUSE_EDIT},
        {.type = CHANGE_EVICTED, .cause = CAUSE_LEASE},
        {.type = CHANGE_UNLISTED, .cause = CAUSE_CANCELLATION},
    };
    struct site site = site_with_a();
    site_override(&site, "a", STATUS_DOWN);
    site_restore(&site, "a", STATUS_UNKNOWN);
    site_edit(&site, "a", "note");
    site_wait(&site, SITE_LEASE + SECONDS(1));
    assert_int_equal(site_cancel(&site, "a"), ERR_NOT_FOUND);
    struct change changes[10];
    size_t count;
    assert_int_equal(registry_read_changes(site.registry, 0, changes, COUNT_OF(changes), &count), ERR_OK);
    require(count == COUNT_OF(expected));
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(changes[i].sequence, i + 1);
        assert_int_equal(changes[i].type, expected[i].type);
        assert_int_equal(changes[i].cause, expected[i].cause);
        change_release(&changes[i]);
    }
    site_register_many(&site, 0, (int)site_options(1).log_capacity);
    assert_int_equal(registry_read_changes(site.registry, count - 1, changes, 1, &count), ERR_NOT_FOUND);
    site_close(&site);
}

static void the_log_lets_go_of_large_documents_long_before_it_is_full(void **state)
{
    (void)state;
    static char note[1 << 20];
    memset(note, 'n', sizeof note - 1);
    struct site site = site_open(1);
    const uint64_t too_many = REGISTRY_LOG_BYTES / sizeof note;
    for (int64_t dirty = 1; registry_head(site.registry) < 2 * too_many; dirty++)
        assert_int_equal(site_offer(&site, (struct offer){"a", note, dirty, STATUS_UP, STATUS_UNKNOWN, 30, 90}),
                         ERR_OK);
    struct change oldest;
    size_t count;
    assert_int_equal(registry_read_changes(site.registry, too_many, &oldest, 1, &count), ERR_NOT_FOUND);
    assert_int_equal(registry_read_changes(site.registry, too_many + 1, &oldest, 1, &count), ERR_OK);
    assert_int_equal(oldest.sequence, too_many + 2);
    change_release(&oldest);
    site_close(&site);
}

TEST(removing_an_override_by_its_own_name_brings_the_instance_back)
{
    struct site site = site_with_a();
    site_override(&site, "a", STATUS_OUT_OF_SERVICE);
    site_restore(&site, "a", STATUS_OUT_OF_SERVICE);
    assert_shows(&site, "a", "UP");
    site_close(&site);
}

TEST(only_a_report_of_down_is_kept_out_after_a_cancel_and_only_for_ten_seconds)
{
    static const struct {
        enum status status;
        mono_ms after;
        const char *shown;
    } cases[] = {{STATUS_DOWN, 0, "unlisted"},
                 {STATUS_DOWN, SECONDS(9), "unlisted"},
                 {STATUS_DOWN, SECONDS(11), "DOWN"},
                 {STATUS_UP, 0, "UP"},
                 {STATUS_STARTING, 0, "STARTING"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct site site = site_with_a();
        assert_int_equal(site_cancel(&site, "a"), ERR_OK);
        site_wait(&site, cases[i].after);
        site_register(&site, "a", SITE_EPOCH, cases[i].status);
        assert_shows(&site, "a", cases[i].shown);
        site_close(&site);
    }
}

/* Merges the record of "a" at `from` into `to`, with a registration and a later override of these times. */
static enum err send_stamped(const struct site *from, struct site *to, wall_ms time, enum origin origin)
{
    struct replica replica;
    require(registry_export(from->registry, SITE_APP, "a", from->now, &replica) == ERR_OK);
    replica.record.cancellation.stamp = (struct stamp){time - 2, 9};
    replica.record.registration.stamp = (struct stamp){time - 1, 8};
    replica.record.override = (struct override){{time, 7}, STATUS_DOWN, 0};
    struct write write = {.now = to->now, .author.origin = origin};
    enum err rc = registry_merge(to->registry, &replica, to->now.mono, &write, &to->why);
    record_release(&replica.record);
    return rc;
}

TEST(no_stamp_keeps_a_later_write_from_reaching_a_peer)
{
    const wall_ms highest = INT64_C(1) << 53, century = MINUTES(60) * 24 * 365 * 100;
    struct site site = site_with_a(), peer = site_open(2), restarted = site_open(3);
    assert_int_equal(send_stamped(&site, &peer, highest, ORIGIN_MUSTER_PEER), ERR_INVALID);
    assert_non_null(strstr(peer.why.text, "years ahead"));
    assert_shows(&peer, "a", "unknown");

    assert_int_equal(send_stamped(&site, &restarted, highest, ORIGIN_DISK), ERR_OK);
    site_send(&restarted, &peer, "a");
    assert_shows(&peer, "a", "DOWN");

    assert_int_equal(send_stamped(&site, &peer, SITE_EPOCH + century, ORIGIN_MUSTER_PEER), ERR_OK);
    assert_int_equal(site_cancel(&peer, "a"), ERR_OK);
    site_send(&peer, &site, "a");
    assert_shows(&site, "a", "unlisted");
    site_close(&site);
    site_close(&peer);
    site_close(&restarted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_older_registration_renews_but_changes_nothing),
        cmocka_unit_test(an_absent_dirty_time_is_now_or_above_the_stored_one),
        cmocka_unit_test(every_heartbeat_renews_and_a_newer_one_is_told_to_register),
        cmocka_unit_test(a_drain_outlasts_a_restart_and_its_removal_shows_at_once),
        cmocka_unit_test(the_value_of_a_removal_counts_only_if_there_was_an_override),
        cmocka_unit_test(removing_an_override_by_its_own_name_brings_the_instance_back),
        cmocka_unit_test(only_a_report_of_down_is_kept_out_after_a_cancel_and_only_for_ten_seconds),
        cmocka_unit_test(no_stamp_keeps_a_later_write_from_reaching_a_peer),
        cmocka_unit_test(a_cancel_ends_the_override_too),
        cmocka_unit_test(a_later_edit_on_another_node_cannot_undo_a_cancel),
        cmocka_unit_test(a_cancel_of_an_unknown_instance_gets_404_yet_reaches_the_peer_that_lists_it),
        cmocka_unit_test(a_write_wins_over_what_its_node_has_seen_though_the_clock_has_stepped_back),
        cmocka_unit_test(a_registration_that_lost_to_a_cancelled_one_is_asked_for_again),
        cmocka_unit_test(a_java_peers_late_override_does_not_drain_the_next_instance),
        cmocka_unit_test(a_java_peers_register_is_an_echo_for_30_s_after_a_cancel_unless_it_is_newer),
        cmocka_unit_test(a_full_registry_refuses_newcomers_and_serves_those_it_has),
        cmocka_unit_test(the_limit_on_bytes_refuses_growth_and_keeps_the_old_document),
        cmocka_unit_test(cancellations_of_strangers_are_bounded_and_never_block_a_real_one),
        cmocka_unit_test(a_registration_without_memory_leaves_no_trace),
        cmocka_unit_test(the_log_names_each_change_and_says_when_it_no_longer_reaches_back),
        cmocka_unit_test(the_log_lets_go_of_large_documents_long_before_it_is_full),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
