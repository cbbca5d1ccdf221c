/* Certificate files, and TLS between the listener and libcurl. Runs in a directory of throwaway certificates. */
#include <curl/curl.h>
#include <errno.h>
#include <gnutls/gnutls.h>
#include <stdio.h>

#include "support/allocation.h"
#include "support/http_rig.h"

static const struct http_route rows[] = {{HTTP_GET, 0, "", "", .handler = answer_empty}};

#define SERVER_PEM .certificate = "chain.crt", .private_key = "server.key"
#define TRUST_PEM .trust_certificate = "ca.crt"
#define FILES(...) (&(struct credential_files){__VA_ARGS__})

static char directory[] = "/tmp/muster-tls-XXXXXX";

static int make_certificates(void **state)
{
    (void)state;
    char *script = realpath("tests/unit/support/make-certificates", NULL);
    bool made = script != NULL && mkdtemp(directory) != NULL && chdir(directory) == 0 && system(script) == 0;
    free(script);
    return made ? 0 : -1;
}

static int remove_certificates(void **state)
{
    (void)state;
    char command[64];
    snprintf(command, sizeof command, "rm -r %s", directory);
    return system(command);
}

static void serve(const struct credential_files *files, enum http_client_auth client_auth)
{
    struct http_tls *tls = NULL;
    struct errmsg why;
    if (http_tls_load(files, client_auth, &tls, &why) != ERR_OK)
        fail_msg("%s", why.text);
    if (http_rig == NULL)
        http_rig_start(rows, .listeners[HTTP_MAIN].tls = tls);
    else
        http_server_set_tls(http_rig, HTTP_MAIN, tls);
    http_tls_unref(tls);
}

static bool is_served_over(const struct credential_files *files, long versions)
{
    struct credentials *credentials = NULL;
    require(credentials_load(files, &credentials, NULL) == ERR_OK);
    char url[64];
    snprintf(url, sizeof url, "https://127.0.0.1:%u/", http_rig_port);
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 20L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, versions);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_CAINFO, credentials_path(credentials, CREDENTIAL_TRUST));
    curl_easy_setopt(curl, CURLOPT_SSLCERT, credentials_path(credentials, CREDENTIAL_CHAIN));
    curl_easy_setopt(curl, CURLOPT_SSLKEY, credentials_path(credentials, CREDENTIAL_KEY));
    CURLcode result = curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    credentials_free(credentials);
    assert_int_not_equal(result, CURLE_OPERATION_TIMEDOUT);
    return result == CURLE_OK;
}

/* TLS 1.2 and 1.3 exchange certificates differently, and must agree. */
static bool is_served(const struct credential_files *files)
{
    bool served = is_served_over(files, CURL_SSLVERSION_TLSv1_3);
    assert_int_equal(is_served_over(files, CURL_SSLVERSION_TLSv1_2 | CURL_SSLVERSION_MAX_TLSv1_2), served);
    return served;
}

TEST(every_form_of_certificate_serves_its_whole_chain)
{
    const struct credential_files forms[] = {
        {SERVER_PEM},
        {.certificate = "all-in-one.pem"},
        {.certificate = "chain.crt", .private_key = "locked.key", .key_password = "secret"},
        {.key_store = "server.p12", .key_store_password = "secret"},
        {.key_store = "server.p12", .key_store_password = "secret", .key_alias = "WEB"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        serve(&forms[i], HTTP_CLIENT_AUTH_NONE);
        assert_true(is_served(FILES(TRUST_PEM)));
    }
    assert_true(is_served(FILES(.trust_store = "trust.p12", .trust_store_password = "secret")));
}

TEST(pem_text_may_stand_in_place_of_a_path)
{
    struct credentials *loaded = NULL;
    require(credentials_load(FILES(SERVER_PEM), &loaded, NULL) == ERR_OK);
    const char *chain = credentials_pem(loaded, CREDENTIAL_CHAIN), *key = credentials_pem(loaded, CREDENTIAL_KEY);
    serve(FILES(.certificate = chain, .private_key = key), HTTP_CLIENT_AUTH_NONE);
    assert_true(is_served(FILES(TRUST_PEM)));

    struct errmsg why;
    assert_int_equal(credentials_load(FILES(.certificate = key), &loaded, &why), ERR_INVALID);
    assert_string_equal(why.text, "the PEM text in the settings holds no readable certificate");
    credentials_free(loaded);
}

TEST(versions_before_1_2_are_refused)
{
    serve(FILES(SERVER_PEM), HTTP_CLIENT_AUTH_NONE);
    assert_false(is_served_over(FILES(TRUST_PEM), CURL_SSLVERSION_TLSv1_0 | CURL_SSLVERSION_MAX_TLSv1_1));
}

TEST(mutual_tls_refuses_a_missing_or_untrusted_certificate)
{
    for (enum http_client_auth mode = HTTP_CLIENT_AUTH_WANT; mode <= HTTP_CLIENT_AUTH_NEED; mode++) {
        serve(FILES(SERVER_PEM, TRUST_PEM), mode);
        assert_true(is_served(FILES(TRUST_PEM, .key_store = "client.p12", .key_store_password = "secret")));
        assert_int_equal(is_served(FILES(TRUST_PEM)), mode == HTTP_CLIENT_AUTH_WANT);
        assert_false(is_served(FILES(TRUST_PEM, SERVER_PEM))); /* trusted, but not issued for clients */
    }
    assert_false(is_served(FILES(TRUST_PEM, .certificate = "stranger.crt", .private_key = "stranger.key")));
    assert_false(is_served(FILES(TRUST_PEM, .certificate = "impostor.crt", .private_key = "impostor.key")));
}

TEST(a_reload_changes_the_certificate)
{
    serve(FILES(SERVER_PEM), HTTP_CLIENT_AUTH_NONE);
    assert_false(is_served(FILES(.trust_certificate = "stranger.crt")));
    serve(FILES(.certificate = "stranger.crt", .private_key = "stranger.key"), HTTP_CLIENT_AUTH_NONE);
    assert_true(is_served(FILES(.trust_certificate = "stranger.crt")));
    assert_false(is_served(FILES(TRUST_PEM)));
}

static int stall_handshake(void)
{
    int fd = http_rig_client();
    client_send(fd, "\x16\x03\x01");
    return fd;
}

static ssize_t hear_nothing(gnutls_transport_ptr_t transport, void *out, size_t room)
{
    (void)transport, (void)out, (void)room;
    errno = EAGAIN;
    return -1;
}

static void stall_after_hello(void)
{
    gnutls_session_t session;
    gnutls_certificate_credentials_t none;
    int fd = http_rig_client();
    require(gnutls_init(&session, GNUTLS_CLIENT | GNUTLS_NONBLOCK) == 0);
    require(gnutls_certificate_allocate_credentials(&none) == 0);
    gnutls_set_default_priority(session);
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, none);
    gnutls_transport_set_int(session, fd);
    gnutls_transport_set_pull_function(session, hear_nothing);
    assert_int_equal(gnutls_handshake(session), GNUTLS_E_AGAIN);
    gnutls_deinit(session);
    gnutls_certificate_free_credentials(none);
    eventually(client_has_input(fd));
}

