/* The rules of time on one node. The simulator has several nodes, and test_callers.py the routes. */
#include "muster/callers/survey.h"
#include "support/mesh.h"

#define INTERVAL SECONDS(30)
#define ALLOWANCE SECONDS(35)
#define APPLY 500

static struct site *site;
static struct callers *callers;
static mono_ms drained_at;
static uint64_t position;
static const char *expected_reason;

struct poller {
    const char *address;
    bool no_cookies, live;
    char cookie[CALLER_COOKIE_SIZE];
};

enum fate { DELIVERED, NOT_SENT, NEVER_ARRIVES };

/* With a state, DNS is on, and that is its TTL. */
static int start(void **state)
{
    const mono_ms *ttl = *state;
    expected_reason = ttl != NULL ? "DNS is on" : "";
    struct member *member = mesh_open_started(1);
    site = &member->site;
    callers = callers_new(&(struct callers_options){site->registry, member->cluster, &member->clock, .node_id = 1,
                                                    .seed = 7, INTERVAL, ALLOWANCE, 1000, .cookies = true,
                                                    .dns = ttl != NULL, .dns_ttl = ttl != NULL ? *ttl : 0});
    require(callers != NULL);
    site_skip(site, MINUTES(10));
    site_register(site, "a", 1, STATUS_UP);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    callers_free(callers);
    mesh_close();
    return 0;
}

static struct fetch begin(const struct poller *poller)
{
    struct fetch fetch;
    callers_begin(callers,
                  &(struct fetch_request){FETCH_DELTA, poller->address, .live = poller->live, .cookie = poller->cookie},
                  &fetch);
    return fetch;
}

/* Gives how many replies back its delta began; 0 for the usual one. */
static uint64_t finish(struct poller *poller, struct fetch fetch, enum fate fate)
{
    char cookie[CALLER_COOKIE_SIZE];
    callers_read(callers, &fetch);
    callers_reply(callers, &fetch, ++position, 100, cookie);
    callers_end(callers, &fetch, fate != NOT_SENT);
    if (fate != NEVER_ARRIVES && !poller->no_cookies)
        text_copy(poller->cookie, sizeof poller->cookie, cookie);
    return fetch.since != 0 ? position - fetch.since : 0;
}

static uint64_t poll_after(struct poller *poller, mono_ms time, enum fate fate)
{
    site_skip(site, time);
    callers_maintain(callers);
    return finish(poller, begin(poller), fate);
}

static void settle(struct poller *poller, mono_ms interval)
{
    for (int i = 0; i < 4; i++)
        poll_after(poller, interval, DELIVERED);
}

static void drain_after(mono_ms time)
{
    site_skip(site, time);
    site_override(site, "a", STATUS_OUT_OF_SERVICE);
    drained_at = site->now.mono;
}

static bool is_safe(void)
{
    struct survey survey = {0};
    struct reach reach;
    callers_maintain(callers);
    require(callers_ask_reach(callers, SITE_APP, "a", true, &survey) == ERR_OK);
    require(callers_conclude_reach(callers, &survey, &reach) == ERR_OK);
    reach.reason.text[strcspn(reach.reason.text, ",")] = '\0';
    assert_string_equal(reach.reason.text, expected_reason);
    assert_int_equal(json_array_size(reach.waiting), reach.waiting_count);
    json_decref(reach.waiting);
    survey_close(&survey);
    return reach.safe;
}

/* Moves time in steps of 100 ms until the drain is safe, and gives how long after it that is. `poller` may be NULL. */
static mono_ms time_until_safe(struct poller *poller, mono_ms interval)
{
    for (mono_ms began = site->now.mono; !is_safe() && site->now.mono - began < MINUTES(10);) {
        site_skip(site, 100);
        if (poller != NULL && (site->now.mono - began) % interval == 0)
            poll_after(poller, 0, DELIVERED);
    }
    return site->now.mono - drained_at;
}

TEST(with_no_caller_a_change_is_safe_at_once)
{
    drain_after(0);
    assert_true(is_safe());
}

TEST(a_caller_with_a_cookie_is_waited_for_until_its_poll_and_its_cache_are_over)
{
    struct poller poller = {.address = "192.0.2.1"};
    settle(&poller, INTERVAL);
    drain_after(SECONDS(20));
    assert_false(is_safe());
    poll_after(&poller, SECONDS(10), DELIVERED);
    assert_int_equal(time_until_safe(&poller, INTERVAL), SECONDS(10) + APPLY + ALLOWANCE);
}

TEST(frequent_polls_do_not_put_safety_off)
{
    struct poller poller = {.address = "192.0.2.1"};
    settle(&poller, SECONDS(1));
    drain_after(0);
    assert_in_range(time_until_safe(&poller, SECONDS(1)), SECONDS(1) + ALLOWANCE, SECONDS(2) + ALLOWANCE * 7 / 6);
}

