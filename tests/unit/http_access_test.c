/* Logins, roles, limits on writes, reloading, and cross-site requests. */
#include <crypt.h>
#include <gnutls/gnutls.h>
#include <stdio.h>
#include <time.h>

#include "support/allocation.h"
#include "support/http_rig.h"

static void tell_user(struct http_request *request, void *ctx)
{
    (void)ctx;
    const char *name = http_user_name(request);
    struct buf out = {0};
    buf_printf(&out, "<%s> %s %s", name != NULL ? name : "",
               http_has_right(request, HTTP_RIGHT_OPERATE) ? "operates" : "watches",
               http_may_write_app(request, "BILLING") ? "may-bill" : "may-not-bill");
    http_reply_buf(request, 200, "text/plain", &out);
}

static const struct http_route rows[] = {
    {HTTP_GET, 0, "health", "", HTTP_RIGHT_OPEN, .handler = tell_user},
    {HTTP_GET, 0, "apps/{app}", "", HTTP_RIGHT_READ, .handler = tell_user},
    {HTTP_PUT, 0, "apps/{app}/{id...}", "", HTTP_RIGHT_WRITE, .handler = tell_user},
    {HTTP_POST, 0, "apps/{app}", "", HTTP_RIGHT_WRITE, HTTP_BODY_REGISTRATION, .handler = answer_with_body},
    {HTTP_POST, 0, "guard", "", HTTP_RIGHT_OPERATE, .handler = tell_user},
    {HTTP_POST, 0, "batch", "", HTTP_RIGHT_PEER, .handler = tell_user},
    {HTTP_GET, 0, "unmarked", "", .handler = tell_user},
};

static const char *as(const char *login)
{
    static char header[512];
    gnutls_datum_t token;
    require(gnutls_base64_encode2(&(gnutls_datum_t){(unsigned char *)login, (unsigned)strlen(login)}, &token) == 0);
    snprintf(header, sizeof header, "Authorization: Basic %.*s\r\n", (int)token.size, token.data);
    gnutls_free(token.data);
    return header;
}

static const char *bcrypt(const char *password, unsigned long cost)
{
    static char text[128];
    snprintf(text, sizeof text, "{bcrypt}%s", crypt(password, crypt_gensalt("$2a$", cost, NULL, 0)));
    return text;
}

static void install(enum http_role anonymous, const struct http_user_options *users, size_t count)
{
    struct http_policy *policy = http_policy_new(anonymous);
    struct errmsg why;
    for (size_t i = 0; i < count; i++)
        if (http_policy_add_user(policy, &users[i], &why) != ERR_OK)
            fail_msg("%s", why.text);
    if (http_rig == NULL)
        http_rig_start(rows, .policy = policy);
    else
        http_server_set_policy(http_rig, policy);
    http_policy_unref(policy);
}

#define install_user(...) install(HTTP_ROLE_NONE, &(struct http_user_options){.name = "ann", __VA_ARGS__}, 1)

TEST(with_no_user_everyone_may_do_everything)
{
    install(HTTP_ROLE_NONE, NULL, 0);
    assert_answer(http_rig_ask("GET /unmarked", ""), 200, "<> operates may-bill");
    assert_answer(http_rig_ask("POST /batch", as("any:thing")), 200, "<>");
}

TEST(each_role_has_exactly_its_rights)
{
    static const char *const lines[] = {"GET /health", "GET /apps/a", "PUT /apps/a/b",
                                        "POST /guard", "POST /batch", "GET /unmarked"};
    static const char *const allowed[][2] = {{"none", "y-----"},    {"read", "yy----"}, {"WRITE", "yyy---"},
                                             {"operate", "yyyy--"}, {"peer", "yyy-y-"}, {"admin", "yyyyyy"}};
    enum http_role role;
    for (size_t i = 0; i < COUNT_OF(allowed); i++) {
        require(http_role_parse(allowed[i][0], &role));
        install(role, &(struct http_user_options){"ann", "secret", .role = role}, 1);
        for (size_t j = 0; j < COUNT_OF(lines); j++) {
            bool may = allowed[i][1][j] == 'y';
            assert_int_equal(http_rig_ask(lines[j], as("ann:secret"))->status, may ? 200 : 403);
            assert_int_equal(http_rig_ask(lines[j], "")->status, may ? 200 : 401);
        }
    }
    assert_false(http_role_parse("root", &role));
}

