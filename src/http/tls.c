/* Turns certificate files into what a session needs. */
#include <stdlib.h>

#include "session.h"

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
    free(tls);
}

static gnutls_datum_t datum_of(const char *pem)
{
    return (gnutls_datum_t){(unsigned char *)pem, (unsigned)strlen(pem)};
}

static int fill_certificates(gnutls_certificate_credentials_t certificates, const struct credentials *credentials)
{
    gnutls_datum_t chain = datum_of(credentials_pem(credentials, CREDENTIAL_CHAIN));
    gnutls_datum_t key = datum_of(credentials_pem(credentials, CREDENTIAL_KEY));
    int result = gnutls_certificate_set_x509_key_mem(certificates, &chain, &key, GNUTLS_X509_FMT_PEM);
    if (result < 0 || credentials_pem(credentials, CREDENTIAL_TRUST) == NULL)
        return result;
    gnutls_datum_t trust = datum_of(credentials_pem(credentials, CREDENTIAL_TRUST));
    return gnutls_certificate_set_x509_trust_mem(certificates, &trust, GNUTLS_X509_FMT_PEM);
}

static enum err tls_new(const struct credentials *credentials, enum http_client_auth client_auth, struct http_tls **out,
                        struct errmsg *why)
{
    if (credentials_pem(credentials, CREDENTIAL_CHAIN) == NULL)
        return err_set(why, ERR_INVALID, "TLS needs a certificate or a key-store");
    if (client_auth != HTTP_CLIENT_AUTH_NONE && credentials_pem(credentials, CREDENTIAL_TRUST) == NULL)
        return err_set(why, ERR_INVALID, "client-auth needs a trust-certificate or a trust-store");
    struct http_tls *tls = calloc(1, sizeof *tls);
    if (tls == NULL || gnutls_certificate_allocate_credentials(&tls->certificates) < 0) {
        free(tls);
        return err_nomem(why);
    }
    tls->refs = 1;
    tls->client_auth = client_auth;
    int result = fill_certificates(tls->certificates, credentials);
    if (result < 0) {
        http_tls_unref(tls);
        return err_set(why, ERR_INVALID, "cannot use the TLS certificate: %s", gnutls_strerror(result));
    }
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
