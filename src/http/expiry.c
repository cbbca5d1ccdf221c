/* Decides which connections to close. The library's own time-out measures only silence, which a client that trickles
 * its bytes never shows. */
#include <linux/tcp.h>
#include <utlist.h>

#include "connection.h"
#include "loop.h"
#include "muster/base/log.h"
#include "shared.h"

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

static struct connection *oldest_over(const struct loop *loop, enum phase phase, mono_ms age)
{
    struct connection *oldest = loop->lanes[phase].first;
    return oldest != NULL && loop->now - oldest->since >= age ? oldest : NULL;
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
    DL_FOREACH_SAFE(loop->lanes[phase].first, connection, next)
        if ((phase == PHASE_IDLE || !connection->listener->is_tls) && has_received_more(connection))
            connection_enter(connection, PHASE_RECEIVING);
}

void expiry_close_overdue(struct loop *loop)
{
    if (loop->now >= loop->line_search_due) {
        find_slow_lines(loop, PHASE_IDLE);
        find_slow_lines(loop, PHASE_FRESH);
        loop->line_search_due = loop->now + loop->server->limits.request_time / LINE_SEARCHES;
    }
    for (enum phase phase = 0; phase < PHASES; phase++) {
        mono_ms limit = phase_time_limit(&loop->server->limits, phase);
        for (struct connection *overdue; (overdue = oldest_over(loop, phase, limit)) != NULL;)
            if (phase >= PHASE_SILENT && phase <= PHASE_SENDING)
                close_at_limit(overdue, HTTP_REFUSAL_REQUEST_TIME);
            else
                connection_close(overdue);
    }
}

void expiry_shed(struct loop *loop)
{
    size_t wanted = 1 + loop->connections / 64;
    for (enum phase phase = 0; phase <= PHASE_SENDING; phase++) {
        mono_ms age = phase <= PHASE_IDLE ? 0 : SLOW_AFTER;
        for (struct connection *victim; wanted > 0 && (victim = oldest_over(loop, phase, age)) != NULL; wanted--)
            close_at_limit(victim, HTTP_REFUSAL_CONNECTIONS);
    }
}
