/* DNS over TCP (RFC 7766): each message follows its length, and a connection carries many. A connection gets one
 * answer a turn, and is not read while a reply waits for it. */
#include "listener.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "muster/base/listen.h"

#define PREFIX NS_INT16SZ
#define TICK SECONDS(1)

struct tcp_client {
    int fd;
    struct in6_addr address;
    mono_ms asked_at;    /* when it connected, or last finished a query */
    struct blob *unsent; /* the end of a reply; or NULL */
    size_t sent, received;
    uint8_t query[PREFIX + DNS_MAX_QUERY];
};

struct tcp_loop {
    struct dns_listener *listener;
    mono_ms now, accept_from;
    size_t count;
    struct tcp_client clients[DNS_MAX_CONNECTIONS];
    uint8_t reply[PREFIX + DNS_MAX_TCP_REPLY];
};

/* ---- One connection. False means that it is to be closed ---- */

/* -1 after an error. */
static ssize_t send_some(int fd, const void *bytes, size_t len)
{
    ssize_t sent = send(fd, bytes, len, MSG_NOSIGNAL);
    return sent < 0 && errno == EAGAIN ? 0 : sent;
}

static bool send_rest(struct tcp_client *client)
{
    ssize_t sent = send_some(client->fd, client->unsent->data + client->sent, client->unsent->len - client->sent);
    if (sent >= 0 && (client->sent += (size_t)sent) == client->unsent->len) {
        blob_unref(client->unsent);
        client->unsent = NULL;
    }
    return sent >= 0;
}

static bool answer_query(struct tcp_loop *loop, struct tcp_client *client)
{
    struct dns_responder *responder = &loop->listener->responder;
    struct dns_request request = {client->query + PREFIX, client->received - PREFIX, client->address, loop->now};
    size_t len = dns_respond(responder, &request, loop->reply + PREFIX);
    client->received = client->sent = 0;
    client->asked_at = loop->now;
    dns_put16(loop->reply, (unsigned)len);
    ssize_t sent = len > 0 ? send_some(client->fd, loop->reply, PREFIX + len) : -1;
    if (sent < 0 || (size_t)sent == PREFIX + len)
        return sent >= 0;
    if ((client->unsent = blob_new(loop->reply + sent, PREFIX + len - (size_t)sent)) != NULL)
        blob_charge(client->unsent, responder->options->budget);
    return client->unsent != NULL;
}

/* Reads no further than the query's end, so that poll tells of the next one. */
static bool read_query(struct tcp_loop *loop, struct tcp_client *client)
{
    for (;;) {
        size_t wanted = PREFIX + (client->received >= PREFIX ? ns_get16(client->query) : 0);
        if (client->received == wanted)
            return answer_query(loop, client);
        if (wanted > sizeof client->query) {
            loop->listener->responder.queries[DNS_IGNORED]++;
            return false;
        }
        ssize_t got = recv(client->fd, client->query + client->received, wanted - client->received, 0);
        if (got <= 0)
            return got < 0 && errno == EAGAIN;
        client->received += (size_t)got;
    }
}

/* ---- The loop ---- */

/* The last client takes its place. */
static void close_client(struct tcp_loop *loop, struct tcp_client *client)
{
    blob_unref(client->unsent);
    close(client->fd);
    *client = loop->clients[--loop->count];
    loop->listener->connections = loop->count;
}

static struct tcp_client *longest_idle(struct tcp_loop *loop)
{
    struct tcp_client *idle = loop->clients;
    for (struct tcp_client *client = idle; client < loop->clients + loop->count; client++)
        if (client->asked_at < idle->asked_at)
            idle = client;
    return idle;
}

static void accept_client(struct tcp_loop *loop)
{
    struct dns_listener *listener = loop->listener;
    union socket_address peer = {0};
    int fd = accept4(listener->fd, &peer.any, &(socklen_t){sizeof peer}, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        /* The listener stays readable, so trying again at once would spin. */
        if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)
            loop->accept_from = loop->now + TICK;
        return;
    }
    struct in6_addr address = address_of_socket(&peer);
    if (!dns_responder_admits(&listener->responder, &address)) {
        listener->responder.queries[DNS_REFUSED]++;
        close(fd);
        return;
    }
    if (loop->count == DNS_MAX_CONNECTIONS)
        close_client(loop, longest_idle(loop));
    loop->clients[loop->count++] = (struct tcp_client){.fd = fd, .address = address, .asked_at = loop->now};
    listener->connections = loop->count;
}

static void take_turn(struct tcp_loop *loop)
{
    struct pollfd polled[DNS_MAX_CONNECTIONS + 1];
    size_t count = loop->count;
    bool accepting = loop->now >= loop->accept_from;
    for (size_t i = 0; i < count; i++)
        polled[i] = (struct pollfd){loop->clients[i].fd, .events = loop->clients[i].unsent != NULL ? POLLOUT : POLLIN};
    polled[count] = (struct pollfd){loop->listener->fd, .events = accepting ? POLLIN : 0};
    poll(polled, count + 1, count > 0 || !accepting ? (int)TICK : -1);
    loop->now = clock_now().mono;

    for (size_t i = count; i-- > 0;) {
        struct tcp_client *client = &loop->clients[i];
        bool alive = polled[i].revents == 0 || (client->unsent != NULL ? send_rest(client) : read_query(loop, client));
        if (!alive || loop->now - client->asked_at >= DNS_IDLE_TIME)
            close_client(loop, client);
    }
    if (polled[count].revents != 0)
        accept_client(loop);
}

static void *serve(void *ctx)
{
    struct tcp_loop *loop = ctx;
    while (!loop->listener->stopping)
        take_turn(loop);
    while (loop->count > 0)
        close_client(loop, loop->clients);
    free(loop);
    return NULL;
}

bool dns_tcp_start(struct dns_listener *listener)
{
    socket_set_option(listener->fd, IPPROTO_TCP, TCP_NODELAY, 1); /* connections inherit it */
    struct tcp_loop *loop = calloc(1, sizeof *loop);
    if (loop == NULL)
        return false;
    loop->listener = listener;
    if (threads_start(&listener->thread, "dns-tcp", 1, serve, loop))
        return true;
    free(loop);
    return false;
}
