/* One rendering for all readers, which is never older than a write that has returned. */
#include "support/allocation.h"
#include "support/view_rig.h"

#include "muster/replies/replies.h"

static struct node node;
static struct feed *feed;
static struct replies *replies;

static int start(void **state)
{
    (void)state;
    rig_start(&node, (struct setup){.log_capacity = FEED_LOG_CAPACITY, .budget = (size_t)1 << 30, .unhooked = true});
    require((feed = feed_new(&(struct feed_options){node.registries[LOCAL], node.budget, NULL})) != NULL);
    require((replies = replies_new(&(struct replies_options){node.catalog, feed, node.budget, &node.clock})) != NULL);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    replies_free(replies);
    feed_free(feed);
    rig_stop(&node);
    return 0;
}

static void render_ids(struct buf *out, const struct snapshot *instances, const char *variant)
{
    struct snapshot_cursor at = {0};
    buf_add_text(out, variant);
    for (const struct catalog_item *item; (item = snapshot_next(instances, &at)) != NULL;)
        buf_printf(out, " %s", item->key->id);
}

static enum err get(const char *app, const char *variant, bool quick, struct rendered_reply *reply)
{
    return replies_get(replies, &(struct reply_query){app, render_ids, variant}, quick, reply);
}

/* Gives the reply's sequence. With `expected` NULL any text will do. */
static uint64_t expect(const char *app, const char *variant, const char *expected)
{
    struct rendered_reply reply;
    require(get(app, variant, true, &reply) == ERR_OK);
    if (expected != NULL) {
        assert_int_equal(reply.body->len, strlen(expected));
        assert_memory_equal(reply.body->parts[0]->data, expected, strlen(expected));
    }
    rope_unref(reply.body);
    return reply.sequence;
}

static void enrol(const char *app, const char *id)
{
    rig_enrol(&node, (struct sample){.app = app, .id = id});
}

static void a_reply_is_rendered_once_for_each_change(void **state)
{
    (void)state;
    enrol("ORDERS", "a");
    for (int i = 0; i < 100; i++) {
        expect("ORDERS", "x", "x a");
        expect("ORDERS", "y", "y a");
    }
    assert_int_equal(replies_stats(replies).rendered, 2);
    enrol("ORDERS", "b");
    uint64_t before = expect("ORDERS", "x", "x a b");
    rig_cancel(&node, LOCAL, "ORDERS", "a");
    rig_cancel(&node, LOCAL, "ORDERS", "b");
    assert_int_equal(expect("ORDERS", "x", "x"), before + 2);
}

/* Two names share the feed's tag once in 65,535 runs, so one of two others must do. */
static void a_change_elsewhere_renders_nothing(void **state)
{
    (void)state;
    enrol("ORDERS", "a");
    expect("ORDERS", "", " a");
    enrol("BILLING", "b");
    expect("ORDERS", "", " a");
    enrol("STOCK", "c");
    expect("ORDERS", "", " a");
    assert_in_range(replies_stats(replies).rendered, 1, 2);
    expect(NULL, "", " b a c");
}

static void unknown_names_are_not_kept_and_variants_are_bounded(void **state)
{
    (void)state;
    expect("NOBODY", "x", "x");
    assert_int_equal(replies_stats(replies).kept, 0);
    enrol("ORDERS", "a");
    for (int i = 0; i < REPLIES_MAX + 10; i++)
        expect("ORDERS", rig_label("", i).text, NULL);
    assert_int_equal(replies_stats(replies).kept, REPLIES_MAX);
}

static void the_budget_counts_replies_and_drops_those_that_nobody_holds(void **state)
{
    (void)state;
    enrol("ORDERS", "a");
    struct rendered_reply held;
    require(get("ORDERS", "held", false, &held) == ERR_OK);
    size_t before = budget_stats(node.budget).used;
    expect("ORDERS", "free", "free a");
    assert_true(budget_stats(node.budget).used > before);

    budget_charge(node.budget, (size_t)1 << 30);
    budget_trim(node.budget, node.now.mono);
    budget_release(node.budget, (size_t)1 << 30);
    assert_int_equal(replies_stats(replies).kept, 1);
    rope_unref(held.body);
    expect("ORDERS", "free", "free a");
}

static void without_room_only_a_small_new_reply_is_quick(void **state)
{
    (void)state;
    static char large[20000];
    memset(large, 'x', sizeof large - 1);
    enrol("ORDERS", "a");
    struct budget_reader readers[2] = {0};
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        budget_add_reader(node.budget, &readers[i], 1, node.now.mono);
    budget_charge(node.budget, (size_t)1 << 30);
    struct rendered_reply reply;
    assert_int_equal(get("ORDERS", large, true, &reply), ERR_TIMEOUT);
    expect("ORDERS", "small", "small a");

    budget_release(node.budget, (size_t)1 << 30);
    expect("ORDERS", large, NULL);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        budget_remove_reader(node.budget, &readers[i]);
}

static void *read_large(void *body)
{
    struct rendered_reply reply;
    *(struct rope **)body = get("LARGE", "", false, &reply) == ERR_OK ? reply.body : NULL;
    return NULL;
}

static void a_large_reply_is_left_to_workers_who_share_one_rendering(void **state)
{
    (void)state;
    for (int i = 0; i < 2000; i++)
        enrol("LARGE", rig_label("", i).text);
    struct rendered_reply reply;
    assert_int_equal(get("LARGE", "", true, &reply), ERR_TIMEOUT);

    pthread_t threads[8];
    struct rope *bodies[COUNT_OF(threads)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        require(pthread_create(&threads[i], NULL, read_large, &bodies[i]) == 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
        assert_non_null(bodies[i]);
        rope_unref(bodies[i]);
    }
    expect("LARGE", "", NULL);
    assert_int_equal(replies_stats(replies).rendered, 1);
}

static void lack_of_memory_never_gives_an_old_reply(void **state)
{
    (void)state;
    for (bool failed = true; failed;) {
        static long nth;
        struct rendered_reply reply;
        enrol("ORDERS", "a");
        expect("ORDERS", "", " a");
        enrol("ORDERS", "b");
        allocation_fail_at(++nth);
        enum err rc = get("ORDERS", "", false, &reply);
        failed = allocation_failed();
        assert_true(rc == ERR_OK ? reply.body->len == 4 : rc == ERR_NOMEM && failed);
        rope_unref(reply.body);
        expect("ORDERS", "", " a b");
        rig_cancel(&node, LOCAL, "ORDERS", "b");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_reply_is_rendered_once_for_each_change, start, stop),
        cmocka_unit_test_setup_teardown(a_change_elsewhere_renders_nothing, start, stop),
        cmocka_unit_test_setup_teardown(unknown_names_are_not_kept_and_variants_are_bounded, start, stop),
        cmocka_unit_test_setup_teardown(the_budget_counts_replies_and_drops_those_that_nobody_holds, start, stop),
        cmocka_unit_test_setup_teardown(without_room_only_a_small_new_reply_is_quick, start, stop),
        cmocka_unit_test_setup_teardown(a_large_reply_is_left_to_workers_who_share_one_rendering, start, stop),
        cmocka_unit_test_setup_teardown(lack_of_memory_never_gives_an_old_reply, start, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
