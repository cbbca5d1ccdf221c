/* Sizes, times, framing, and the number of connections. */
#include <sys/resource.h>
#include <sys/socket.h>
#include <zlib.h>

#include "support/http_rig.h"

static char filler[6 << 20];

static void tell_length(struct http_request *request, void *ctx)
{
    (void)ctx;
    size_t len;
    const char *body = http_body(request, &len);
    struct buf out = {0};
    buf_printf(&out, "<%zu %zu>", len, strspn(body, "x"));
    http_reply_buf(request, 200, "text/plain", &out);
}

static void send_much(struct http_request *request, void *ctx)
{
    (void)ctx;
    struct buf out = {0};
    for (int i = 0; i < 8; i++)
        buf_add(&out, filler, sizeof filler);
    http_reply_buf(request, 200, "text/plain", &out);
}

static const struct http_route rows[] = {
    {HTTP_PUT, 0, "beat", "", HTTP_RIGHT_WRITE, .handler = answer_empty},
    {HTTP_GET, 0, "much", "", HTTP_RIGHT_READ, .handler = send_much},
    {HTTP_POST, 0, "register", "", HTTP_RIGHT_WRITE, HTTP_BODY_REGISTRATION, .handler = tell_length},
    {HTTP_POST, 0, "batch", "", HTTP_RIGHT_PEER, HTTP_BODY_PEER_BATCH, .handler = tell_length},
};

static uint64_t refusals(enum http_refusal refusal)
{
    return http_server_stats(http_rig).refusals[refusal];
}

static const struct answer *ask_with_head_of(size_t size)
{
    struct buf header = {0};
    size_t rest = strlen("PUT /beat HTTP/1.1\r\nHost: registry.test\r\nX: \r\n\r\n");
    buf_printf(&header, "X: %.*s\r\n", (int)(size - rest), filler);
    const struct answer *answer = http_rig_ask("PUT /beat", header.data);
    buf_free(&header);
    return answer;
}

TEST(a_head_over_the_limit_gets_431)
{
    http_rig_start(rows, 0);
    assert_answer(ask_with_head_of(16384), 200, "");
    assert_answer(ask_with_head_of(16385), 431, "request-head limit of 16384 bytes");
    assert_int_equal(refusals(HTTP_REFUSAL_REQUEST_HEAD), 1);
    assert_int_equal(ask_with_head_of(1000000)->status, 431);
    eventually(refusals(HTTP_REFUSAL_REQUEST_HEAD) == 2);
}

TEST(each_class_of_body_has_its_limit)
{
    http_rig_start(rows, .limits = {.registration = 100000, .peer_batch = 200000});
    assert_answer(http_rig_post("POST /register", "", filler, 100000), 200, "<100000 100000>");
    assert_answer(http_rig_post("POST /register", "", filler, 100001), 413, "registration limit of 100000 bytes");
    assert_answer(http_rig_post("PUT /beat", "", filler, 100001), 413, "registration limit");
    assert_answer(http_rig_post("POST /batch", "", filler, 200000), 200, "<200000 200000>");
    assert_answer(http_rig_post("POST /batch", "", filler, 200001), 413, "peer-batch limit");
    assert_int_equal(refusals(HTTP_REFUSAL_PEER_BATCH), 1);
}

TEST(a_refusal_reaches_a_client_that_waits_and_one_that_keeps_sending)
{
    http_rig_start(rows, 0);
    assert_answer(http_rig_ask("POST /register", "Content-Length: 9999999999999999999\r\n"), 413, "registration");
    assert_answer(http_rig_post("POST /register", "", filler, sizeof filler), 413, "registration");
    eventually(http_server_stats(http_rig).connections == 0);
}

TEST(a_chunked_body_has_the_same_limit)
{
    http_rig_start(rows, .limits.registration = 5);
    int fd = http_rig_client();
    client_request(fd, "POST /register", "Transfer-Encoding: chunked\r\n");
    client_send(fd, "3\r\nxxx\r\n3\r\nxxx\r\n3\r\nxxx\r\n0\r\n\r\n");
    assert_answer(client_read(fd), 413, "registration limit of 5 bytes");
    assert_int_equal(refusals(HTTP_REFUSAL_REGISTRATION), 1);
}

