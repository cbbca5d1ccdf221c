#include "muster/base/listen.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "muster/base/address.h"
#include "muster/base/text.h"

#define UNSENT_BYTES 131072

void socket_set_option(int fd, int level, int name, int value)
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

/* No SO_REUSEPORT, and for UDP no SO_REUSEADDR: with them, a second daemon would share the port unnoticed. */
static void set_stream_options(int fd)
{
    socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    /* A client is accepted together with its request, so many that connect at once take little memory. */
    socket_set_option(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, 1);
    /* Otherwise the kernel takes up to 4 MiB for each reader that stalls, and hides the progress of a slow one. */
    socket_set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_BYTES);
}

/* After -1, errno tells why. */
static int open_socket(union socket_address address, uint16_t *port, int type)
{
    int fd = socket(address.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    socket_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (type == SOCK_STREAM)
        set_stream_options(fd);

    socklen_t len = sizeof address;
    address.v4.sin_port = htons(*port); /* at the same place in both families */
    if (bind(fd, &address.any, len) != 0 || (type == SOCK_STREAM && listen(fd, INT_MAX) != 0) ||
        getsockname(fd, &address.any, &len) != 0) {
        int cause = errno;
        close(fd);
        errno = cause;
        return -1;
    }
    *port = ntohs(address.v4.sin_port);
    return fd;
}

enum err listen_on(const char *host, uint16_t *port, int type, int *fd, struct errmsg *why)
{
    const char *kind = type == SOCK_STREAM ? "port" : "UDP port";
    if (text_is_empty(host)) {
        *fd = open_socket((union socket_address){.v6.sin6_family = AF_INET6}, port, type);
        if (*fd < 0 && errno == EAFNOSUPPORT)
            *fd = open_socket((union socket_address){.v4.sin_family = AF_INET}, port, type);
        return *fd >= 0 ? ERR_OK : err_errno(why, "cannot listen on %s %u", kind, *port);
    }
    union socket_address address = {0};
    enum err rc = resolve(host, &address, why);
    *fd = rc == ERR_OK ? open_socket(address, port, type) : -1;
    return rc != ERR_OK || *fd >= 0 ? rc : err_errno(why, "cannot listen on %s %s %u", host, kind, *port);
}
