#include "support/allocation.h"
#include "support/check.h"
#include "support/fake_clock.h"

#include "muster/base/threads.h"
#include "muster/dispatch/dispatcher.h"

#define IDS 16

static struct fake_clock fake;
static struct dispatcher *dispatcher;
static struct dispatch_options options;

static struct receiver {
    _Atomic enum dispatch_result result;
    atomic_bool held; /* a call does not return while this is set */
    atomic_uint calls;
    atomic_bool busy[IDS], overlapped;
    _Atomic uint32_t received[IDS];
} receiver;

static int set_up(void **state __attribute__((unused)))
{
    fake_clock_init(&fake);
    receiver = (struct receiver){0};
    options = (struct dispatch_options){.max_pending = 100, .batch_size = 10, .workers = 1, .backoff = {1, 1, 1}};
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    receiver.held = false;
    dispatcher_free(dispatcher);
    return 0;
}

static enum dispatch_result receive_batch(void *ctx __attribute__((unused)), const struct dispatch_batch *batch)
{
    enum dispatch_result result = receiver.result;
    const struct dispatch_task *end = batch->tasks + batch->count;
    for (const struct dispatch_task *task = batch->tasks; task < end; task++)
        if (atomic_exchange(&receiver.busy[*(const int *)task->id], true))
            receiver.overlapped = true;
    receiver.calls++;
    AWAIT(!receiver.held);
    for (const struct dispatch_task *task = batch->tasks; task < end; task++) {
        receiver.received[*(const int *)task->id] |= task->flags;
        receiver.busy[*(const int *)task->id] = false;
    }
    return result;
}

static enum dispatch_result receive_one(void *ctx, const struct dispatch_task *task)
{
    return receive_batch(ctx, &(struct dispatch_batch){.tasks = task, .count = 1});
}

static void await_sleep_until(mono_ms time)
{
    AWAIT(fake_clock_sleepers(&fake, time) == options.workers);
}

static void start(void)
{
    dispatcher = dispatcher_new_batching(&fake.clock, "test", &options, receive_batch, NULL);
    require(dispatcher != NULL);
    await_sleep_until(MONO_NEVER);
}

static enum err submit(int id, uint32_t flags, mono_ms due)
{
    struct dispatch_task task = {.id = &id, .id_len = sizeof id, .flags = flags, .due = due, .expiry = MONO_NEVER};
    return dispatcher_submit(dispatcher, &task, fake.now);
}

static uint64_t delivered(void)
{
    return dispatcher_stats(dispatcher).results[DISPATCH_SUCCESS];
}

TEST(lazy_tasks_wake_nobody_and_go_together_when_the_first_is_due)
{
    start();
    submit(0, 1, 500);
    await_sleep_until(500);
    unsigned waits = fake_clock_waits(&fake);
    for (int i = 0; i < 20000; i++)
        submit(i % 9, 1, 500 + i);
    assert_int_equal(fake_clock_waits(&fake), waits);
    fake_clock_advance(&fake, 500);
    await_sleep_until(MONO_NEVER);
    assert_int_equal(delivered(), 9);
    assert_int_equal(receiver.calls, 1);
}

TEST(due_task_or_full_batch_goes_without_waiting)
{
    start();
    submit(0, 1, 500);
    await_sleep_until(500);
    submit(1, 1, 0);
    AWAIT(delivered() == 2);
    for (int id = 0; id < 10; id++)
        submit(id, 1, 500);
    AWAIT(delivered() == 12);
    assert_int_equal(receiver.calls, 2);
}

TEST(retry_comes_after_the_pause_or_on_resume)
{
    start();
    receiver.result = DISPATCH_CONGESTION;
    submit(0, 1, 0);
    await_sleep_until(1);
    fake_clock_advance(&fake, 1);
    await_sleep_until(2);
    assert_int_equal(receiver.calls, 2);
    receiver.result = DISPATCH_SUCCESS;
    dispatcher_resume(dispatcher);
    AWAIT(delivered() == 1);
}