/* Sends `members` gzip members of `len` bytes each, less the last `cut` bytes. */
static const struct answer *post_zipped(size_t len, int members, size_t cut)
{
    unsigned char zipped[65536];
    z_stream stream = {.next_out = zipped, .avail_out = sizeof zipped};
    require(deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    for (int i = 0; i < members; i++) {
        stream.next_in = (unsigned char *)filler;
        stream.avail_in = (uInt)len;
        require(deflate(&stream, Z_FINISH) == Z_STREAM_END && deflateReset(&stream) == Z_OK);
    }
    deflateEnd(&stream);
    return http_rig_post("POST /register", "Content-Encoding: gzip\r\n", zipped,
                         sizeof zipped - stream.avail_out - cut);
}

TEST(a_gzip_body_is_unzipped_within_the_limit)
{
    http_rig_start(rows, 0);
    assert_answer(post_zipped(1 << 20, 1, 0), 200, "<1048576 1048576>");
    assert_answer(post_zipped(10, 2, 0), 200, "<20 20>");
    assert_answer(post_zipped((1 << 20) + 1, 1, 0), 413, "registration limit");
    assert_answer(post_zipped(1000, 1, 4), 400, "ends early");
    assert_answer(http_rig_post("POST /register", "Content-Encoding: gzip\r\n", "plain", 5), 400, "not valid gzip");
    assert_answer(http_rig_post("POST /register", "Content-Encoding: br\r\n", "x", 1), 415, "gzip");
}

TEST(uploads_share_a_budget_that_spares_small_ones)
{
    http_rig_start(rows, .limits.body_memory = 100000);
    int fds[2];
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        client_request(fds[i] = http_rig_client(), "POST /batch", "Content-Length: 90001\r\n");
        client_send_bytes(fds[i], filler, 90000);
    }
    eventually(refusals(HTTP_REFUSAL_BODY_MEMORY) > 0);
    assert_answer(http_rig_post("POST /register", "", filler, 2000), 200, "<2000 2000>");

    int refused = 0;
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        client_send(fds[i], "x");
        refused += strstr(client_read(fds[i])->body.data, "body-memory limit") != NULL;
        assert_answer(client_ask(fds[i], "PUT /beat", ""), 200, "");
    }
    assert_int_equal(refused, refusals(HTTP_REFUSAL_BODY_MEMORY));
    assert_answer(http_rig_post("POST /batch", "", filler, 100000), 200, "<100000 100000>");
}

TEST(ambiguous_framing_is_refused_and_ends_the_connection)
{
    static const char *const headers[] = {"Content-Length: 0\r\nContent-Length: 5\r\n",
                                          "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n",
                                          "Transfer-Encoding: gzip, chunked\r\n",
                                          "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n",
                                          "Content-Length : 5\r\n",
                                          "Content-Length: 0\r\n 5\r\n",
                                          "Transfer-Encoding: gzip,\r\n\tchunked\r\n",
                                          "Content-Length: -5\r\n"};
    http_rig_start(rows, 0);
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        int fd = http_rig_client();
        assert_int_equal(client_ask(fd, "POST /register", headers[i])->status, 400);
        assert_true(client_sees_close(fd));
    }
}

TEST(a_request_that_trickles_is_closed)
{
    static const char *const starts[] = {
        "PUT /", "PUT /beat HTTP/1.1\r\nX: ", "POST /register HTTP/1.1\r\nHost: x\r\nContent-Length: 99999\r\n\r\n"};
    http_rig_start(rows, .limits.request_time = 100);
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        int fd = http_rig_client();
        client_send(fd, starts[i]);
        while (send(fd, "x", 1, MSG_NOSIGNAL) == 1)
            usleep(20000);
        assert_int_equal(refusals(HTTP_REFUSAL_REQUEST_TIME), i + 1);
    }
}

TEST(a_later_request_line_that_trickles_is_closed_but_an_idle_client_stays)
{
    http_rig_start(rows, .limits = {.request_time = SECONDS(1), .idle_time = MINUTES(10)});
    int idle = http_rig_client(), slow = http_rig_client();
    assert_answer(client_ask(idle, "PUT /beat", ""), 200, "");
    assert_answer(client_ask(slow, "PUT /beat", ""), 200, "");
    while (send(slow, "x", 1, MSG_NOSIGNAL) == 1)
        usleep(20000);
    assert_int_equal(refusals(HTTP_REFUSAL_REQUEST_TIME), 1);
    assert_answer(client_ask(idle, "PUT /beat", ""), 200, "");
}

