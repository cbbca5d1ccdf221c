/* Replies and streams under the budget for readers' memory. */
#include <sys/socket.h>

#include "support/http_rig.h"

#define MIB ((size_t)1 << 20)
#define BODY (2 * MIB)
#define LIMIT (5 * MIB)

static struct budget *budget;
static struct blob *shared;
static struct watermark quiet = {.lock = PTHREAD_MUTEX_INITIALIZER};
static struct watermark news = {.lock = PTHREAD_MUTEX_INITIALIZER};
static atomic_size_t peak, built;

static void note_peak(void)
{
    size_t used = budget_stats(budget).used;
    if (used > peak)
        peak = used;
    built++;
}

static void send_large(struct http_request *request, void *ctx)
{
    (void)ctx;
    size_t len = http_query(request, "huge") != NULL ? 4 * LIMIT : BODY;
    struct buf body = {0};
    buf_reserve(&body, len);
    memset(body.data, 'x', body.len = len);
    body.data[len] = '\0';
    note_peak();
    http_reply_buf(request, 200, "text/plain", &body);
}

static atomic_int sent, not_sent;

static void count_outcome(void *request)
{
    ++*(http_reply_was_sent(request) ? &sent : &not_sent);
}

static void send_counted(struct http_request *request, void *ctx)
{
    http_set_state(request, request, count_outcome);
    const char *status = http_query(request, "status");
    if (status != NULL)
        http_reply_empty(request, (unsigned)atoi(status));
    else
        send_large(request, ctx);
}

static void defer_large(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_defer(request, HTTP_POOL_READ, send_large);
}

static void send_large_on_wake(struct http_request *request, enum http_wake why, void *ctx)
{
    (void)why;
    send_large(request, ctx);
}

static void long_poll(struct http_request *request, void *ctx)
{
    if (watermark_value(&news) > 0)
        send_large(request, ctx);
    else if (http_admit_watcher(request))
        http_park(request, (struct http_wait){.watermark = &news, .deadline = MONO_NEVER}, send_large_on_wake);
}

static struct blob *large_blob(void)
{
    struct blob *blob = blob_new(NULL, BODY);
    memset(blob->data, 'x', BODY);
    return blob;
}

static bool pull_event(struct http_request *request, enum http_wake why, struct buf *out, struct http_wait *wait,
                       void *ctx)
{
    (void)why, (void)ctx;
    struct blob *event = http_query(request, "own") != NULL ? large_blob() : blob_ref(shared);
    buf_add_char(out, '<');
    http_stream_share(request, out, event);
    buf_add_char(out, '>');
    blob_unref(event);
    note_peak();
    *wait = (struct http_wait){.watermark = &quiet, .deadline = MONO_NEVER};
    return false;
}

static void stream(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_reply_stream(request, "text/event-stream", pull_event);
}

static const struct http_route rows[] = {
    {HTTP_GET, 0, "loop", "", .handler = send_large},
    {HTTP_GET, 0, "worker", "", .handler = defer_large},
    {HTTP_GET, 0, "counted", "", .handler = send_counted},
    {HTTP_GET, 0, "poll", "", .handler = long_poll},
    {HTTP_GET, 0, "stream", "", .handler = stream},
    {HTTP_POST, 0, "peer", "", HTTP_RIGHT_PEER, .handler = send_large},
    {HTTP_POST, 0, "echo", "", .body = HTTP_BODY_REGISTRATION, .handler = answer_with_body},
};

static int set_up(void **state)
{
    (void)state;
    peak = built = 0;
    shared = large_blob();
    budget = budget_new(LIMIT);
    require(budget != NULL && budget_start(budget));
    http_rig_start(rows, .budget = budget, .loops = 1, .workers = 1);
    return 0;
}

static int tear_down(void **state)
{
    http_rig_stop(state);
    blob_unref(shared);
    size_t left = budget_stats(budget).used;
    budget_free(budget);
    return left != 0;
}

static int ask_and_stall(const char *line)
{
    int fd = http_rig_client();
    client_request(fd, line, "");
    return fd;
}

static void assert_stream_is_whole(int fd)
{
    struct buf all = {0};
    client_read_head(fd);
    for (const char *chunk; *(chunk = client_read_chunk(fd)) != '\0';)
        buf_add_text(&all, chunk);
    require(all.len == BODY + 2);
    assert_true(all.data[0] == '<' && strspn(all.data + 1, "x") == BODY && all.data[BODY + 1] == '>');
    buf_free(&all);
}

