/* tls.h: what a listener needs to speak TLS 1.2 and later. Immutable, and shared by counting references. */
#pragma once
#include "muster/base/err.h"
#include "muster/tls/credentials.h"

/* WANT admits a client without a certificate. Both WANT and NEED refuse one that is not trusted. */
enum http_client_auth { HTTP_CLIENT_AUTH_NONE, HTTP_CLIENT_AUTH_WANT, HTTP_CLIENT_AUTH_NEED };

struct http_tls;

/* Reads and checks the files. The caller owns one reference to `*tls`. */
enum err http_tls_load(const struct credential_files *files, enum http_client_auth client_auth, struct http_tls **tls,
                       struct errmsg *why);
void http_tls_unref(struct http_tls *tls); /* accepts NULL */
