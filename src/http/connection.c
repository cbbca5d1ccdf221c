#include "connection.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <utlist.h>

#include "loop.h"
#include "muster/base/log.h"
#include "session.h"
#include "shared.h"

/* Below this, a new connection skips PHASE_SILENT and its two system calls. */
#define FRESH_CROWD 128

struct connection *connection_new(struct loop *loop, enum http_listener_id id, int fd,
                                  const union socket_address *client)
{
    struct connection *connection = malloc(sizeof *connection);
    if (connection == NULL)
        return NULL;
    *connection = (struct connection){.server = loop->server,
                                      .loop = loop,
                                      .listener = &loop->server->listeners[id],
                                      .door = &loop->doors[id],
                                      .fd = fd,
                                      .address = address_of_socket(client),
                                      .phase = PHASES,
                                      .may_have_input = true,
                                      .reader = {.drop = connection_drop_reader, .ctx = connection},
                                      .request.connection = connection};
    loop->connections++;
    loop->server->connections++;
    return connection;
}

static void lane_leave(struct connection *connection)
{
    if (connection->phase == PHASES)
        return;
    struct phase_lane *lane = &connection->loop->lanes[connection->phase];
    DL_DELETE(lane->first, connection); /* NOLINT(clang-analyzer-core.NullDereference): it is in this lane */
    lane->count--;
}

static void lane_join(struct connection *connection, enum phase phase)
{
    struct phase_lane *lane = &connection->loop->lanes[phase];
    lane_leave(connection);
    connection->phase = phase;
    connection->since = connection->loop->now;
    connection->bytes_seen = 0;
    DL_APPEND(lane->first, connection);
    lane->count++;
}

void connection_enter(struct connection *connection, enum phase phase)
{
    if (connection->phase != PHASE_CLOSING)
        lane_join(connection, phase);
}

static void connection_free(struct connection *connection)
{
    lane_leave(connection);
    if (connection->kept_alive)
        connection->server->kept_alive--;
    connection->loop->connections--;
    connection->server->connections--;
    buf_free(&connection->request.target.text);
    http_policy_unref(connection->policy);
    free(connection);
}

static void connection_unwatch(struct connection *connection)
{
    if (connection->watched)
        epoll_ctl(connection->loop->epoll_fd, EPOLL_CTL_DEL, connection->fd, NULL);
    connection->watched = false;
}

bool connection_watch(struct connection *connection, uint32_t epoll_events)
{
    struct epoll_event event = {.events = epoll_events, .data.ptr = connection};
    if (!connection->watched)
        connection->watched = epoll_ctl(connection->loop->epoll_fd, EPOLL_CTL_ADD, connection->fd, &event) == 0;
    return connection->watched;
}

void connection_discard(struct connection *connection)
{
    connection_unwatch(connection);
    close(connection->fd);
    connection_free(connection);
}

/* The library owns the socket from here, even if it fails: then the connection stays ARRIVING until it expires. */
static void give_to_library(struct connection *connection)
{
    struct sockaddr_in6 client = {.sin6_family = AF_INET6, .sin6_addr = connection->address};
    connection_unwatch(connection);
    lane_join(connection, PHASE_ARRIVING);
    connection->door->due = true;
    MHD_add_connection(connection->door->daemon, connection->fd, (struct sockaddr *)&client, sizeof client);
}

void connection_start(struct connection *connection)
{
    if (connection->loop->lanes[PHASE_FRESH].count >= FRESH_CROWD && connection_watch(connection, EPOLLIN))
        lane_join(connection, PHASE_SILENT);
    else
        give_to_library(connection);
}

/* Version 0.9.75 confirms at once, later ones on their next run. An older entry for the same descriptor has failed. */
static struct connection *connection_confirm(struct loop *loop, struct MHD_Connection *mhd)
{
    int fd = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct connection *connection = NULL, *arriving;
    DL_FOREACH(loop->lanes[PHASE_ARRIVING].first, arriving)
        if (arriving->fd == fd)
            connection = arriving;
    if (connection == NULL)
        return NULL;
    connection->mhd = mhd;
    lane_join(connection, PHASE_FRESH);
    if (connection->listener->is_tls)
        session_begin(connection);
    return connection;
}

