#include "support/allocation.h"
#include "support/check.h"
#include "support/fake_clock.h"

#include "muster/base/log.h"
#include "muster/base/text.h"
#include "muster/base/threads.h"
#include "muster/schedule/supervisor.h"

enum behaviour { SUCCEED, FAIL, BLOCK_UNTIL_WOKEN, IGNORE_CANCEL };

struct probe {
    _Atomic enum behaviour behaviour;
    atomic_uint started, ended;
    atomic_bool woken;
};

static struct fake_clock fake;
static struct supervisor *supervisor;
static struct probe one, two;

static int set_up(void **state __attribute__((unused)))
{
    one = two = (struct probe){0};
    fake_clock_init(&fake);
    supervisor = supervisor_new(&fake.clock, 1);
    return supervisor == NULL;
}

static int tear_down(void **state __attribute__((unused)))
{
    one.behaviour = two.behaviour = SUCCEED;
    supervisor_free(supervisor);
    return 0;
}

static void probe_wake(void *ctx)
{
    ((struct probe *)ctx)->woken = true;
}

static enum err probe_run(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    struct probe *probe = ctx;
    enum behaviour behaviour = probe->behaviour;
    probe->woken = false;
    cancel_set_waker(cancel, probe_wake, probe);
    probe->started++;
    AWAIT(probe->behaviour != IGNORE_CANCEL && (behaviour != BLOCK_UNTIL_WOKEN || probe->woken));
    cancel_clear_waker(cancel);
    probe->ended++;
    return behaviour == FAIL || cancel_requested(cancel) ? err_set(why, ERR_IO, "no such file") : ERR_OK;
}

static enum err add(const char *name, struct probe *probe, struct supervised spec)
{
    spec.name = name;
    spec.run = probe_run;
    spec.ctx = probe;
    return supervisor_add(supervisor, &spec, NULL);
}

static void start(enum behaviour behaviour, struct supervised spec)
{
    one.behaviour = behaviour;
    assert_int_equal(add("one", &one, spec), ERR_OK);
    AWAIT(one.started == 1);
}

static struct task_status status(size_t index)
{
    size_t count;
    struct task_status *all = supervisor_snapshot(supervisor, &count);
    require(all != NULL && index < count);
    struct task_status copy = all[index];
    free(all);
    return copy;
}

static void await_idle_pool(void)
{
    AWAIT(fake_clock_sleepers(&fake, MONO_NEVER) == 1);
}

/* Checks that the timer sleeps for exactly `time`, and lets that pass. */
static void next_alarm_in(mono_ms time)
{
    AWAIT(fake_clock_sleepers(&fake, fake.now + time) == 1);
    fake_clock_advance(&fake, time);
}

TEST(runs_after_the_initial_delay_and_then_every_interval)
{
    add("one", &one, (struct supervised){.interval = 100, .initial_delay = 30, .timeout = 5000});
    next_alarm_in(30);
    for (unsigned runs = 1; runs <= 3; runs++) {
        AWAIT(status(0).successes == runs);
        next_alarm_in(100);
    }
    assert_string_equal(status(0).name, "one");
    assert_string_equal(status(0).last_error.text, "");
}

static void check_wait_after_a_run_of_30_ms(bool fixed_rate, mono_ms wait)
{
    start(IGNORE_CANCEL, (struct supervised){.interval = 100, .timeout = 5000, .fixed_rate = fixed_rate});
    fake_clock_advance(&fake, 30);
    one.behaviour = SUCCEED;
    AWAIT(status(0).successes == 1);
    next_alarm_in(wait);
    AWAIT(status(0).successes == 2);
    next_alarm_in(100);
}

TEST(a_fixed_delay_counts_from_the_end_of_a_run)
{
    check_wait_after_a_run_of_30_ms(false, 100);
}

TEST(a_fixed_rate_counts_from_the_start_of_a_run)
{
    check_wait_after_a_run_of_30_ms(true, 70);
}