TEST(without_a_cookie_a_whole_interval_must_pass_or_the_callers_own_if_longer)
{
    struct poller poller = {.address = "192.0.2.1", .no_cookies = true};
    settle(&poller, SECONDS(10));
    drain_after(SECONDS(9));
    poll_after(&poller, SECONDS(1), DELIVERED);
    assert_int_equal(time_until_safe(&poller, SECONDS(10)), INTERVAL + APPLY + ALLOWANCE);

    poll_after(&poller, 0, DELIVERED);
    settle(&poller, SECONDS(60));
    drain_after(SECONDS(59));
    poll_after(&poller, SECONDS(1), DELIVERED);
    assert_int_equal(time_until_safe(&poller, SECONDS(60)), SECONDS(60) + APPLY + ALLOWANCE);
}

TEST(a_silent_caller_is_forgotten_after_two_and_a_half_intervals_which_is_seconds_for_a_live_one)
{
    struct poller usual = {.address = "192.0.2.1"}, live = {.address = "192.0.2.2", .live = true};
    settle(&usual, INTERVAL);
    drain_after(SECONDS(5));
    assert_int_equal(time_until_safe(NULL, 0), SECONDS(70));
    assert_int_equal(callers_stats(callers).with_cookie, 0);

    settle(&live, SECONDS(1));
    drain_after(0);
    assert_int_equal(time_until_safe(NULL, 0), SECONDS(5));
}

TEST(a_live_caller_is_waited_for_until_it_confirms_the_reply)
{
    struct poller live = {.address = "192.0.2.2", .live = true};
    settle(&live, SECONDS(1));
    struct fetch fetch = begin(&live);
    assert_int_equal(fetch.hold_from, position);
    callers_hold(callers, &fetch);
    drain_after(SECONDS(20));
    assert_false(is_safe());
    finish(&live, fetch, DELIVERED);
    site_skip(site, SECONDS(1));
    assert_false(is_safe());
    fetch = begin(&live);
    assert_true(is_safe());
    callers_end(callers, &fetch, false);
}

TEST(a_late_caller_that_has_lost_its_cookie_is_still_waited_for)
{
    struct poller poller = {.address = "192.0.2.1"};
    settle(&poller, INTERVAL);
    drain_after(SECONDS(1));
    *poller.cookie = '\0';
    poll_after(&poller, SECONDS(70), DELIVERED);
    assert_int_equal(time_until_safe(&poller, INTERVAL), SECONDS(70) + APPLY + ALLOWANCE);
}

TEST(callers_that_keep_arriving_do_not_hold_up_a_drain)
{
    drain_after(0);
    for (int second = 0; second < 66; second++) {
        assert_true(second == 0 || !is_safe());
        poll_after(&(struct poller){.address = site_id(second)}, 0, DELIVERED);
        site_skip(site, SECONDS(1));
    }
    assert_true(is_safe());
}

TEST(one_process_cannot_speak_for_another_behind_its_address)
{
    struct poller prompt = {.address = "192.0.2.1"}, slow = prompt;
    for (int i = 0; i < 4; i++) {
        poll_after(&slow, INTERVAL - SECONDS(1), DELIVERED);
        poll_after(&prompt, SECONDS(1), DELIVERED);
    }
    assert_int_equal(callers_stats(callers).with_cookie, 2);
    assert_int_equal(callers_stats(callers).without_cookie, 0);
    drain_after(0);
    poll_after(&prompt, INTERVAL, DELIVERED);
    poll_after(&prompt, INTERVAL, DELIVERED);
    poll_after(&slow, SECONDS(5), DELIVERED);
    assert_int_equal(time_until_safe(NULL, 0), SECONDS(65) + APPLY + ALLOWANCE);
}

TEST(a_reply_that_did_not_get_there_does_not_count)
{
    for (enum fate fate = NOT_SENT; fate <= NEVER_ARRIVES; fate++) {
        struct poller poller = {.address = "192.0.2.1"};
        site_skip(site, MINUTES(10));
        settle(&poller, INTERVAL);
        drain_after(SECONDS(29));
        poll_after(&poller, SECONDS(1), fate);
        poll_after(&poller, SECONDS(8), DELIVERED);
        assert_int_equal(time_until_safe(NULL, 0), SECONDS(9) + APPLY + ALLOWANCE);
    }
}

TEST(replies_that_were_lost_stay_lost_after_later_polls)
{
    struct poller poller = {.address = "192.0.2.1"};
    settle(&poller, SECONDS(10));
    drain_after(0);
    poll_after(&poller, SECONDS(10), NEVER_ARRIVES);
    poll_after(&poller, SECONDS(10), NEVER_ARRIVES);
    poll_after(&poller, SECONDS(10), DELIVERED);
    assert_int_equal(time_until_safe(&poller, SECONDS(10)), SECONDS(30) + APPLY + ALLOWANCE);
}

