#include "connection.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <utlist.h>

#include "muster/base/log.h"

/* With fewer fresh connections than this, a new one skips PHASE_SILENT and its two system calls. */
#define MANY_FRESH 128

/* The library then finds the socket dead. Closing it resets the connection, so the kernel lets go of unsent bytes. */
static void shut_down(const struct connection *connection, bool is_sending)
{
    if (is_sending)
        setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    shutdown(connection->fd, SHUT_RDWR);
}

/* For the budget, on any thread. */
static bool drop_reader(void *ctx)
{
    static struct log_limit limit;
    const struct connection *connection = ctx;
    if (poll(&(struct pollfd){.fd = connection->fd, .events = POLLOUT}, 1, 0) != 0)
        return false; /* the socket has room, so the delay is ours; or it has closed */
    char address[INET6_ADDRSTRLEN];
    address_format(&connection->address, address);
    log_limited(&limit, LOG_LEVEL_INFO, "closed a connection from %s: it has stopped reading, and %s is short", address,
                http_refusal_name(HTTP_REFUSAL_REPLY_MEMORY));
    shut_down(connection, true);
    return true;
}

struct connection *connection_new(struct loop *loop, enum http_listener_id id, int fd,
                                  const union socket_address *client)
{
    struct connection *connection = malloc(sizeof *connection);
    if (connection == NULL)
        return NULL;
    *connection = (struct connection){.server = loop->server,
                                      .loop = loop,
                                      .listener = &loop->server->listeners[id],
                                      .daemon = &loop->daemons[id],
                                      .fd = fd,
                                      .address = address_of_socket(client),
                                      .phase = PHASES,
                                      .may_have_input = true,
                                      .reader = {.drop = drop_reader, .ctx = connection},
                                      .request.connection = connection};
    loop->connections++;
    loop->server->connections++;
    return connection;
}

static void phase_leave(struct connection *connection)
{
    if (connection->phase == PHASES)
        return;
    struct phase_queue *queue = &connection->loop->phases[connection->phase];
    DL_DELETE(queue->first, connection); /* NOLINT(clang-analyzer-core.NullDereference): it is in this queue */
    queue->count--;
}

static void phase_join(struct connection *connection, enum phase phase)
{
    struct phase_queue *queue = &connection->loop->phases[phase];
    phase_leave(connection);
    connection->phase = phase;
    connection->since = connection->loop->now;
    connection->bytes_seen = 0;
    DL_APPEND(queue->first, connection);
    queue->count++;
}

void connection_enter(struct connection *connection, enum phase phase)
{
    if (connection->phase != PHASE_CLOSING)
        phase_join(connection, phase);
}

static void connection_free(struct connection *connection)
{
    phase_leave(connection);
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
void connection_give_to_library(struct connection *connection)
{
    struct sockaddr_in6 client = {.sin6_family = AF_INET6, .sin6_addr = connection->address};
    connection_unwatch(connection);
    phase_join(connection, PHASE_ARRIVING);
    connection->daemon->due = true;
    MHD_add_connection(connection->daemon->mhd, connection->fd, (struct sockaddr *)&client, sizeof client);
}

void connection_start(struct connection *connection)
{
    if (connection->loop->phases[PHASE_FRESH].count >= MANY_FRESH && connection_watch(connection, EPOLLIN))
        phase_join(connection, PHASE_SILENT);
    else
        connection_give_to_library(connection);
}

/* Version 0.9.75 confirms at once, later ones on their next run. An older one with this descriptor has failed. */
struct connection *connection_confirm(struct loop *loop, struct MHD_Connection *mhd)
{
    int fd = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct connection *connection = NULL, *arriving;
    DL_FOREACH(loop->phases[PHASE_ARRIVING].first, arriving)
        if (arriving->fd == fd)
            connection = arriving;
    if (connection == NULL)
        return NULL;
    connection->mhd = mhd;
    phase_join(connection, PHASE_FRESH);
    return connection;
}

/* Keeps the socket open past the library's close. */
static void connection_linger(struct connection *connection)
{
    connection->fd = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);
    phase_join(connection, PHASE_LINGERING);
    if (connection->fd < 0)
        connection_free(connection);
    else if (shutdown(connection->fd, SHUT_WR) != 0 || !connection_watch(connection, EPOLLIN))
        connection_discard(connection);
}

void connection_on_closed(struct connection *connection)
{
    if (connection->may_have_input && connection->phase != PHASE_CLOSING)
        connection_linger(connection);
    else
        connection_free(connection);
}

