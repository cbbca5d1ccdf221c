/* What watchers are promised, at sizes that real connections would make slow. */
#include "support/allocation.h"
#include "support/view_rig.h"

#include "muster/api/api.h"
#include "muster/feed/feed.h"

struct watched {
    struct node node;
    struct feed *feed;
};

static int start(void **state)
{
    struct watched *watched = *state = calloc(1, sizeof *watched);
    require(watched != NULL);
    rig_start(&watched->node, (struct setup){.log_capacity = FEED_LOG_CAPACITY, .unhooked = true});
    struct registry *registry = watched->node.registries[LOCAL];
    require((watched->feed = feed_new(&(struct feed_options){registry, watched->node.budget, api_render_event})) !=
            NULL);
    return 0;
}

static int stop(void **state)
{
    struct watched *watched = *state;
    feed_free(watched->feed);
    rig_stop(&watched->node);
    free(watched);
    return 0;
}

static void enrol(struct watched *watched, const char *app, const char *id)
{
    rig_enrol(&watched->node, (struct sample){.app = app, .id = id});
}

static bool would_wake(const struct watched *watched, const struct feed_reader *reader)
{
    return watermark_value(feed_watermark(watched->feed, reader)) > reader->sequence;
}

/* NULL: there is no event. */
static void expect_next(struct watched *watched, struct feed_reader *reader, const char *id)
{
    struct blob *event;
    assert_int_equal(feed_next(watched->feed, reader, &event), ERR_OK);
    require((event == NULL) == (id == NULL));
    if (event == NULL)
        return;
    json_t *parsed = json_loadb(event->data, event->len, 0, NULL);
    assert_string_equal(rig_text_at(parsed, "id"), id);
    json_decref(parsed);
    blob_unref(event);
}

static void expect_expired(struct watched *watched, struct feed_reader reader)
{
    struct blob *event;
    assert_int_equal(feed_next(watched->feed, &reader, &event), ERR_NOT_FOUND);
}

static void one_rendering_serves_ten_thousand_watchers(void **state)
{
    struct watched *watched = *state;
    enrol(watched, "ORDERS", "one");
    struct blob *first, *event;
    assert_int_equal(feed_next(watched->feed, &(struct feed_reader){0}, &first), ERR_OK);
    require(first != NULL);
    for (int i = 0; i < 10000; i++) {
        assert_int_equal(feed_next(watched->feed, &(struct feed_reader){.app = i % 2 ? "ORDERS" : NULL}, &event),
                         ERR_OK);
        assert_ptr_equal(event, first);
        blob_unref(event);
    }
    blob_unref(first);
}

static void only_events_wake_a_watcher(void **state)
{
    struct watched *watched = *state;
    enrol(watched, "ORDERS", "one");
    struct feed_reader readers[] = {{.sequence = 1}, {.app = "ORDERS", .sequence = 1}};
    assert_int_equal(registry_renew(watched->node.registries[LOCAL], "ORDERS", "one", DIRTY_ABSENT, ORIGIN_CLIENT,
                                    watched->node.now),
                     ERR_OK);
    rig_cancel(&watched->node, LOCAL, "ORDERS", "never listed");
    assert_false(would_wake(watched, &readers[0]) || would_wake(watched, &readers[1]));
    rig_cancel(&watched->node, LOCAL, "ORDERS", "one");
    assert_true(would_wake(watched, &readers[0]) && would_wake(watched, &readers[1]));
}

/* The edge: a watcher that is a whole log behind misses nothing, and one more change expires it. */
static void a_watcher_gets_everything_or_is_told(void **state)
{
    struct watched *watched = *state;
    enrol(watched, "ORDERS", "first");
    for (int i = 2; i < FEED_LOG_CAPACITY; i++)
        rig_cancel(&watched->node, LOCAL, "BILLING", rig_label("never listed ", i).text);
    enrol(watched, "ORDERS", "last");
    struct feed_reader reader = {0};
    expect_next(watched, &reader, "first");
    expect_next(watched, &reader, "last");
    expect_next(watched, &reader, NULL);
    assert_false(would_wake(watched, &reader));

    enrol(watched, "BILLING", "one too many");
    expect_expired(watched, (struct feed_reader){0});
    expect_expired(watched, (struct feed_reader){.app = "ORDERS"});
    expect_next(watched, &(struct feed_reader){.sequence = 1}, "last");
}

/* One sweep can log more changes than the log holds before the followers wake. */
static void a_log_that_overtakes_the_feed_wakes_and_expires_everyone(void **state)
{
    struct watched *watched = *state;
    feed_free(watched->feed);
    rig_stop(&watched->node);
    rig_start(&watched->node, (struct setup){.log_capacity = 4, .unhooked = true});
    struct registry *registry = watched->node.registries[LOCAL];
    require((watched->feed = feed_new(&(struct feed_options){registry, watched->node.budget, api_render_event})) !=
            NULL);
    for (int i = 0; i < 10; i++)
        enrol(watched, "BILLING", rig_label("brief ", i).text);
    uint64_t before = registry_head(registry);
    registry_sweep(registry, (struct moment){watched->node.now.mono + MINUTES(10), watched->node.now.wall});
    struct feed_reader readers[] = {{.sequence = before}, {.app = "ORDERS", .sequence = before}};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        assert_true(would_wake(watched, &readers[i]));
        expect_expired(watched, readers[i]);
    }
}

static void running_out_of_memory_skips_no_event(void **state)
{
    struct watched *watched = *state;
    enrol(watched, "ORDERS", "one");
    struct feed_reader reader = {0};
    struct blob *event;
    allocation_fail_at(1);
    assert_int_equal(feed_next(watched->feed, &reader, &event), ERR_NOMEM);
    assert_true(allocation_failed());
    expect_next(watched, &reader, "one");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(one_rendering_serves_ten_thousand_watchers, start, stop),
        cmocka_unit_test_setup_teardown(only_events_wake_a_watcher, start, stop),
        cmocka_unit_test_setup_teardown(a_watcher_gets_everything_or_is_told, start, stop),
        cmocka_unit_test_setup_teardown(a_log_that_overtakes_the_feed_wakes_and_expires_everyone, start, stop),
        cmocka_unit_test_setup_teardown(running_out_of_memory_skips_no_event, start, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
