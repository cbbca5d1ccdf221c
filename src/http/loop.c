#include "loop.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

#include "connection.h"
#include "exchange.h"
#include "muster/base/log.h"
#include "muster/base/text.h"
#include "tls.h"
#include "wait.h"

#define TICK 250
#define ACCEPT_BATCH 64
#define ACCEPT_PAUSE 10

/* A connection's pool holds the head, the library's index of its headers, and the reply's head. */
#define POOL_HEADROOM 4096

/* The daemons come first: poll joins no further wait queue once it has found something ready. */
enum { POLL_DAEMONS = 0, POLL_LISTENERS = HTTP_LISTENERS, POLL_WAKE = 2 * HTTP_LISTENERS, POLL_WATCHED, POLLED };

/* ---- Accepting, which the first loop does for all ---- */

static void post_connection(struct loop *loop, struct connection *connection)
{
    pthread_mutex_lock(&loop->inbox_lock);
    DL_APPEND(loop->new_connections, connection);
    pthread_mutex_unlock(&loop->inbox_lock);
    loop_wake(loop);
}

static struct loop *least_loaded(const struct http_server *server)
{
    struct loop *best = server->loops[0];
    for (unsigned i = 1; i < server->loop_count; i++)
        if (server->loops[i]->connections < best->connections)
            best = server->loops[i];
    return best;
}

static void hand_over(struct http_server *server, enum http_listener_id id, int fd, const union socket_address *client)
{
    struct loop *loop = least_loaded(server);
    struct connection *connection = connection_new(loop, id, fd, client);
    if (connection == NULL)
        close(fd);
    else if (loop == server->loops[0])
        connection_start(connection);
    else
        post_connection(loop, connection);
}

static bool ask_for_room(struct http_server *server, const char *cause)
{
    static struct log_limit limit;
    log_limited(&limit, LOG_LEVEL_WARN, "new clients wait while idle connections are closed: %zu are open, and %s",
                (size_t)server->connections, cause);
    for (unsigned i = 0; i < server->loop_count; i++) {
        server->loops[i]->must_shed = true;
        loop_wake(server->loops[i]);
    }
    return false;
}

/* Gives a batch of waiting clients to the loops that have the fewest. False means that there is no room for more: the
 * loops have been asked to make some, and the caller should pause. */
static bool listener_accept(struct http_server *server, enum http_listener_id id)
{
    if (server->connections >= server->limits.connections)
        return ask_for_room(server, "that is the connections limit");
    for (int i = 0; i < ACCEPT_BATCH && server->connections < server->limits.connections; i++) {
        union socket_address client = {0};
        int fd =
            accept4(server->listeners[id].fd, &client.any, &(socklen_t){sizeof client}, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0)
            hand_over(server, id, fd, &client);
        else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
            return ask_for_room(server, "there is no descriptor or memory for another");
        else
            break;
    }
    return true;
}

/* ---- A turn of the loop ---- */

static void read_inbox(struct loop *loop)
{
    eventfd_read(loop->wake_fd, &(eventfd_t){0});
    loop->woken = false;

    pthread_mutex_lock(&loop->inbox_lock);
    struct connection *connections = loop->new_connections, *connection, *next_connection;
    struct http_request *requests = loop->worked_requests, *request, *next_request;
    loop->new_connections = NULL;
    loop->worked_requests = NULL;
    pthread_mutex_unlock(&loop->inbox_lock);

    DL_FOREACH_SAFE(connections, connection, next_connection)
        connection_start(connection);
    DL_FOREACH_SAFE2(requests, request, next_request, next_queued)
        request_proceed(request);
    if (atomic_exchange(&loop->must_shed, false))
        connections_shed(loop);
}

static void on_watched_event(struct connection *connection)
{
    if (connection->phase == PHASE_LINGERING) {
        connection_drop_input(connection);
    } else if (connection->phase == PHASE_SILENT) {
        connection_give_to_library(connection);
    } else if (connection->handshake_suspended) {
        session_continue(connection);
    } else {
        connection->client_gone = true;
        parking_on_client_gone(&connection->request);
    }
}

static void read_watched(struct loop *loop)
{
    struct epoll_event events[128];
    int count = epoll_wait(loop->epoll_fd, events, COUNT_OF(events), 0);
    for (int i = 0; i < count; i++)
        on_watched_event(events[i].data.ptr);
}

static mono_ms sleep_time(struct loop *loop)
{
    mono_ms until = MIN(loop->expiry_due, parking_due(loop));
    if (loop->accept_paused_until > loop->now)
        until = MIN(until, loop->accept_paused_until);
    for (struct mhd_daemon *daemon = loop->daemons; daemon < loop->daemons + HTTP_LISTENERS; daemon++) {
        MHD_UNSIGNED_LONG_LONG wait;
        daemon->due |= daemon->mhd != NULL && MHD_get_timeout(daemon->mhd, &wait) == MHD_YES && wait == 0;
        if (daemon->due)
            until = 0;
    }
    return MAX(until - loop->now, 0);
}

