#include "support/mesh.h"

#define PROMISE SECONDS(10)

static struct member *pair_with(int instances)
{
    struct member *nodes = mesh_open(2);
    site_register_many(&nodes[0].site, 0, instances);
    for (int number = 0; number < instances; number++)
        site_send(&nodes[0].site, &nodes[1].site, site_id(number));
    mesh_start(&nodes[0], true);
    mesh_start(&nodes[1], true);
    mesh_run(0);
    return nodes;
}

static size_t bytes_of_a_round(struct member *node)
{
    node->sync_bytes = 0;
    cluster_probe(node->cluster);
    mesh_run(0);
    return node->sync_bytes;
}

TEST(an_idle_round_costs_the_same_at_100_and_100000_instances)
{
    size_t few = bytes_of_a_round(pair_with(100));
    mesh_close();
    struct member *nodes = pair_with(100000);
    assert_in_range(few, 1, 512);
    assert_int_equal(bytes_of_a_round(nodes), few);

    /* Nothing forwards what a Java peer says, so this is left to repair. */
    nodes[1].site.origin = ORIGIN_JAVA_PEER;
    assert_int_equal(site_cancel(&nodes[1].site, "7"), ERR_OK);
    assert_in_range(bytes_of_a_round(nodes), few, 16 << 10);
    assert_shows(&nodes[0].site, "7", "unlisted");
    mesh_close();
}

TEST(a_change_goes_at_once_and_a_renewal_within_half_a_second)
{
    struct member *nodes = mesh_open_started(3);
    site_register(&nodes[0].site, "a", 1, STATUS_UP);
    mesh_run(0);
    assert_shows(&nodes[2].site, "a", "UP");
    mesh_run(SECONDS(2));
    assert_int_equal(site_renew(&nodes[1].site, "a", 1), ERR_OK);
    mesh_run(500);
    assert_in_range(site_lease(&nodes[2].site, "a").age, 500, 510);
    mesh_close();
}

static void write_on_both_sides(struct site *left, struct site *right)
{
    assert_int_equal(site_cancel(left, "0"), ERR_OK);
    site_edit(right, "0", "too late");
    site_override(left, "1", STATUS_OUT_OF_SERVICE);
    site_register(right, "1", 2, STATUS_UP);
    site_edit(right, "2", "edited");
    site_register(left, "left", 1, STATUS_STARTING);
    site_register(right, "right", 1, STATUS_DOWN);
}

static void expect_both_sides(const struct site *site)
{
    assert_shows(site, "0", "unlisted");
    assert_shows(site, "1", "OUT_OF_SERVICE");
    assert_shows(site, "2", "UP/edited");
    assert_shows(site, "left", "STARTING");
    assert_shows(site, "right", "DOWN");
}

/* The cut outlasts the queued tasks, and ends at each point of the probe interval. */
TEST(nodes_agree_within_10_s_of_a_heal)
{
    for (mono_ms cut = SECONDS(40); cut < SECONDS(40) + MESH_PROBE; cut += 250) {
        struct member *nodes = pair_with(3);
        mesh_link(&nodes[0], &nodes[1], false);
        write_on_both_sides(&nodes[0].site, &nodes[1].site);
        mesh_run(cut);
        assert_false(site_agrees(&nodes[0].site, &nodes[1].site));
        mesh_link(&nodes[0], &nodes[1], true);
        mesh_run(PROMISE);
        expect_both_sides(&nodes[0].site);
        expect_both_sides(&nodes[1].site);
        assert_true(site_agrees(&nodes[0].site, &nodes[1].site));
        mesh_close();
    }
}

TEST(one_direction_of_calling_repairs_both_nodes)
{
    struct member *nodes = pair_with(3);
    mesh_link(&nodes[0], &nodes[1], false);
    write_on_both_sides(&nodes[0].site, &nodes[1].site);
    mesh_run(SECONDS(40));
    nodes[0].cannot_call[1] = false;
    mesh_run(PROMISE);
    expect_both_sides(&nodes[0].site);
    expect_both_sides(&nodes[1].site);
    mesh_close();
}

static void beat(struct site *site, int times)
{
    while (times-- > 0) {
        mesh_run(SITE_INTERVAL);
        assert_int_equal(site_renew(site, "a", 1), ERR_OK);
    }
}

TEST(an_instance_stays_listed_through_a_third_node_and_leaves_on_time)
{
    struct member *nodes = mesh_open_started(3);
    mesh_link(&nodes[0], &nodes[2], false);
    site_register(&nodes[0].site, "a", 1, STATUS_UP);
    beat(&nodes[0].site, 10);
    mesh_run(SITE_LEASE - SECONDS(1));
    assert_shows(&nodes[2].site, "a", "UP");
    assert_int_equal(registry_stats(nodes[2].site.registry).evictions, 0);
    mesh_run(SECONDS(2));
    for (size_t i = 0; i < 3; i++)
        assert_shows(&nodes[i].site, "a", "unlisted");
    mesh_close();
}