TEST(wrong_credentials_get_a_challenge_except_on_open_routes)
{
    install(HTTP_ROLE_READ, &(struct http_user_options){"ann", "{noop}{se}:crét", .role = HTTP_ROLE_ADMIN}, 1);
    int fd = http_rig_client();
    assert_answer(client_ask(fd, "GET /apps/a", as("ann:{se}:crét")), 200, "<ann> operates");
    static const char *const logins[] = {"ann:{se}", "ann:{se}:créts", "ann:", "ann", "Ann:{se}:crét", ":"};
    for (size_t i = 0; i < COUNT_OF(logins); i++)
        assert_answer(client_ask(fd, "GET /apps/a", as(logins[i])), 401, "wrong user name or password");
    const struct answer *answer = client_ask(fd, "GET /apps/a", "Authorization: Basic !!!\r\n");
    assert_true(answer_has_header(answer, "WWW-Authenticate: Basic realm=\"Muster\", charset=\"UTF-8\""));
    assert_answer(client_ask(fd, "GET /apps/a", "Authorization: Bearer x\r\n"), 200, "<> watches may-not-bill");
    assert_answer(client_ask(fd, "GET /health", as("ann:wrong")), 200, "<>");
    assert_answer(http_rig_post("POST /apps/a", "", "body", 4), 401, "password");
}

TEST(globs_limit_writes_but_not_reads)
{
    install_user(.password = "p", .role = HTTP_ROLE_ADMIN, .apps = "orders-*, café");
    assert_answer(http_rig_ask("PUT /apps/Orders-EU/x", as("ann:p")), 200, "may-not-bill");
    assert_answer(http_rig_ask("PUT /apps/CAF%C3%89/x", as("ann:p")), 200, "<ann>");
    assert_answer(http_rig_ask("PUT /apps/billing/x", as("ann:p")), 403, "BILLING");
    assert_answer(http_rig_ask("PUT /apps/billing/../orders-eu/x", as("ann:p")), 403, "BILLING");
    assert_answer(http_rig_ask("GET /health/../unmarked", ""), 404, "");
    assert_answer(http_rig_ask("GET /apps/billing", as("ann:p")), 200, "<ann>");
    assert_answer(http_rig_ask("POST /guard", as("ann:p")), 403, "limited");
    assert_answer(http_rig_ask("POST /batch", as("ann:p")), 200, "may-not-bill");
}

TEST(networks_limit_writes_but_not_reads)
{
    install_user(.password = "p", .role = HTTP_ROLE_WRITE, .networks = "2001:db8::/32,127.0.0.4/30, 127.0.1.1");
    static const char *const inside[] = {"127.0.0.4", "127.0.0.7", "127.0.1.1"};
    static const char *const outside[] = {"127.0.0.3", "127.0.0.8", "127.0.1.2"};
    for (size_t i = 0; i < COUNT_OF(inside); i++) {
        assert_answer(client_ask(http_rig_client_from(inside[i]), "PUT /apps/a/b", as("ann:p")), 200, "may-bill");
        int fd = http_rig_client_from(outside[i]);
        assert_answer(client_ask(fd, "PUT /apps/a/b", as("ann:p")), 403, outside[i]);
        assert_answer(client_ask(fd, "GET /apps/a", as("ann:p")), 200, "may-not-bill");
    }
}

TEST(a_bcrypt_password_works_for_a_request_with_a_body)
{
    install_user(.password = bcrypt("secret", 4), .role = HTTP_ROLE_WRITE);
    for (int i = 0; i < 2; i++)
        assert_answer(http_rig_post("POST /apps/a", as("ann:wrong"), "body", 4), 401, "wrong");
    assert_answer(http_rig_post("POST /apps/a", as("ann:secret"), "body", 4), 200, "body");
    assert_answer(http_rig_ask("PUT /apps/a/b", as("ann:wrong")), 401, "wrong");
    assert_answer(http_rig_ask("POST /guard", as("ann:secret")), 403, "operate");
}

static int guess_wrong(const char *user, int nth)
{
    char login[32];
    snprintf(login, sizeof login, "%s:guess-%d", user, nth);
    int fd = http_rig_client_from("127.0.0.66");
    client_request(fd, "GET /apps/a", as(login));
    return fd;
}

TEST(wrong_guesses_starve_neither_a_known_login_nor_a_first_one)
{
    char hash[128];
    clock_t one_run = -clock();
    text_copy(hash, sizeof hash, bcrypt("secret", 10));
    one_run += clock();
    struct http_user_options users[] = {{"ann", hash, .role = HTTP_ROLE_READ}, {"bob", hash, .role = HTTP_ROLE_READ}};
    install(HTTP_ROLE_NONE, users, COUNT_OF(users));
    assert_answer(http_rig_ask("GET /apps/a", as("ann:secret")), 200, "<ann>");
    install(HTTP_ROLE_NONE, users, COUNT_OF(users));

    assert_int_equal(client_read(guess_wrong("bob", 0))->status, 401);
    for (int i = 1; i < 200; i++)
        guess_wrong("bob", i);
    eventually(http_server_stats(http_rig).refusals[HTTP_REFUSAL_WORK_QUEUE] > 0);
    assert_answer(http_rig_ask("GET /apps/a", as("ann:secret")), 200, "<ann>");
    assert_int_equal(client_read(guess_wrong("ann", 0))->status, 401);

    /* Once bob's password is known, the waiting guesses are refused at once. Had he queued behind them, each would have
     * cost a run. */
    clock_t start = clock();
    assert_answer(http_rig_ask("GET /apps/a", as("bob:secret")), 200, "<bob>");
    assert_true(clock() - start < 20 * one_run);
}