static void wait_for_work(struct loop *loop, struct pollfd polled[POLLED])
{
    const struct http_server *server = loop->server;
    bool accepts = loop == server->loops[0] && loop->now >= loop->accept_paused_until && !server->stopping;
    for (size_t id = 0; id < HTTP_LISTENERS; id++) {
        bool in_use = loop->daemons[id].mhd != NULL;
        polled[POLL_DAEMONS + id] = (struct pollfd){.fd = in_use ? loop->daemons[id].fd : -1, POLLIN};
        polled[POLL_LISTENERS + id] = (struct pollfd){.fd = in_use && accepts ? server->listeners[id].fd : -1, POLLIN};
    }
    polled[POLL_WAKE] = (struct pollfd){.fd = loop->wake_fd, POLLIN};
    polled[POLL_WATCHED] = (struct pollfd){.fd = loop->epoll_fd, POLLIN};
    poll(polled, POLLED, (int)sleep_time(loop));
    loop->now = clock_micros() / 1000;
    atomic_store_explicit(&loop->turned_at, loop->now, memory_order_relaxed);
}

static void run_daemon(struct loop *loop, enum http_listener_id id, const struct pollfd polled[POLLED])
{
    struct mhd_daemon *daemon = &loop->daemons[id];
    if (polled[POLL_LISTENERS + id].revents != 0 && !listener_accept(loop->server, id))
        loop->accept_paused_until = loop->now + ACCEPT_PAUSE;
    if (daemon->due || polled[POLL_DAEMONS + id].revents != 0) {
        daemon->due = false;
        MHD_run(daemon->mhd);
    }
}

static void turn(struct loop *loop)
{
    struct pollfd polled[POLLED];
    wait_for_work(loop, polled);
    if (polled[POLL_WAKE].revents != 0)
        read_inbox(loop);
    if (polled[POLL_WATCHED].revents != 0)
        read_watched(loop);
    for (enum http_listener_id id = 0; id < HTTP_LISTENERS; id++)
        run_daemon(loop, id, polled);
    sessions_settle(loop);
    parking_turn(loop);
    if (loop->now >= loop->expiry_due) {
        connections_close_overdue(loop);
        loop->expiry_due = loop->now + TICK;
    }
    if (loop->server->stopping)
        loop->drained =
            loop->phases[PHASE_RECEIVING].count + loop->phases[PHASE_BUSY].count + loop->phases[PHASE_SENDING].count ==
            0;
}

static void *run(void *ctx)
{
    struct loop *loop = ctx;
    /* Stopping a daemon that has a suspended connection aborts the process. */
    while (!loop->server->exiting || loop->suspended > 0)
        turn(loop);
    return NULL;
}

/* ---- Starting and stopping ---- */

/* The library would turn %2F into a slash before we could split the path. */
static size_t keep_escapes(void *unused, struct MHD_Connection *mhd, char *text)
{
    (void)unused, (void)mhd;
    return strlen(text);
}

static bool daemon_open(struct mhd_daemon *daemon, struct loop *loop, const struct listener *listener)
{
    const struct http_limits *limits = &loop->server->limits;
    unsigned flags = MHD_USE_EPOLL | MHD_USE_TURBO | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME;
    unsigned silence_seconds = (unsigned)(MAX(limits->idle_time, limits->request_time) / 1000 + 1);
    /* clang-format off */
    daemon->mhd = MHD_start_daemon(flags | (listener->is_tls ? MHD_USE_TLS : 0), 0, NULL, NULL,
        exchange_on_progress, NULL,
        MHD_OPTION_URI_LOG_CALLBACK, exchange_on_target, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_on_end, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, exchange_on_connection, loop,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT_MAX,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, limits->request_head + POOL_HEADROOM,
        MHD_OPTION_CONNECTION_TIMEOUT, silence_seconds,
        MHD_OPTION_ARRAY, session_daemon_options(listener->is_tls),
        MHD_OPTION_END);
    /* clang-format on */
    if (daemon->mhd == NULL)
        return false;
    daemon->fd = MHD_get_daemon_info(daemon->mhd, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    daemon->counters = calloc(listener->table->route_count + 1, sizeof *daemon->counters);
    return daemon->counters != NULL;
}

struct loop *loop_new(struct http_server *server)
{
    struct loop *loop = calloc(1, sizeof *loop);
    if (loop == NULL)
        return NULL;
    loop->server = server;
    loop->turned_at = loop->now = clock_micros() / 1000;
    pthread_mutex_init(&loop->inbox_lock, NULL);
    loop->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    loop->empty_response = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    bool made = loop->wake_fd >= 0 && loop->epoll_fd >= 0 && loop->empty_response != NULL;
    for (size_t id = 0; made && id < HTTP_LISTENERS; id++)
        made = server->listeners[id].table == NULL || daemon_open(&loop->daemons[id], loop, &server->listeners[id]);
    if (made)
        return loop;
    loop_free(loop);
    return NULL;
}

bool loop_start(struct loop *loop)
{
    return threads_start(&loop->thread, "http-loop", 1, run, loop);
}

void loop_join(struct loop *loop)
{
    loop_wake(loop);
    threads_join(&loop->thread);
}

void loop_free(struct loop *loop)
{
    for (struct mhd_daemon *daemon = loop->daemons; daemon < loop->daemons + HTTP_LISTENERS; daemon++) {
        if (daemon->mhd != NULL)
            MHD_stop_daemon(daemon->mhd);
        free(daemon->counters);
    }
    struct connection *connection, *next;
    DL_FOREACH_SAFE(loop->new_connections, connection, next)
        connection_discard(connection);
    for (enum phase phase = 0; phase < PHASES; phase++)
        DL_FOREACH_SAFE(loop->phases[phase].first, connection, next)
            connection_close(connection);
    if (loop->empty_response != NULL)
        MHD_destroy_response(loop->empty_response);
    close(loop->wake_fd);
    close(loop->epoll_fd);
    pthread_mutex_destroy(&loop->inbox_lock);
    free(loop);
}
