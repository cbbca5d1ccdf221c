/* server.h: the HTTP server: listeners, one event loop per core, and the workers behind them.
 * Start, drain and free it from one thread; the other calls are thread-safe. Its threads block every signal. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "muster/base/budget.h"
#include "muster/base/clock.h"
#include "muster/base/err.h"
#include "muster/http/access.h"
#include "muster/http/route.h"
#include "muster/http/tls.h"

/* Zero means the default, which is in brackets. */
struct http_limits {
    size_t request_head;      /* bytes; 431 [16 KiB] */
    size_t registration;      /* bytes, also after unzipping; 413 [1 MiB] */
    size_t peer_batch;        /* the same [16 MiB] */
    size_t body_memory;       /* all bodies together, beyond the first 8 KiB of each; 503 [four of the largest] */
    mono_ms request_time;     /* to receive a request; ten times as long to read its reply; closed [30 s] */
    mono_ms idle_time;        /* between requests, or without reading any of a reply; closed [75 s] */
    size_t other_descriptors; /* that the rest of the process needs, beyond a few spare ones */
    size_t connections;       /* idle ones are closed first [what the descriptor limit allows, which also caps it] */
    /* Connections that may stay open between requests, at about 21 KiB each. Other clients are served with
     * `Connection: close`, except on the peers' routes. [2,048] */
    size_t keep_alive;
    size_t watchers; /* 503 [20,000, and at most nine tenths of the connections] */
};

enum http_listener_id { HTTP_MAIN, HTTP_MANAGEMENT, HTTP_LISTENERS };

struct http_listener_options {
    const char *address;            /* an IP address or a host name; NULL or "" is every interface, IPv4 and IPv6 */
    uint16_t port;                  /* 0 takes a free one */
    const struct http_table *table; /* NULL: no such listener */
    struct http_tls *tls;           /* NULL: plain HTTP */
};

/* The sites whose pages may read: each as a browser sends it in Origin, or "*". The list must outlive the server. */
struct http_cors {
    const char *const *origins;
    size_t count;
};

struct http_options {
    struct http_listener_options listeners[HTTP_LISTENERS];
    unsigned loops;   /* 0: one for each core that the process may use */
    unsigned workers; /* in each pool; 0: two */
    struct http_limits limits;
    struct http_cors cors;
    struct http_policy *policy; /* NULL: everyone may do everything */
    struct budget *budget;      /* for replies that are not yet sent; it must outlive the server. NULL: no bound */
};

struct http_server;

/* Raises the descriptor limit, binds and serves; handlers may run before it returns, but not before `*server` is set.
 * It takes its own references to the policy and the TLS material, here and in the setters. */
enum err http_server_start(const struct http_options *options, struct http_server **server, struct errmsg *why);

uint16_t http_server_port(const struct http_server *server, enum http_listener_id listener);

/* Applies from each connection's next request. */
void http_server_set_policy(struct http_server *server, struct http_policy *policy);
/* Applies to new connections. Only for a listener that was started with TLS. */
void http_server_set_tls(struct http_server *server, enum http_listener_id listener, struct http_tls *tls);

/* Whether every loop has turned within that time. An idle loop turns four times a second. */
bool http_server_is_alive(const struct http_server *server, mono_ms within);

/* Closes the ports, wakes the parked requests, and waits at most `grace` for the requests under way to be answered. */
void http_server_drain(struct http_server *server, mono_ms grace);

/* Waits for the steps that are running, and drops every connection. Accepts NULL. */
void http_server_free(struct http_server *server);
