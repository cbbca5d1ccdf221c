/* Deferring, parking, streams and stopping. */
#include <semaphore.h>
#include <sys/socket.h>

#include "support/allocation.h"
#include "support/http_rig.h"

static struct watermark *changes;
static sem_t gate;
static atomic_int blocked, parked, released, pulls, wakes[HTTP_WAKE_STOPPING + 1];

static void count_release(void *state)
{
    (void)state;
    released++;
}

static void block(struct http_request *request, void *ctx)
{
    blocked++;
    sem_wait(&gate);
    answer_empty(request, ctx);
}

static void defer_blocking_read(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_defer(request, HTTP_POOL_READ, block);
}

static struct http_wait wait_of(const struct http_request *request)
{
    const char *after = http_query(request, "after"), *ms = http_query(request, "ms");
    return (struct http_wait){changes, after != NULL ? strtoull(after, NULL, 10) : watermark_value(changes),
                              ms != NULL ? clock_now().mono + atoi(ms) : MONO_NEVER};
}

static void tell_wake(struct http_request *request, enum http_wake why, void *ctx)
{
    (void)ctx;
    static const char *const names[] = {"raised", "deadline", "gone", "stopping"};
    wakes[why]++;
    if (http_query(request, "stubborn") != NULL)
        http_park(request, wait_of(request), tell_wake);
    else
        http_reply_text(request, 200, "text/plain", names[why]);
}

static void park(struct http_request *request, void *ctx)
{
    (void)ctx;
    if (!http_admit_watcher(request))
        return;
    http_set_state(request, NULL, count_release);
    (http_query(request, "firm") != NULL ? http_park_uninterruptible : http_park)(request, wait_of(request), tell_wake);
    parked++;
}

static void defer_then_park(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_defer(request, HTTP_POOL_WRITE, park);
}

/* Sends the watermark's value if it is even, and ends at 100. */
static bool pull_even(struct http_request *request, enum http_wake why, struct buf *out, struct http_wait *wait,
                      void *ctx)
{
    (void)ctx;
    *wait = wait_of(request);
    if (why == HTTP_WAKE_DEADLINE)
        buf_add_text(out, "ping");
    else if (wait->after % 2 == 0)
        buf_add_int(out, (int64_t)wait->after);
    pulls++;
    return wait->after != 100;
}

static bool pull_endlessly(struct http_request *request, enum http_wake why, struct buf *out, struct http_wait *wait,
                           void *ctx)
{
    (void)request, (void)why, (void)ctx;
    *wait = (struct http_wait){changes, 0, MONO_NEVER};
    buf_printf(out, "%65536d", pulls++);
    return true;
}

static void stream(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_set_state(request, NULL, count_release);
    http_reply_stream(request, "text/event-stream", http_query(request, "endless") ? pull_endlessly : pull_even);
}

static void arm_fault(struct http_request *request, void *ctx)
{
    answer_empty(request, ctx);
    allocation_fail_at((unsigned)atoi(http_query(request, "at")));
}

static atomic_bool fault_struck;

static void disarm_fault(struct http_request *request, void *ctx)
{
    fault_struck |= allocation_failed();
    answer_empty(request, ctx);
}

static const struct http_route rows[] = {
    {HTTP_PUT, 0, "beat", "", .handler = answer_empty},
    {HTTP_GET, 0, "block-loop", "", .handler = block},
    {HTTP_GET, 0, "render", "", .handler = defer_blocking_read},
    {HTTP_GET, 0, "park", "", .handler = park},
    {HTTP_POST, 0, "batch", "", .body = HTTP_BODY_PEER_BATCH, .handler = defer_then_park},
    {HTTP_GET, 0, "stream", "", .handler = stream},
    {HTTP_GET, 0, "arm", "", .handler = arm_fault},
    {HTTP_GET, 0, "disarm", "", .handler = disarm_fault},
};

static int set_up(void **state)
{
    (void)state;
    blocked = parked = released = pulls = 0;
    for (size_t i = 0; i < COUNT_OF(wakes); i++)
        wakes[i] = 0;
    static struct watermark watermark;
    watermark = WATERMARK_INIT;
    changes = &watermark;
    return sem_init(&gate, 0, 0);
}

static int tear_down(void **state)
{
    http_rig_stop(state);
    return sem_destroy(&gate);
}

static int send_on_new(const char *line)
{
    int fd = http_rig_client();
    client_request(fd, line, "");
    return fd;
}

TEST(slow_renders_delay_neither_heartbeats_nor_batches)
{
    http_rig_start(rows, .loops = 1, .workers = 1);
    watermark_raise(changes, 1);
    int running = send_on_new("GET /render");
    eventually(blocked == 1);
    int queued = send_on_new("GET /render");
    assert_answer(http_rig_ask("PUT /beat", ""), 200, "");
    assert_answer(http_rig_post("POST /batch?after=0", "", "[]", 2), 200, "raised");
    assert_false(client_has_input(running));

    sem_post(&gate);
    sem_post(&gate);
    assert_answer(client_read(running), 200, "");
    assert_answer(client_read(queued), 200, "");
    assert_answer(client_ask(running, "PUT /beat", ""), 200, "");
}

