#include "probe_socket.h"

#include <errno.h>
#include <fnmatch.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "muster/base/version.h"

#define READ_SIZE 16384 /* a whole TLS record */
#define MAX_STEPS 64
#define MAX_HANDSHAKE 32768

/* ---- Certificates ---- */

enum err prober_tls_load(const struct credential_files *files, struct prober_tls **tls, struct errmsg *why)
{
    struct credentials *credentials;
    enum err rc = credentials_load(files, &credentials, why);
    if (rc != ERR_OK)
        return rc;
    if ((*tls = calloc(1, sizeof **tls)) == NULL) {
        rc = err_nomem(why);
    } else {
        (*tls)->needs_system_trust = credentials_pem(credentials, CREDENTIAL_TRUST) == NULL;
        rc = credentials_for_gnutls(credentials, &(*tls)->certificates, why);
    }
    credentials_free(credentials);
    return rc;
}

void prober_tls_free(struct prober_tls *tls)
{
    if (tls != NULL && tls->certificates != NULL)
        gnutls_certificate_free_credentials(tls->certificates);
    free(tls);
}

/* ---- Reading and writing ---- */

#define WOULD_BLOCK (-1)

/* 0 at the end, and after any error. */
static ssize_t receive(struct probe_socket *socket, char bytes[READ_SIZE])
{
    if (socket->session == NULL) {
        ssize_t len = recv(socket->fd, bytes, READ_SIZE, 0);
        return len >= 0 ? len : errno == EAGAIN ? WOULD_BLOCK : 0;
    }
    ssize_t len = gnutls_record_recv(socket->session, bytes, READ_SIZE);
    return len >= 0 ? len : gnutls_error_is_fatal((int)len) ? 0 : WOULD_BLOCK;
}

static enum socket_state fail(struct probe_result *result, enum probe_outcome outcome)
{
    *result = (struct probe_result){.outcome = outcome};
    return SOCKET_SPENT;
}

static enum socket_state fail_to_connect(struct probe_result *result, int error)
{
    if (error == ECONNREFUSED)
        return fail(result, PROBE_REFUSED);
    if (error == ECONNRESET || error == EPIPE)
        return fail(result, PROBE_CLOSED);
    bool ours = error == EADDRNOTAVAIL || error == EAGAIN || error == ENOBUFS || error == ENOMEM;
    return fail(result, ours ? PROBE_NOT_MADE : PROBE_UNREACHABLE);
}

/* The request is far smaller than a socket's buffer, so it goes whole unless the connection is broken. */
static enum socket_state send_request(struct probe_socket *socket, const struct probe_endpoint *endpoint,
                                      struct probe_result *result)
{
    char host[INET6_ADDRSTRLEN], request[PROBE_PATH_SIZE + 256];
    address_format(&endpoint->address, host);
    bool six = strchr(host, ':') != NULL;
    ssize_t len =
        snprintf(request, sizeof request,
                 "GET %s HTTP/1.1\r\nHost: %s%s%s:%u\r\nAccept: */*\r\nUser-Agent: muster/" MUSTER_VERSION "\r\n\r\n",
                 endpoint->path, six ? "[" : "", host, six ? "]" : "", endpoint->port);
    socket->phase = SOCKET_AWAITING;
    socket->got = socket->steps = 0;
    ssize_t sent = socket->session != NULL ? gnutls_record_send(socket->session, request, (size_t)len)
                                           : send(socket->fd, request, (size_t)len, MSG_NOSIGNAL);
    return sent == len ? SOCKET_WANTS_READ : fail(result, PROBE_CLOSED);
}

/* A server that takes one connection at a time says so by closing after each reply. It must not be kept waiting. */
static enum socket_state read_status(struct probe_socket *socket, struct probe_result *result)
{
    char bytes[READ_SIZE + 1];
    ssize_t len = receive(socket, bytes);
    if (len <= 0)
        return len == WOULD_BLOCK ? SOCKET_WANTS_READ : fail(result, PROBE_CLOSED);
    bytes[len] = '\0';
    for (ssize_t i = 0; i < len && socket->got < strlen(STATUS_LINE); i++)
        socket->line[socket->got++] = bytes[i];
    if (socket->got < strlen(STATUS_LINE))
        return SOCKET_WANTS_READ;
    if (fnmatch("HTTP/1.[01] [1-9][0-9][0-9]", socket->line, 0) != 0)
        return fail(result, PROBE_NOT_HTTP);
    *result = (struct probe_result){PROBE_ANSWERED, (uint16_t)strtol(socket->line + strlen("HTTP/1.1"), NULL, 10)};
    if (result->status == 503 && strcasestr(bytes, "\nContent-Type: application/vnd.spring-boot.actuator") != NULL)
        result->outcome = PROBE_ACTUATOR_DOWN;
    socket->phase = SOCKET_IDLE;
    bool closing = socket->line[strlen("HTTP/1.")] == '0' || strcasestr(bytes, "\nConnection: close") != NULL;
    return closing ? SOCKET_SPENT : SOCKET_REUSABLE;
}