TEST(stalled_readers_are_dropped_wherever_their_replies_are_built)
{
    static const char *const lines[] = {"GET /loop", "GET /worker", "GET /stream?own"};
    int stalled[3 * COUNT_OF(lines)];
    for (size_t i = 0; i < COUNT_OF(stalled); i++)
        stalled[i] = ask_and_stall(lines[i % COUNT_OF(lines)]);
    eventually(budget_stats(budget).readers_dropped > 0);
    assert_int_equal(http_rig_ask("GET /loop", "")->body.len, BODY);
    assert_stream_is_whole(ask_and_stall("GET /stream?own"));
    for (size_t i = 0; i < COUNT_OF(stalled); i++)
        eventually(client_has_input(stalled[i]));
    /* Past the limit: one reply from the loop, one from the worker, and two streams' pieces. */
    assert_in_range(peak, LIMIT, LIMIT + 4 * BODY + MIB / 8);
}

TEST(long_polls_that_wake_together_are_charged_one_by_one_and_all_served)
{
    int polls[8];
    for (size_t i = 0; i < COUNT_OF(polls); i++)
        polls[i] = ask_and_stall("GET /poll");
    eventually(http_server_stats(http_rig).watchers == COUNT_OF(polls));
    watermark_raise(&news, 1);
    eventually(built >= COUNT_OF(polls));
    size_t served = 0;
    for (size_t i = 0; served < COUNT_OF(polls); i = (i + 1) % COUNT_OF(polls)) {
        if (client_has_input(polls[i])) {
            assert_int_equal(client_read(polls[i])->body.len, BODY);
            served++;
        }
    }
    assert_in_range(peak, LIMIT, LIMIT + 2 * BODY);
}

TEST(streams_share_one_event)
{
    int streams[20];
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        streams[i] = ask_and_stall("GET /stream");
    eventually(built == COUNT_OF(streams));
    assert_in_range(budget_stats(budget).used, BODY, BODY + MIB / 8);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        assert_stream_is_whole(streams[i]);
}

TEST(a_reply_larger_than_the_budget_is_served_and_keeps_nobody_waiting)
{
    int slow = ask_and_stall("GET /worker?huge");
    client_read_head(slow);
    static char block[65536];
    size_t left = 4 * LIMIT;
    for (mono_ms end = clock_now().mono + 2 * BUDGET_STALL_TIME; clock_now().mono < end; left -= sizeof block) {
        require(recv(slow, block, sizeof block, MSG_WAITALL) == sizeof block);
        if (left % MIB == 0)
            assert_int_equal(http_rig_ask("GET /worker", "")->body.len, BODY);
        usleep(20000); /* the slow reader's pace */
    }
    for (; left > 0; left -= sizeof block)
        require(recv(slow, block, sizeof block, MSG_WAITALL) == sizeof block);
    assert_int_equal(budget_stats(budget).readers_dropped, 0);
}

TEST(a_handler_learns_whether_its_reply_was_sent)
{
    int leaving = ask_and_stall("GET /counted");
    client_read_head(leaving);
    http_rig_hang_up(leaving);
    client_read_head(ask_and_stall("HEAD /counted"));
    http_rig_ask("GET /counted?status=503", "");
    eventually(not_sent == 3);
    http_rig_ask("GET /counted?status=404", "");
    http_rig_ask("GET /counted", "");
    http_rig_ask("GET /counted", "Connection: close\r\n");
    eventually(sent == 3);
}

static bool spare(void *ctx)
{
    (void)ctx;
    return false;
}

TEST(without_room_small_replies_go_on_and_a_peers_large_one_is_refused)
{
    struct budget_reader others[2] = {{.drop = spare}, {.drop = spare}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        budget_add_reader(budget, &others[i], LIMIT, clock_now().mono);
    budget_charge(budget, 2 * LIMIT);
    int waiting = ask_and_stall("GET /loop");
    eventually(built == 1);
    assert_answer(http_rig_post("POST /echo", "", "small", 5), 200, "small");
    assert_answer(http_rig_ask("POST /peer", ""), 503, "over the reply-memory limit of 5242880 bytes");
    assert_false(client_has_input(waiting));

    budget_release(budget, 2 * LIMIT);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        budget_remove_reader(budget, &others[i]);
    assert_int_equal(client_read(waiting)->body.len, BODY);
}

#define budget_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        budget_test(stalled_readers_are_dropped_wherever_their_replies_are_built),
        budget_test(long_polls_that_wake_together_are_charged_one_by_one_and_all_served),
        budget_test(streams_share_one_event),
        budget_test(a_reply_larger_than_the_budget_is_served_and_keeps_nobody_waiting),
        budget_test(a_handler_learns_whether_its_reply_was_sent),
        budget_test(without_room_small_replies_go_on_and_a_peers_large_one_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
