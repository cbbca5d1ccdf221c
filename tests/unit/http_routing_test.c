/* From a request's bytes to its handler, and from the handler's reply to bytes. */
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdio.h>

#include "support/http_rig.h"

#define BASE "/my/context/eureka"

/* Such as "<status|ORDERS|a/b|slash>", then the query's pairs. */
static void describe(struct http_request *request, void *ctx)
{
    (void)ctx;
    const char *app = http_param(request, "app"), *id = http_param(request, "id");
    struct buf out = {0};
    buf_printf(&out, "<%s|%s|%s%s>", http_route_of(request)->name, app != NULL ? app : "", id != NULL ? id : "",
               http_has_trailing_slash(request) ? "|slash" : "");
    for (const char *const *name = (const char *const[]){"for", "only", "live", "fo", NULL}; *name != NULL; name++)
        if (http_segment(request, *name) != NULL)
            buf_printf(&out, "(%s=%s)", *name, http_segment(request, *name));
    for (struct http_pair pair = {0}; http_query_next(request, &pair);)
        buf_printf(&out, "[%s=%s]", pair.name, pair.value);
    http_reply_buf(request, 200, "text/plain", &out);
}

static void negotiate(struct http_request *request, void *ctx)
{
    (void)ctx;
    static const char *const types[] = {"application/xml", HTTP_JSON};
    int chosen = http_negotiate(request, types, COUNT_OF(types));
    struct buf out = {0};
    buf_printf(&out, "%s %s %s", chosen < 0 ? "none" : types[chosen], http_accepts_gzip(request) ? "gzip" : "identity",
               http_content_type_is(request, HTTP_JSON) ? "sent-json" : "sent-other");
    http_reply_buf(request, 200, "text/plain", &out);
}

/* Part i is i * 1000 bytes of one letter. */
static void send_rope(struct http_request *request, void *ctx)
{
    (void)ctx;
    size_t first = strtoul(http_query(request, "first"), NULL, 10), count = strtoul(http_query(request, "n"), NULL, 10);
    struct rope *rope = rope_new(count);
    for (size_t i = first; i < first + count; i++) {
        struct blob *part = blob_new(NULL, i * 1000);
        memset(part->data, 'a' + (int)(i % 26), part->len);
        rope_add(rope, part);
        blob_unref(part);
    }
    http_reply_rope(request, 200, "text/plain", rope);
    http_reply_etag(request, "\"v1\"");
    rope_unref(rope);
}

static bool pull_once(struct http_request *request, enum http_wake why, struct buf *out, struct http_wait *wait,
                      void *ctx)
{
    (void)request, (void)why, (void)wait, (void)ctx;
    buf_add_text(out, "event");
    return false;
}

static void send_stream(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_reply_stream(request, "text/event-stream", pull_once);
}

static void tell_cookie(struct http_request *request, void *ctx)
{
    (void)ctx;
    char value[8];
    http_reply_text(request, 200, "text/plain", http_cookie(request, "id", value, sizeof value) ? value : "none");
}

static void tell_address(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_reply_text(request, 200, "text/plain", http_client_address(request));
}

static void tell_thread(struct http_request *request, void *ctx)
{
    (void)ctx;
    char text[32];
    snprintf(text, sizeof text, "%d", gettid());
    http_reply_text(request, 200, "text/plain", text);
}

static void misbehave(struct http_request *request, void *ctx)
{
    (void)ctx;
    const char *header = http_query(request, "header");
    if (header != NULL) {
        http_reply_header(request, "X-Echo", header);
        http_reply_empty(request, 200);
    }
}

