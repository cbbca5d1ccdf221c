#include "policy.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "muster/base/text.h"

#define RIGHT(name) (1u << HTTP_RIGHT_##name)
#define WRITER (RIGHT(READ) | RIGHT(WRITE))

static const struct {
    const char *name;
    unsigned rights;
} roles[] = {
    [HTTP_ROLE_NONE] = {"none", 0},
    [HTTP_ROLE_READ] = {"read", RIGHT(READ)},
    [HTTP_ROLE_WRITE] = {"write", WRITER},
    [HTTP_ROLE_OPERATE] = {"operate", WRITER | RIGHT(OPERATE)},
    [HTTP_ROLE_PEER] = {"peer", WRITER | RIGHT(PEER)},
    [HTTP_ROLE_ADMIN] = {"admin", WRITER | RIGHT(OPERATE) | RIGHT(PEER) | RIGHT(ADMIN)},
};

bool http_role_parse(const char *name, enum http_role *role)
{
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        if (strcasecmp(name, roles[i].name) == 0) {
            *role = (enum http_role)i;
            return true;
        }
    }
    return false;
}

bool role_has_right(enum http_role role, enum http_right right)
{
    return right == HTTP_RIGHT_OPEN || (roles[role].rights & 1u << right) != 0;
}

const char *right_name(enum http_right right)
{
    size_t least = 0;
    while (!role_has_right((enum http_role)least, right))
        least++;
    return roles[least].name;
}

bool user_may_write_from(const struct user *user, const struct in6_addr *address)
{
    const struct network *networks = (const struct network *)user->networks.data;
    for (size_t i = 0; i < user->networks.len / sizeof *networks; i++)
        if (network_contains(&networks[i], address))
            return true;
    return user->networks.len == 0;
}

bool user_may_write_app(const struct user *user, const char *app)
{
    for (size_t at = 0; at < user->apps.len; at += strlen(user->apps.data + at) + 1)
        if (fnmatch(user->apps.data + at, app, 0) == 0)
            return true;
    return user->apps.len == 0;
}

static enum err add_app(struct buf *apps, const char *glob, struct errmsg *why)
{
    if (!text_is_utf8(glob, strlen(glob)))
        return err_set(why, ERR_INVALID, "apps is not valid UTF-8");
    char *upper = text_upper(glob);
    if (upper == NULL)
        return err_nomem(why);
    buf_add(apps, upper, strlen(upper) + 1);
    free(upper);
    return ERR_OK;
}

static enum err add_network(struct buf *networks, const char *text, struct errmsg *why)
{
    struct network network;
    if (!network_parse(text, &network))
        return err_set(why, ERR_INVALID, "'%s' in networks is not an IP address or a CIDR such as 10.0.0.0/8", text);
    buf_add(networks, &network, sizeof network);
    return ERR_OK;
}

static enum err read_list(const char *list, enum err (*add)(struct buf *, const char *, struct errmsg *),
                          struct buf *out, struct errmsg *why)
{
    if (text_is_empty(list))
        return ERR_OK;
    char *copy = strdup(list), *rest = copy;
    if (copy == NULL)
        return err_nomem(why);
    enum err err = ERR_OK;
    for (const char *item; err == ERR_OK && (item = strtok_r(rest, ", \t\r\n", &rest)) != NULL;)
        err = add(out, item, why);
    free(copy);
    if (err == ERR_OK && out->failed)
        return err_nomem(why);
    /* Reading it as "no limit" would grant the most to someone who was meant to get little. */
    if (err == ERR_OK && out->len == 0)
        return err_set(why, ERR_INVALID, "the list '%s' of apps or networks has no item", list);
    return err;
}

static enum err add_password(struct user *user, const char *text, struct errmsg *why)
{
    struct accepted_password *password = &user->passwords[user->password_count++];
    if ((password->use = password_use_new(clock_now().wall)) == NULL)
        return err_nomem(why);
    return password_set(&password->secret, text, why);
}

static enum err user_fill(struct user *user, const struct http_user_options *options, struct errmsg *why)
{
    if ((user->name = strdup(options->name)) == NULL)
        return err_nomem(why);
    user->role = options->role;
    enum err err = add_password(user, options->password, why);
    if (err == ERR_OK && options->previous_password != NULL &&
        (err = add_password(user, options->previous_password, why)) != ERR_OK)
        err_write(why, "previous-password: %s", why->text);
    if (err == ERR_OK)
        err = read_list(options->apps, add_app, &user->apps, why);
    if (err == ERR_OK)
        err = read_list(options->networks, add_network, &user->networks, why);
    return err;
}

static void user_free(struct user *user)
{
    free(user->name);
    for (size_t i = 0; i < user->password_count; i++)
        password_use_unref(user->passwords[i].use);
    buf_free(&user->apps);
    buf_free(&user->networks);
    free(user);
}

static enum err add_user(struct http_policy *policy, const struct http_user_options *options, struct errmsg *why)
{
    if (policy_find(policy, options->name) != NULL)
        return err_set(why, ERR_CONFLICT, "the name is given twice");
    struct user *user = calloc(1, sizeof *user);
    if (user == NULL)
        return err_nomem(why);
    enum err err = user_fill(user, options, why);
    if (err == ERR_OK) {
        HASH_ADD_KEYPTR(hh, policy->users, user->name, strlen(user->name), user);
        err = HASH_ADDED(hh, user) ? ERR_OK : err_nomem(why);
    }
    if (err != ERR_OK)
        user_free(user);
    return err;
}

enum err http_policy_add_user(struct http_policy *policy, const struct http_user_options *options, struct errmsg *why)
{
    const char *name = options->name;
    if (text_is_empty(name) || strchr(name, ':') != NULL || !text_is_utf8(name, strlen(name)))
        return err_set(why, ERR_INVALID, "a user's name must be UTF-8, not empty, and without a colon");
    struct errmsg cause;
    enum err err = add_user(policy, options, &cause);
    return err == ERR_OK ? ERR_OK : err_set(why, err, "user %s: %s", name, cause.text);
}

struct user *policy_find(const struct http_policy *policy, const char *name)
{
    struct user *user;
    HASH_FIND_STR(policy->users, name, user);
    return user;
}

static void inherit_password(struct accepted_password *password, const struct user *before)
{
    for (size_t i = 0; i < before->password_count; i++) {
        if (password_inherit(&password->secret, &before->passwords[i].secret)) {
            struct password_use *use = password_use_ref(before->passwords[i].use);
            password_use_unref(password->use);
            password->use = use;
            return;
        }
    }
}

void policy_inherit(struct http_policy *policy, const struct http_policy *old)
{
    for (struct user *user = policy->users; user != NULL; user = user->hh.next) {
        const struct user *before = policy_find(old, user->name);
        if (before == NULL)
            continue;
        user->failures = before->failures;
        for (size_t i = 0; i < user->password_count; i++)
            inherit_password(&user->passwords[i], before);
    }
}

struct http_policy *http_policy_new(enum http_role anonymous)
{
    struct http_policy *policy = calloc(1, sizeof *policy);
    if (policy != NULL) {
        policy->refs = 1;
        policy->anonymous = anonymous;
    }
    return policy;
}

struct http_policy *policy_ref(struct http_policy *policy)
{
    if (policy != NULL)
        policy->refs++;
    return policy;
}

void http_policy_unref(struct http_policy *policy)
{
    if (policy == NULL || --policy->refs > 0)
        return;
    struct user *user = policy->users;
    HASH_CLEAR(hh, policy->users);
    for (struct user *next; user != NULL; user = next) {
        next = user->hh.next;
        user_free(user);
    }
    free(policy);
}
