#include "support/allocation.h"
#include "support/check.h"
#include "support/fake_clock.h"

#include "muster/base/log.h"
#include "muster/schedule/scheduler.h"

struct probe {
    atomic_uint started, ended;
    atomic_bool held; /* a run does not return while this is set */
    enum err result;
    _Atomic(struct scheduled *) cancels;
};

static struct fake_clock fake;
static struct scheduler *scheduler;
static struct probe one, two;

static int set_up(void **state __attribute__((unused)))
{
    fake_clock_init(&fake);
    one = two = (struct probe){0};
    scheduler = scheduler_new(&fake.clock, "test", 3);
    return scheduler == NULL;
}

static int tear_down(void **state __attribute__((unused)))
{
    one.held = two.held = false;
    scheduler_free(scheduler);
    return 0;
}

static enum err probe_run(void *ctx, struct errmsg *why)
{
    struct probe *probe = ctx;
    probe->started++;
    AWAIT(!probe->held);
    scheduler_cancel(probe->cancels);
    probe->ended++;
    return err_set(why, probe->result, "as the test asked");
}

static struct scheduled *add(struct probe *probe, enum schedule_kind kind, mono_ms delay, mono_ms period)
{
    struct schedule schedule = {"probe", kind, delay, period, probe_run, probe};
    return scheduler_add(scheduler, &schedule);
}

static void await_next_run_at(mono_ms when)
{
    AWAIT(fake_clock_sleepers(&fake, when) == 1);
}

/* Returns once the scheduler has looked at everything that is due in the next `time`. */
static void pass_time(mono_ms time)
{
    static struct probe marker;
    unsigned before = marker.ended;
    add(&marker, SCHEDULE_ONCE, time, 0);
    fake_clock_advance(&fake, time);
    AWAIT(marker.ended > before);
}

TEST(one_shot_tasks_run_once_each_at_their_times)
{
    add(&one, SCHEDULE_ONCE, 200, 0);
    await_next_run_at(200);
    add(&two, SCHEDULE_ONCE, 100, 0);
    await_next_run_at(100);
    pass_time(99);
    assert_int_equal(two.started, 0);
    fake_clock_advance(&fake, 1);
    AWAIT(two.ended == 1);
    assert_int_equal(one.started, 0);
    pass_time(MINUTES(1));
    scheduler_stop(scheduler);
    assert_true(one.ended == 1 && two.ended == 1);
}

static void run_for_350_ms(enum schedule_kind kind)
{
    one.held = true;
    add(&one, kind, 0, 100);
    AWAIT(one.started == 1);
    pass_time(350);
    one.held = false;
}

TEST(fixed_rate_keeps_its_grid_without_overlap_or_catching_up)
{
    run_for_350_ms(SCHEDULE_FIXED_RATE);
    await_next_run_at(400);
    assert_int_equal(one.started, 1);
    fake_clock_advance(&fake, 1020);
    await_next_run_at(1400);
    assert_int_equal(one.started, 2);
}

TEST(fixed_delay_counts_from_the_end_of_a_run)
{
    run_for_350_ms(SCHEDULE_FIXED_DELAY);
    await_next_run_at(450);
    assert_int_equal(one.started, 1);
}

TEST(failure_never_unschedules)
{
    one.result = ERR_IO;
    add(&one, SCHEDULE_FIXED_RATE, 100, 100);
    for (mono_ms runs = 0; runs < 5; runs++) {
        await_next_run_at(100 * (runs + 1));
        assert_int_equal(one.ended, runs);
        fake_clock_advance(&fake, 100);
    }
}

TEST(move_during_a_run_brings_another)
{
    one.held = true;
    struct scheduled *task = add(&one, SCHEDULE_ONCE, 0, 0);
    AWAIT(one.started == 1);
    scheduler_move(task, 70);
    one.held = false;
    await_next_run_at(70);
    fake_clock_advance(&fake, 70);
    AWAIT(one.ended == 2);
}

TEST(cancelled_tasks_never_run_again)
{
    scheduler_cancel(add(&one, SCHEDULE_FIXED_RATE, 100, 100));
    two.cancels = add(&two, SCHEDULE_FIXED_RATE, 100, 100);
    pass_time(100);
    AWAIT(two.ended == 1);
    pass_time(1000);
    scheduler_stop(scheduler);
    assert_true(one.started == 0 && two.started == 1);
}

TEST(cancel_waits_for_the_run_in_progress)
{
    one.held = true;
    two.cancels = add(&one, SCHEDULE_FIXED_RATE, 0, 100);
    AWAIT(one.started == 1);
    add(&two, SCHEDULE_ONCE, 0, 0);
    AWAIT(two.started == 1);
    pass_time(500);
    assert_int_equal(two.ended, 0);
    one.held = false;
    AWAIT(two.ended == 1);
    assert_int_equal(one.ended, 1);
}

TEST(stop_finishes_the_runs_in_progress_and_starts_no_more)
{
    add(&one, SCHEDULE_FIXED_RATE, 0, 100);
    AWAIT(one.started == 1);
    scheduler_stop(scheduler);
    assert_int_equal(one.ended, 1);
    fake_clock_advance(&fake, 100);
    assert_int_equal(fake_clock_sleepers(&fake, 200), 0);
    assert_int_equal(one.started, 1);
}

TEST(add_reports_lack_of_memory)
{
    allocation_fail_at(1);
    assert_null(add(&one, SCHEDULE_ONCE, 0, 0));
    assert_true(allocation_failed());
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_TEXT);
    const struct CMUnitTest tests[] = {
        CASE(one_shot_tasks_run_once_each_at_their_times),
        CASE(fixed_rate_keeps_its_grid_without_overlap_or_catching_up),
        CASE(fixed_delay_counts_from_the_end_of_a_run),
        CASE(failure_never_unschedules),
        CASE(move_during_a_run_brings_another),
        CASE(cancelled_tasks_never_run_again),
        CASE(cancel_waits_for_the_run_in_progress),
        CASE(stop_finishes_the_runs_in_progress_and_starts_no_more),
        CASE(add_reports_lack_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
