/* logins.h: when each password was last used and by whom, so that an operator can tell when an old one may go.
 * What is known of a password outlasts a reload, also if it moves between current and previous. Thread-safe. */
#pragma once
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "muster/base/clock.h"

struct http_server;

/* For each password. Past it, the one that has been silent longest is forgotten. */
#define LOGIN_MAX_CALLERS 256

/* Texts are empty when unknown, and cut to fit. */
struct login_caller {
    struct {
        char address[INET6_ADDRSTRLEN];
        char app[64]; /* as its path spells it */
    } identity;
    char agent[64];
    wall_ms last_used;
};

struct login_report {
    const char *user;
    bool previous;     /* which of the user's passwords */
    wall_ms since;     /* when this process was given the password */
    wall_ms last_used; /* 0: not since then */
    uint64_t failures; /* wrong passwords for the user */
    bool crowded;      /* callers have been forgotten */
    size_t caller_count;
    struct login_caller callers[LOGIN_MAX_CALLERS]; /* the latest first */
};

/* Visits every password; the report is borrowed. It takes some 50 KiB of stack. */
typedef void login_visit_fn(void *ctx, const struct login_report *report);
void http_server_visit_logins(struct http_server *server, login_visit_fn *visit, void *ctx);

/* Logins with a name that no user has. */
uint64_t http_server_unknown_logins(const struct http_server *server);