TEST(stalled_handshakes_burn_no_cpu_and_delay_nobody)
{
    serve(FILES(SERVER_PEM), HTTP_CLIENT_AUTH_NONE);
    int leaving = stall_handshake();
    stall_after_hello();
    eventually(http_server_stats(http_rig).connections == 2);
    assert_true(http_rig_busy_share() < 0.2);
    assert_true(is_served(FILES(TRUST_PEM)));
    http_rig_hang_up(leaving);
    eventually(http_server_stats(http_rig).connections == 1);
}

TEST(a_stalled_handshake_and_plain_http_are_closed)
{
    struct http_tls *tls = NULL;
    require(http_tls_load(FILES(SERVER_PEM), HTTP_CLIENT_AUTH_NONE, &tls, NULL) == ERR_OK);
    http_rig_start(rows, .listeners[HTTP_MAIN].tls = tls, .limits.request_time = 100);
    http_tls_unref(tls);
    assert_true(client_sees_close(stall_handshake()));
    assert_int_equal(http_rig_ask("GET /", "")->status, 0);
    eventually(http_server_stats(http_rig).connections == 0);
}

TEST(a_bad_file_is_refused_by_cause)
{
    static const struct {
        struct credential_files files;
        const char *message;
    } cases[] = {
        {{TRUST_PEM}, "needs a certificate"},
        {{SERVER_PEM}, "client-auth needs"},
        {{.private_key = "server.key"}, "needs its certificate"},
        {{.certificate = "missing.crt"}, "cannot read missing.crt: No such file"},
        {{.certificate = "chain.crt"}, "chain.crt holds no PEM private key"},
        {{.certificate = "server.key"}, "server.key holds no readable certificate"},
        {{.certificate = "chain.crt", .private_key = "client.key"}, "does not belong"},
        {{.certificate = "chain.crt", .private_key = "locked.key", .key_password = "hunter2"}, "password"},
        {{SERVER_PEM, .trust_certificate = "/dev/null"}, "no readable certificate"},
        {{.key_store = "server.p12", .key_store_password = "hunter2"}, "wrong password for server.p12"},
        {{.key_store = "server.p12", .key_store_password = "secret", .key_password = "hunter2"}, "for the key in"},
        {{.key_store = "server.p12", .key_store_password = "secret", .key_alias = "other"}, "alias other"},
        {{.key_store = "trust.p12", .key_store_password = "secret"}, "no private key"},
        {{.key_store = "chain.crt"}, "not a PKCS#12"},
        {{.key_store = "old.jks"}, "keytool -importkeystore -srckeystore 'old.jks'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct http_tls *tls;
        struct errmsg why;
        assert_int_not_equal(http_tls_load(&cases[i].files, HTTP_CLIENT_AUTH_NEED, &tls, &why), ERR_OK);
        if (strstr(why.text, cases[i].message) == NULL || strstr(why.text, "hunter2") != NULL)
            fail_msg("case %zu: %s", i, why.text);
    }
}

TEST(loading_survives_any_failed_allocation)
{
    bool failed = true;
    for (unsigned nth = 1; failed; nth++) {
        struct http_tls *tls = NULL;
        allocation_fail_at(nth);
        enum err err = http_tls_load(FILES(.key_store = "server.p12", .key_store_password = "secret", TRUST_PEM),
                                     HTTP_CLIENT_AUTH_NEED, &tls, NULL);
        failed = allocation_failed();
        assert_int_equal(err, failed ? ERR_NOMEM : ERR_OK);
        http_tls_unref(tls);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        http_test(every_form_of_certificate_serves_its_whole_chain),
        http_test(pem_text_may_stand_in_place_of_a_path),
        http_test(versions_before_1_2_are_refused),
        http_test(mutual_tls_refuses_a_missing_or_untrusted_certificate),
        http_test(a_reload_changes_the_certificate),
        http_test(stalled_handshakes_burn_no_cpu_and_delay_nobody),
        http_test(a_stalled_handshake_and_plain_http_are_closed),
        http_test(a_bad_file_is_refused_by_cause),
        http_test(loading_survives_any_failed_allocation),
    };
    return cmocka_run_group_tests(tests, make_certificates, remove_certificates);
}
