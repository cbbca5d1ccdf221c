#include "support/allocation.h"
#include "support/view_rig.h"

/* Returns how often the catalog fell behind. */
static uint64_t follow_churn(struct setup setup, const char *regions)
{
    struct random random = rig_seeded();
    struct node node;
    rig_start(&node, setup);
    json_t *copy = json_object();
    for (int poll = 0; poll < 25; poll++) {
        rig_churn(&node, &random, setup.regions ? REGIONS : 1, poll == 0 ? 700 : (int)random_between(&random, 0, 90));
        if (poll % 10 == 9)
            registry_sweep(node.registries[LOCAL], node.now);
        rig_wait(&node, SECONDS(30));
        rig_client_fetch(copy, &node,
                         (struct view_query){poll == 0 ? VIEW_ALL : VIEW_DELTA, .regions = regions, .gzip = true});
        if (poll % 4 == 0) {
            rig_client_expect_listing(copy, &node, regions);
            rig_expect_same_as_new_view(&node, setup);
        }
    }
    if (!setup.regions)
        assert_int_equal(json_object_size(copy), registry_stats(node.registries[LOCAL]).listed);
    uint64_t resyncs = catalog_resyncs(node.catalog);
    json_decref(copy);
    rig_stop(&node);
    return resyncs;
}

TEST(deltas_keep_a_client_equal_to_the_listing)
{
    assert_int_equal(follow_churn((struct setup){0}, NULL), 0);
}

TEST(deltas_stay_right_when_the_view_falls_behind_the_log)
{
    assert_true(follow_churn((struct setup){.log_capacity = 4, .unhooked = true}, NULL) > 0);
}

TEST(deltas_and_listings_agree_across_regions)
{
    follow_churn((struct setup){.regions = true, .fallback = true}, NULL);
    follow_churn((struct setup){.regions = true, .log_capacity = 4, .unhooked = true}, "west");
}

TEST(a_delta_has_the_last_change_of_each_instance_until_the_retention_ends)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol(&node, (struct sample){.app = "B", .id = "old"});
    rig_wait(&node, SECONDS(100));
    rig_enrol(&node, (struct sample){.app = "A", .id = "1", .note = "gone"});
    rig_enrol(&node, (struct sample){.app = "A", .id = "2", .note = "first"});
    rig_cancel(&node, LOCAL, "A", "1");
    rig_cancel(&node, LOCAL, "A", "2");
    rig_enrol(&node, (struct sample){.app = "A", .id = "2", .note = "back"});
    rig_enrol(&node, (struct sample){.app = "A", .id = "2", .note = "second", .down = true});
    rig_wait(&node, SECONDS(79));
    rig_expect(&node, DELTA, "DOWN_1_UP_1_: A/2=second -A/1=gone B/old");
    rig_wait(&node, SECONDS(1));
    rig_expect(&node, DELTA, "DOWN_1_UP_1_: A/2=second -A/1=gone");
    rig_wait(&node, SECONDS(100));
    rig_expect(&node, DELTA, "DOWN_1_UP_1_:");
    rig_stop(&node);
}

static int64_t version_of(struct node *node, struct view_query query)
{
    json_t *reply = rig_fetch_json(node, query);
    int64_t version = 0;
    require(text_to_int(rig_text_at(reply, "versions__delta"), &version));
    json_decref(reply);
    return version;
}

TEST(the_delta_version_moves_with_the_delta_and_is_never_the_listings)
{
    const uint64_t seeds[] = {0, INT32_MAX - 12, UINT64_MAX - 8};
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        struct node node;
        rig_start(&node, (struct setup){0});
        rig_close_view(&node);
        require(rig_open_view(&node, (struct setup){0}, seeds[i]));
        for (int step = 0; step < 6; step++) {
            int64_t before = version_of(&node, DELTA);
            assert_in_range(before, 2, INT32_MAX);
            if (step % 2 == 0)
                rig_enrol(&node, (struct sample){.app = "A", .id = "1"});
            else
                rig_wait(&node, SECONDS(180));
            assert_int_not_equal(version_of(&node, DELTA), before);
        }
        assert_int_equal(version_of(&node, LISTING), 1);
        assert_int_equal(version_of(&node, (struct view_query){.kind = VIEW_VIP, .name = "x"}), -1);
        rig_stop(&node);
    }
}

TEST(the_oldest_removals_are_forgotten_past_the_bound)
{
    struct node node;
    rig_start(&node, (struct setup){.max_removed_bytes = 4000});
    rig_enrol(&node, (struct sample){.app = "KEPT", .id = "1"});
    for (int i = 1000; i < 1200; i++) {
        struct label id = rig_label("i", i);
        rig_enrol(&node, (struct sample){.app = "A", .id = id.text});
        rig_cancel(&node, LOCAL, "A", id.text);
    }
    assert_in_range(rig_count_instances(&node, DELTA), 5, 1 + 4000 / sizeof(struct instance));
    struct buf text = rig_fetch_text(&node, DELTA);
    assert_non_null(strstr(buf_text(&text), "KEPT"));
    assert_non_null(strstr(buf_text(&text), "i1199"));
    buf_free(&text);
    rig_stop(&node);
}