TEST(time_outs_cancel_and_double_the_delay_up_to_the_bound_until_a_success)
{
    start(BLOCK_UNTIL_WOKEN, (struct supervised){.interval = 100, .timeout = 50, .backoff_bound = 10});
    const mono_ms delays[] = {200, 400, 500, 500};
    for (size_t i = 0; i < COUNT_OF(delays); i++) {
        AWAIT(one.started == i + 1);
        assert_false(one.woken);
        next_alarm_in(50);
        AWAIT(one.ended == i + 1);
        await_idle_pool();
        assert_int_equal(status(0).delay, delays[i]);
        one.behaviour = i + 1 < COUNT_OF(delays) ? BLOCK_UNTIL_WOKEN : SUCCEED;
        next_alarm_in(delays[i]);
    }
    AWAIT(status(0).successes == 1);
    struct task_status last = status(0);
    assert_true(last.delay == 100 && last.timeouts == 4 && last.failures == 0 && last.rejections == 0);
    assert_string_equal(last.last_error.text, "timed out after 50 ms");
}

TEST(failures_are_counted_and_keep_the_pace)
{
    start(FAIL, (struct supervised){.interval = 100, .backoff_bound = 10});
    AWAIT(status(0).failures == 1);
    next_alarm_in(100);
    AWAIT(status(0).failures == 2);
    assert_int_equal(status(0).delay, 100);
    assert_string_equal(status(0).last_error.text, "no such file");
}

TEST(failures_back_off_on_request)
{
    start(FAIL, (struct supervised){.interval = 100, .backoff_bound = 3, .back_off_on_failure = true});
    AWAIT(status(0).failures == 1);
    assert_int_equal(status(0).delay, 200);
    fake_clock_advance(&fake, 200);
    AWAIT(status(0).failures == 2);
    assert_int_equal(status(0).delay, 300);
}

TEST(runs_are_rejected_while_one_ignores_its_cancellation)
{
    start(IGNORE_CANCEL, (struct supervised){.interval = 100});
    for (unsigned rejections = 0; rejections < 3; rejections++) {
        next_alarm_in(100);
        AWAIT(status(0).timeouts == 1 && status(0).rejections == rejections);
    }
    assert_int_equal(one.started, 1);
    one.behaviour = SUCCEED;
    await_idle_pool();
    next_alarm_in(100);
    AWAIT(status(0).successes == 1);
    assert_int_equal(status(0).failures, 0);
}

TEST(full_pool_rejects_a_run)
{
    start(IGNORE_CANCEL, (struct supervised){.interval = MINUTES(1)});
    add("two", &two, (struct supervised){.interval = 100, .timeout = 40});
    next_alarm_in(40);
    AWAIT(status(1).rejections == 1);
    one.behaviour = SUCCEED;
    await_idle_pool();
    assert_int_equal(two.started, 0);
    next_alarm_in(100);
    AWAIT(status(1).successes == 1);
}

TEST(task_with_its_own_worker_runs_while_the_pool_is_stuck)
{
    start(IGNORE_CANCEL, (struct supervised){.interval = MINUTES(1)});
    add("two", &two, (struct supervised){.interval = 100, .own_worker = true});
    AWAIT(status(1).successes == 1);
    assert_int_equal(one.ended, 0);
}

TEST(trigger_runs_now_or_after_the_run_in_progress)
{
    start(IGNORE_CANCEL, (struct supervised){.interval = MINUTES(1)});
    assert_int_equal(supervisor_trigger(supervisor, "one"), ERR_OK);
    one.behaviour = SUCCEED;
    AWAIT(status(0).successes == 2);
    supervisor_trigger(supervisor, "one");
    AWAIT(status(0).successes == 3);
    assert_int_equal(supervisor_trigger(supervisor, "other"), ERR_NOT_FOUND);
}

TEST(shorter_interval_takes_effect_at_once)
{
    start(SUCCEED, (struct supervised){.interval = MINUTES(10)});
    AWAIT(status(0).successes == 1);
    assert_int_equal(supervisor_set_interval(supervisor, "one", 0), ERR_INVALID);
    assert_int_equal(supervisor_set_interval(supervisor, "other", 100), ERR_NOT_FOUND);
    assert_int_equal(supervisor_set_interval(supervisor, "one", 100), ERR_OK);
    next_alarm_in(100);
    AWAIT(status(0).successes == 2);
    assert_int_equal(status(0).interval, 100);
}

