#include "support/site.h"

#define JAVA_LEASE (2 * SITE_LEASE + MINUTES(1))

/* The instance is listed for just this long from now. */
static void expect_life(struct site *site, const char *id, mono_ms life)
{
    site_wait(site, life);
    assert_string_not_equal(site_shows(site, id), "unlisted");
    site_wait(site, SECONDS(1));
    assert_shows(site, id, "unlisted");
}

TEST(a_lease_is_the_duration_or_two_and_a_half_intervals_times_the_multiplier)
{
    static const struct {
        int32_t interval_s, duration_s, multiplier, life_s;
    } cases[] = {{30, 90, 1, 90}, {30, 10, 1, 75}, {30, 90, 2, 180}, {4, 1, 2, 20}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct registry_options options = site_options(1);
        options.lease_multiplier = cases[i].multiplier;
        struct site site = site_open_with(options);
        struct offer offer = site_usual("a");
        offer.interval_s = cases[i].interval_s;
        offer.duration_s = cases[i].duration_s;
        assert_int_equal(site_offer(&site, offer), ERR_OK);
        expect_life(&site, "a", SECONDS(cases[i].life_s));
        site_close(&site);
    }
}

TEST(only_a_renewal_moves_the_end_of_a_lease)
{
    struct site site = site_open(1);
    site_register(&site, "a", 1, STATUS_UP);
    site_wait(&site, SITE_LEASE);
    assert_int_equal(site_renew(&site, "a", 1), ERR_OK);
    site_wait(&site, SECONDS(10));
    site_override(&site, "a", STATUS_DOWN);
    site_edit(&site, "a", "note");
    site.now.wall += MINUTES(600);
    expect_life(&site, "a", SITE_LEASE - SECONDS(10));
    site_close(&site);
}

TEST(time_that_the_process_was_paused_counts_against_no_lease)
{
    struct site site = site_open(1);
    site_register(&site, "a", 1, STATUS_UP);
    site_wait(&site, SECONDS(60));
    site_skip(&site, MINUTES(10));
    expect_life(&site, "a", SITE_LEASE - SECONDS(60));
    site_close(&site);
}

static struct site site_with_evicted_drain(void)
{
    struct site site = site_open(1);
    site_register(&site, "a", 100, STATUS_UP);
    site_override(&site, "a", STATUS_OUT_OF_SERVICE);
    expect_life(&site, "a", SITE_LEASE);
    return site;
}

TEST(eviction_hides_a_record_and_changes_no_stamp)
{
    struct site site = site_open(1), peer = site_open(2);
    site_register(&site, "a", 1, STATUS_UP);
    site_send(&site, &peer, "a");
    expect_life(&site, "a", SITE_LEASE);
    assert_true(site_agrees(&site, &peer));
    assert_int_equal(site_renew(&site, "a", 1), ERR_NOT_FOUND);
    assert_int_equal(registry_set_override(site.registry, SITE_APP, "a", STATUS_UP, 1, site_write(&site)),
                     ERR_NOT_FOUND);
    site_send(&site, &peer, "a");
    assert_shows(&peer, "a", "UP");
    site_close(&site);
    site_close(&peer);
}

