#include "support/mesh.h"

#define EMPTY_LISTING "{\"applications\":{\"application\":[]}}"
#define LISTING_OF_A                                                                                                   \
    "{\"applications\":{\"application\":[{\"instance\":[{\"app\":\"" SITE_APP                                          \
    "\",\"hostName\":\"a\",\"ipAddr\":\"192.0.2.1\",\"dataCenterInfo\":{\"name\":\"MyOwn\"},\"status\":\"DOWN\"}]}]}}"

static void expect_open(const struct member *member, bool copied)
{
    assert_true(cluster_is_ready(member->cluster));
    assert_int_equal(member->openings, 1);
    assert_int_equal(member->copied, copied);
}

static void expect_wait_to_the_limit(const struct member *member)
{
    mesh_run(MESH_MAX_WAIT - SECONDS(1));
    assert_false(cluster_is_ready(member->cluster));
    mesh_run(SECONDS(1));
    expect_open(member, false);
}

TEST(a_node_that_lists_only_itself_opens_at_once)
{
    expect_open(mesh_open_started(1), false);
    mesh_close();
}

TEST(a_node_whose_peer_list_is_empty_opens_without_a_call)
{
    struct member *node = mesh_open(2);
    mesh_start(node, false);
    assert_false(cluster_is_ready(node->cluster));
    assert_int_equal(cluster_set_peers(node->cluster, NULL, 0, NULL), ERR_OK);
    expect_open(node, false);
    mesh_close();
}

TEST(nodes_that_start_together_open_at_once)
{
    struct member *nodes = mesh_open_started(3);
    for (size_t i = 0; i < 3; i++)
        assert_true(cluster_is_ready(nodes[i].cluster));
    mesh_close();
}

TEST(a_silent_peer_is_awaited_and_writes_are_taken_meanwhile)
{
    struct member *nodes = mesh_open(3);
    mesh_start(&nodes[0], false);
    mesh_start(&nodes[1], false);
    site_register(&nodes[0].site, "a", 1, STATUS_UP);
    mesh_run(0);
    assert_shows(&nodes[1].site, "a", "UP");
    expect_wait_to_the_limit(&nodes[0]);
    mesh_close();
}

TEST(a_restored_node_waits_for_nobody)
{
    struct member *node = mesh_open(3);
    mesh_start(node, true);
    expect_open(node, false);
    mesh_close();
}

TEST(one_ready_peer_ends_the_wait_with_its_records_and_their_ages)
{
    struct member *nodes = mesh_open(3);
    site_register_many(&nodes[1].site, 0, 2);
    assert_int_equal(site_cancel(&nodes[1].site, "1"), ERR_OK);
    mesh_start(&nodes[0], false);
    mesh_run(SECONDS(22));
    mesh_start(&nodes[1], true);
    mesh_run(0);
    expect_open(&nodes[0], true);
    assert_in_range(site_lease(&nodes[0].site, "0").age, SECONDS(22), SECONDS(22) + 10);
    assert_shows(&nodes[0].site, "1", "unlisted");
    mesh_close();
}

TEST(half_a_copy_is_not_served_and_the_rest_follows)
{
    struct member *nodes = mesh_open(2);
    site_register_many(&nodes[1].site, 0, 4000);
    mesh_start(&nodes[1], true);
    mesh_run(0);
    nodes[1].calls_left = 3; /* the hello, the digests and one page */
    mesh_start(&nodes[0], false);
    mesh_run(SECONDS(1));
    assert_in_range(registry_stats(nodes[0].site.registry).listed, 1, 3999);
    assert_false(cluster_is_ready(nodes[0].cluster));
    mesh_link(&nodes[0], &nodes[1], true);
    mesh_run(MESH_PROBE);
    expect_open(&nodes[0], true);
    assert_int_equal(registry_stats(nodes[0].site.registry).listed, 4000);
    mesh_close();
}

TEST(a_java_listing_is_a_copy_that_any_real_change_outranks)
{
    struct member *nodes = mesh_open(3);
    nodes[1].java_listing = LISTING_OF_A;
    assert_int_equal(site_cancel(&nodes[2].site, "a"), ERR_NOT_FOUND);
    mesh_run(SECONDS(1));
    mesh_start(&nodes[0], false);
    mesh_run(0);
    expect_open(&nodes[0], true);
    assert_true(site_lease(&nodes[0].site, "a").restored);
    site_send(&nodes[2].site, &nodes[0].site, "a");
    assert_shows(&nodes[0].site, "a", "unlisted");
    mesh_close();
}

