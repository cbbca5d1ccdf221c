/* policy.h: the users and their rights. Once a server has it, only passwords and `failures` change. */
#pragma once
#include "muster/base/address.h"
#include "muster/base/buf.h"
#include "muster/base/hash.h"
#include "muster/http/access.h"
#include "muster/http/route.h"
#include "password.h"
#include "password_use.h"

struct accepted_password {
    struct password secret;
    struct password_use *use;
};

struct user {
    char *name;
    enum http_role role;
    struct accepted_password passwords[2]; /* the current one, and any previous one */
    size_t password_count;
    _Atomic uint64_t failures; /* wrong passwords */
    struct buf apps;           /* globs in upper case, each with its NUL; empty: any */
    struct buf networks;       /* of struct network; empty: any */
    UT_hash_handle hh;
};

#define FAILURE_SLOTS 1024

struct http_policy {
    atomic_size_t refs;
    enum http_role anonymous;
    struct user *users;
    atomic_uint failures[FAILURE_SLOTS]; /* wrong bcrypt guesses, by a hash of address and user */
};

struct http_policy *policy_ref(struct http_policy *policy); /* accepts NULL */
struct user *policy_find(const struct http_policy *policy, const char *name);
/* Keeps the counts and each password's callers, and spares a bcrypt hash that is unchanged a second check. */
void policy_inherit(struct http_policy *policy, const struct http_policy *old);

const char *right_name(enum http_right right);
bool role_has_right(enum http_role role, enum http_right right);
bool user_may_write_from(const struct user *user, const struct in6_addr *address);
bool user_may_write_app(const struct user *user, const char *app);
