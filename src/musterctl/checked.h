/* checked.h: the servers on which a change is checked: the one that took it, the others of --server, and the first
 * one's peers. Start from {0}. For the main thread only. */
#pragma once
#include <jansson.h>

#include "client.h"
#include "muster/registry/served.h"
#include "muster/wire/peer_message.h"

#define SERVERS_MAX 256

enum server_state { SERVER_BEHIND, SERVER_SERVES, SERVER_UNREACHABLE };

struct checked_server {
    struct server server;
    enum server_state state;
    bool identified, is_muster;
    bool knows_no_callers;
    char node_id[PEER_ID_SIZE]; /* "" unless it is a Muster node that has answered */
};

struct checked_servers {
    struct checked_server items[SERVERS_MAX]; /* the first is the node that took the change */
    size_t count;
};

/* Close `servers` whatever the result. */
enum err ctl_checked_open(struct checked_servers *servers, const struct servers *given, const struct login *login,
                          struct errmsg *why);

void ctl_checked_close(struct checked_servers *servers);

/* A node that goes by several URLs counts once. */
size_t ctl_checked_count(const struct checked_servers *servers, enum server_state state);

json_t *ctl_checked_urls(const struct checked_servers *servers, enum server_state state);

/* What the server tells clients of an instance; `served->instance` is NULL if it lists none. The caller releases it. */
enum err ctl_fetch_served(struct checked_server *checked, const struct key *key, struct served *served,
                          struct errmsg *why);

/* For a server that has been fetched from. False also if it does not answer. */
bool ctl_has_none_up(struct checked_server *checked, const char *app);