static const struct http_route rows[] = {
    {HTTP_GET, 1, "apps", "apps", .handler = describe},
    {HTTP_GET, 1, "apps/delta", "delta", .handler = describe},
    {HTTP_GET, 1, "apps/{app}", "app", .handler = describe},
    {HTTP_POST, 1, "apps/{app}", "register", .body = HTTP_BODY_REGISTRATION, .handler = answer_with_body},
    {HTTP_PUT, 1, "apps/{app}/{id...}/status", "status", .handler = describe},
    {HTTP_PUT, 1, "apps/{app}/{id...}", "renew", .handler = describe},
    {HTTP_GET, 2, "off", "off", .handler = describe},
    {HTTP_GET, 0, "", "root", .handler = describe},
    {HTTP_GET, 0, "negotiate", "other", .handler = negotiate},
    {HTTP_GET, 0, "rope", "other", .handler = send_rope},
    {HTTP_GET, 0, "cookie", "other", .handler = tell_cookie},
    {HTTP_GET, 0, "stream", "other", .handler = send_stream},
    {HTTP_GET, 0, "address", "other", .handler = tell_address},
    {HTTP_GET, 0, "thread", "other", .handler = tell_thread},
    {HTTP_GET, 0, "misbehave", "other", .handler = misbehave},
};

TEST(paths_reach_their_rows_as_clients_spell_them)
{
    static const char *const cases[][2] = {
        {"GET /", "<root|||slash>"},
        {"GET " BASE "/apps", "<apps||>"},
        {"GET " BASE "/apps/", "<apps|||slash>"},
        {"GET //my/context//eureka//apps", "<apps||>"},
        {"GET " BASE "/v2/apps", "<apps||>"},
        {"GET " BASE "/v2x/apps", "<apps||>"},
        {"GET " BASE "/v2%20/apps", "<apps||>"},
        {"GET " BASE "/%61pps", "<apps||>"},
        {"GET http://registry.test:8761" BASE "/apps?a=b", "<apps||>[a=b]"},
        {"GET http://registry.test?a=/", "<root||>[a=/]"},
        {"GET " BASE "/apps/delta", "<delta||>"},
        {"GET " BASE "/apps/deltas", "<app|deltas|>"},
        {"GET " BASE "/apps/a%2Fb", "<app|a/b|>"},
        {"PUT " BASE "/apps/a/host%3A80+x;y%20%C3%A9", "<renew|a|host:80+x;y é>"},
        {"PUT " BASE "/apps/a/100%", "<renew|a|100%>"},
        {"PUT " BASE "/apps/a/%252F", "<renew|a|%2F>"},
        {"PUT " BASE "/apps//a//http://host/x", "<renew|a|http://host/x>"},
        {"PUT " BASE "/apps/a/http://host/x/status/", "<status|a|http://host/x>"},
        {"PUT " BASE "/apps/a/x/", "<renew|a|x|slash>"},
        {"PUT " BASE "/apps/a/x//", "<renew|a|x/|slash>"},
        {"PUT " BASE "/apps/a/x//status", "<status|a|x|slash>"},
        {"PUT " BASE "/apps/a/status", "<renew|a|status>"},
        {"PUT " BASE "/apps/a/xstatus", "<renew|a|xstatus>"},
        {"PUT " BASE "/apps/a/x%2Fstatus", "<renew|a|x/status>"},
        {"PUT " BASE "/apps/a/../b/x", "<renew|a|../b/x>"},
        {"GET /?a=1+2%2B&&flag&b==&a=%26&=", "[a=1 2+][flag=][b==][a=&][=]"},
    };
    http_rig_start(rows, 0);
    int fd = http_rig_client();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_answer(client_ask(fd, cases[i][0], ""), 200, cases[i][1]);
}

