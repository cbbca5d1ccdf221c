/* tls.h: TLS on a connection. Each session takes the listener's current certificates, so a reload needs no new
 * daemon. libmicrohttpd spins while a handshake waits for its client, so such a connection is suspended, and the loop
 * watches its socket instead. Runs on the loop. */
#pragma once
#include <gnutls/gnutls.h>

#include "state.h"

struct http_tls {
    atomic_size_t refs;
    gnutls_certificate_credentials_t certificates;
    enum http_client_auth client_auth;
    gnutls_datum_t ticket_key; /* empty if sessions are not resumed */
};

struct http_tls *tls_ref(struct http_tls *tls); /* on any thread */

/* For MHD_OPTION_ARRAY. */
const struct MHD_OptionItem *session_daemon_options(bool is_tls);

void session_begin(struct connection *connection);
/* The socket of a suspended handshake is ready. */
void session_continue(struct connection *connection);
/* For a plain connection too. */
void session_end(struct connection *connection);

/* After the library has run: suspends the handshakes that it could not finish. */
void sessions_settle(struct loop *loop);
