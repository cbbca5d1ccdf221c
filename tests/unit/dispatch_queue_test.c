#include "support/allocation.h"
#include "support/check.h"

#include "muster/base/buf.h"
#include "muster/dispatch/queue.h"

static struct dispatch_queue *queue;
static const struct dispatch_batch *batch;
static struct buf ids;

static void open_queue(size_t max_pending, size_t batch_size)
{
    struct dispatch_options options = {max_pending, batch_size, .workers = 2, .backoff = {1000, 100, 4000}, .seed = 1};
    queue = dispatch_queue_new(&options);
    require(queue != NULL);
}

static int tear_down(void **state __attribute__((unused)))
{
    dispatch_queue_free(queue);
    buf_free(&ids);
    return 0;
}

/* Each letter is an id. Lower case is a sheddable task that is due in 500 ms, upper case a firm one that is due now. */
static void submit(const char *letters, mono_ms now)
{
    for (; *letters != '\0'; letters++) {
        bool lazy = *letters >= 'a';
        char id = (char)(*letters | ' ');
        struct dispatch_task task = {
            &id, 1, lazy ? 1 : 2, lazy, lazy ? now + 500 : now, lazy ? now + 9000 : MONO_NEVER};
        assert_int_equal(dispatch_queue_submit(queue, &task, now), ERR_OK);
    }
}

static const char *take(mono_ms now)
{
    buf_clear(&ids);
    batch = dispatch_queue_take(queue, now);
    for (size_t i = 0; batch != NULL && i < batch->count; i++)
        buf_add_text(&ids, batch->tasks[i].id);
    return buf_text(&ids);
}

TEST(merge_keeps_the_earlier_place_and_due_time_and_the_later_expiry)
{
    open_queue(10, 5);
    submit("ab", 0);
    submit("ba", 400);
    assert_string_equal(take(499), "");
    assert_int_equal(dispatch_queue_next_work(queue), 500);
    submit("A", 500);
    assert_string_equal(take(500), "ab");
    const struct dispatch_task *a = &batch->tasks[0], *b = &batch->tasks[1];
    assert_true(a->flags == 3 && !a->sheddable && a->expiry == MONO_NEVER);
    assert_true(b->flags == 1 && b->sheddable && b->expiry == 9400);
}

TEST(due_task_overtakes_100000_lazy_ones)
{
    open_queue(200000, 250);
    for (int id = 0; id < 100000; id++)
        dispatch_queue_submit(queue, &(struct dispatch_task){&id, sizeof id, .due = 500, .expiry = 9000}, 0);
    submit("Z", 1);
    take(1);
    assert_int_equal(batch->count, 250);
    assert_string_equal(batch->tasks[0].id, "z");
    assert_int_equal(dispatch_queue_stats(queue, 9000).expired, 100000 - 249);
}

TEST(bound_drops_sheddable_tasks_then_the_oldest_and_nothing_for_a_merge)
{
    open_queue(3, 5);
    submit("AbcAbc", 0);
    assert_int_equal(dispatch_queue_stats(queue, 0).shed, 0);
    submit("DEfG", 0);
    struct dispatch_stats stats = dispatch_queue_stats(queue, 0);
    assert_true(stats.shed == 3 && stats.overflowed == 1);
    assert_string_equal(take(0), "deg");
}

TEST(retries_go_first_in_their_order_and_keep_their_age)
{
    open_queue(10, 4);
    submit("ABC", 5);
    assert_string_equal(take(5), "abc");
    const struct dispatch_batch *failed = batch;
    submit("b", 6);
    assert_string_equal(take(600), "");
    submit("DE", 600);
    dispatch_queue_finish(queue, failed, DISPATCH_TRANSIENT_ERROR, 600);
    assert_int_equal(dispatch_queue_stats(queue, 600).oldest, 5);
    assert_string_equal(take(700), "abcd");
    assert_int_equal(batch->tasks[1].flags, 3);
}

/* Checks the pause that `result` brings, and gives the time when it ends. */
static mono_ms fail_once(enum dispatch_result result, mono_ms now, mono_ms longest)
{
    submit("A", now);
    assert_string_equal(take(now), "a");
    dispatch_queue_finish(queue, batch, result, now);
    mono_ms next = dispatch_queue_next_work(queue);
    assert_in_range(next - now, longest / 2, longest);
    assert_string_equal(take(next - 1), "");
    return next;
}

TEST(shaper_doubles_with_jitter_up_to_the_ceiling_until_success_or_resume)
{
    open_queue(10, 5);
    mono_ms now = 0;
    for (mono_ms longest = 100; longest < 4000; longest *= 2)
        now = fail_once(DISPATCH_TRANSIENT_ERROR, now, longest);
    mono_ms start = now;
    for (int i = 0; i < 100; i++)
        now = fail_once(DISPATCH_TRANSIENT_ERROR, now, 4000);
    assert_in_range((now - start) / 100, 2500, 3500);
    take(now);
    dispatch_queue_finish(queue, batch, DISPATCH_SUCCESS, now);
    fail_once(DISPATCH_CONGESTION, now, 1000);
    dispatch_queue_resume(queue);
    fail_once(DISPATCH_TRANSIENT_ERROR, now, 100);
}

TEST(lack_of_memory_refuses_a_task_and_loses_no_other)
{
    open_queue(1000, 1000);
    for (int id = 0; id < 1000; id++) {
        struct dispatch_task task = {&id, sizeof id, .expiry = MONO_NEVER};
        enum err rc = ERR_NOMEM;
        for (unsigned nth = 1; rc != ERR_OK; nth++) {
            allocation_fail_at(nth);
            rc = dispatch_queue_submit(queue, &task, 0);
            assert_int_equal(rc, allocation_failed() ? ERR_NOMEM : ERR_OK);
        }
    }
    assert_int_equal(dispatch_queue_stats(queue, 0).queued, 1000);
    take(0);
    assert_int_equal(batch->count, 1000);
}

#define CASE(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(merge_keeps_the_earlier_place_and_due_time_and_the_later_expiry),
        CASE(due_task_overtakes_100000_lazy_ones),
        CASE(bound_drops_sheddable_tasks_then_the_oldest_and_nothing_for_a_merge),
        CASE(retries_go_first_in_their_order_and_keep_their_age),
        CASE(shaper_doubles_with_jitter_up_to_the_ceiling_until_success_or_resume),
        CASE(lack_of_memory_refuses_a_task_and_loses_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
