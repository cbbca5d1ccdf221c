/* Calls through libcurl to slow resolvers and servers. No query leaves the process. */
#include <arpa/inet.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <glob.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>

#include "muster/transport/transport.h"
#include "support/http_rig.h"

static atomic_bool resolver_may_answer;
static atomic_uint answers;
static struct cancel *_Atomic cancel_on_look_up;

#define SLOW_NAME "slow.test"
#define CONNECT_TIMEOUT 500
#define READ_TIMEOUT 1000

/* After twice the connect time-out: 127.0.0.2, then 127.0.0.1. */
static int resolve_slowly(const char *service, const struct addrinfo *req, struct addrinfo **pai)
{
    __typeof__(&getaddrinfo) real = dlsym(RTLD_NEXT, "getaddrinfo");
    usleep(2 * CONNECT_TIMEOUT * 1000);
    int result = real("127.0.0.2", service, req, pai);
    return result == 0 ? real("127.0.0.1", service, req, &(*pai)->ai_next) : result;
}

/* libcurl finds this one before the C library's. It gives up in the end, so that a call that waits fails its test. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req, struct addrinfo **pai)
{
    if (strcmp(name, SLOW_NAME) == 0)
        return resolve_slowly(service, req, pai);
    if (cancel_on_look_up != NULL)
        cancel_request(cancel_on_look_up);
    for (mono_ms give_up = clock_now().mono + SECONDS(20); !resolver_may_answer && clock_now().mono < give_up;)
        usleep(1000);
    answers++;
    return EAI_AGAIN;
}

static size_t open_descriptors(void)
{
    glob_t found;
    require(glob("/proc/self/fd/*", 0, NULL, &found) == 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

/* The call must end before its look-up, which must then leave nothing behind. */
static enum err call_unresolved(mono_ms time_limit, struct cancel *cancel, struct errmsg *why)
{
    if (!CURL_AT_LEAST_VERSION(7, 87, 0))
        skip();
    resolver_may_answer = false;
    answers = 0;
    cancel_on_look_up = cancel;
    size_t descriptors = open_descriptors();
    struct transport_options options = {.connect_timeout = MINUTES(1), .read_timeout = MINUTES(1)};
    struct transport *transport = transport_new("http://peer.test/eureka/", &options);
    struct call call = {.method = "GET", .path = "apps", .time_limit = time_limit};
    enum err rc = transport_call(transport, &call, cancel, why);
    transport_free(transport);
    call_free(&call);
    assert_int_equal(answers, 0);

    resolver_may_answer = true;
    eventually(answers == 1 && open_descriptors() == descriptors);
    return rc;
}

TEST(the_time_limit_ends_a_call_whose_look_up_hangs)
{
    struct errmsg why;
    assert_int_equal(call_unresolved(200, NULL, &why), ERR_TIMEOUT);
    assert_string_equal(why.text, "no whole answer within 200 ms");
}

TEST(cancelling_ends_a_call_whose_look_up_hangs)
{
    struct cancel cancel;
    cancel_init(&cancel);
    assert_int_equal(call_unresolved(MINUTES(1), &cancel, NULL), ERR_CANCELLED);
    cancel_destroy(&cancel);
}

/* Answers each request with `steps` writes of `step_bytes`, 50 ms apart. */
static struct {
    int listener;
    uint16_t port;
    size_t steps, step_bytes;
    atomic_uint connections;
    pthread_t thread;
} server;

static int listen_at(const char *host, uint16_t *port, int backlog)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(*port), .sin_addr = {inet_addr(host)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    require(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, backlog) == 0);
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    *port = ntohs(address.sin_port);
    return fd;
}

static void *serve(void *unused)
{
    for (int fd; (fd = accept(server.listener, NULL, NULL)) >= 0; close(fd)) {
        server.connections++;
        for (char bytes[1024] = ""; read(fd, bytes, sizeof bytes) > 0;) {
            dprintf(fd, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n", server.steps * server.step_bytes);
            for (size_t i = 0; i < server.steps && send(fd, bytes, server.step_bytes, MSG_NOSIGNAL) > 0; i++)
                usleep(50000);
        }
    }
    return unused;
}

static struct transport *transport;

static void start_server(const char *host, size_t steps, size_t step_bytes)
{
    server.port = 0;
    server.listener = listen_at("127.0.0.1", &server.port, 8);
    server.steps = steps;
    server.step_bytes = step_bytes;
    server.connections = 0;
    require(pthread_create(&server.thread, NULL, serve, NULL) == 0);
    char url[64];
    snprintf(url, sizeof url, "http://%s:%u/", host, server.port);
    transport = transport_new(url, &(struct transport_options){NULL, CONNECT_TIMEOUT, READ_TIMEOUT});
}

static int stop_server(void **state)
{
    (void)state;
    transport_free(transport);
    shutdown(server.listener, SHUT_RDWR);
    pthread_join(server.thread, NULL);
    return close(server.listener);
}

static enum err get(struct call call, struct errmsg *why)
{
    call.method = "GET";
    call.path = "";
    call.max_reply = 1 << 20;
    enum err rc = transport_call(transport, &call, NULL, why);
    call_free(&call);
    return rc;
}

TEST(a_slow_look_up_leaves_the_whole_connect_timeout_to_the_addresses)
{
    start_server(SLOW_NAME, 1, 1);
    /* With its backlog full, the first address drops what it is sent. */
    int full = listen_at("127.0.0.2", &server.port, 0), waiting = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address;
    getsockname(full, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    require(connect(waiting, (struct sockaddr *)&address, sizeof address) == 0);
    struct errmsg why;
    if (get((struct call){.time_limit = SECONDS(10)}, &why) != ERR_OK)
        fail_msg("%s", why.text);
    close(waiting);
    close(full);
}

TEST(a_server_that_trickles_times_out)
{
    struct errmsg why;
    start_server("127.0.0.1", 200, 1);
    assert_int_equal(get((struct call){0}, &why), ERR_TIMEOUT);
    assert_non_null(strstr(why.text, "the reply stalled"));
}

TEST(a_slow_link_may_take_longer_than_the_read_timeout_but_not_than_the_time_limit)
{
    start_server("127.0.0.1", 50, 500);
    assert_int_equal(get((struct call){0}, NULL), ERR_OK);
    assert_int_equal(get((struct call){.time_limit = 300}, NULL), ERR_TIMEOUT);
}

TEST(the_connection_is_kept_unless_a_call_asks_for_a_new_one)
{
    start_server("127.0.0.1", 1, 1);
    for (unsigned i = 0; i < 4; i++) {
        assert_int_equal(get((struct call){.new_connection = i == 2}, NULL), ERR_OK);
        assert_int_equal(server.connections, i < 2 ? 1 : 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_time_limit_ends_a_call_whose_look_up_hangs),
        cmocka_unit_test(cancelling_ends_a_call_whose_look_up_hangs),
        cmocka_unit_test_teardown(a_slow_look_up_leaves_the_whole_connect_timeout_to_the_addresses, stop_server),
        cmocka_unit_test_teardown(a_server_that_trickles_times_out, stop_server),
        cmocka_unit_test_teardown(a_slow_link_may_take_longer_than_the_read_timeout_but_not_than_the_time_limit,
                                  stop_server),
        cmocka_unit_test_teardown(the_connection_is_kept_unless_a_call_asks_for_a_new_one, stop_server),
    };
    signal(SIGPIPE, SIG_IGN);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return EXIT_FAILURE;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    curl_global_cleanup();
    return failed;
}