/* ---- Connecting ---- */

/* No name is compared with the certificate, since the name would come from the same registration as the address. */
static bool open_session(struct probe_socket *socket, const struct probe *probe, struct prober_tls *tls)
{
    if (gnutls_init(&socket->session, GNUTLS_CLIENT | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL | GNUTLS_NO_TICKETS) < 0) {
        socket->session = NULL;
        return false;
    }
    if (!probe->any_certificate && tls->needs_system_trust)
        tls->needs_system_trust = gnutls_certificate_set_x509_system_trust(tls->certificates) == GNUTLS_E_MEMORY_ERROR;
    if (!probe->any_certificate)
        gnutls_session_set_verify_cert(socket->session, NULL, 0);
    gnutls_transport_set_int(socket->session, socket->fd);
    gnutls_handshake_set_max_packet_length(socket->session, MAX_HANDSHAKE);
    socket->phase = SOCKET_HANDSHAKING;
    return gnutls_set_default_priority(socket->session) == 0 &&
           gnutls_credentials_set(socket->session, GNUTLS_CRD_CERTIFICATE, tls->certificates) == 0;
}

static enum socket_state shake_hands(struct probe_socket *socket, const struct probe *probe,
                                     struct probe_result *result)
{
    int code = gnutls_handshake(socket->session);
    if (code == 0)
        return send_request(socket, &probe->endpoint, result);
    if (!gnutls_error_is_fatal(code))
        return gnutls_record_get_direction(socket->session) ? SOCKET_WANTS_WRITE : SOCKET_WANTS_READ;
    if (code == GNUTLS_E_PULL_ERROR || code == GNUTLS_E_PUSH_ERROR)
        return fail(result, PROBE_CLOSED);
    if (code == GNUTLS_E_CERTIFICATE_VERIFICATION_ERROR)
        return fail(result, PROBE_UNTRUSTED);
    return fail(result, code == GNUTLS_E_MEMORY_ERROR ? PROBE_NOT_MADE : PROBE_NO_TLS);
}

static enum socket_state finish_connecting(struct probe_socket *socket, const struct probe *probe,
                                           struct prober_tls *tls, struct probe_result *result)
{
    int error = 0;
    getsockopt(socket->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error != 0)
        return fail_to_connect(result, error);
    if (probe->endpoint.scheme == PROBE_HTTP)
        return send_request(socket, &probe->endpoint, result);
    if (probe->endpoint.scheme == PROBE_HTTPS)
        return open_session(socket, probe, tls) ? shake_hands(socket, probe, result) : fail(result, PROBE_NOT_MADE);
    socket->phase = SOCKET_IDLE;
    *result = (struct probe_result){.outcome = PROBE_CONNECTED};
    return SOCKET_REUSABLE;
}

static enum socket_state begin_connecting(struct probe_socket *opened, const struct probe_endpoint *endpoint,
                                          struct probe_result *result)
{
    union socket_address to = address_to_socket(&endpoint->address, endpoint->port);
    *opened = (struct probe_socket){.fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (opened->fd < 0)
        return fail(result, PROBE_NOT_MADE);
    /* Or a request would wait for the acknowledgement of a handshake's last message. */
    setsockopt(opened->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(opened->fd, &to.any, sizeof to) != 0 && errno != EINPROGRESS)
        return fail_to_connect(result, errno);
    return SOCKET_WANTS_WRITE;
}

/* ---- The steps ---- */

enum socket_state probe_socket_begin(struct probe_socket *socket, const struct probe *probe,
                                     struct probe_result *result)
{
    return socket->fd >= 0 ? send_request(socket, &probe->endpoint, result)
                           : begin_connecting(socket, &probe->endpoint, result);
}

enum socket_state probe_socket_step(struct probe_socket *socket, const struct probe *probe, struct prober_tls *tls,
                                    struct probe_result *result)
{
    if (++socket->steps > MAX_STEPS)
        return fail(result, PROBE_NO_TLS);
    if (socket->phase == SOCKET_CONNECTING)
        return finish_connecting(socket, probe, tls, result);
    return socket->phase == SOCKET_HANDSHAKING ? shake_hands(socket, probe, result) : read_status(socket, result);
}

bool probe_socket_drain(struct probe_socket *socket)
{
    char bytes[READ_SIZE];
    return ++socket->steps <= MAX_STEPS && receive(socket, bytes) != 0;
}

void probe_socket_close(struct probe_socket *socket)
{
    if (socket->session != NULL)
        gnutls_deinit(socket->session);
    if (socket->fd >= 0)
        close(socket->fd);
    *socket = (struct probe_socket){.fd = -1};
}