TEST(a_slow_reader_and_an_idle_client_are_closed)
{
    http_rig_start(rows, .limits = {.request_time = 100, .idle_time = 200});
    int idle = http_rig_client();
    assert_answer(client_ask(idle, "PUT /beat", ""), 200, "");
    client_request(http_rig_client(), "GET /much", "");
    assert_true(client_sees_close(idle));
    eventually(http_server_route_stats(http_rig, "").count == 2 && http_server_stats(http_rig).connections == 0);
}

TEST(past_the_keep_alive_budget_only_peers_keep_their_connection)
{
    http_rig_start(rows, .limits.keep_alive = 1);
    int seated = http_rig_client(), extra = http_rig_client();
    assert_false(answer_has_header(client_ask(seated, "PUT /beat", ""), "Connection: close"));
    assert_true(answer_has_header(client_ask(extra, "PUT /beat", ""), "Connection: close"));
    assert_true(client_sees_close(extra));
    assert_false(answer_has_header(http_rig_post("POST /batch", "", "x", 1), "Connection: close"));

    http_rig_hang_up(seated);
    eventually(http_server_stats(http_rig).connections == 0);
    assert_false(answer_has_header(http_rig_ask("PUT /beat", ""), "Connection: close"));
}

TEST(at_the_connection_limit_the_longest_idle_makes_room)
{
    http_rig_start(rows, .loops = 1, .limits.connections = 3);
    int uploading = http_rig_client(), older = http_rig_client(), newer = http_rig_client();
    client_request(uploading, "POST /register", "Content-Length: 1\r\n");
    client_ask(older, "PUT /beat", "");
    client_ask(newer, "PUT /beat", "");
    assert_answer(http_rig_ask("PUT /beat", ""), 200, "");
    assert_true(client_sees_close(older));
    client_send(uploading, "x");
    assert_answer(client_read(uploading), 200, "<1 1>");
}

TEST(a_crowd_that_connects_early_is_served_when_it_speaks)
{
    http_rig_start(rows, .loops = 1);
    int fds[400];
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = http_rig_client();
    eventually(http_server_stats(http_rig).connections == COUNT_OF(fds));
    for (size_t i = 0; i < COUNT_OF(fds); i += 2)
        assert_answer(client_ask(fds[i], "PUT /beat", ""), 200, "");
    http_rig_hang_up(fds[COUNT_OF(fds) - 1]);
    eventually(http_server_stats(http_rig).connections == COUNT_OF(fds) - 1);
}

TEST(slow_senders_cannot_keep_a_heartbeat_out)
{
    http_rig_start(rows, .limits = {.connections = 4, .request_time = MINUTES(10)});
    for (int i = 0; i < 4; i++)
        client_send(http_rig_client(), "PUT /beat HTTP/1.1\r\n");
    assert_answer(http_rig_ask("PUT /beat", ""), 200, "");
    assert_true(refusals(HTTP_REFUSAL_CONNECTIONS) > 0);
}

TEST(a_full_descriptor_table_burns_no_cpu_and_loses_no_client)
{
    http_rig_start(rows, 0);
    int fd = http_rig_client();
    struct rlimit files;
    require(getrlimit(RLIMIT_NOFILE, &files) == 0);
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)fd, files.rlim_max}) == 0);
    client_request(fd, "PUT /beat", "");
    double busy = http_rig_busy_share();
    bool answered_early = client_has_input(fd);
    require(setrlimit(RLIMIT_NOFILE, &files) == 0);
    assert_false(answered_early);
    assert_true(busy < 0.2);
    assert_answer(client_read(fd), 200, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        http_test(a_head_over_the_limit_gets_431),
        http_test(each_class_of_body_has_its_limit),
        http_test(a_refusal_reaches_a_client_that_waits_and_one_that_keeps_sending),
        http_test(a_chunked_body_has_the_same_limit),
        http_test(a_gzip_body_is_unzipped_within_the_limit),
        http_test(uploads_share_a_budget_that_spares_small_ones),
        http_test(ambiguous_framing_is_refused_and_ends_the_connection),
        http_test(a_request_that_trickles_is_closed),
        http_test(a_later_request_line_that_trickles_is_closed_but_an_idle_client_stays),
        http_test(a_slow_reader_and_an_idle_client_are_closed),
        http_test(past_the_keep_alive_budget_only_peers_keep_their_connection),
        http_test(at_the_connection_limit_the_longest_idle_makes_room),
        http_test(a_crowd_that_connects_early_is_served_when_it_speaks),
        http_test(slow_senders_cannot_keep_a_heartbeat_out),
        http_test(a_full_descriptor_table_burns_no_cpu_and_loses_no_client),
    };
    memset(filler, 'x', sizeof filler);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