/* ---- Memory ---- */

static void read_with_a_failure(struct node *node, struct view_query query, unsigned nth)
{
    struct view_reply reply;
    allocation_fail_at(nth);
    enum err err = view_read(node->view, &query, node->now, &reply);
    bool struck = allocation_failed();
    assert_true(err == ERR_OK || (struck && err == ERR_NOMEM));
    if (err == ERR_OK)
        rope_unref(reply.body);
}

TEST(running_out_of_memory_loses_no_change)
{
    const struct setup setup = {.regions = true, .fallback = true, .log_capacity = 8, .unhooked = true};
    struct random random = rig_seeded();
    struct node node;
    rig_start(&node, setup);
    json_t *copy = json_object();
    for (unsigned nth = 1; nth <= 1200; nth++) {
        rig_churn(&node, &random, REGIONS, nth % 25 == 0 ? 40 : (int)random_between(&random, 1, 4));
        read_with_a_failure(&node, (struct view_query){nth % 4, .name = "a", .gzip = nth % 3 == 0, .compact = true},
                            1 + nth % 47);
        if (nth % 100 == 0) {
            rig_client_fetch(copy, &node, DELTA);
            rig_client_expect_listing(copy, &node, NULL);
            rig_expect_same_as_new_view(&node, setup);
            rig_wait(&node, SECONDS(100));
        }
    }
    assert_true(catalog_resyncs(node.catalog) > 0);
    json_decref(copy);
    rig_stop(&node);
}

TEST(a_half_made_change_leaves_no_trace_even_if_the_log_moves_on)
{
    bool struck = true;
    for (unsigned nth = 1; struck; nth++) {
        struct node node;
        rig_start(&node, (struct setup){.log_capacity = 1, .unhooked = true});
        rig_enrol(&node, (struct sample){LOCAL, "A", "1", .vip = "x,y"});
        allocation_fail_at(nth);
        view_maintain(node.view, node.now);
        struck = allocation_failed();
        rig_enrol(&node, (struct sample){LOCAL, "A", "1", .vip = "y"});
        rig_enrol(&node, (struct sample){LOCAL, "A", "1", .vip = "z"});
        rig_expect(&node, (struct view_query){VIEW_VIP, .name = "x"}, ":");
        rig_expect(&node, DELTA, "UP_1_: A/1");
        rig_stop(&node);
    }
}

TEST(a_first_read_survives_each_failed_allocation)
{
    const struct setup setup = {.regions = true, .fallback = true, .log_capacity = 1, .unhooked = true};
    struct node node;
    rig_start(&node, setup);
    rig_enrol(&node, (struct sample){LOCAL, "A", "1", .vip = "a"});
    rig_enrol(&node, (struct sample){LOCAL, "A", "2", .vip = "a"});
    rig_enrol(&node, (struct sample){EAST, "B", "1", .vip = "a"});
    bool struck = true;
    for (unsigned nth = 1; struck; nth++) {
        struct node fresh = node;
        struct view_reply reply = {0};
        allocation_fail_at(nth);
        if (rig_open_view(&fresh, setup, 9) &&
            view_read(fresh.view, &(struct view_query){.gzip = true}, node.now, &reply) == ERR_OK)
            rope_unref(reply.body);
        struck = allocation_failed();
        if (fresh.view != NULL) {
            rig_expect(&fresh, (struct view_query){VIEW_DELTA, .gzip = true}, "UP_3_: A/1 A/2 B/1");
            rig_expect(&fresh, (struct view_query){VIEW_ALL, .gzip = true}, "UP_3_: A/1 A/2 B/1");
            rig_expect(&fresh, (struct view_query){VIEW_VIP, .name = "a"}, "UP_3_: A/1 A/2 B/1");
        }
        rig_close_view(&fresh);
    }
    rig_stop(&node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deltas_keep_a_client_equal_to_the_listing),
        cmocka_unit_test(deltas_stay_right_when_the_view_falls_behind_the_log),
        cmocka_unit_test(deltas_and_listings_agree_across_regions),
        cmocka_unit_test(a_delta_has_the_last_change_of_each_instance_until_the_retention_ends),
        cmocka_unit_test(the_delta_version_moves_with_the_delta_and_is_never_the_listings),
        cmocka_unit_test(the_oldest_removals_are_forgotten_past_the_bound),
        cmocka_unit_test(running_out_of_memory_loses_no_change),
        cmocka_unit_test(a_half_made_change_leaves_no_trace_even_if_the_log_moves_on),
        cmocka_unit_test(a_first_read_survives_each_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