TEST(single_tasks_run_side_by_side_but_never_two_of_one_id)
{
    options.workers = 3;
    dispatcher = dispatcher_new_single(&fake.clock, "test", &options, receive_one, NULL);
    receiver.held = true;
    submit(0, 1, 0);
    AWAIT(receiver.calls == 1);
    submit(0, 2, 0);
    submit(1, 1, 0);
    AWAIT(receiver.calls == 2 && receiver.busy[1]);
    assert_int_equal(dispatcher_stats(dispatcher).queued, 1);
    receiver.held = false;
    AWAIT(delivered() == 3);
    assert_false(receiver.overlapped);
}

TEST(flush_sends_what_is_not_due_and_then_ends)
{
    start();
    submit(0, 1, 500);
    await_sleep_until(500);
    dispatcher_flush_start(dispatcher);
    assert_true(dispatcher_flush_wait(dispatcher, 100));
    assert_int_equal(delivered(), 1);
    submit(0, 1, 700);
    await_sleep_until(700);
}

static void *outlast_the_flush(void *ctx)
{
    AWAIT(fake_clock_sleepers(&fake, 100) == 1);
    fake_clock_advance(&fake, 100);
    return ctx;
}

TEST(flush_gives_up_at_its_deadline)
{
    start();
    receiver.held = true;
    submit(0, 1, 500);
    dispatcher_flush_start(dispatcher);
    struct threads time = {0};
    require(threads_start(&time, "time", 1, outlast_the_flush, NULL));
    assert_false(dispatcher_flush_wait(dispatcher, 100));
    assert_int_equal(fake.now, 100);
    threads_join(&time);
}

TEST(stop_finishes_the_batch_in_flight_and_takes_no_more)
{
    start();
    submit(0, 1, 0);
    AWAIT(receiver.calls == 1);
    submit(1, 1, 500);
    dispatcher_stop(dispatcher);
    assert_int_equal(delivered(), 1);
    assert_int_equal(submit(2, 1, 0), ERR_CANCELLED);
    assert_false(dispatcher_flush_wait(dispatcher, MONO_NEVER));
}

/* Each thread sends a bit of its own, and waits for it: a lost task or wake-up stalls it. */
static void *submit_many(void *threads)
{
    uint32_t bit = 1U << atomic_fetch_add((atomic_uint *)threads, 1);
    for (int round = 0; round < 200; round++) {
        for (int id = 0; id < IDS; id++) {
            receiver.received[id] &= ~bit;
            submit(id, bit, 0);
        }
        for (int id = 0; id < IDS; id++)
            AWAIT(receiver.received[id] & bit);
    }
    return NULL;
}

TEST(many_threads_lose_nothing)
{
    options.workers = 3;
    start();
    atomic_uint threads = 0;
    struct threads clients = {0};
    require(threads_start(&clients, "client", 4, submit_many, &threads));
    threads_join(&clients);
    dispatcher_stop(dispatcher);
    struct dispatch_stats stats = dispatcher_stats(dispatcher);
    assert_int_equal(stats.merged + stats.results[DISPATCH_SUCCESS], 4 * 200 * IDS);
    assert_false(receiver.overlapped);
}

TEST(lack_of_memory_leaves_nothing_behind)
{
    options.workers = 2;
    dispatcher = NULL;
    for (unsigned nth = 1; dispatcher == NULL; nth++) {
        allocation_fail_at(nth);
        dispatcher = dispatcher_new_batching(&fake.clock, "test", &options, receive_batch, NULL);
        assert_int_equal(allocation_failed(), dispatcher == NULL);
    }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(lazy_tasks_wake_nobody_and_go_together_when_the_first_is_due),
        CASE(due_task_or_full_batch_goes_without_waiting),
        CASE(retry_comes_after_the_pause_or_on_resume),
        CASE(single_tasks_run_side_by_side_but_never_two_of_one_id),
        CASE(flush_sends_what_is_not_due_and_then_ends),
        CASE(flush_gives_up_at_its_deadline),
        CASE(stop_finishes_the_batch_in_flight_and_takes_no_more),
        CASE(many_threads_lose_nothing),
        CASE(lack_of_memory_leaves_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
