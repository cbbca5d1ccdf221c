/* keystore.h: takes a PKCS#12 file apart. No state. */
#pragma once
#include <gnutls/x509.h>

#include "muster/base/buf.h"
#include "muster/base/err.h"

struct keystore {
    const char *path; /* for messages */
    const char *password, *key_password;
    const char *alias;         /* NULL or "": the first key */
    gnutls_x509_privkey_t key; /* receives the key; NULL for a trust store */
    struct buf *certificates;  /* receives them all, as PEM */
};

enum err keystore_read(const struct keystore *store, const gnutls_datum_t *bytes, struct errmsg *why);

void certificate_add_pem(struct buf *out, const gnutls_datum_t *der);
