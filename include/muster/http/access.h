/* access.h: who may do what. A policy is built aside, on one thread, and then handed to the server.
 *
 * With no user, everyone may do everything. With any, a request without Basic credentials has the anonymous role, and
 * one with wrong credentials gets 401. No message holds a password. */
#pragma once
#include <stdbool.h>

#include "muster/base/err.h"

enum http_role { HTTP_ROLE_NONE, HTTP_ROLE_READ, HTTP_ROLE_WRITE, HTTP_ROLE_OPERATE, HTTP_ROLE_PEER, HTTP_ROLE_ADMIN };

/* "none", "read", "write", "operate", "peer" or "admin", in any letter case. */
bool http_role_parse(const char *name, enum http_role *role);

struct http_user_options {
    const char *name;
    const char *password; /* plain, "{noop}plain" or "{bcrypt}$2a$..." */
    enum http_role role;
    const char *previous_password; /* accepted too, or NULL */
    /* Comma lists that limit the user's writes; NULL or "" does not. A user with `apps` cannot operate on the node as a
     * whole. */
    const char *apps;     /* globs, in any letter case */
    const char *networks; /* addresses and CIDRs */
};

struct http_policy;

/* NULL means out of memory. */
struct http_policy *http_policy_new(enum http_role anonymous);
void http_policy_unref(struct http_policy *policy); /* accepts NULL */

/* Copies what it needs. After a failure the policy is as it was. */
enum err http_policy_add_user(struct http_policy *policy, const struct http_user_options *options, struct errmsg *why);
