/* The budget for readers' memory, and the blobs and ropes that are charged to it. */
#include <unistd.h>

#include "muster/base/blob.h"
#include "muster/base/text.h"
#include "support/check.h"

#define ITEM ((size_t)100000)
#define STALLED (BUDGET_LONG_STALL_TIME + 1)

static struct budget *budget;

static int open_budget(void **state)
{
    (void)state;
    budget = budget_new(5 * ITEM / 2);
    return budget == NULL;
}

static int close_budget(void **state)
{
    (void)state;
    size_t left = budget_stats(budget).used;
    budget_free(budget);
    return left != 0;
}

struct client {
    struct budget_reader reader;
    bool waits_for_us;
    atomic_bool closed;
};

static bool close_client(void *ctx)
{
    struct client *client = ctx;
    client->closed = !client->waits_for_us;
    return client->closed;
}

static void client_join(struct client *client, mono_ms now)
{
    *client = (struct client){.reader = {.drop = close_client, .ctx = client}};
    budget_add_reader(budget, &client->reader, ITEM, now);
    budget_charge(budget, ITEM);
}

static void clients_leave(struct client *clients, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        budget_release(budget, ITEM);
        budget_remove_reader(budget, &clients[i].reader);
    }
}

static bool drop_item(void *ctx)
{
    size_t *items = ctx;
    if (*items == 0)
        return false;
    --*items;
    budget_release(budget, ITEM);
    return true;
}

TEST(a_shared_blob_counts_once_and_until_its_last_holder_goes)
{
    struct blob *blob = blob_new(NULL, ITEM);
    struct rope *first = rope_new(1), *second = rope_new(1);
    require(blob != NULL && first != NULL && second != NULL);
    rope_add(first, blob);
    rope_add(second, blob);
    rope_charge(first, budget);
    rope_charge(first, budget);
    rope_charge(second, budget);
    blob_charge(blob, budget);
    assert_in_range(budget_stats(budget).used, ITEM, ITEM + 200);
    blob_unref(blob);
    rope_unref(first);
    assert_in_range(budget_stats(budget).used, ITEM, ITEM + 200);
    rope_unref(second);
}

TEST(appending_shares_large_parts_and_keeps_the_order)
{
    struct blob *large = blob_new(NULL, ITEM), *small = blob_new("small", 5);
    require(large != NULL && small != NULL);
    memset(large->data, 'x', ITEM);
    struct rope *rope = NULL;
    struct buf text = {0}, expected = {0}, joined = {0};
    for (int i = 0; i < 20; i++) {
        struct blob *part = i % 2 == 0 ? large : small;
        buf_add_int(&text, i);
        rope_append(&rope, &text, part);
        buf_add_int(&expected, i);
        buf_add(&expected, part->data, part->len);
    }
    rope_append(&rope, &text, NULL);
    for (size_t i = 0; i < rope->count; i++)
        buf_add(&joined, rope->parts[i]->data, rope->parts[i]->len);
    assert_string_equal(joined.data, expected.data);
    assert_int_equal(rope->len, expected.len);
    rope_charge(rope, budget);
    assert_in_range(budget_stats(budget).used, ITEM, ITEM + 2000);
    rope_unref(rope);
    blob_unref(large);
    blob_unref(small);
    buf_free(&text);
    buf_free(&expected);
    buf_free(&joined);
}

TEST(caches_go_before_any_reader_and_only_as_far_as_needed)
{
    size_t items = 3;
    struct budget_cache cache = {.drop_one = drop_item, .ctx = &items};
    struct client client;
    budget_add_cache(budget, &cache);
    budget_charge(budget, items * ITEM);
    client_join(&client, 0);
    budget_trim(budget, STALLED);
    assert_int_equal(items, 1);
    assert_int_equal(budget_stats(budget).cached_dropped, 2);
    assert_false(client.closed);
    budget_remove_cache(budget, &cache);
    drop_item(&items);
    clients_leave(&client, 1);
}

TEST(the_longest_stalled_go_first_and_only_as_many_as_needed)
{
    struct client clients[4];
    for (mono_ms i = 0; i < 4; i++)
        client_join(&clients[i], i);
    budget_note_progress(budget, &clients[0].reader, BUDGET_PROGRESS_BYTES, 10);
    budget_note_progress(budget, &clients[1].reader, BUDGET_PROGRESS_BYTES - 1, 10);
    budget_trim(budget, 10 + STALLED);
    budget_trim(budget, 20 + STALLED);
    assert_true(!clients[0].closed && clients[1].closed && clients[2].closed && !clients[3].closed);
    assert_int_equal(budget_stats(budget).readers_dropped, 2);
    clients_leave(clients, 4);
}

TEST(readers_that_keep_up_or_wait_for_us_stay_and_newcomers_wait)
{
    struct client clients[3];
    for (size_t i = 0; i < 3; i++)
        client_join(&clients[i], 0);
    clients[2].waits_for_us = true;
    for (mono_ms now = BUDGET_STALL_TIME; now < MINUTES(1); now += BUDGET_STALL_TIME) {
        assert_false(budget_has_room(budget));
        budget_trim(budget, now);
        budget_note_progress(budget, &clients[0].reader, BUDGET_PROGRESS_BYTES, now);
        budget_note_progress(budget, &clients[1].reader, BUDGET_PROGRESS_BYTES, now);
    }
    assert_int_equal(budget_stats(budget).readers_dropped, 0);
    clients_leave(clients, 1);
    assert_true(budget_has_room(budget));
    clients_leave(clients + 1, 2);
}

TEST(a_reader_gets_less_time_once_somebody_wants_room)
{
    struct client clients[3];
    for (size_t i = 0; i < 3; i++)
        client_join(&clients[i], 0);
    budget_trim(budget, BUDGET_STALL_TIME + 1);
    assert_false(clients[0].closed);
    assert_false(budget_has_room(budget));
    budget_trim(budget, BUDGET_STALL_TIME + 1);
    assert_true(clients[0].closed);
    clients_leave(clients, 3);
}

TEST(a_lone_reader_over_the_limit_keeps_nobody_waiting)
{
    struct client client;
    client_join(&client, clock_now().mono);
    budget_charge(budget, 10 * ITEM);
    assert_true(budget_wait(budget));
    budget_release(budget, 10 * ITEM);
    clients_leave(&client, 1);
}

TEST(the_thread_trims_unasked)
{
    struct client clients[3];
    require(budget_start(budget));
    for (size_t i = 0; i < 3; i++)
        client_join(&clients[i], clock_now().mono - BUDGET_LONG_STALL_TIME + 50);
    for (mono_ms give_up = clock_now().mono + SECONDS(20); !clients[0].closed; usleep(1000))
        require(clock_now().mono < give_up);
    clients_leave(clients, 3);
    assert_int_equal(budget_stats(budget).readers_dropped, 1);
}

#define budget_test(name) cmocka_unit_test_setup_teardown(name, open_budget, close_budget)

int main(void)
{
    const struct CMUnitTest tests[] = {
        budget_test(a_shared_blob_counts_once_and_until_its_last_holder_goes),
        budget_test(appending_shares_large_parts_and_keeps_the_order),
        budget_test(caches_go_before_any_reader_and_only_as_far_as_needed),
        budget_test(the_longest_stalled_go_first_and_only_as_many_as_needed),
        budget_test(readers_that_keep_up_or_wait_for_us_stay_and_newcomers_wait),
        budget_test(a_reader_gets_less_time_once_somebody_wants_room),
        budget_test(a_lone_reader_over_the_limit_keeps_nobody_waiting),
        budget_test(the_thread_trims_unasked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