TEST(one_pause_does_not_make_a_callers_interval_longer_but_a_habit_does)
{
    struct poller paused = {.address = "192.0.2.1"}, slow = {.address = "192.0.2.2"};
    settle(&paused, INTERVAL);
    poll_after(&paused, SECONDS(70), DELIVERED);
    poll_after(&paused, INTERVAL, DELIVERED);
    poll_after(&paused, MINUTES(3), DELIVERED);
    poll_after(&paused, INTERVAL, DELIVERED);
    drain_after(0);
    assert_int_equal(time_until_safe(NULL, 0), INTERVAL * 5 / 2);

    settle(&slow, SECONDS(120));
    drain_after(0);
    assert_int_equal(time_until_safe(&slow, SECONDS(120)), SECONDS(120) + APPLY + ALLOWANCE);
}

TEST(a_delta_begins_two_replies_back_unless_anything_is_odd)
{
    static const struct {
        mono_ms gap;
        enum fate fate_before;
    } oddities[] = {
        {INTERVAL, NOT_SENT}, {INTERVAL, NEVER_ARRIVES}, {SECONDS(1), DELIVERED}, {2 * INTERVAL, DELIVERED}};
    struct poller poller = {.address = "192.0.2.1"};
    assert_int_equal(poll_after(&poller, 0, DELIVERED), 0);
    assert_int_equal(poll_after(&poller, INTERVAL, DELIVERED), 0);
    for (size_t i = 0; i < COUNT_OF(oddities); i++) {
        settle(&poller, INTERVAL);
        assert_int_equal(poll_after(&poller, INTERVAL, oddities[i].fate_before), 2);
        assert_int_equal(poll_after(&poller, oddities[i].gap, DELIVERED), 0);
        assert_int_equal(poll_after(&poller, INTERVAL, DELIVERED), 0);
    }

    settle(&poller, INTERVAL);
    site_skip(site, INTERVAL);
    struct fetch first = begin(&poller), overlapping = begin(&poller);
    assert_int_equal(finish(&poller, first, DELIVERED), 2);
    assert_int_equal(finish(&poller, overlapping, DELIVERED), 0);

    settle(&poller, INTERVAL);
    poller.address = "192.0.2.2";
    assert_int_equal(poll_after(&poller, INTERVAL, DELIVERED), 0);
}

static struct fetch_request consumer(enum protocol protocol, const char *app)
{
    return (struct fetch_request){FETCH_NAMED, "192.0.2.1", .live = protocol == PROTOCOL_ENVOY, .named = app,
                                  .protocol = protocol};
}

static void ask(struct fetch_request request)
{
    callers_note(callers, &request, registry_head(site->registry));
}

TEST(a_consul_consumer_is_waited_for_as_a_caller_without_a_cookie)
{
    ask(consumer(PROTOCOL_CONSUL, SITE_APP));
    drain_after(SECONDS(1));
    ask(consumer(PROTOCOL_CONSUL, SITE_APP));
    assert_int_equal(time_until_safe(NULL, 0), INTERVAL + APPLY + ALLOWANCE);
}

