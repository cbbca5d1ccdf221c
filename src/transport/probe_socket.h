/* probe_socket.h: a probe's connection, as steps that never block. One thread uses it.
 * Of a reply it reads the status line, looks for two headers, and throws the rest away. So it holds no reply. */
#pragma once
#include <gnutls/gnutls.h>

#include "muster/transport/live_prober.h"

struct prober_tls {
    gnutls_certificate_credentials_t certificates;
    bool needs_system_trust; /* which is large, and so is read only when a probe first needs it */
};

#define STATUS_LINE "HTTP/1.1 200"

struct probe_socket {
    int fd; /* -1 while it is closed */
    gnutls_session_t session;
    enum { SOCKET_CONNECTING, SOCKET_HANDSHAKING, SOCKET_AWAITING, SOCKET_IDLE } phase;
    unsigned steps; /* since the request, so that a service cannot keep the loop busy */
    size_t got;
    char line[sizeof STATUS_LINE];
};

enum socket_state {
    SOCKET_WANTS_READ,
    SOCKET_WANTS_WRITE,
    SOCKET_REUSABLE, /* there is a result, and the connection may be kept */
    SOCKET_SPENT,    /* there is a result, and the connection must be closed */
};

/* Sends the request if the socket is idle, and begins to connect if it is closed. */
enum socket_state probe_socket_begin(struct probe_socket *socket, const struct probe *probe,
                                     struct probe_result *result);

/* Goes on when the socket is ready. */
enum socket_state probe_socket_step(struct probe_socket *socket, const struct probe *probe, struct prober_tls *tls,
                                    struct probe_result *result);

/* Throws away what has come to an idle socket. False if it is of no more use. */
bool probe_socket_drain(struct probe_socket *socket);

void probe_socket_close(struct probe_socket *socket);