TEST(stop_cancels_and_awaits_the_run_and_blames_nobody)
{
    start(BLOCK_UNTIL_WOKEN, (struct supervised){.interval = 100, .own_worker = true});
    supervisor_stop(supervisor);
    assert_int_equal(one.ended, 1);
    assert_int_equal(status(0).failures, 0);
    assert_int_equal(add("two", &two, (struct supervised){.interval = 100}), ERR_CANCELLED);
}

TEST(bad_tasks_are_refused)
{
    assert_int_equal(add("one", &one, (struct supervised){0}), ERR_INVALID);
    start(SUCCEED, (struct supervised){.interval = 100});
    assert_int_equal(add("one", &two, (struct supervised){.interval = 100}), ERR_CONFLICT);
}

TEST(lack_of_memory_leaves_nothing_behind)
{
    bool failed = true;
    for (unsigned nth = 1; failed; nth++) {
        supervisor_free(supervisor);
        allocation_fail_at(nth);
        supervisor = supervisor_new(&fake.clock, 2);
        struct supervised spec = {.interval = 100, .own_worker = true};
        enum err rc = supervisor != NULL ? add("one", &one, spec) : ERR_NOMEM;
        failed = allocation_failed();
        assert_int_equal(rc, failed ? ERR_NOMEM : ERR_OK);
    }
    AWAIT(status(0).successes == 1);
    assert_int_equal(one.started, 1);
}

TEST(waker_runs_if_set_late_and_never_once_cleared)
{
    struct cancel cancel;
    cancel_init(&cancel);
    cancel_set_waker(&cancel, probe_wake, &one);
    cancel_clear_waker(&cancel);
    cancel_request(&cancel);
    assert_false(one.woken);
    cancel_set_waker(&cancel, probe_wake, &one);
    assert_true(one.woken && cancel_requested(&cancel));
    cancel_reset(&cancel);
    assert_false(cancel_requested(&cancel) || cancel_requested(NULL));
    cancel_destroy(&cancel);
}

static void waker_dawdle(void *ctx)
{
    struct probe *probe = ctx;
    probe->started++;
    AWAIT(probe->woken);
    probe->ended++;
}

static void *request(void *cancel)
{
    cancel_request(cancel);
    return NULL;
}

TEST(clearing_waits_for_a_running_waker)
{
    struct cancel cancel;
    cancel_init(&cancel);
    cancel_set_waker(&cancel, waker_dawdle, &one);
    struct threads requester = {0};
    require(threads_start(&requester, "requester", 1, request, &cancel));
    AWAIT(one.started == 1);
    one.woken = true;
    cancel_clear_waker(&cancel);
    assert_int_equal(one.ended, 1);
    threads_join(&requester);
    cancel_destroy(&cancel);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_TEXT);
    const struct CMUnitTest tests[] = {
        CASE(runs_after_the_initial_delay_and_then_every_interval),
        CASE(a_fixed_delay_counts_from_the_end_of_a_run),
        CASE(a_fixed_rate_counts_from_the_start_of_a_run),
        CASE(time_outs_cancel_and_double_the_delay_up_to_the_bound_until_a_success),
        CASE(failures_are_counted_and_keep_the_pace),
        CASE(failures_back_off_on_request),
        CASE(runs_are_rejected_while_one_ignores_its_cancellation),
        CASE(full_pool_rejects_a_run),
        CASE(task_with_its_own_worker_runs_while_the_pool_is_stuck),
        CASE(trigger_runs_now_or_after_the_run_in_progress),
        CASE(shorter_interval_takes_effect_at_once),
        CASE(stop_cancels_and_awaits_the_run_and_blames_nobody),
        CASE(bad_tasks_are_refused),
        CASE(lack_of_memory_leaves_nothing_behind),
        CASE(clearing_waits_for_a_running_waker),
        CASE(waker_runs_if_set_late_and_never_once_cleared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