TEST(every_row_is_served_below_its_mounts_optional_segments)
{
    static const char *const cases[][2] = {
        {"GET " BASE "/apps", "<apps||>"},
        {"GET " BASE "/for/shop/only/a+b-*/live/apps/delta", "<delta||>(for=shop)(only=a+b-*)(live=)"},
        {"GET " BASE "/v2//for//a%2Fb%20//live//apps/?x=1", "<apps|||slash>(for=a/b )(live=)[x=1]"},
        {"GET " BASE "/only/a%2Bb/apps/live", "<app|live|>(only=a+b)"},
        {"GET " BASE "/for/live/apps", "<apps||>(for=live)"},
        {"GET " BASE "/for/apps/only/for/apps", "<apps||>(for=apps)(only=for)"},
        {"PUT " BASE "/live/apps/a/for/x/status", "<status|a|for/x>(live=)"},
        {"PUT " BASE "/apps/for/x/live", "<renew|for|x/live>"},
    };
    http_rig_start(rows, 0);
    int fd = http_rig_client();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(client_ask(fd, cases[i][0], "")->body.data, cases[i][1]);
    assert_true(answer_has_header(client_ask(fd, "DELETE " BASE "/live/apps", ""), "Allow: GET, HEAD, OPTIONS"));
    assert_answer(client_ask(fd, "GET /live/negotiate", ""), 404, "");
    assert_answer(client_ask(fd, "GET " BASE "/lively/apps", ""), 404, "");
}

TEST(misused_optional_segments_get_400_with_the_right_form)
{
    static const char *const lines[] = {
        "GET " BASE "/live/for/a/apps",
        "GET " BASE "/only/a/for/b/apps",
        "GET " BASE "/for/a/for/b/apps",
        "GET " BASE "/live/live/apps",
        "GET " BASE "/for/apps/delta",
        "GET " BASE "/for//apps",
        "GET " BASE "/for",
        "GET " BASE "/for/a/only/",
        "PUT " BASE "/v2/only/apps/a/b",
        "GET " BASE "/live/v2/apps",
    };
    http_rig_start(rows, 0);
    int fd = http_rig_client();
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_answer(client_ask(fd, lines[i], ""), 400, BASE "/[for/NAME/][only/A+B/][live/] and then a route");
}