TEST(a_java_listing_is_a_copy_even_if_some_of_it_has_no_room)
{
    struct member *nodes = mesh_open(2);
    struct registry_options options = site_options(1);
    options.max_instances = 1;
    site_close(&nodes[0].site);
    nodes[0].site = site_open_with(options);
    site_register(&nodes[0].site, "b", 1, STATUS_UP);
    nodes[1].java_listing = LISTING_OF_A;
    mesh_start(&nodes[0], false);
    mesh_run(0);
    expect_open(&nodes[0], true);
    assert_shows(&nodes[0].site, "a", "unknown");
    mesh_close();
}

TEST(a_ready_muster_peer_is_preferred_to_a_java_one)
{
    struct member *nodes = mesh_open(3);
    nodes[1].java_listing = LISTING_OF_A;
    mesh_start(&nodes[0], false);
    mesh_start(&nodes[2], true);
    nodes[2].cannot_call[1] = true;
    mesh_run(0);
    expect_open(&nodes[0], true);
    assert_shows(&nodes[0].site, "a", "unknown");
    mesh_close();
}

static void bring_up_a_muster_peer(struct member *nodes)
{
    site_register(&nodes[2].site, "b", 1, STATUS_UP);
    nodes[2].cannot_call[1] = true;
    mesh_start(&nodes[2], true);
    mesh_run(MESH_PROBE);
    expect_open(&nodes[0], true);
    assert_shows(&nodes[0].site, "b", "UP");
}

static void wait_to_the_limit(struct member *nodes)
{
    expect_wait_to_the_limit(&nodes[0]);
}

static void start_while_listing_hangs(void (*meanwhile)(struct member *nodes))
{
    struct member *nodes = mesh_open(3);
    nodes[1].java_listing = LISTING_OF_A;
    nodes[1].listing_hangs = meanwhile;
    mesh_start(&nodes[0], false);
    mesh_run(0);
    assert_shows(&nodes[0].site, "a", "DOWN");
    assert_int_equal(nodes[0].openings, 1);
    mesh_close();
}

TEST(a_java_listing_that_hangs_does_not_hold_up_a_muster_peers_copy)
{
    start_while_listing_hangs(bring_up_a_muster_peer);
}

TEST(a_java_listing_that_hangs_does_not_prolong_the_wait)
{
    start_while_listing_hangs(wait_to_the_limit);
}

TEST(a_lost_request_for_a_java_listing_costs_five_seconds)
{
    struct member *nodes = mesh_open(2);
    nodes[1].java_listing = LISTING_OF_A;
    nodes[1].loses_a_listing = true;
    mesh_start(&nodes[0], false);
    mesh_run(0);
    expect_open(&nodes[0], true);
    assert_int_equal(nodes[0].site.now.mono, SECONDS(5));
    mesh_close();
}

TEST(an_empty_java_listing_is_an_answer_but_no_copy)
{
    for (size_t count = 2; count <= 3; count++) {
        struct member *nodes = mesh_open(count);
        nodes[1].java_listing = EMPTY_LISTING;
        mesh_start(&nodes[0], false);
        mesh_run(0);
        if (count == 2)
            expect_open(&nodes[0], false);
        else
            expect_wait_to_the_limit(&nodes[0]);
        mesh_close();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_that_lists_only_itself_opens_at_once),
        cmocka_unit_test(a_node_whose_peer_list_is_empty_opens_without_a_call),
        cmocka_unit_test(nodes_that_start_together_open_at_once),
        cmocka_unit_test(a_silent_peer_is_awaited_and_writes_are_taken_meanwhile),
        cmocka_unit_test(a_restored_node_waits_for_nobody),
        cmocka_unit_test(one_ready_peer_ends_the_wait_with_its_records_and_their_ages),
        cmocka_unit_test(half_a_copy_is_not_served_and_the_rest_follows),
        cmocka_unit_test(a_java_listing_is_a_copy_that_any_real_change_outranks),
        cmocka_unit_test(a_java_listing_is_a_copy_even_if_some_of_it_has_no_room),
        cmocka_unit_test(a_ready_muster_peer_is_preferred_to_a_java_one),
        cmocka_unit_test(a_java_listing_that_hangs_does_not_hold_up_a_muster_peers_copy),
        cmocka_unit_test(a_java_listing_that_hangs_does_not_prolong_the_wait),
        cmocka_unit_test(a_lost_request_for_a_java_listing_costs_five_seconds),
        cmocka_unit_test(an_empty_java_listing_is_an_answer_but_no_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
