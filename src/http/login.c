#include "login.h"

#include <stdlib.h>
#include <strings.h>

#include "muster/base/text.h"
#include "policy.h"
#include "reply.h"
#include "wait.h"

/* Past this many waiting checks, an address that has guessed wrong for a user may not queue again for that user. */
#define QUEUE_FOR_SUSPECTS 64

struct basic {
    char name[PASSWORD_MAX + 512]; /* and then the password */
    const char *password;
};

static int base64_value(char c)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const char *found = memchr(digits, c, sizeof digits - 1);
    return found != NULL ? (int)(found - digits) : -1;
}

/* The libraries' decoders allocate, and this runs for every heartbeat. Refuses a NUL in the result. */
static bool base64_decode(const char *in, char *out, size_t size)
{
    unsigned bits = 0, count = 0;
    size_t len = 0;
    for (int value; (value = base64_value(*in)) >= 0; in++) {
        bits = bits << 6 | (unsigned)value;
        if ((count += 6) < 8)
            continue;
        count -= 8;
        if (len + 1 == size || (out[len++] = (char)(bits >> count)) == '\0')
            return false;
    }
    out[len] = '\0';
    return in[strspn(in, "= \t")] == '\0';
}

/* NULL without the header, or with another scheme, such as a gateway's bearer token. */
static const char *basic_token(const struct http_request *request)
{
    const char *header = request->headers[HEADER_AUTHORIZATION];
    if (header == NULL || strncasecmp(header, "Basic ", strlen("Basic ")) != 0)
        return NULL;
    header += strlen("Basic ");
    return header + strspn(header, " ");
}

/* The user whom the request claims to be; NULL if there is none such. */
static struct user *basic_read(const struct http_request *request, struct basic *basic)
{
    char *colon =
        base64_decode(basic_token(request), basic->name, sizeof basic->name) ? strchr(basic->name, ':') : NULL;
    if (colon == NULL || strlen(colon + 1) > PASSWORD_MAX)
        return NULL;
    *colon = '\0';
    basic->password = colon + 1;
    return policy_find(request->connection->policy, basic->name);
}

/* What a browser shows when its prompt is refused. */
#define LOGIN_PAGE                                                                                                     \
    "<!doctype html><html lang=en><meta name=viewport content='width=device-width'>"                                   \
    "<meta name=color-scheme content='light dark'><title>Log in to Muster</title><h1>Log in to Muster</h1>"            \
    "<p>This registry needs a user name and a password. <a href=''>Log in</a>"

void http_reply_challenge(struct http_request *request, const char *message)
{
    static const char *const types[] = {HTTP_JSON, "text/html"};
    http_reply_error(request, MHD_HTTP_UNAUTHORIZED, "%s", message);
    if (http_negotiate(request, types, COUNT_OF(types)) == 1)
        http_reply_text(request, MHD_HTTP_UNAUTHORIZED, "text/html; charset=utf-8", LOGIN_PAGE);
    /* A page that polls with an outdated password would bring up the prompt again and again. */
    if (basic_token(request) == NULL || http_header(request, "X-Requested-With") == NULL)
        http_reply_header(request, "WWW-Authenticate", "Basic realm=\"Muster\", charset=\"UTF-8\"");
}

static void check_app(struct http_request *request)
{
    const char *name = request->user->name, *param = http_param(request, "app");
    if (param == NULL) {
        /* The items of a batch, and what a rule matches, are for the handler to check. */
        enum http_right right = request->match.route->right;
        if ((right == HTTP_RIGHT_OPERATE || right == HTTP_RIGHT_ADMIN) && http_param(request, "rule") == NULL)
            http_reply_error(request, MHD_HTTP_FORBIDDEN, "user %s is limited to some applications", name);
        return;
    }
    char *app = text_upper(param);
    if (app == NULL)
        http_reply_out_of_memory(request);
    else if (!user_may_write_app(request->user, app))
        http_reply_error(request, MHD_HTTP_FORBIDDEN, "user %s may not change the application %s", name, app);
    free(app);
}

static void authorise(struct http_request *request)
{
    const struct http_route *route = request->match.route;
    const struct user *user = request->user;
    if (!role_has_right(user->role, route->right))
        http_reply_error(request, MHD_HTTP_FORBIDDEN, "user %s lacks the rights of the %s role", user->name,
                         right_name(route->right));
    else if (route->method == HTTP_GET || route->right == HTTP_RIGHT_READ)
        return;
    else if (!user_may_write_from(user, &request->connection->address))
        http_reply_error(request, MHD_HTTP_FORBIDDEN, "user %s may not write from %s", user->name,
                         http_client_address(request));
    else if (user->apps.len > 0)
        check_app(request);
}

/* An operator's path names the application that is changed, not the one that calls. */
static const char *calling_app(const struct http_request *request)
{
    const char *app = request->match.route->right == HTTP_RIGHT_WRITE ? http_param(request, "app") : NULL;
    return app != NULL ? app : http_segment(request, "for");
}

