/* state.h: the data of a server, its event loops, their connections and each connection's request.
 *
 * The files that work on it, each using only those before it:
 *   request.c     what the client sent: target, headers, cookies
 *   reply.c       what a handler wants to answer, and its charge to the budget
 *   connection.c  a socket's phases and time limits
 *   tls.c         certificates and handshakes
 *   wait.c        requests that are with a worker, or parked
 *   cors.c        the headers that let another site's pages read
 *   response.c    hands the reply to libmicrohttpd
 *   login.c       who sent the request, and whether they may
 *   exchange.c    libmicrohttpd's callbacks: a request from its first line to its end. Start reading here
 *   loop.c        the event loop, and accepting
 *   server.c      starting, stopping and statistics */
#pragma once
#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "muster/base/address.h"
#include "muster/base/threads.h"
#include "muster/http/reply.h"
#include "muster/http/request.h"
#include "muster/http/server.h"
#include "muster/http/stats.h"
#include "muster/http/wait.h"
#include "router.h"

/* ---- A request. While a worker has it, its connection is suspended, and the loop touches only `parked_in`. ---- */

enum stage {
    STAGE_NONE,     /* between requests */
    STAGE_HEAD,     /* the request line has come */
    STAGE_ADMITTED, /* the head has been checked, or its password is with a worker */
    STAGE_BODY,
    STAGE_RECEIVED, /* whole, though a worker may be unzipping it */
    STAGE_HANDLED,
};

/* What the last step asked for. */
enum next { NEXT_NOTHING, NEXT_REPLY, NEXT_DEFER, NEXT_PARK };

/* The headers that the server itself reads, found in one pass. Those from FIRST_LIST_HEADER on hold lists. */
enum known_header {
    HEADER_HOST,
    HEADER_ORIGIN,
    HEADER_FETCH_SITE,
    HEADER_AUTHORIZATION,
    HEADER_CONTENT_LENGTH,
    HEADER_TRANSFER_ENCODING,
    HEADER_CONTENT_ENCODING,
    HEADER_ACCEPT,
    HEADER_ACCEPT_ENCODING,
    HEADER_IF_NONE_MATCH,
    HEADER_COOKIE,
    KNOWN_HEADERS,
    FIRST_LIST_HEADER = HEADER_CONTENT_ENCODING
};

struct body {
    struct buf bytes;
    size_t received; /* kept or not */
    size_t charged;  /* to the server's body memory */
    bool expected, zipped;
};

/* A body up to this size never waits for room in the budget. */
#define SMALL_REPLY 16384

struct reply {
    unsigned status;
    const char *type;
    struct buf headers; /* name, NUL, value, NUL for each */
    struct rope *rope;  /* the body, or a stream's present piece, is this and then `bytes` */
    struct buf bytes;
    size_t part, offset; /* how far it has been sent; the part after the rope's last is `bytes` */
    size_t charged;      /* to the budget, besides the rope */
    http_stream_pull *pull;
    bool stream_ended;
    bool is_large_piece;  /* counts in its loop's large_pieces */
    bool has_large_block; /* and in its large_blocks */
};

struct http_request {
    struct connection *connection;
    enum stage stage;
    enum next next;
    int64_t started_micros;

    enum http_method method;
    const char *path; /* for the log: as it was sent, without the query */
    size_t target_len;
    struct target target;
    const char *target_fault;
    struct match match;
    const char *headers[KNOWN_HEADERS];
    struct buf *joined; /* by known_header: the lists that came in several lines; NULL if none did */
    const struct user *user;
    struct body body;
    struct reply reply;

    void *state;
    void (*release_state)(void *state);
    bool is_watcher;
    bool completed; /* the library has written all of the reply */

    struct pool *pool; /* when deferred, and until it is parked */
    http_handler *step;

    struct http_wait wait; /* when parked */
    http_continuation *continuation;
    struct wait_list *parked_in;
    enum http_wake woken_by;
    bool uninterruptible;

    struct http_request *prev_queued, *next_queued; /* in a pool's queue, a loop's inbox, or the parking */
};

/* ---- A connection. Once started, it belongs to its loop's thread. ---- */

/* In the order in which they are closed to make room. */
enum phase {
    PHASE_LINGERING, /* answered early; what the client still sends is dropped, since a reset would lose the answer */
    PHASE_IDLE,
    PHASE_SILENT, /* kept from the library, to save memory, until it sends something */
    PHASE_FRESH,  /* before its first request line */
    PHASE_RECEIVING,
    PHASE_SENDING,
    PHASE_BUSY,     /* with a handler, parked or streaming: no limit */
    PHASE_ARRIVING, /* given to the library, which has not yet confirmed it */
    PHASE_CLOSING,  /* shut down by us; the library will notice */
    PHASES
};

