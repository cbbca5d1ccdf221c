/* serving.h: the API and the dashboard, and the ports that they are served on. For the main thread. */
#pragma once
#include "muster/api/api.h"
#include "muster/node/node.h"
#include "security.h"
#include "self.h"

struct serving {
    /* Set by the owner, and borrowed. */
    const struct settings *settings;
    struct node *node;
    struct self *self;
    struct supervisor *supervisor;
    struct transport_trust *trust;

    struct dashboard *dashboard;
    struct consul consul;
    struct longpolls envoy;
    struct api *api;
    struct http_server *server; /* the owner drains and frees it */
    struct dns_server *dns;     /* or NULL; the owner frees it, after `server` */
    struct buf info;            /* the pairs of info.* */
    bool has_users;
};

enum err serving_open(struct serving *serving, struct errmsg *why);

/* Call it whatever serving_open returned, once the server is freed and nothing writes to the registry. */
void serving_free(struct serving *serving);

/* Replaces the users and the certificate. */
void serving_secure(struct serving *serving, const struct security *security);
