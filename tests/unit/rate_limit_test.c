#include "support/check.h"

#include "../../src/api/rate_limit.h"

static struct rate_limiter limiter;

static void start(int64_t burst, int64_t fetch_rate, int64_t full_fetch_rate)
{
    struct rate_limit_options options = {
        .enabled = true, .burst = burst, .fetch_rate = fetch_rate, .full_fetch_rate = full_fetch_rate};
    rate_limiter_init(&limiter, &options, 0);
}

static int stop(void **state)
{
    (void)state;
    rate_limiter_destroy(&limiter);
    return 0;
}

/* Of a hundred fetches at one moment. */
static int admitted(bool full, mono_ms now)
{
    int count = 0;
    for (int i = 0; i < 100; i++)
        count += rate_limiter_admit(&limiter, "script", full, now);
    return count;
}

TEST(tokens_come_back_at_the_rate_and_up_to_the_burst)
{
    start(10, 500, 100);
    assert_int_equal(admitted(false, 0), 10);
    assert_int_equal(admitted(false, 1), 0);
    assert_int_equal(admitted(false, 10), 5);
    assert_int_equal(admitted(false, 5), 0); /* a thread that read the clock earlier */
    assert_int_equal(admitted(false, 10), 0);
    assert_int_equal(admitted(false, MINUTES(60)), 10);
}

TEST(refused_full_fetches_do_not_starve_deltas)
{
    start(10, 500, 100);
    assert_int_equal(admitted(true, 0), 10);
    assert_int_equal(admitted(true, 20), 2);
    assert_int_equal(admitted(false, 20), 8);
}

TEST(a_rate_of_zero_is_no_limit)
{
    start(1, 0, -1);
    assert_int_equal(admitted(true, 0), 100);
}

TEST(a_burst_of_zero_is_no_limit)
{
    start(0, 1, 1);
    assert_int_equal(admitted(true, 0), 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(tokens_come_back_at_the_rate_and_up_to_the_burst, stop),
        cmocka_unit_test_teardown(refused_full_fetches_do_not_starve_deltas, stop),
        cmocka_unit_test_teardown(a_rate_of_zero_is_no_limit, stop),
        cmocka_unit_test_teardown(a_burst_of_zero_is_no_limit, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