static void accept_login(struct http_request *request, const struct accepted_password *password)
{
    password_use_note(password->use, http_client_address(request), calling_app(request),
                      http_header(request, "User-Agent"), clock_now().wall);
    authorise(request);
}

/* Only the log tells whether the user exists. An unknown name stays out of it, since it may be a password. */
static void refuse_login(struct http_request *request, struct user *user)
{
    atomic_fetch_add(user != NULL ? &user->failures : &request->connection->server->unknown_logins, 1);
    http_reply_challenge(request, "wrong user name or password");
    request->user = NULL;
}

static atomic_uint *failures_of(const struct http_request *request)
{
    const struct connection *connection = request->connection;
    uint64_t hash = hash_seeded(&connection->address, sizeof connection->address) ^ request->user->hh.hashv;
    return &connection->policy->failures[hash % FAILURE_SLOTS];
}

unsigned login_rank(const struct http_request *request)
{
    const struct user *user = request->user;
    for (size_t i = 0; i < user->password_count; i++)
        if (!user->passwords[i].secret.known)
            return *failures_of(request);
    return 0;
}

static void bcrypt_step(struct http_request *request, void *ctx)
{
    (void)ctx;
    struct basic basic;
    struct user *user = basic_read(request, &basic);
    for (size_t i = 0; user != NULL && i < user->password_count; i++) {
        if (password_verify(&user->passwords[i].secret, basic.password)) {
            accept_login(request, &user->passwords[i]);
            return;
        }
    }
    ++*failures_of(request);
    refuse_login(request, user);
}

static void queue_for_bcrypt(struct http_request *request)
{
    struct pool *pool = request->connection->server->pools[POOL_LOGIN];
    if (login_rank(request) > 0 && pool_queued(pool) >= QUEUE_FOR_SUSPECTS)
        request_refuse(request, HTTP_REFUSAL_WORK_QUEUE, QUEUE_FOR_SUSPECTS);
    else
        request_defer(request, pool, bcrypt_step);
}

static void log_in(struct http_request *request)
{
    struct basic basic;
    struct user *user = basic_read(request, &basic);
    request->user = user;
    bool needs_bcrypt = false;
    for (size_t i = 0; user != NULL && i < user->password_count; i++) {
        enum password_result result = password_check(&user->passwords[i].secret, basic.password);
        if (result == PASSWORD_RIGHT) {
            accept_login(request, &user->passwords[i]);
            return;
        }
        needs_bcrypt |= result == PASSWORD_NEEDS_BCRYPT;
    }
    if (needs_bcrypt)
        queue_for_bcrypt(request);
    else
        refuse_login(request, user);
}

static struct http_policy *current_policy(struct http_server *server)
{
    pthread_mutex_lock(&server->swap_lock);
    struct http_policy *policy = policy_ref(server->policy);
    pthread_mutex_unlock(&server->swap_lock);
    return policy;
}

static void refresh_policy(struct connection *connection)
{
    struct http_server *server = connection->server;
    struct http_policy *old = connection->policy;
    if (old == server->policy)
        return;
    connection->policy = current_policy(server);
    http_policy_unref(old);
}

void login_check(struct http_request *request)
{
    enum http_right right = request->match.route->right;
    refresh_policy(request->connection);
    if (request->connection->policy == NULL || right == HTTP_RIGHT_OPEN)
        return;
    if (basic_token(request) != NULL)
        log_in(request);
    else if (!http_has_right(request, right))
        http_reply_challenge(request, "a user name and password are needed");
}

const char *http_user_name(const struct http_request *request)
{
    return request->user != NULL ? request->user->name : NULL;
}

bool http_has_right(const struct http_request *request, enum http_right right)
{
    const struct http_policy *policy = request->connection->policy;
    return policy == NULL || role_has_right(request->user != NULL ? request->user->role : policy->anonymous, right);
}

bool http_may_write_app(const struct http_request *request, const char *app)
{
    const struct user *user = request->user;
    return http_has_right(request, HTTP_RIGHT_WRITE) &&
           (user == NULL ||
            (user_may_write_from(user, &request->connection->address) && user_may_write_app(user, app)));
}

void http_server_visit_logins(struct http_server *server, login_visit_fn *visit, void *ctx)
{
    struct http_policy *policy = current_policy(server);
    for (const struct user *user = policy != NULL ? policy->users : NULL; user != NULL; user = user->hh.next) {
        for (size_t i = 0; i < user->password_count; i++) {
            struct login_report report = {.user = user->name, .previous = i > 0, .failures = user->failures};
            password_use_report(user->passwords[i].use, &report);
            visit(ctx, &report);
        }
    }
    http_policy_unref(policy);
}

uint64_t http_server_unknown_logins(const struct http_server *server)
{
    return server->unknown_logins;
}
