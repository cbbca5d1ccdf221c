/* Calls through libcurl while the system's resolver does not answer. No query leaves the process. */
#include <curl/curl.h>
#include <glob.h>
#include <netdb.h>

#include "muster/transport/transport.h"
#include "support/http_rig.h"

static atomic_bool resolver_may_answer;
static atomic_uint answers;
static struct cancel *_Atomic cancel_on_look_up;

/* libcurl finds this one before the C library's. It gives up in the end, so that a call that waits fails its test. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req, struct addrinfo **pai)
{
    (void)name, (void)service, (void)req, (void)pai;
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
static enum err call_unresolved(mono_ms connect_timeout, struct cancel *cancel, struct errmsg *why)
{
    resolver_may_answer = false;
    answers = 0;
    cancel_on_look_up = cancel;
    size_t descriptors = open_descriptors();
    struct transport_options options = {.connect_timeout = connect_timeout, .read_timeout = MINUTES(1)};
    struct transport *transport = transport_new("http://peer.test/eureka/", &options);
    struct call call = {.method = "GET", .path = "apps"};
    enum err rc = transport_call(transport, &call, cancel, why);
    transport_free(transport);
    call_free(&call);
    assert_int_equal(answers, 0);

    resolver_may_answer = true;
    eventually(answers == 1 && open_descriptors() == descriptors);
    return rc;
}

TEST(the_connect_timeout_ends_a_call_whose_look_up_hangs)
{
    struct errmsg why;
    assert_int_equal(call_unresolved(200, NULL, &why), ERR_IO);
    assert_non_null(strstr(why.text, "timed out"));
}

TEST(cancelling_ends_a_call_whose_look_up_hangs)
{
    struct cancel cancel;
    cancel_init(&cancel);
    assert_int_equal(call_unresolved(MINUTES(1), &cancel, NULL), ERR_CANCELLED);
    cancel_destroy(&cancel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_connect_timeout_ends_a_call_whose_look_up_hangs),
        cmocka_unit_test(cancelling_ends_a_call_whose_look_up_hangs),
    };
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return EXIT_FAILURE;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    curl_global_cleanup();
    return failed;
}