TEST(an_evicted_drain_holds_for_a_slow_restart_or_the_same_process_and_no_other)
{
    static const struct {
        mono_ms silence;
        bool got_404;
        const char *shown;
    } cases[] = {
        {JAVA_LEASE, false, "OUT_OF_SERVICE"}, {JAVA_LEASE + 1, false, "UP"}, {MINUTES(19), true, "OUT_OF_SERVICE"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct site site = site_with_evicted_drain();
        site_wait(&site, cases[i].silence - site.now.mono);
        if (cases[i].got_404)
            assert_int_equal(site_renew(&site, "a", 100), ERR_NOT_FOUND);
        site_register(&site, "a", 200, STATUS_UP);
        assert_shows(&site, "a", cases[i].shown);
        site_close(&site);
    }
}

TEST(a_successor_with_a_lower_dirty_time_replaces_an_evicted_instance_everywhere)
{
    struct site site = site_with_evicted_drain(), peer = site_open(2);
    site_send(&site, &peer, "a");
    site_register(&site, "a", 50, STATUS_UP);
    site_send(&peer, &site, "a");
    site_send(&site, &peer, "a");
    assert_int_equal(site_served(&peer, "a").dirty, 50);
    assert_shows(&peer, "a", "OUT_OF_SERVICE");
    site_close(&site);
    site_close(&peer);
}

TEST(a_record_is_dropped_a_retention_after_its_last_renewal_or_change)
{
    struct site site = site_open(1), peer = site_open(2);
    site_register_many(&site, 0, 2);
    site_wait(&site, MINUTES(1));
    assert_int_equal(site_cancel(&site, "1"), ERR_OK);
    site_wait(&site, SITE_RETENTION - MINUTES(1));
    assert_shows(&site, "0", "unlisted");
    site_wait(&site, SECONDS(1));
    assert_shows(&site, "0", "unknown");

    site_send(&site, &peer, "1");
    site_wait(&peer, SECONDS(59));
    assert_shows(&peer, "1", "unlisted");
    site_wait(&peer, SECONDS(1));
    assert_shows(&peer, "1", "unknown");
    site_skip(&site, MINUTES(1));
    site_send(&site, &peer, "1");
    assert_shows(&peer, "1", "unknown");
    assert_int_equal(registry_stats(peer.registry).bytes, 0);
    site_close(&site);
    site_close(&peer);
}

TEST(a_short_retention_is_raised_above_lease_plus_guard)
{
    struct registry_options options = site_options(1);
    options.retention = SECONDS(1);
    options.guard.enabled = true;
    struct site site = site_open_with(options);
    site_register(&site, "a", 1, STATUS_UP);
    site_wait(&site, SITE_LEASE + options.guard.max_hold + SECONDS(1));
    assert_shows(&site, "a", "unlisted");
    site_wait(&site, SECONDS(2));
    assert_shows(&site, "a", "unknown");
    site_close(&site);
}

TEST(copying_never_prolongs_a_life)
{
    struct site site = site_open(1), peer = site_open(2);
    site_register(&site, "a", 1, STATUS_UP);
    site_wait(&site, SECONDS(80));
    site_send(&site, &peer, "a");
    site_send(&peer, &site, "a");
    expect_life(&peer, "a", SECONDS(10));
    expect_life(&site, "a", SECONDS(10));
    site_send(&site, &peer, "a");
    assert_shows(&peer, "a", "unlisted");
    site_close(&site);
    site_close(&peer);
}

TEST(a_peers_fresher_lease_lists_an_evicted_instance_again)
{
    struct site site = site_with_evicted_drain();
    struct ages ages = {.lease = SECONDS(20)};
    assert_int_equal(
        registry_merge_lease(site.registry, SITE_APP, "a", ages, site.now.mono - SECONDS(5), site_write(&site)),
        ERR_OK);
    assert_shows(&site, "a", "OUT_OF_SERVICE");
    expect_life(&site, "a", SITE_LEASE - SECONDS(25));
    site_close(&site);
}

TEST(a_restored_lease_gets_one_term_keeps_its_mark_and_is_not_cut_by_an_older_age)
{
    struct site site = site_open(1), restarted = site_open(2), third = site_open(3);
    site_register_many(&site, 0, 2);
    site_wait(&site, SECONDS(50));
    site_send_restored(&site, &restarted, "0");
    site_send_restored(&site, &restarted, "1");
    site_send(&restarted, &third, "0");
    assert_true(site_lease(&third, "0").restored);
    site_send(&restarted, &site, "0");
    assert_int_equal(site_lease(&site, "0").age, SECONDS(50));
    site_send(&site, &restarted, "0");
    site_send(&site, &third, "0");
    expect_life(&restarted, "0", SITE_LEASE);
    assert_shows(&restarted, "1", "unlisted");
    expect_life(&third, "0", SITE_LEASE);
    site_close(&site);
    site_close(&restarted);
    site_close(&third);
}

TEST(a_peers_age_cuts_a_restored_lease_no_further_than_to_the_last_stop)
{
    static const struct {
        int peer_heard_s, stopped_s, life_s; /* the first two are before the restart */
    } cases[] = {{50, 70, 40}, {50, 20, 70}, {50, 0, 90}, {200, 100, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct site peer = site_open(1), restarted = site_open(2);
        site_register_many(&peer, 0, 1);
        site_wait(&peer, SECONDS(cases[i].peer_heard_s));
        registry_set_previous_stop(restarted.registry, restarted.now.mono - SECONDS(cases[i].stopped_s));
        site_send_restored(&peer, &restarted, "0");
        site_send(&peer, &restarted, "0");
        expect_life(&restarted, "0", SECONDS(cases[i].life_s));
        site_close(&peer);
        site_close(&restarted);
    }
}

TEST(a_slow_sweep_is_no_pause_but_a_gap_between_ticks_is)
{
    for (int paused = 0; paused < 2; paused++) {
        struct registry_options options = site_options(1);
        options.tick_interval = 250;
        struct site site = site_open_with(options);
        site_register_many(&site, 0, 1);
        registry_sweep(site.registry, site.now);
        for (mono_ms time = 0; time <= SITE_LEASE; time += options.tick_interval) {
            site_skip(&site, options.tick_interval);
            if (!paused)
                registry_tick(site.registry, site.now);
        }
        registry_sweep(site.registry, site.now);
        assert_shows(&site, "0", paused ? "UP" : "unlisted");
        site_close(&site);
    }
}

TEST(unlisted_records_that_have_no_room_are_forgotten_oldest_first)
{
    enum { ROOM = 10000, EXCESS = 300 };
    struct registry_options options = site_options(1);
    options.max_instances = 500;
    struct site site = site_open_with(options);
    for (int number = 0; number < ROOM; number++) {
        site_register_many(&site, number, number + 1);
        assert_int_equal(site_cancel(&site, site_id(number)), ERR_OK);
        site_skip(&site, number % 2);
    }
    site_register_many(&site, ROOM, ROOM + EXCESS);
    struct digests before, after;
    registry_digests(site.registry, &before);
    site_wait(&site, SITE_LEASE + SECONDS(3));
    for (int number = 0; number < ROOM + EXCESS; number++)
        assert_shows(&site, site_id(number), number < EXCESS ? "unknown" : "unlisted");
    /* Or repair would fetch them again from a peer that has more room. */
    registry_digests(site.registry, &after);
    assert_memory_equal(before.buckets, after.buckets, sizeof before.buckets);
    site_close(&site);
}

/* The peer's clock is ahead, so its registration outranks the later cancel. */
TEST(a_renewal_still_counts_when_a_concurrent_registration_outranks_the_cancel)
{
    struct site site = site_open(1), peer = site_open(2), third = site_open(3);
    peer.now.wall += MINUTES(5);
    site_register(&peer, "a", 1, STATUS_UP);
    site_wait(&peer, SECONDS(40));
    site_register(&site, "a", 2, STATUS_UP);
    assert_int_equal(site_cancel(&site, "a"), ERR_OK);
    site_send(&site, &third, "a");
    site_send(&peer, &third, "a");
    site_send(&peer, &site, "a");
    site_send(&site, &peer, "a");
    expect_life(&site, "a", SITE_LEASE);
    expect_life(&third, "a", SITE_LEASE);
    expect_life(&peer, "a", SITE_LEASE);
    site_close(&site);
    site_close(&peer);
    site_close(&third);
}

static struct site guarded_site(int instances)
{
    struct registry_options options = site_options(1);
    options.guard.enabled = true;
    struct site site = site_open_with(options);
    site_register_many(&site, 0, instances);
    return site;
}

/* The first `silent` instances send no heartbeat. */
static void live(struct site *site, int silent, int instances, mono_ms time)
{
    for (mono_ms end = site->now.mono + time; site->now.mono < end; site_wait(site, SECONDS(1)))
        for (int number = silent; number < instances && site->now.mono % SITE_INTERVAL == 0; number++)
            assert_int_equal(site_renew(site, site_id(number), 1), ERR_OK);
}

TEST(the_guard_holds_for_ten_late_leases_that_exceed_the_share)
{
    static const struct {
        int silent, instances;
        bool holds;
    } cases[] = {{9, 9, false}, {10, 10, true}, {15, 100, false}, {16, 100, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct site site = guarded_site(cases[i].instances);
        live(&site, cases[i].silent, cases[i].instances, SITE_LEASE + SECONDS(1));
        struct registry_stats stats = registry_stats(site.registry);
        assert_int_equal(stats.guard.holding, cases[i].holds);
        assert_int_equal(stats.evictions, cases[i].holds ? 0 : cases[i].silent);
        site_close(&site);
    }
}

TEST(the_guard_starts_after_one_and_a_half_intervals_and_ends_at_its_limit)
{
    struct site site = guarded_site(10);
    site_wait(&site, SITE_INTERVAL * 3 / 2);
    assert_int_equal(registry_stats(site.registry).guard.late, 0);
    site_wait(&site, SECONDS(1));
    assert_int_equal(registry_stats(site.registry).guard.until, site.now.wall + MINUTES(15));
    expect_life(&site, "0", MINUTES(15) - SECONDS(1));
    site_close(&site);
}

TEST(the_guard_lets_go_when_the_leases_recover)
{
    struct site site = guarded_site(20);
    site_wait(&site, MINUTES(5));
    live(&site, 1, 20, SECONDS(1));
    assert_shows(&site, "0", "unlisted");
    assert_int_equal(registry_stats(site.registry).listed, 19);
    site_close(&site);
}

TEST(a_released_guard_evicts_and_can_hold_again)
{
    struct site site = guarded_site(10);
    site_wait(&site, MINUTES(5));
    registry_release_guard(site.registry);
    expect_life(&site, "0", 0);
    site_wait(&site, SECONDS(1));
    site_register_many(&site, 0, 10);
    site_wait(&site, MINUTES(5));
    assert_int_equal(registry_stats(site.registry).listed, 10);
    site_close(&site);
}

TEST(restored_leases_do_not_count_towards_the_guard)
{
    struct site before = guarded_site(20), site = guarded_site(0);
    for (int number = 0; number < 20; number++)
        site_send_restored(&before, &site, site_id(number));
    expect_life(&site, "0", SITE_LEASE);
    site_close(&before);
    site_close(&site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lease_is_the_duration_or_two_and_a_half_intervals_times_the_multiplier),
        cmocka_unit_test(only_a_renewal_moves_the_end_of_a_lease),
        cmocka_unit_test(time_that_the_process_was_paused_counts_against_no_lease),
        cmocka_unit_test(eviction_hides_a_record_and_changes_no_stamp),
        cmocka_unit_test(an_evicted_drain_holds_for_a_slow_restart_or_the_same_process_and_no_other),
        cmocka_unit_test(a_successor_with_a_lower_dirty_time_replaces_an_evicted_instance_everywhere),
        cmocka_unit_test(a_record_is_dropped_a_retention_after_its_last_renewal_or_change),
        cmocka_unit_test(a_short_retention_is_raised_above_lease_plus_guard),
        cmocka_unit_test(copying_never_prolongs_a_life),
        cmocka_unit_test(a_peers_fresher_lease_lists_an_evicted_instance_again),
        cmocka_unit_test(a_restored_lease_gets_one_term_keeps_its_mark_and_is_not_cut_by_an_older_age),
        cmocka_unit_test(a_renewal_still_counts_when_a_concurrent_registration_outranks_the_cancel),
        cmocka_unit_test(the_guard_holds_for_ten_late_leases_that_exceed_the_share),
        cmocka_unit_test(the_guard_starts_after_one_and_a_half_intervals_and_ends_at_its_limit),
        cmocka_unit_test(the_guard_lets_go_when_the_leases_recover),
        cmocka_unit_test(a_released_guard_evicts_and_can_hold_again),
        cmocka_unit_test(a_peers_age_cuts_a_restored_lease_no_further_than_to_the_last_stop),
        cmocka_unit_test(a_slow_sweep_is_no_pause_but_a_gap_between_ticks_is),
        cmocka_unit_test(unlisted_records_that_have_no_room_are_forgotten_oldest_first),
        cmocka_unit_test(restored_leases_do_not_count_towards_the_guard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
