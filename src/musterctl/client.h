/* client.h: requests to the servers of one registry, Muster or Java, and what their refusals mean to an operator.
 * Each object is for one thread at a time. */
#pragma once
#include "login.h"

/* ---- A request ---- */

enum route_family { ROUTES_EUREKA, ROUTES_MUSTER, ROUTES_ROOT };

/* Set the first fields, and leave the rest zero. */
struct request {
    const char *method;
    enum route_family routes;
    long expected[2];      /* statuses beside 2xx that the caller handles itself */
    bool pinned;           /* no fail-over: it continues what one node has begun */
    struct cancel *cancel; /* may be NULL */

    struct buf path; /* after the service URL, after muster/v1/, or after what precedes both */
    struct call call;
};

/* A GET under muster/v1/. `path` needs no escaping. */
struct request ctl_api_request(const char *path);

/* Appends `literal`, then `value` escaped, unless that is NULL. */
void ctl_request_path(struct request *request, const char *literal, const char *value);
/* Appends Eureka's path of an instance. */
void ctl_request_instance(struct request *request, const char *app, const char *id);
/* Does nothing if `value` is NULL. */
void ctl_request_query(struct request *request, const char *name, const char *value);
void ctl_request_number(struct request *request, const char *name, int64_t value);
void ctl_request_free(struct request *request);

/* ---- One server ---- */

#define REPLY_MAX ((size_t)2 << 30)

struct server {
    char *url;           /* the service URL without its login, for people to read */
    size_t root_len;     /* of the part of `url` that muster/v1/ follows */
    struct buf userinfo; /* as in a login */
    struct transport *transport;
    bool from_option; /* --server named it */
    bool failing;     /* its last request failed */
};

/* `url` is from flag_read_urls; one without a path gets eureka/. A login in it beats `userinfo`. Unless `name` is "",
 * the certificate must bear that, and not the URL's host. Close `server` whatever the result. */
enum err ctl_server_open(struct server *server, const char *url, const char *name, const char *userinfo,
                         const struct transport_options *options, struct errmsg *why);
void ctl_server_close(struct server *server);
bool ctl_url_is_secure(const char *url);

/* ERR_OK for 2xx and the expected statuses. ERR_IO may pass with time: no answer, or 5xx. Refusals are ERR_FULL
 * (507) and ERR_CONFLICT (the rest; a 404 that is not expected means a wrong URL or server). The message names the
 * server and says what to do. */
enum err ctl_server_ask(struct server *server, struct request *request, struct errmsg *why);

/* What ctl_server_ask would have given, had the reply's status not been expected. */
enum err ctl_server_refusal(const struct server *server, const struct request *request, struct errmsg *why);

/* ERR_NOT_FOUND, with the words for an instance that `server` does not list. */
enum err ctl_refuse_unknown(const struct server *server, const char *app, const char *id, struct errmsg *why);

/* ---- Several servers, tried in turn. The one that answered is asked first next time ---- */

struct servers {
    struct server *items;
    size_t count, current;
    void (*warn)(const char *message); /* called when a server is first passed over */
};

/* `urls` is a comma list, and `label` is what messages call it. Close `servers` whatever the result. */
enum err ctl_servers_open(struct servers *servers, const char *urls, const char *label, const struct login *login,
                          struct errmsg *why);
void ctl_servers_close(struct servers *servers);

/* As ctl_server_ask. If all fail, the message is the last one's, and the result is ERR_IO if any may yet answer. */
enum err ctl_ask(struct servers *servers, struct request *request, struct errmsg *why);

void ctl_servers_advance(struct servers *servers); /* so that the next server is asked first */

/* The server that answered last. */
static inline struct server *ctl_current(const struct servers *servers)
{
    return &servers->items[servers->current];
}