TEST(a_consumer_of_another_application_is_not_waited_for_even_after_a_cancel)
{
    static const char *const others[] = {"OTHER", "*", ("OTHER+" SITE_APP), "É:\"/ X", "+"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        ask(consumer(PROTOCOL_CONSUL, others[i]));
    site_skip(site, SECONDS(1));
    site_cancel(site, "a");
    assert_true(is_safe());
    ask(consumer(PROTOCOL_EUREKA, "OTHER"));
    assert_false(is_safe());
}

TEST(envoy_is_waited_for_until_it_shows_that_it_has_accepted_a_reply)
{
    struct fetch_request envoy = consumer(PROTOCOL_ENVOY, SITE_APP);
    ask(envoy);
    drain_after(SECONDS(1));
    for (int i = 0; i < 300; i++) {
        site_skip(site, SECONDS(1));
        ask(envoy);
        assert_false(is_safe());
    }
    struct fetch fetch;
    callers_begin(callers, &envoy, &fetch);
    callers_read(callers, &fetch);
    callers_confirm(callers, &fetch);
    callers_hold(callers, &fetch);
    assert_true(is_safe());
    callers_end(callers, &fetch, false);
}

/* The count by which other nodes see that their missing caller has come here. */
static json_int_t count_of_arrival(void)
{
    struct survey survey = {0};
    json_t *answer;
    require(callers_ask_reach(callers, SITE_APP, "a", false, &survey) == ERR_OK);
    require(callers_answer_reach(callers, survey.question, &answer, NULL) == ERR_OK);
    json_t *count = json_array_get(json_array_get(json_object_get(answer, "arrivals"), 0), 2);
    require(json_is_integer(count));
    json_int_t value = json_integer_value(count);
    json_decref(answer);
    survey_close(&survey);
    return value;
}

TEST(a_caller_from_another_node_stays_that_nodes_to_wait_for_until_it_has_had_a_reply_here)
{
    struct poller poller = {"10.0.0.1", .cookie = "1.7.0.0.0.0.0"};
    drain_after(0);
    struct fetch fetch = begin(&poller);
    assert_in_range(count_of_arrival(), 0, 7);
    finish(&poller, fetch, DELIVERED);
    assert_int_equal(count_of_arrival(), 8);
}

static void replace_table(size_t max_callers)
{
    struct callers_options options = *callers_options_of(callers);
    options.max_callers = max_callers;
    callers_free(callers);
    require((callers = callers_new(&options)) != NULL);
}

/* Each has its own address. With `alike` false, each has its own scope too. */
static void add_scoped_callers(int count, bool alike)
{
    for (int i = 0; i < count; i++) {
        struct fetch_request request = {FETCH_DELTA, .address = site_id(i)};
        require(scope_parse("a+b+c+d+e+f+g+h+i+j+k+l+m+n+o+p", alike ? "own" : request.address, &request.scope, NULL) ==
                ERR_OK);
        ask(request);
        scope_unref(request.scope);
    }
}

TEST(a_scope_takes_room_once_however_many_callers_have_it)
{
    replace_table(100);
    for (int round = 0; round < 2; round++) {
        add_scoped_callers(100, false);
        assert_in_range(callers_stats(callers).without_cookie, 20, 40);
        site_skip(site, MINUTES(10));
        callers_maintain(callers);
        add_scoped_callers(100, true);
        assert_int_equal(callers_stats(callers).without_cookie, 100);
        site_skip(site, MINUTES(10));
        callers_maintain(callers);
    }
}

TEST(a_large_table_is_maintained_in_parts_that_cover_it)
{
    replace_table(200000);
    for (int i = 0; i < 80000; i++)
        ask((struct fetch_request){FETCH_DELTA, .address = site_id(i)});
    site_skip(site, MINUTES(10));
    callers_maintain(callers);
    assert_in_range(callers_stats(callers).without_cookie, 1, 40000);
    callers_maintain(callers);
    assert_int_equal(callers_stats(callers).without_cookie, 0);

    ask((struct fetch_request){FETCH_DELTA, .address = "last"});
    site_skip(site, MINUTES(10));
    callers_maintain(callers);
    assert_int_equal(callers_stats(callers).without_cookie, 0);
}

TEST(with_dns_on_the_wait_is_the_worst_case_and_the_ttl)
{
    drain_after(0);
    assert_int_equal(time_until_safe(NULL, 0), INTERVAL + APPLY + ALLOWANCE + *(mono_ms *)*state);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(with_no_caller_a_change_is_safe_at_once),
        CASE(a_caller_with_a_cookie_is_waited_for_until_its_poll_and_its_cache_are_over),
        CASE(frequent_polls_do_not_put_safety_off),
        CASE(without_a_cookie_a_whole_interval_must_pass_or_the_callers_own_if_longer),
        CASE(a_silent_caller_is_forgotten_after_two_and_a_half_intervals_which_is_seconds_for_a_live_one),
        CASE(a_live_caller_is_waited_for_until_it_confirms_the_reply),
        CASE(a_late_caller_that_has_lost_its_cookie_is_still_waited_for),
        CASE(callers_that_keep_arriving_do_not_hold_up_a_drain),
        CASE(one_process_cannot_speak_for_another_behind_its_address),
        CASE(a_reply_that_did_not_get_there_does_not_count),
        CASE(replies_that_were_lost_stay_lost_after_later_polls),
        CASE(one_pause_does_not_make_a_callers_interval_longer_but_a_habit_does),
        CASE(a_delta_begins_two_replies_back_unless_anything_is_odd),
        CASE(a_consul_consumer_is_waited_for_as_a_caller_without_a_cookie),
        CASE(a_consumer_of_another_application_is_not_waited_for_even_after_a_cancel),
        CASE(envoy_is_waited_for_until_it_shows_that_it_has_accepted_a_reply),
        CASE(a_caller_from_another_node_stays_that_nodes_to_wait_for_until_it_has_had_a_reply_here),
        CASE(a_scope_takes_room_once_however_many_callers_have_it),
        CASE(a_large_table_is_maintained_in_parts_that_cover_it),
        cmocka_unit_test_prestate_setup_teardown(with_dns_on_the_wait_is_the_worst_case_and_the_ttl, start, stop,
                                                 &(mono_ms){SECONDS(20)}),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
