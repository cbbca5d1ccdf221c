#include "support/mesh.h"

/* The second node cannot call the first, so it learns only what is sent to it. */
static struct member *sender_and_receiver(void)
{
    struct member *nodes = mesh_open_started(2);
    nodes[1].cannot_call[0] = true;
    return nodes;
}

TEST(a_peer_that_answers_hellos_but_refuses_changes_is_backed_off_from)
{
    const long statuses[] = {503, 500};
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        struct member *nodes = sender_and_receiver();
        nodes[1].refusal = statuses[i];
        nodes[1].refusals_left = 1000;
        site_register(&nodes[0].site, "a", 1, STATUS_UP);
        mesh_run(SECONDS(25));
        /* Up to six pauses below the ceiling, then one every 2.5 to 5 s. */
        assert_in_range(1000 - nodes[1].refusals_left, 5, 17);
        nodes[1].refusals_left = 0;
        mesh_run(MESH_PROBE);
        assert_shows(&nodes[1].site, "a", "UP");
        mesh_close();
    }
}

TEST(a_peer_that_was_away_ends_the_back_off_with_its_hello)
{
    struct member *nodes = sender_and_receiver();
    nodes[0].cannot_call[1] = true;
    site_register(&nodes[0].site, "a", 1, STATUS_UP);
    mesh_run(SECONDS(20));
    nodes[0].cannot_call[1] = false;
    struct buf reply = {0};
    assert_int_equal(inbound_hello(&(struct inbound){nodes[0].cluster, .sender = "0000000000000002"}, &reply, NULL),
                     ERR_OK);
    buf_free(&reply);
    mesh_run(0);
    assert_shows(&nodes[1].site, "a", "UP");
    mesh_close();
}

TEST(a_request_that_is_refused_for_good_does_not_drop_the_rest_of_its_batch)
{
    static char note[600 << 10]; /* two fill a request */
    memset(note, 'x', sizeof note - 1);
    struct member *nodes = sender_and_receiver();
    for (int number = 0; number < 3; number++) {
        struct offer offer = site_usual(site_id(number));
        offer.note = number < 2 ? note : NULL;
        assert_int_equal(site_offer(&nodes[0].site, offer), ERR_OK);
    }
    nodes[1].refusal = 413;
    nodes[1].refusals_left = 1;
    mesh_run(0);
    assert_int_equal(registry_stats(nodes[1].site.registry).listed, 1);
    assert_shows(&nodes[1].site, "2", "UP");
    mesh_run(MESH_PROBE);
    assert_true(site_agrees(&nodes[0].site, &nodes[1].site));
    mesh_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_peer_that_answers_hellos_but_refuses_changes_is_backed_off_from),
        cmocka_unit_test(a_peer_that_was_away_ends_the_back_off_with_its_hello),
        cmocka_unit_test(a_request_that_is_refused_for_good_does_not_drop_the_rest_of_its_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