TEST(a_cookie_is_found_as_clients_send_it)
{
    static const char *const cases[][2] = {
        {"", "none"},
        {"Cookie: id=1234567\r\n", "1234567"},
        {"Cookie: id=12345678\r\n", "none"},
        {"Cookie: xid=1; id2=2; ID=3; id; other=id=4\r\n", "none"},
        {"Cookie: a=1; id=x.y=; id=2\r\n", "x.y="},
        {"Cookie: $Version=1;a=1,$Version=1;id=\"q\";$Path=/\r\n", "q"},
        {"Cookie: a=1\r\ncookie: id=2\r\n", "2"},
        {"Cookie: id=\r\n", ""},
    };
    http_rig_start(rows, 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(buf_text(&http_rig_ask("GET /cookie", cases[i][0])->body), cases[i][1]);
}

TEST(several_lines_of_a_list_header_are_one_list)
{
    http_rig_start(rows, 0);
    assert_answer(http_rig_ask("GET /negotiate", "Accept: text/html\r\nAccept-Encoding: br\r\naccept: text/plain\r\n"
                                                 "Accept-Encoding: gzip\r\nAccept: application/json\r\n"),
                  200, HTTP_JSON " gzip");
    assert_answer(http_rig_ask("GET /negotiate", "Accept: */*\r\nAccept: application/xml;q=0\r\n"), 200, HTTP_JSON);
    assert_answer(http_rig_ask("GET /negotiate", "Accept:\r\nAccept:\r\n"), 200, "application/xml");
    int fd = http_rig_client();
    client_request(fd, "GET /rope?first=1&n=1", "If-None-Match: \"v0\"\r\nIf-None-Match: \"v1\"\r\n");
    assert_int_equal(client_read_head(fd)->status, 304);
    assert_answer(client_ask(fd, "GET /negotiate", "Accept: application/json\r\n"), 200, HTTP_JSON " identity");
    assert_answer(http_rig_post("POST " BASE "/apps/a", "Content-Encoding: gzip\r\nContent-Encoding: br\r\n", "x", 1),
                  415, "Content-Encoding");
}

TEST(an_unknown_path_gets_an_empty_404_and_keeps_the_connection)
{
    static const char *const lines[] = {"GET /off",
                                        "GET " BASE "/v1/apps",
                                        "GET " BASE "/Apps",
                                        "GET " BASE "x/apps",
                                        "GET /v2/negotiate",
                                        "GET /x/../negotiate",
                                        "GET /my%2Fcontext/eureka/apps",
                                        "OPTIONS *"};
    http_rig_start(rows, 0);
    int fd = http_rig_client();
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_answer(client_ask(fd, lines[i], ""), 404, "");
}

TEST(nul_and_invalid_utf8_are_refused)
{
    http_rig_start(rows, 0);
    assert_answer(http_rig_ask("GET " BASE "/apps/a%00b", ""), 400, "NUL");
    assert_answer(http_rig_ask("GET /?a=%00", ""), 400, "NUL");
    assert_answer(http_rig_ask("GET " BASE "/apps/%C3", ""), 400, "UTF-8");
    assert_answer(http_rig_ask("GET /?%ff", ""), 400, "UTF-8");
    assert_answer(http_rig_ask("GET /?a=\xED\xA0\x80", ""), 400, "UTF-8");

    static const char raw[] = "GET /\0hidden HTTP/1.1\r\nHost: x\r\n\r\n";
    int fd = http_rig_client();
    client_send_bytes(fd, raw, sizeof raw - 1);
    /* From 1.0 on, libmicrohttpd hangs up by itself. */
    assert_int_equal(client_read(fd)->status, MHD_VERSION < 0x01000000 ? 400 : 0);
}

TEST(other_methods_learn_what_is_allowed)
{
    http_rig_start(rows, 0);
    int fd = http_rig_client();
    const struct answer *answer = client_ask(fd, "PATCH " BASE "/apps/a", "");
    assert_answer(answer, 405, "{\"error\":");
    assert_true(answer_has_header(answer, "Allow: GET, HEAD, POST, OPTIONS"));
    answer = client_ask(fd, "OPTIONS " BASE "/apps/a/b", "");
    assert_answer(answer, 200, "");
    assert_true(answer_has_header(answer, "Allow: PUT, OPTIONS"));

    client_request(fd, "HEAD " BASE "/apps", "");
    assert_true(answer_has_header(client_read_head(fd), "Content-Length: 8"));
    assert_answer(client_ask(fd, "GET /", ""), 200, "<root");
}

TEST(thousands_of_query_arguments_are_served)
{
    struct buf line = {0};
    buf_add_text(&line, "GET /?");
    for (int i = 0; i < 7000; i++)
        buf_add_text(&line, "a&");
    buf_add_text(&line, "last=1");
    http_rig_start(rows, 0);
    assert_answer(http_rig_ask(line.data, ""), 200, "[a=][last=1]");
    buf_free(&line);
}

TEST(bodies_arrive_whole_however_they_are_framed)
{
    http_rig_start(rows, 0);
    int fd = http_rig_client();
    client_request(fd, "POST " BASE "/apps/a", "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n");
    assert_int_equal(client_read(fd)->status, 100);
    client_send(fd, "3\r\none\r\n3\r\ntwo\r\n0\r\n\r\n"
                    "PUT " BASE "/apps/a/b HTTP/1.1\r\nHost: x\r\nContent-Length: 7\r\n\r\nignored"
                    "GET / HTTP/1.1\r\nHost: x\r\n\r\n");
    assert_answer(client_read(fd), 200, "onetwo");
    assert_answer(client_read(fd), 200, "<renew|a|b>");
    assert_answer(client_read(fd), 200, "<root");
}

TEST(negotiation_follows_q_values)
{
    static const char *const cases[][2] = {
        {"", "application/xml identity sent-other"},
        {"Accept: */*\r\n", "application/xml"},
        {"Accept: Application/JSON;charset=utf-8\r\n", HTTP_JSON},
        {"Accept: application/json, application/*+json\r\n", HTTP_JSON},
        {"Accept: application/json, application/xml\r\n", HTTP_JSON},
        {"Accept: application/json; q=0.5, application/xml\r\n", "application/xml"},
        {"Accept: */*, application/json\r\n", HTTP_JSON},
        {"Accept: application/*, application/xml;q=0\r\n", HTTP_JSON},
        {"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\n", "application/xml"},
        {"Accept: text/html, image/gif, *; q=.2\r\n", "application/xml"},
        {"Accept: text/plain,;,\r\n", "none"},
        {"Accept-Encoding: deflate, GZIP\r\n", " gzip"},
        {"Accept-Encoding: *\r\n", " gzip"},
        {"Accept-Encoding: *, gzip;q=0.0\r\n", " identity"},
        {"Content-Type: Application/Json; charset=utf-8\r\n", "sent-json"},
        {"Content-Type: application/jsonp\r\n", "sent-other"},
    };
    http_rig_start(rows, 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_answer(http_rig_ask("GET /negotiate", cases[i][0]), 200, cases[i][1]);
}

static void assert_rope(int fd, size_t first, size_t count)
{
    char line[64];
    snprintf(line, sizeof line, "GET /rope?first=%zu&n=%zu", first, count);
    const struct answer *answer = client_ask(fd, line, "");
    const char *at = answer->body.data;
    for (size_t i = first; i < first + count; at += i++ * 1000)
        assert_int_equal(strspn(at, (char[]){(char)('a' + i % 26), '\0'}), i * 1000);
    assert_ptr_equal(at, answer->body.data + answer->body.len);
    assert_int_equal(answer->status, 200);
}

TEST(a_rope_arrives_as_one_body)
{
    http_rig_start(rows, 0);
    int fd = http_rig_client();
    assert_rope(fd, 0, 0);
    assert_rope(fd, 500, 1);
    assert_rope(fd, 0, 150);
    assert_rope(fd, 300, 3);
}

TEST(a_known_etag_gets_304_with_the_length_of_the_200_and_no_body)
{
    static const char *const cases[][2] = {{"GET /rope?first=1&n=1", "Content-Length: 1000"},
                                           {"GET /rope?first=100&n=2", "Content-Length: 201000"},
                                           {"HEAD /rope?first=100&n=2", "Content-Length: 201000"}};
    http_rig_start(rows, 0);
    int fd = http_rig_client();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        client_request(fd, cases[i][0], "If-None-Match: \"v0\", W/\"v1\"\r\n");
        const struct answer *answer = client_read_head(fd);
        assert_int_equal(answer->status, 304);
        assert_true(answer_has_header(answer, "ETag: \"v1\"") && answer_has_header(answer, cases[i][1]));
        assert_answer(client_ask(fd, "GET /rope?first=1&n=1", "If-None-Match: \"v11\"\r\n"), 200, "bbb");
    }
}

TEST(head_on_a_stream_gets_no_byte_after_the_headers)
{
    http_rig_start(rows, 0);
    int fd = http_rig_client();
    client_request(fd, "HEAD /stream", "");
    const struct answer *answer = client_read_head(fd);
    assert_true(answer_has_header(answer, "Content-Type: text/event-stream"));
    assert_true(answer_has_header(answer, "Connection: close"));
    assert_null(strstr(answer->head.data, "Content-Length"));
    assert_int_equal(read(fd, &(char){0}, 1), 0);
}

TEST(a_faulty_handler_gives_an_error_and_forges_no_header)
{
    http_rig_start(rows, 0);
    assert_answer(http_rig_ask("GET /misbehave", ""), 500, "no reply");
    const struct answer *answer = http_rig_ask("GET /misbehave?header=a%0D%0AForged:+1", "");
    assert_int_equal(answer->status, 503);
    assert_null(strstr(answer->head.data, "Forged"));
}

TEST(a_busy_port_is_an_error)
{
    http_rig_start(rows, .listeners[HTTP_MAIN].address = "localhost");
    struct http_options options = {.listeners = {{"127.0.0.1", http_rig_port, &(struct http_table){0}, NULL}}};
    struct http_server *second;
    struct errmsg why;
    assert_int_equal(http_server_start(&options, &second, &why), ERR_IO);
    assert_non_null(strstr(why.text, "already in use"));
    assert_null(second);
    assert_answer(http_rig_ask("GET /", ""), 200, "<root");
}

static bool has_ipv6_loopback(void)
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
    int fd = socket(AF_INET6, SOCK_STREAM, 0);
    bool bound = fd >= 0 && bind(fd, (void *)&address, sizeof address) == 0;
    close(fd);
    return bound;
}