/* Each phase has one time limit, so its queue is in order of expiry, and a request costs no timer. */
struct phase_queue {
    struct connection *first;
    size_t count;
};

struct connection {
    struct http_server *server;
    struct loop *loop;
    struct listener *listener;
    struct mhd_daemon *daemon;
    struct MHD_Connection *mhd;
    int fd;
    struct in6_addr address;
    char address_text[INET6_ADDRSTRLEN]; /* filled on demand */
    struct http_policy *policy;          /* a reference of its own, so that a request need not count one */
    struct http_tls *tls;

    enum phase phase;
    mono_ms since;
    uint64_t bytes_seen;            /* all that the socket had received when first looked at in this phase, or 0 */
    struct connection *prev, *next; /* in its phase's queue, or its loop's inbox */
    struct connection *prev_handshaking, *next_handshaking;

    bool kept_alive; /* counts against the keep-alive limit */
    bool watched;    /* is in the loop's own epoll set */
    bool handshake_suspended;
    bool client_gone;    /* noticed while suspended */
    bool may_have_input; /* that will not be read, as its request was answered early */

    struct budget_reader reader; /* while a body waits to be sent */
    struct http_request request;
};

/* ---- An event loop. Fields that are not atomic or under a lock belong to its thread. ---- */

/* Only the loop writes them. */
struct route_counters {
    _Atomic uint64_t micros, by_class[5], by_bucket[HTTP_BUCKETS + 1];
};

struct parking {
    struct wait_list *lists;    /* one for each watermark that is waited on */
    struct http_request *woken; /* whose continuations have yet to run */
    mono_ms deadlines_due;      /* no deadline needs attention before this */
};

/* A loop's libmicrohttpd daemon for one listener. */
struct mhd_daemon {
    struct MHD_Daemon *mhd;
    int fd;
    bool due;                        /* has work that its descriptor does not show */
    struct route_counters *counters; /* one for each row, and a last one for requests that matched none */
};

struct loop {
    struct http_server *server;
    struct threads thread;
    struct mhd_daemon daemons[HTTP_LISTENERS];
    int wake_fd;
    int epoll_fd; /* sockets that the library is not watching */
    struct MHD_Response *empty_response;

    mono_ms now; /* as this turn began */
    mono_ms expiry_due, line_search_due, accept_paused_until;
    struct phase_queue phases[PHASES];
    struct connection *handshaking; /* in their TLS handshake, and not suspended */
    size_t suspended;
    size_t large_pieces; /* streams that have one waiting to be sent */
    size_t large_blocks; /* replies that are copied out through one */
    struct parking parking;

    pthread_mutex_t inbox_lock; /* guards the two lists; nothing is locked under it */
    struct connection *new_connections;
    struct http_request *worked_requests;

    atomic_bool woken, must_shed;
    atomic_bool drained; /* the server is stopping, and no request is under way */
    atomic_size_t connections;
    _Atomic mono_ms turned_at;
};

/* From any thread. */
static inline void loop_wake(struct loop *loop)
{
    if (!atomic_exchange(&loop->woken, true))
        eventfd_write(loop->wake_fd, 1);
}

/* ---- The server. A field that is not atomic or under a lock is fixed before any request is served. ---- */

struct listener {
    const struct http_table *table; /* NULL: not in use */
    int fd;
    uint16_t port;
    bool is_tls;
    struct http_tls *tls; /* under the server's swap_lock */
};

/* After the public pools. One thread checks bcrypt passwords, so guessing can take no more than one core. */
enum { POOL_LOGIN = HTTP_POOL_WRITE + 1, POOLS };

struct http_server {
    struct http_limits limits; /* with the defaults filled in */
    struct budget *budget;
    struct http_cors cors;
    struct listener listeners[HTTP_LISTENERS];
    struct loop **loops;
    unsigned loop_count;
    struct pool *pools[POOLS];

    pthread_mutex_t swap_lock; /* held to replace the policy or a listener's TLS, and to take a reference to either */
    struct http_policy *_Atomic policy;

    atomic_bool stopping; /* no new connections, and no more waiting */
    atomic_bool exiting;  /* the loops end once nothing is suspended */

    atomic_size_t connections, kept_alive, watchers, body_memory;
    _Atomic uint64_t refusals[HTTP_REFUSALS], unknown_logins;
};

/* Adds one to `count`, unless that would pass `limit`. */
static inline bool count_up_to(atomic_size_t *count, size_t limit)
{
    size_t seen = *count;
    while (seen < limit)
        if (atomic_compare_exchange_weak(count, &seen, seen + 1))
            return true;
    return false;
}
