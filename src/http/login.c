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

static void challenge(struct http_request *request, const char *message)
{
    http_reply_error(request, MHD_HTTP_UNAUTHORIZED, "%s", message);
    http_reply_header(request, "WWW-Authenticate", "Basic realm=\"Muster\", charset=\"UTF-8\"");
}

static void check_app(struct http_request *request)
{
    const char *name = request->user->name, *param = http_param(request, "app");
    if (param == NULL) {
        /* The items of a batch are for its handler to check. */
        enum http_right right = request->match.route->right;
        if (right == HTTP_RIGHT_OPERATE || right == HTTP_RIGHT_ADMIN)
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

static void conclude(struct http_request *request, bool is_right)
{
    if (is_right) {
        authorise(request);
    } else {
        request->user = NULL;
        challenge(request, "wrong user name or password");
    }
}

static atomic_uint *failures_of(const struct http_request *request)
{
    const struct connection *connection = request->connection;
    uint64_t hash = hash_seeded(&connection->address, sizeof connection->address) ^ request->user->hh.hashv;
    return &connection->policy->failures[hash % FAILURE_SLOTS];
}

unsigned login_rank(const struct http_request *request)
{
    return request->user->password.known ? 0 : *failures_of(request);
}

static void bcrypt_step(struct http_request *request, void *ctx)
{
    (void)ctx;
    struct basic basic;
    struct user *user = basic_read(request, &basic);
    bool is_right = user != NULL && password_verify(&user->password, basic.password);
    if (!is_right)
        ++*failures_of(request);
    conclude(request, is_right);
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
    request->user = basic_read(request, &basic);
    enum password_result result =
        request->user != NULL ? password_check(&request->user->password, basic.password) : PASSWORD_WRONG;
    if (result == PASSWORD_NEEDS_BCRYPT)
        queue_for_bcrypt(request);
    else
        conclude(request, result == PASSWORD_RIGHT);
}

static void refresh_policy(struct connection *connection)
{
    struct http_server *server = connection->server;
    struct http_policy *old = connection->policy;
    if (old == server->policy)
        return;
    pthread_mutex_lock(&server->swap_lock);
    connection->policy = policy_ref(server->policy);
    pthread_mutex_unlock(&server->swap_lock);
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
        challenge(request, "a user name and password are needed");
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