/* The library keeps all the memory of an idle connection resident, so their number is limited. */
bool connection_keep_alive(struct connection *connection)
{
    struct http_server *server = connection->server;
    const struct http_route *route = connection->request.match.route;
    if (server->stopping)
        return false;
    if (!connection->kept_alive)
        connection->kept_alive = count_up_to(&server->kept_alive, server->limits.keep_alive);
    return connection->kept_alive ||
           (connection->request.stage == STAGE_HANDLED && route != NULL && route->right == HTTP_RIGHT_PEER);
}

void connection_close(struct connection *connection)
{
    if (connection->phase == PHASE_ARRIVING) {
        connection_free(connection);
    } else if (connection->phase == PHASE_LINGERING || connection->phase == PHASE_SILENT) {
        connection_discard(connection);
    } else {
        shut_down(connection, connection->phase == PHASE_SENDING);
        phase_join(connection, PHASE_CLOSING);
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
    connection->daemon->due = true;
}

void connection_drop_input(struct connection *connection)
{
    char dropped[65536];
    ssize_t len = recv(connection->fd, dropped, sizeof dropped, MSG_TRUNC);
    if (len == 0 || (len < 0 && errno != EAGAIN))
        connection_discard(connection);
}

/* ---- Time limits. The library's own measures only silence, so a client that trickles its bytes escapes it. ---- */

#define LINGER_TIME SECONDS(5)
#define ARRIVAL_TIME SECONDS(5)
#define SEND_TIME_FACTOR 10
#define LINE_SEARCHES 15 /* in each request time */

/* A request that is younger than this is not slow, and is never closed to make room. */
#define SLOW_AFTER SECONDS(1)

static mono_ms phase_time_limit(const struct http_limits *limits, enum phase phase)
{
    switch (phase) {
    case PHASE_LINGERING:
        return LINGER_TIME;
    case PHASE_IDLE:
        return limits->idle_time;
    case PHASE_SILENT:
    case PHASE_FRESH:
    case PHASE_RECEIVING:
        return limits->request_time;
    case PHASE_SENDING:
        return limits->request_time * SEND_TIME_FACTOR;
    case PHASE_ARRIVING:
        return ARRIVAL_TIME;
    default:
        return MONO_NEVER;
    }
}

static void close_at_limit(struct connection *connection, enum http_refusal refusal)
{
    static struct log_limit limit;
    char address[INET6_ADDRSTRLEN];
    address_format(&connection->address, address);
    log_limited(&limit, LOG_LEVEL_INFO, "closed a connection from %s: over the %s limit", address,
                http_refusal_name(refusal));
    connection->server->refusals[refusal]++;
    connection_close(connection);
}

static bool has_received_more(struct connection *connection)
{
    struct tcp_info info = {0};
    getsockopt(connection->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    if (connection->bytes_seen == 0)
        connection->bytes_seen = info.tcpi_bytes_received;
    return info.tcpi_bytes_received > connection->bytes_seen;
}

/* The library tells of a request only once its first line is whole. Asking the kernel now and then starts the time of
 * one whose line trickles, and costs other requests nothing. Before a first request over TLS, bytes are the handshake.
 */
static void find_slow_lines(struct loop *loop, enum phase phase)
{
    struct connection *connection, *next;
    DL_FOREACH_SAFE(loop->phases[phase].first, connection, next)
        if ((phase == PHASE_IDLE || !connection->listener->is_tls) && has_received_more(connection))
            connection_enter(connection, PHASE_RECEIVING);
}

void connections_close_overdue(struct loop *loop)
{
    if (loop->now >= loop->line_search_due) {
        find_slow_lines(loop, PHASE_IDLE);
        find_slow_lines(loop, PHASE_FRESH);
        loop->line_search_due = loop->now + loop->server->limits.request_time / LINE_SEARCHES;
    }
    for (enum phase phase = 0; phase < PHASES; phase++) {
        mono_ms limit = phase_time_limit(&loop->server->limits, phase);
        struct connection *oldest, *next;
        DL_FOREACH_SAFE(loop->phases[phase].first, oldest, next) {
            if (loop->now - oldest->since < limit)
                break;
            if (phase >= PHASE_SILENT && phase <= PHASE_SENDING)
                close_at_limit(oldest, HTTP_REFUSAL_REQUEST_TIME);
            else
                connection_close(oldest);
        }
    }
}

void connections_shed(struct loop *loop)
{
    size_t wanted = 1 + loop->connections / 64;
    for (enum phase phase = 0; phase <= PHASE_SENDING; phase++) {
        mono_ms age = phase <= PHASE_IDLE ? 0 : SLOW_AFTER;
        struct connection *oldest, *next;
        DL_FOREACH_SAFE(loop->phases[phase].first, oldest, next) {
            if (wanted == 0 || loop->now - oldest->since < age)
                break;
            close_at_limit(oldest, HTTP_REFUSAL_CONNECTIONS);
            wanted--;
        }
    }
}