/* Keeps the socket open past the library's close. */
static void connection_linger(struct connection *connection)
{
    connection->fd = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);
    lane_join(connection, PHASE_LINGERING);
    if (connection->fd < 0)
        connection_free(connection);
    else if (shutdown(connection->fd, SHUT_WR) != 0 || !connection_watch(connection, EPOLLIN))
        connection_discard(connection);
}

static void connection_on_closed(struct connection *connection)
{
    exchange_clear(&connection->request);
    session_end(connection);
    if (connection->may_have_input && connection->phase != PHASE_CLOSING)
        connection_linger(connection);
    else
        connection_free(connection);
}

void connection_on_change(void *ctx, struct MHD_Connection *mhd, void **slot, enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *slot = connection_confirm(ctx, mhd);
    else if (*slot != NULL)
        connection_on_closed(*slot);
}

/* The library keeps the whole pool of an idle connection resident, hence the seats. */
bool connection_keep_alive(struct connection *connection)
{
    struct http_server *server = connection->server;
    const struct http_route *route = connection->request.match.route;
    if (server->stopping)
        return false;
    if (!connection->kept_alive)
        connection->kept_alive = seat_take(&server->kept_alive, server->limits.keep_alive);
    return connection->kept_alive ||
           (connection->request.stage == STAGE_HANDLED && route != NULL && route->right == HTTP_RIGHT_PEER);
}

/* The library then finds the socket dead. Closing it resets the connection, so the kernel lets go of unsent bytes. */
static void shut_down(const struct connection *connection, bool is_sending)
{
    if (is_sending)
        setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    shutdown(connection->fd, SHUT_RDWR);
}

bool connection_drop_reader(void *ctx)
{
    static struct log_limit limit;
    const struct connection *connection = ctx;
    if (poll(&(struct pollfd){.fd = connection->fd, .events = POLLOUT}, 1, 0) != 0)
        return false; /* it waits for our loop, or has closed */
    char address[INET6_ADDRSTRLEN];
    address_format(&connection->address, address);
    log_limited(&limit, LOG_LEVEL_INFO, "closed a connection from %s: it has stopped reading, and %s is short", address,
                http_refusal_name(HTTP_REFUSAL_REPLY_MEMORY));
    shut_down(connection, true);
    return true;
}

void connection_close(struct connection *connection)
{
    if (connection->phase == PHASE_ARRIVING) {
        connection_free(connection);
    } else if (connection->phase == PHASE_LINGERING || connection->phase == PHASE_SILENT) {
        connection_discard(connection);
    } else {
        shut_down(connection, connection->phase == PHASE_SENDING);
        lane_join(connection, PHASE_CLOSING);
    }
}

void connection_suspend(struct connection *connection)
{
    MHD_suspend_connection(connection->mhd);
    connection->loop->suspended++;
}

void connection_resume(struct connection *connection)
{
    connection_unwatch(connection);
    MHD_resume_connection(connection->mhd);
    connection->loop->suspended--;
    connection->door->due = true;
}

static void drop_input(struct connection *connection)
{
    char dropped[65536];
    ssize_t len = recv(connection->fd, dropped, sizeof dropped, MSG_TRUNC);
    if (len == 0 || (len < 0 && errno != EAGAIN))
        connection_discard(connection);
}

void connection_on_event(struct connection *connection)
{
    if (connection->phase == PHASE_LINGERING) {
        drop_input(connection);
    } else if (connection->phase == PHASE_SILENT) {
        give_to_library(connection);
    } else if (connection->stalled) {
        session_continue(connection);
    } else {
        connection->client_gone = true;
        parking_on_client_gone(&connection->request);
    }
}