TEST(an_instance_that_a_cut_off_node_evicted_returns_without_a_heartbeat)
{
    struct member *nodes = mesh_open_started(2);
    site_register(&nodes[0].site, "a", 1, STATUS_UP);
    mesh_run(0);
    mesh_link(&nodes[0], &nodes[1], false);
    beat(&nodes[0].site, 4);
    mesh_run(SECONDS(40));
    assert_shows(&nodes[1].site, "a", "unlisted");
    mesh_link(&nodes[0], &nodes[1], true);
    mesh_run(PROMISE);
    assert_shows(&nodes[1].site, "a", "UP");
    mesh_close();
}

static enum err ask(const struct member *node, inbound_fn *route, const char *body)
{
    struct buf reply = {0};
    enum err rc = route(&(struct inbound){node->cluster, body, .len = strlen(body)}, &reply, NULL);
    buf_free(&reply);
    return rc;
}

TEST(a_renewal_is_dated_from_its_sending_and_only_for_the_process_it_names)
{
    struct member *nodes = pair_with(1);
    mesh_run(SECONDS(20));
    const char *stray =
        "{\"protocol\":1,\"to\":\"0000000000000009\",\"clock\":8000,\"leases\":[[\"ORDERS\",\"0\",500]]}";
    assert_int_equal(ask(nodes, inbound_changes, stray), ERR_OK);
    assert_in_range(site_lease(&nodes[0].site, "0").age, SECONDS(20), SECONDS(20) + 10);
    const char *late =
        "{\"protocol\":1,\"to\":\"0000000000000001\",\"clock\":8000,\"leases\":[[\"ORDERS\",\"0\",500]]}";
    assert_int_equal(ask(nodes, inbound_changes, late), ERR_OK);
    assert_int_equal(site_lease(&nodes[0].site, "0").age, 12500);
    mesh_close();
}

TEST(buckets_must_exist_and_rise)
{
    struct member *node = mesh_open_started(1);
    assert_int_equal(ask(node, inbound_records, "{\"protocol\":1,\"indexes\":[0,255]}"), ERR_OK);
    assert_int_equal(ask(node, inbound_records, "{\"protocol\":1,\"indexes\":[257]}"), ERR_INVALID);
    assert_int_equal(ask(node, inbound_records, "{\"protocol\":1,\"indexes\":[3,3]}"), ERR_INVALID);
    mesh_close();
}

static struct member *small_beside_large(struct registry_options small)
{
    struct member *nodes = mesh_open(2);
    site_close(&nodes[0].site);
    nodes[0].site = site_open_with(small);
    site_register_many(&nodes[1].site, 0, 300);
    mesh_start(&nodes[0], true);
    mesh_start(&nodes[1], true);
    mesh_run(PROMISE);
    return nodes;
}

TEST(a_full_node_is_offered_a_record_once_and_takes_it_when_there_is_room)
{
    struct registry_options by_count = site_options(1), by_bytes = site_options(1);
    by_count.max_instances = 100;
    by_bytes.max_bytes = 50000;
    for (int i = 0; i < 2; i++) {
        struct member *nodes = small_beside_large(i == 0 ? by_count : by_bytes);
        struct registry_stats stats = registry_stats(nodes[0].site.registry);
        assert_in_range(stats.listed, 50, 200);
        assert_int_equal(stats.refused, 300 - stats.listed);
        assert_in_range(bytes_of_a_round(&nodes[0]), 1, 512);
        assert_in_range(bytes_of_a_round(&nodes[1]), 1, 512);

        /* A difference in a bucket does not bring the refused records in it again. */
        nodes[1].site.origin = ORIGIN_JAVA_PEER;
        for (int number = 1000; number < 1256; number++)
            site_cancel(&nodes[1].site, site_id(number));
        assert_in_range(bytes_of_a_round(&nodes[0]), 1, 256 * 220);

        nodes[1].site.origin = ORIGIN_CLIENT;
        for (int number = 0; number < 260; number++)
            assert_int_equal(site_cancel(&nodes[1].site, site_id(number)), ERR_OK);
        mesh_run(PROMISE);
        stats = registry_stats(nodes[0].site.registry);
        assert_true(stats.listed == 40 && stats.refused == 0 && site_agrees(&nodes[0].site, &nodes[1].site));
        mesh_close();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_node_is_offered_a_record_once_and_takes_it_when_there_is_room),
        cmocka_unit_test(an_idle_round_costs_the_same_at_100_and_100000_instances),
        cmocka_unit_test(a_change_goes_at_once_and_a_renewal_within_half_a_second),
        cmocka_unit_test(nodes_agree_within_10_s_of_a_heal),
        cmocka_unit_test(one_direction_of_calling_repairs_both_nodes),
        cmocka_unit_test(an_instance_stays_listed_through_a_third_node_and_leaves_on_time),
        cmocka_unit_test(an_instance_that_a_cut_off_node_evicted_returns_without_a_heartbeat),
        cmocka_unit_test(a_renewal_is_dated_from_its_sending_and_only_for_the_process_it_names),
        cmocka_unit_test(buckets_must_exist_and_rise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
