/* loop.h: an event loop: one thread, which drives a libmicrohttpd daemon for each listener. The library's own threads
 * are not used, because they stall when exactly 128 sockets are ready. Plain fields belong to the loop's thread. */
#pragma once
#include <stdatomic.h>

#include "connection.h"
#include "muster/base/threads.h"
#include "parking.h"

/* A loop's side of a listener. */
struct door {
    struct MHD_Daemon *daemon;
    int fd;
    bool due; /* has work that its descriptor does not show */
    struct route_counters *counters;
};

struct loop {
    struct http_server *server;
    struct threads thread;
    struct door doors[HTTP_LISTENERS];
    int wake_fd;
    int epoll_fd; /* sockets that the library is not watching */
    struct MHD_Response *empty_response;

    mono_ms now; /* as this turn began */
    mono_ms expiry_due, line_search_due, accept_paused_until;
    struct phase_lane lanes[PHASES];
    struct connection *shaking; /* in their TLS handshake, and not stalled */
    size_t suspended;
    size_t large_pieces; /* streams that have one waiting to be sent */
    struct parking parking;

    pthread_mutex_t inbox_lock; /* guards the two lists; nothing is locked under it */
    struct connection *new_connections;
    struct http_request *worked_requests;

    atomic_bool woken, must_shed;
    atomic_bool drained; /* the server is stopping, and no request is under way */
    atomic_size_t connections;
    _Atomic mono_ms turned_at;
};

/* NULL means no memory or no descriptor. */
struct loop *loop_new(struct http_server *server);
bool loop_start(struct loop *loop);
/* After the server's `exiting` is set. Join every loop before freeing any, since the first one feeds the others. */
void loop_join(struct loop *loop);
void loop_free(struct loop *loop);

/* From any thread. */
void loop_wake(struct loop *loop);
void loop_post_connection(struct loop *loop, struct connection *connection);
void loop_post_request(struct loop *loop, struct http_request *request);
