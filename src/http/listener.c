#include "listener.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "address.h"
#include "connection.h"
#include "loop.h"
#include "muster/base/log.h"
#include "muster/base/text.h"
#include "session.h"
#include "shared.h"

#define ACCEPT_BATCH 64
#define UNSENT_BYTES 131072

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* A name with addresses of both kinds means its IPv4 one, as in Java. */
static enum err resolve(const char *host, union socket_address *address, struct errmsg *why)
{
    struct addrinfo *found;
    int result = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (result != 0)
        return err_set(why, ERR_INVALID, "cannot listen on %s: %s", host, gai_strerror(result));
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next != NULL)
        chosen = chosen->ai_next;
    memcpy(address, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return ERR_OK;
}

/* No SO_REUSEPORT: with it, a second daemon would share the port unnoticed. On failure errno tells why. */
static bool bind_and_listen(struct listener *listener, union socket_address address, uint16_t port)
{
    int fd = listener->fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    /* A client is accepted together with its request, so a crowd that connects at once holds few pools at a time. */
    set_option(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, 1);

    /* Otherwise the kernel takes up to 4 MiB for each reader that stalls, and hides the progress of a slow one. */
    set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_BYTES);

    socklen_t len = sizeof address;
    address.v4.sin_port = htons(port); /* at the same place in both families */
    if (bind(fd, &address.any, len) != 0 || listen(fd, INT_MAX) != 0 || getsockname(fd, &address.any, &len) != 0)
        return false;
    listener->port = ntohs(address.v4.sin_port);
    return true;
}

static enum err listen_everywhere(struct listener *listener, uint16_t port, struct errmsg *why)
{
    if (bind_and_listen(listener, (union socket_address){.v6.sin6_family = AF_INET6}, port))
        return ERR_OK;
    if (errno == EAFNOSUPPORT && bind_and_listen(listener, (union socket_address){.v4.sin_family = AF_INET}, port))
        return ERR_OK;
    return err_errno(why, "cannot listen on port %u", port);
}

enum err listener_open(struct listener *listener, const struct http_listener_options *options, struct errmsg *why)
{
    if (options->table == NULL)
        return ERR_OK;
    *listener = (struct listener){.table = options->table, .fd = -1, .is_tls = options->tls != NULL};
    if (listener->is_tls)
        listener->tls = tls_ref(options->tls);
    if (text_is_empty(options->address))
        return listen_everywhere(listener, options->port, why);

    union socket_address address = {0};
    enum err err = resolve(options->address, &address, why);
    if (err == ERR_OK && !bind_and_listen(listener, address, options->port))
        return err_errno(why, "cannot listen on %s port %u", options->address, options->port);
    return err;
}

void listener_close(struct listener *listener)
{
    if (listener->table != NULL && listener->fd >= 0)
        close(listener->fd);
    http_tls_unref(listener->tls);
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
        loop_post_connection(loop, connection);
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

bool listener_accept(struct http_server *server, enum http_listener_id id)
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
