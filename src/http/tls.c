#include "tls.h"

#include <gnutls/abstract.h>
#include <gnutls/x509.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <utlist.h>

#include "connection.h"
#include "muster/base/log.h"

/* ---- Certificates ---- */

struct http_tls *tls_ref(struct http_tls *tls)
{
    tls->refs++;
    return tls;
}

void http_tls_unref(struct http_tls *tls)
{
    if (tls == NULL || --tls->refs > 0)
        return;
    gnutls_certificate_free_credentials(tls->certificates);
    if (tls->ticket_key.data != NULL)
        explicit_bzero(tls->ticket_key.data, tls->ticket_key.size);
    gnutls_free(tls->ticket_key.data);
    free(tls);
}

static enum err tls_new(const struct credentials *credentials, enum http_client_auth client_auth, struct http_tls **out,
                        struct errmsg *why)
{
    if (credentials_pem(credentials, CREDENTIAL_CHAIN) == NULL)
        return err_set(why, ERR_INVALID, "TLS needs a certificate or a key-store");
    if (client_auth != HTTP_CLIENT_AUTH_NONE && credentials_pem(credentials, CREDENTIAL_TRUST) == NULL)
        return err_set(why, ERR_INVALID, "client-auth needs a trust-certificate or a trust-store");
    struct http_tls *tls = calloc(1, sizeof *tls);
    enum err rc = tls != NULL ? credentials_for_gnutls(credentials, &tls->certificates, why) : err_nomem(why);
    if (rc != ERR_OK) {
        free(tls);
        return rc;
    }
    tls->refs = 1;
    tls->client_auth = client_auth;
    /* A resumed session shows no certificate, so a client could outstay its own. Without a key, handshakes are full. */
    if (client_auth == HTTP_CLIENT_AUTH_NONE)
        gnutls_session_ticket_key_generate(&tls->ticket_key);
    *out = tls;
    return ERR_OK;
}

enum err http_tls_load(const struct credential_files *files, enum http_client_auth client_auth, struct http_tls **tls,
                       struct errmsg *why)
{
    struct credentials *credentials = NULL;
    enum err err = credentials_load(files, &credentials, why);
    if (err == ERR_OK)
        err = tls_new(credentials, client_auth, tls, why);
    credentials_free(credentials);
    return err;
}

/* ---- Sessions ---- */

/* The library will not start without a certificate or this callback. session_begin replaces it for each session. */
static int no_certificate(void)
{
    return -1;
}

const struct MHD_OptionItem *session_daemon_options(bool is_tls)
{
    static const struct MHD_OptionItem options[] = {
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, (void *)no_certificate},
        {MHD_OPTION_END, 0, NULL},
    };
    return is_tls ? options : &options[2];
}

static gnutls_session_t session_of(const struct connection *connection)
{
    return MHD_get_connection_info(connection->mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
}

/* The library asks for a client's certificate but never checks it. Anything but 0 fails the handshake. */
static int verify_client(gnutls_session_t session)
{
    static struct log_limit limit;
    gnutls_typed_vdata_st purpose = {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT, 0};
    unsigned status = GNUTLS_CERT_INVALID;
    if (gnutls_certificate_verify_peers(session, &purpose, 1, &status) == 0 && status == 0)
        return 0;
    gnutls_datum_t reason = {0};
    if (gnutls_certificate_verification_status_print(status, GNUTLS_CRT_X509, &reason, 0) == 0)
        log_limited(&limit, LOG_LEVEL_WARN, "refused a client's certificate: %s", (const char *)reason.data);
    gnutls_free(reason.data);
    gnutls_alert_send(session, GNUTLS_AL_FATAL, GNUTLS_A_BAD_CERTIFICATE);
    return GNUTLS_E_CERTIFICATE_ERROR;
}

static int verify_client_if_any(gnutls_session_t session)
{
    return gnutls_certificate_get_peers(session, &(unsigned){0}) == NULL ? 0 : verify_client(session);
}

static void handshaking_add(struct connection *connection)
{
    DL_APPEND2(connection->loop->handshaking, connection, prev_handshaking, next_handshaking);
}

static void handshaking_remove(struct connection *connection)
{
    DL_DELETE2(connection->loop->handshaking, connection, prev_handshaking, next_handshaking);
    connection->prev_handshaking = NULL;
}

void session_begin(struct connection *connection)
{
    pthread_mutex_lock(&connection->server->swap_lock);
    struct http_tls *tls = connection->tls = connection->listener->tls;
    tls_ref(tls);
    pthread_mutex_unlock(&connection->server->swap_lock);

    gnutls_session_t session = session_of(connection);
    /* If this fails, the session has no certificate and its handshake fails too. */
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->certificates);
    if (tls->ticket_key.data != NULL)
        gnutls_session_ticket_enable_server(session, &tls->ticket_key);
    if (tls->client_auth != HTTP_CLIENT_AUTH_NONE) {
        bool needed = tls->client_auth == HTTP_CLIENT_AUTH_NEED;
        gnutls_certificate_server_set_request(session, needed ? GNUTLS_CERT_REQUIRE : GNUTLS_CERT_REQUEST);
        gnutls_session_set_verify_function(session, needed ? verify_client : verify_client_if_any);
    }
    handshaking_add(connection);
}

void session_continue(struct connection *connection)
{
    connection->handshake_suspended = false;
    connection_resume(connection);
    handshaking_add(connection);
}

void session_end(struct connection *connection)
{
    if (connection->prev_handshaking != NULL)
        handshaking_remove(connection);
    http_tls_unref(connection->tls);
    connection->tls = NULL;
}

static bool handshake_is_done(const struct connection *connection)
{
    char *description = gnutls_session_get_desc(session_of(connection));
    bool is_done = description != NULL || connection->request.stage != STAGE_NONE;
    gnutls_free(description);
    return is_done;
}

/* The library's manual allows suspending only from its callbacks, and none runs during a handshake. Between two runs,
 * on the one thread that drives the daemon, nothing else can be using the connection. */
static void suspend_handshake(struct connection *connection)
{
    bool is_writing = gnutls_record_get_direction(session_of(connection)) == 1;
    connection->handshake_suspended = connection_watch(connection, is_writing ? EPOLLOUT : EPOLLIN);
    if (connection->handshake_suspended)
        connection_suspend(connection);
    else
        connection_close(connection);
}

/* Closing a suspended connection's socket makes it ready, and so resumes it. */
static void close_suspended(struct loop *loop)
{
    struct connection *connection, *next;
    DL_FOREACH_SAFE(loop->phases[PHASE_FRESH].first, connection, next)
        if (connection->handshake_suspended)
            connection_close(connection);
}

void sessions_settle(struct loop *loop)
{
    for (struct connection *connection; (connection = loop->handshaking) != NULL;) {
        handshaking_remove(connection);
        if (connection->phase == PHASE_FRESH && !handshake_is_done(connection))
            suspend_handshake(connection);
    }
    if (loop->server->exiting)
        close_suspended(loop);
}
