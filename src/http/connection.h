/* connection.h: a client's socket, from accept to close. Once started, it belongs to its loop's thread.
 *
 * A connection is in one lane at a time, the one for its phase. Each phase has one time limit, so a lane is always in
 * order of expiry, and a request costs no timer. */
#pragma once
#include "address.h"
#include "exchange.h"
#include "muster/http/server.h"

/* In the order in which they are closed to make room. */
enum phase {
    PHASE_LINGERING, /* answered early; what the client still sends is dropped, since a reset would lose the answer */
    PHASE_IDLE,
    PHASE_SILENT, /* one of a crowd, kept from the library, and so without a pool, until it sends something */
    PHASE_FRESH,  /* before its first request line */
    PHASE_RECEIVING,
    PHASE_SENDING,
    PHASE_BUSY,     /* with a handler, parked or streaming: no limit */
    PHASE_ARRIVING, /* given to the library, which has not yet confirmed it */
    PHASE_CLOSING,  /* shut down by us; the library will notice */
    PHASES
};

struct phase_lane {
    struct connection *first;
    size_t count;
};

struct connection {
    struct http_server *server;
    struct loop *loop;
    struct listener *listener;
    struct door *door;
    struct MHD_Connection *mhd;
    int fd;
    struct in6_addr address;
    char address_text[INET6_ADDRSTRLEN]; /* filled on demand */
    struct http_policy *policy;          /* a reference of its own, so that a request need not count one */
    struct http_tls *tls;

    enum phase phase;
    mono_ms since;
    uint64_t bytes_seen;            /* all that the socket had received when first looked at in this phase, or 0 */
    struct connection *prev, *next; /* in its lane, or its loop's inbox */
    struct connection *prev_shaking, *next_shaking;

    bool kept_alive;     /* has one of the keep-alive seats */
    bool watched;        /* is in the loop's own epoll set */
    bool stalled;        /* is suspended in the middle of its TLS handshake */
    bool client_gone;    /* noticed while suspended */
    bool may_have_input; /* that nobody will read */

    struct budget_reader reader; /* while a body waits to be sent */
    struct http_request request;
};

/* On any thread. The connection owns `fd`, unless the result is NULL. */
struct connection *connection_new(struct loop *loop, enum http_listener_id id, int fd,
                                  const union socket_address *client);
void connection_start(struct connection *connection);
/* Closes and frees one that the library does not have. */
void connection_discard(struct connection *connection);

/* libmicrohttpd's callback; `ctx` is the loop. */
void connection_on_change(void *ctx, struct MHD_Connection *mhd, void **slot, enum MHD_ConnectionNotificationCode code);

void connection_enter(struct connection *connection, enum phase phase);
/* Whether it may stay open after the present reply. */
bool connection_keep_alive(struct connection *connection);
/* It may be freed at once. */
void connection_close(struct connection *connection);

/* For struct budget_reader: on any thread, closes a connection whose client has stalled. */
bool connection_drop_reader(void *connection);

void connection_suspend(struct connection *connection);
void connection_resume(struct connection *connection);
/* The library is deaf to a suspended socket. This has connection_on_event called for it, until it is resumed. */
bool connection_watch(struct connection *connection, uint32_t epoll_events);
void connection_on_event(struct connection *connection);

/* expiry.c. Closes the connections that are past their time. */
void expiry_close_overdue(struct loop *loop);
/* Closes a few, idle ones first, to make room for new clients. */
void expiry_shed(struct loop *loop);