TEST(a_reload_applies_to_open_connections)
{
    install_user(.password = bcrypt("old", 4), .role = HTTP_ROLE_READ);
    int fd = http_rig_client();
    assert_answer(client_ask(fd, "GET /apps/a", as("ann:old")), 200, "<ann>");
    install_user(.password = bcrypt("new", 4), .role = HTTP_ROLE_READ);
    assert_answer(client_ask(fd, "GET /apps/a", as("ann:old")), 401, "wrong");
    assert_answer(client_ask(fd, "GET /apps/a", as("ann:new")), 200, "<ann>");
    http_server_set_policy(http_rig, NULL);
    assert_answer(client_ask(fd, "GET /apps/a", ""), 200, "<>");
}

TEST(a_bad_user_is_refused_by_cause_and_without_its_password)
{
    static const struct {
        struct http_user_options user;
        const char *message;
    } cases[] = {
        {{"a:b", .password = "hunter2"}, "colon"},
        {{"ann", .password = "hunter2"}, "twice"},
        {{"bob", .password = ""}, "user bob: the password must have from 1 to"},
        {{"bob", .password = "{hunter2}x"}, "{noop}"},
        {{"bob", .password = "{bcrypt}hunter2"}, "$2a$10$"},
        {{"bob", .password = "hunter2", .networks = "10.0.0.0/33"}, "10.0.0.0/33"},
        {{"bob", .password = "hunter2", .networks = "example.test"}, "example.test"},
        {{"bob", .password = "hunter2", .apps = " , "}, "no item"},
    };
    struct http_policy *policy = http_policy_new(HTTP_ROLE_NONE);
    struct errmsg why;
    assert_int_equal(http_policy_add_user(policy, &(struct http_user_options){"ann", .password = "p"}, &why), ERR_OK);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_not_equal(http_policy_add_user(policy, &cases[i].user, &why), ERR_OK);
        if (strstr(why.text, cases[i].message) == NULL || strstr(why.text, "hunter2") != NULL)
            fail_msg("case %zu: %s", i, why.text);
    }
    http_policy_unref(policy);
}

TEST(adding_a_user_survives_any_failed_allocation)
{
    struct http_policy *policy = http_policy_new(HTTP_ROLE_NONE);
    struct http_user_options user = {"ann", "p", .apps = "a,b", .networks = "::1"};
    bool failed = true;
    for (unsigned nth = 1; failed; nth++) {
        allocation_fail_at(nth);
        enum err err = http_policy_add_user(policy, &user, NULL);
        failed = allocation_failed();
        assert_int_equal(err, failed ? ERR_NOMEM : ERR_OK);
    }
    http_policy_unref(policy);
}

TEST(a_page_from_another_site_can_change_nothing)
{
    static const char *const foreign[] = {"Sec-Fetch-Site: cross-site\r\n", "Sec-Fetch-Site: same-site\r\n",
                                          "Origin: https://other.test\r\n", "Origin: http://registry.test:81\r\n",
                                          "Origin: null\r\n"};
    static const char *const own[] = {"", "Origin: https://Registry.test\r\n", "Sec-Fetch-Site: none\r\n",
                                      "Sec-Fetch-Site: same-origin\r\nOrigin: https://proxy.test\r\n"};
    http_rig_start(rows, 0);
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        assert_answer(http_rig_ask("POST /guard", foreign[i]), 403, "another site");
        assert_int_equal(http_rig_ask("GET /apps/a", foreign[i])->status, 200);
    }
    for (size_t i = 0; i < COUNT_OF(own); i++)
        assert_int_equal(http_rig_ask("POST /guard", own[i])->status, 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        http_test(with_no_user_everyone_may_do_everything),
        http_test(each_role_has_exactly_its_rights),
        http_test(wrong_credentials_get_a_challenge_except_on_open_routes),
        http_test(globs_limit_writes_but_not_reads),
        http_test(networks_limit_writes_but_not_reads),
        http_test(a_bcrypt_password_works_for_a_request_with_a_body),
        http_test(wrong_guesses_starve_neither_a_known_login_nor_a_first_one),
        http_test(a_reload_applies_to_open_connections),
        http_test(a_bad_user_is_refused_by_cause_and_without_its_password),
        http_test(adding_a_user_survives_any_failed_allocation),
        http_test(a_page_from_another_site_can_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
