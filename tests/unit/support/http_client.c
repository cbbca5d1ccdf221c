#include "http_client.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

#include "check.h"

static struct answer last;

int client_connect_from(const char *from, uint16_t port)
{
    struct addrinfo *source;
    require(getaddrinfo(from, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &source) == 0);
    int family = source->ai_family, fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(fd >= 0 && bind(fd, source->ai_addr, source->ai_addrlen) == 0);
    freeaddrinfo(source);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 20}, sizeof(struct timeval));

    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
    if ((family == AF_INET ? connect(fd, (void *)&v4, sizeof v4) : connect(fd, (void *)&v6, sizeof v6)) == 0)
        return fd;
    close(fd);
    return -1;
}

int client_connect(uint16_t port)
{
    int fd = client_connect_from("127.0.0.1", port);
    require(fd >= 0);
    return fd;
}

void client_send_bytes(int fd, const void *bytes, size_t len)
{
    assert_int_equal(send(fd, bytes, len, MSG_NOSIGNAL), len);
}

void client_send(int fd, const char *text)
{
    client_send_bytes(fd, text, strlen(text));
}

/* Takes no byte past `end`, which leaves a pipelined answer in the socket. False if the server closed first. */
static bool read_through(int fd, const char *end, struct buf *out)
{
    buf_clear(out);
    while (out->len < strlen(end) || strcmp(out->data + out->len - strlen(end), end) != 0) {
        char c;
        ssize_t len = recv(fd, &c, 1, 0);
        require(len >= 0 || errno == ECONNRESET);
        if (len <= 0)
            return false;
        buf_add_char(out, c);
    }
    return true;
}

static void read_exactly(int fd, size_t len, struct buf *out)
{
    buf_clear(out);
    require(buf_reserve(out, len));
    while (out->len < len) {
        ssize_t got = recv(fd, out->data + out->len, len - out->len, 0);
        require(got > 0);
        out->len += (size_t)got;
    }
    out->data[len] = '\0';
}

const struct answer *client_read_head(int fd)
{
    last.status = read_through(fd, "\r\n\r\n", &last.head) ? atoi(last.head.data + strlen("HTTP/1.1 ")) : 0;
    read_exactly(fd, 0, &last.body);
    return &last;
}

const struct answer *client_read(int fd)
{
    const char *length = strstr(buf_text(&client_read_head(fd)->head), "Content-Length:");
    if (length != NULL && last.status != 304)
        read_exactly(fd, strtoul(strchr(length, ':') + 1, NULL, 10), &last.body);
    return &last;
}

const char *client_read_chunk(int fd)
{
    require(read_through(fd, "\r\n", &last.body));
    size_t len = strtoul(last.body.data, NULL, 16);
    read_exactly(fd, len + 2, &last.body);
    last.body.data[len] = '\0';
    return last.body.data;
}

void client_request(int fd, const char *line, const char *headers)
{
    struct buf request = {0};
    buf_printf(&request, "%s HTTP/1.1\r\nHost: registry.test\r\n%s\r\n", line, headers);
    client_send(fd, request.data);
    buf_free(&request);
}

const struct answer *client_ask(int fd, const char *line, const char *headers)
{
    client_request(fd, line, headers);
    return client_read(fd);
}

bool client_has_input(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

bool client_sees_close(int fd)
{
    ssize_t len;
    do
        len = recv(fd, NULL, 1 << 20, MSG_TRUNC);
    while (len > 0);
    return len == 0 || errno == ECONNRESET;
}

bool answer_has_header(const struct answer *answer, const char *line)
{
    const char *found = strstr(buf_text(&answer->head), line);
    return found != NULL && found[-1] == '\n' && found[strlen(line)] == '\r';
}
