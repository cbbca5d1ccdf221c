/* server.h: one registry node, Muster or Java, and what its refusals mean to an operator. For one thread at a time. */
#pragma once
#include "login.h"
#include "request.h"

#define REPLY_MAX ((size_t)2 << 30)

struct server {
    char *url;           /* the service URL without its login, for people to read */
    size_t root_len;     /* of the part of `url` that muster/v1/ follows */
    struct buf userinfo; /* as in a login */
    struct transport *transport;
    bool from_option; /* --server named it */
    bool failing;     /* its last request failed */
};

/* `url` is from flag_read_urls; one without a path gets eureka/. A login in it beats `userinfo`. Close `server`
 * whatever the result. */
enum err ctl_server_open(struct server *server, const char *url, const char *userinfo,
                         const struct transport_options *options, struct errmsg *why);
void ctl_server_close(struct server *server);
bool ctl_url_is_secure(const char *url);

/* ERR_OK for 2xx and the expected statuses. ERR_IO may pass with time: no answer, or 5xx. Refusals are ERR_NOT_FOUND
 * (404), ERR_FULL (507) and ERR_CONFLICT (the rest). The message names the server and says what to do. */
enum err ctl_server_ask(struct server *server, struct request *request, struct errmsg *why);

/* What ctl_server_ask would have given, had the reply's status not been expected. */
enum err ctl_server_refusal(const struct server *server, const struct request *request, struct errmsg *why);
