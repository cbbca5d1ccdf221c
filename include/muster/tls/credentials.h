/* credentials.h: a certificate chain, its key and the trusted certificates, read from PEM or PKCS#12 files and held as
 * PEM in memory. Immutable once loaded. No message holds a password. */
#pragma once
#include <gnutls/gnutls.h>

#include "muster/base/err.h"

/* NULL and "" both mean absent. Where a PEM file and a store are both named, the PEM file counts. PEM text may stand in
 * place of a path. */
struct credential_files {
    const char *certificate;  /* PEM, with its chain */
    const char *private_key;  /* PEM; absent: it is in the certificate's file */
    const char *key_password; /* of an encrypted key; absent: the key store's */
    const char *trust_certificate;
    const char *key_store, *key_store_password;
    const char *key_alias; /* absent: the store's first key */
    const char *trust_store, *trust_store_password;
};

enum credential_part { CREDENTIAL_CHAIN, CREDENTIAL_KEY, CREDENTIAL_TRUST, CREDENTIAL_PARTS };

struct credentials;

/* Checks that the key belongs to the certificate. With no file named, every part is absent. The caller owns the
 * result. */
enum err credentials_load(const struct credential_files *files, struct credentials **credentials, struct errmsg *why);
void credentials_free(struct credentials *credentials); /* accepts NULL */

/* Both give NULL for an absent part, and live as long as `credentials`. The key is not encrypted. */
const char *credentials_pem(const struct credentials *credentials, enum credential_part part);

/* The same text as a file in memory, for CURLOPT_SSLCERT, CURLOPT_SSLKEY and CURLOPT_CAINFO: libcurl on GnuTLS takes no
 * blobs. libcurl opens the path for each new connection, and a later load may get the same path, so close the handles
 * that use it before freeing the credentials. */
const char *credentials_path(const struct credentials *credentials, enum credential_part part);

/* A copy for GnuTLS's sessions, which the caller frees. Only success sets `*certificates`. */
enum err credentials_for_gnutls(const struct credentials *credentials, gnutls_certificate_credentials_t *certificates,
                                struct errmsg *why);