TEST(clients_of_both_families_keep_their_own_form_of_address)
{
    http_rig_start(rows, .listeners[HTTP_MAIN].address = "");
    assert_string_equal(client_ask(http_rig_client_from("127.0.0.7"), "GET /address", "")->body.data, "127.0.0.7");
    if (has_ipv6_loopback())
        assert_string_equal(client_ask(http_rig_client_from("::1"), "GET /address", "")->body.data, "::1");
}

TEST(the_management_port_has_its_own_table)
{
    static const struct http_route health = {HTTP_GET, 0, "health", "other", .handler = answer_empty};
    static const struct http_mount root = {.prefix = ""};
    static const struct http_table table = {&root, &health, 1, NULL};
    http_rig_start(rows, .listeners[HTTP_MANAGEMENT] = {.address = "127.0.0.1", .table = &table});
    int fd = client_connect(http_server_port(http_rig, HTTP_MANAGEMENT));
    assert_answer(client_ask(fd, "GET /health", ""), 200, "");
    assert_answer(client_ask(fd, "GET /negotiate", ""), 404, "");
    assert_answer(http_rig_ask("GET /health", ""), 404, "");
    close(fd);
}

TEST(connections_are_spread_evenly)
{
    http_rig_start(rows, .loops = 2);
    int first = atoi(client_ask(http_rig_client(), "GET /thread", "")->body.data), on_first = 1;
    for (int i = 1; i < 20; i++)
        on_first += atoi(client_ask(http_rig_client(), "GET /thread", "")->body.data) == first;
    assert_int_equal(on_first, 10);
    assert_int_equal(http_server_stats(http_rig).connections, 20);
}