TEST(a_raise_wakes_exactly_those_it_has_passed)
{
    http_rig_start(rows, 0);
    int fds[600];
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = send_on_new(i % 3 == 0 ? "GET /park?after=5" : "GET /park?after=4");
    eventually(parked == COUNT_OF(fds));
    for (size_t value = 5; value <= 6; value++) {
        watermark_raise(changes, value);
        for (size_t i = 0; i < COUNT_OF(fds); i++)
            if ((i % 3 == 0) == (value == 6))
                assert_answer(client_read(fds[i]), 200, "raised");
        assert_int_equal(wakes[HTTP_WAKE_RAISED], value == 5 ? 400 : 600);
    }
    watermark_raise(changes, 2);
    assert_int_equal(watermark_value(changes), 6);
    eventually(released == COUNT_OF(fds));
}

TEST(a_raise_that_races_with_parking_is_never_lost)
{
    http_rig_start(rows, 0);
    int fd = http_rig_client();
    struct buf line = {0};
    for (int i = 0; i < 300; i++) {
        buf_clear(&line);
        buf_printf(&line, "GET /park?after=%d", i);
        client_request(fd, line.data, "");
        usleep((unsigned)i % 100);
        watermark_raise(changes, (uint64_t)i + 1);
        assert_answer(client_read(fd), 200, "raised");
    }
    buf_free(&line);
}

TEST(a_wait_ends_at_its_deadline_even_past_the_request_time)
{
    http_rig_start(rows, .loops = 1, .limits.request_time = 300);
    int patient = send_on_new("GET /park?ms=600000");
    mono_ms start = clock_now().mono;
    assert_answer(http_rig_ask("GET /park?ms=700", ""), 200, "deadline");
    assert_true(clock_now().mono - start >= 700);
    assert_false(client_has_input(patient));
}

TEST(a_vanished_watcher_no_longer_counts)
{
    http_rig_start(rows, .limits.watchers = 2);
    int leaving = send_on_new("GET /park?stubborn");
    send_on_new("GET /park");
    eventually(parked == 2);
    assert_answer(http_rig_ask("GET /park", ""), 503, "watchers limit of 2");
    assert_int_equal(http_server_stats(http_rig).refusals[HTTP_REFUSAL_WATCHERS], 1);

    http_rig_hang_up(leaving);
    eventually(http_server_stats(http_rig).watchers == 1);
    assert_int_equal(wakes[HTTP_WAKE_CLIENT_GONE], 1);
    assert_int_equal(released, 1);
    assert_answer(http_rig_ask("GET /park?ms=0", ""), 200, "deadline");
}

TEST(a_stream_sends_events_until_it_ends)
{
    http_rig_start(rows, 0);
    watermark_raise(changes, 1);
    int fd = send_on_new("GET /stream");
    assert_true(answer_has_header(client_read_head(fd), "Content-Type: text/event-stream"));
    watermark_raise(changes, 2);
    assert_string_equal(client_read_chunk(fd), "2");
    watermark_raise(changes, 3);
    eventually(pulls == 3);
    assert_true(http_rig_busy_share() < 0.2);
    watermark_raise(changes, 100);
    assert_string_equal(client_read_chunk(fd), "100");
    assert_string_equal(client_read_chunk(fd), "");
    assert_answer(client_ask(fd, "PUT /beat", ""), 200, "");
    assert_int_equal(released, 1);
}

TEST(a_quiet_stream_is_kept_alive_and_its_end_is_noticed)
{
    http_rig_start(rows, 0);
    watermark_raise(changes, 1);
    int pinged = send_on_new("GET /stream?ms=10"), silent = send_on_new("GET /stream");
    client_read_head(pinged);
    assert_string_equal(client_read_chunk(pinged), "ping");
    assert_string_equal(client_read_chunk(pinged), "ping");
    client_read_head(silent);
    http_rig_hang_up(silent);
    eventually(released == 1);
}

TEST(a_watcher_that_does_not_read_is_not_buffered_for_and_is_dropped)
{
    http_rig_start(rows, .limits = {.idle_time = 500, .request_time = 500});
    watermark_raise(changes, 1);
    send_on_new("GET /stream?endless");
    eventually(released == 1);
    assert_in_range(pulls, 1, 1000); /* what the kernel's buffers take */
}

TEST(draining_closes_the_port_and_answers_everyone)
{
    http_rig_start(rows, 0);
    int waiting = send_on_new("GET /park"), stubborn = send_on_new("GET /park?stubborn");
    int streaming = send_on_new("GET /stream"), rendering = send_on_new("GET /render");
    eventually(parked == 2 && blocked == 1 && pulls == 1);
    http_server_drain(http_rig, 0);
    assert_int_equal(client_connect_from("127.0.0.1", http_rig_port), -1);
    sem_post(&gate);
    http_server_drain(http_rig, SECONDS(20));
    http_server_free(http_rig);
    http_rig = NULL;

    assert_answer(client_read(waiting), 200, "stopping");
    assert_answer(client_read(stubborn), 503, "stopping");
    assert_true(answer_has_header(client_read(rendering), "Connection: close"));
    client_read_head(streaming);
    assert_string_equal(client_read_chunk(streaming), "0");
    assert_string_equal(client_read_chunk(streaming), "");
}

TEST(an_uninterruptible_wait_outlasts_its_client_and_the_stop)
{
    http_rig_start(rows, 0);
    int half_closed = send_on_new("GET /park?firm"), timed = send_on_new("GET /park?firm&after=9&ms=1500");
    int ordinary = send_on_new("GET /park");
    eventually(parked == 3);
    shutdown(half_closed, SHUT_WR);
    http_server_drain(http_rig, 0);
    assert_answer(client_read(ordinary), 200, "stopping");
    assert_true(http_rig_busy_share() < 0.2);
    assert_false(client_has_input(half_closed));
    watermark_raise(changes, 1);
    http_server_drain(http_rig, SECONDS(20));
    assert_answer(client_read(half_closed), 200, "raised");
    assert_answer(client_read(timed), 200, "deadline");
}

TEST(freeing_without_draining_releases_every_request)
{
    http_rig_start(rows, 0);
    watermark_raise(changes, 1);
    for (int i = 0; i < 300; i++)
        send_on_new("GET /park?after=1");
    client_read_head(send_on_new("GET /stream?endless"));
    client_request(http_rig_client(), "POST /batch", "Content-Length: 100\r\n");
    eventually(parked == 300);
    http_rig_stop(NULL);
    assert_int_equal(released, 301);
}

TEST(a_stuck_loop_fails_the_liveness_check)
{
    http_rig_start(rows, 0);
    send_on_new("GET /block-loop");
    eventually(blocked == 1);
    usleep(600000);
    assert_false(http_server_is_alive(http_rig, 500));
    sem_post(&gate);
    eventually(http_server_is_alive(http_rig, 500));
}

/* Whether an allocation failed. A connection that could not be allocated is closed without an answer. */
static bool survives_fault_at(int control, unsigned nth, const char *request, int status)
{
    struct buf arm = {0};
    buf_printf(&arm, "GET /arm?at=%u", nth);
    fault_struck = false;
    client_ask(control, arm.data, "");
    buf_free(&arm);

    int fd = http_rig_client();
    client_send(fd, request);
    int got = client_read_head(fd)->status;
    assert_answer(client_ask(control, "GET /disarm", ""), 200, "");
    assert_true(got == status || (fault_struck && (got == 503 || got == 0)));
    http_rig_hang_up(fd);
    eventually(http_server_stats(http_rig).connections == 1);
    return fault_struck;
}

TEST(any_allocation_may_fail_on_a_loop)
{
    http_rig_start(rows, .loops = 1);
    watermark_raise(changes, 2);
    int control = http_rig_client();
    static const struct {
        const char *request;
        int status;
    } cases[] = {{"POST /batch?after=0 HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n[]", 200},
                 {"GET /stream HTTP/1.1\r\nHost: x\r\n\r\n", 200},
                 {"GET /beat HTTP/1.1\r\nHost: x\r\n\r\n", 405}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        unsigned nth = 1;
        while (survives_fault_at(control, nth, cases[i].request, cases[i].status))
            nth++;
        assert_true(nth > 3);
    }
}

TEST(any_allocation_may_fail_at_the_start)
{
    struct http_options options = {.listeners = {{"127.0.0.1", 0, &(struct http_table){0}, NULL}}, .loops = 2};
    bool failed = true;
    for (unsigned nth = 1; failed; nth++) {
        struct http_server *server;
        allocation_fail_at(nth);
        enum err err = http_server_start(&options, &server, NULL);
        failed = allocation_failed();
        assert_int_equal(err != ERR_OK, failed);
        http_server_free(server);
    }
}

#define wait_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        wait_test(slow_renders_delay_neither_heartbeats_nor_batches),
        wait_test(a_raise_wakes_exactly_those_it_has_passed),
        wait_test(a_raise_that_races_with_parking_is_never_lost),
        wait_test(a_wait_ends_at_its_deadline_even_past_the_request_time),
        wait_test(a_vanished_watcher_no_longer_counts),
        wait_test(a_stream_sends_events_until_it_ends),
        wait_test(a_quiet_stream_is_kept_alive_and_its_end_is_noticed),
        wait_test(a_watcher_that_does_not_read_is_not_buffered_for_and_is_dropped),
        wait_test(draining_closes_the_port_and_answers_everyone),
        wait_test(an_uninterruptible_wait_outlasts_its_client_and_the_stop),
        wait_test(freeing_without_draining_releases_every_request),
        wait_test(a_stuck_loop_fails_the_liveness_check),
        wait_test(any_allocation_may_fail_on_a_loop),
        wait_test(any_allocation_may_fail_at_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