TEST(requests_are_counted_by_name_and_class)
{
    http_rig_start(rows, 0);
    http_rig_ask("GET /address", "");
    http_rig_ask("GET /thread", "");
    http_rig_ask("GET /misbehave", "");
    http_rig_ask("GET /nothing", "");
    struct http_route_stats stats = http_server_route_stats(http_rig, "other");
    assert_memory_equal(stats.by_class, ((uint64_t[]){0, 2, 0, 0, 1}), sizeof stats.by_class);
    assert_int_equal(stats.count, 3);
    assert_int_equal(stats.within[HTTP_BUCKETS - 1], 3);
    assert_int_equal(http_server_route_stats(http_rig, NULL).by_class[3], 1);
    assert_int_equal(http_server_route_stats(http_rig, "renew").count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        http_test(paths_reach_their_rows_as_clients_spell_them),
        http_test(every_row_is_served_below_its_mounts_optional_segments),
        http_test(misused_optional_segments_get_400_with_the_right_form),
        http_test(a_cookie_is_found_as_clients_send_it),
        http_test(several_lines_of_a_list_header_are_one_list),
        http_test(an_unknown_path_gets_an_empty_404_and_keeps_the_connection),
        http_test(nul_and_invalid_utf8_are_refused),
        http_test(other_methods_learn_what_is_allowed),
        http_test(thousands_of_query_arguments_are_served),
        http_test(bodies_arrive_whole_however_they_are_framed),
        http_test(negotiation_follows_q_values),
        http_test(a_rope_arrives_as_one_body),
        http_test(a_known_etag_gets_304_with_the_length_of_the_200_and_no_body),
        http_test(head_on_a_stream_gets_no_byte_after_the_headers),
        http_test(a_faulty_handler_gives_an_error_and_forges_no_header),
        http_test(a_busy_port_is_an_error),
        http_test(clients_of_both_families_keep_their_own_form_of_address),
        http_test(the_management_port_has_its_own_table),
        http_test(connections_are_spread_evenly),
        http_test(requests_are_counted_by_name_and_class),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
