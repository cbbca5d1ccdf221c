#include "muster/tls/credentials.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "keystore.h"
#include "muster/base/text.h"

struct part {
    struct buf pem;
    int fd;
    char path[32]; /* empty until `fd` is open */
};

struct credentials {
    struct part parts[CREDENTIAL_PARTS];
};

struct certificates {
    gnutls_x509_crt_t *items;
    unsigned count;
};

/* A location is a path or, as in Spring, the PEM text itself. That may hold a key, so no message quotes it. */
static bool is_pem_text(const char *location)
{
    return strstr(location, "-----BEGIN") != NULL;
}

static const char *location_name(const char *location)
{
    return is_pem_text(location) ? "the PEM text in the settings" : location;
}

static gnutls_datum_t datum_of(const struct buf *buf)
{
    return (gnutls_datum_t){(unsigned char *)buf_text(buf), (unsigned)buf->len};
}

static void secret_free(struct buf *buf)
{
    if (buf->data != NULL)
        explicit_bzero(buf->data, buf->len);
    buf_free(buf);
}

static enum err location_read(const char *location, struct buf *out, struct errmsg *why)
{
    gnutls_datum_t bytes = {0};
    if (is_pem_text(location))
        buf_add_text(out, location);
    else if (gnutls_load_file(location, &bytes) < 0)
        return err_errno(why, "cannot read %s", location);
    buf_add(out, bytes.data, bytes.size);
    gnutls_free(bytes.data);
    return out->failed ? err_nomem(why) : ERR_OK;
}

static enum err store_read(struct keystore store, struct errmsg *why)
{
    struct buf bytes = {0};
    enum err err = location_read(store.path, &bytes, why);
    store.path = location_name(store.path);
    store.password = store.password != NULL ? store.password : "";
    store.key_password = text_is_empty(store.key_password) ? store.password : store.key_password;
    gnutls_datum_t datum = datum_of(&bytes);
    if (err == ERR_OK)
        err = keystore_read(&store, &datum, why);
    secret_free(&bytes);
    return err;
}

static enum err key_read(const struct credential_files *files, gnutls_x509_privkey_t key, struct errmsg *why)
{
    const char *location = text_is_empty(files->private_key) ? files->certificate : files->private_key;
    struct buf pem = {0};
    enum err err = location_read(location, &pem, why);
    gnutls_datum_t datum = datum_of(&pem);
    if (err == ERR_OK && gnutls_x509_privkey_import2(key, &datum, GNUTLS_X509_FMT_PEM, files->key_password, 0) < 0)
        err = strstr(buf_text(&pem), "ENCRYPTED") != NULL
                  ? err_set(why, ERR_INVALID, "wrong or missing password for the key in %s", location_name(location))
                  : err_set(why, ERR_INVALID, "%s holds no PEM private key", location_name(location));
    secret_free(&pem);
    return err;
}

static enum err certificates_parse(const struct buf *pem, const char *location, struct certificates *out,
                                   struct errmsg *why)
{
    gnutls_datum_t datum = datum_of(pem);
    if (pem->failed)
        return err_nomem(why);
    if (gnutls_x509_crt_list_import2(&out->items, &out->count, &datum, GNUTLS_X509_FMT_PEM, 0) >= 0)
        return ERR_OK;
    *out = (struct certificates){0};
    return err_set(why, ERR_INVALID, "%s holds no readable certificate", location_name(location));
}

static void certificates_free(struct certificates *certificates)
{
    for (unsigned i = 0; i < certificates->count; i++)
        gnutls_x509_crt_deinit(certificates->items[i]);
    gnutls_free(certificates->items);
}

static void certificate_add(struct buf *out, gnutls_x509_crt_t certificate)
{
    gnutls_datum_t der = {0};
    if (gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_DER, &der) < 0)
        out->failed = true;
    else
        certificate_add_pem(out, &der);
    gnutls_free(der.data);
}

static gnutls_x509_crt_t certificate_of_key(const struct certificates *certificates, gnutls_x509_privkey_t key)
{
    unsigned char wanted[64], id[64];
    size_t len = sizeof wanted;
    if (gnutls_x509_privkey_get_key_id(key, 0, wanted, &len) < 0)
        return NULL;
    for (unsigned i = 0; i < certificates->count; i++)
        if (gnutls_x509_crt_get_key_id(certificates->items[i], 0, id, &(size_t){sizeof id}) >= 0 &&
            memcmp(id, wanted, len) == 0)
            return certificates->items[i];
    return NULL;
}

static gnutls_x509_crt_t issuer_of(const struct certificates *certificates, gnutls_x509_crt_t certificate)
{
    if (gnutls_x509_crt_check_issuer(certificate, certificate))
        return NULL;
    for (unsigned i = 0; i < certificates->count; i++)
        if (gnutls_x509_crt_check_issuer(certificate, certificates->items[i]))
            return certificates->items[i];
    return NULL;
}

/* A store keeps its certificates in any order, and may hold those of other keys. */
static bool chain_add(struct buf *out, const struct certificates *certificates, gnutls_x509_privkey_t key)
{
    gnutls_x509_crt_t link = certificate_of_key(certificates, key);
    bool found = link != NULL;
    for (unsigned i = 0; link != NULL && i < certificates->count; i++, link = issuer_of(certificates, link))
        certificate_add(out, link);
    return found;
}

static void key_add(struct buf *out, gnutls_x509_privkey_t key)
{
    gnutls_datum_t pem = {0};
    if (gnutls_x509_privkey_export2_pkcs8(key, GNUTLS_X509_FMT_PEM, NULL, GNUTLS_PKCS_PLAIN, &pem) < 0)
        out->failed = true;
    else
        buf_add(out, pem.data, pem.size);
    gnutls_free(pem.data);
}

static enum err identity_read(const struct credential_files *files, gnutls_x509_privkey_t key, struct buf *pem,
                              struct errmsg *why)
{
    if (text_is_empty(files->certificate))
        return store_read((struct keystore){files->key_store, files->key_store_password, files->key_password,
                                            files->key_alias, key, pem},
                          why);
    enum err err = location_read(files->certificate, pem, why);
    return err == ERR_OK ? key_read(files, key, why) : err;
}

static enum err load_identity(const struct credential_files *files, struct part parts[], struct errmsg *why)
{
    const char *location = text_is_empty(files->certificate) ? files->key_store : files->certificate;
    if (text_is_empty(location))
        return text_is_empty(files->private_key) ? ERR_OK
                                                 : err_set(why, ERR_INVALID, "a private key needs its certificate");
    gnutls_x509_privkey_t key;
    if (gnutls_x509_privkey_init(&key) < 0)
        return err_nomem(why);
    struct buf pem = {0};
    struct certificates certificates = {0};
    enum err err = identity_read(files, key, &pem, why);
    if (err == ERR_OK)
        err = certificates_parse(&pem, location, &certificates, why);
    if (err == ERR_OK && !chain_add(&parts[CREDENTIAL_CHAIN].pem, &certificates, key))
        err = err_set(why, ERR_INVALID, "the private key does not belong to a certificate in %s",
                      location_name(location));
    if (err == ERR_OK)
        key_add(&parts[CREDENTIAL_KEY].pem, key);
    certificates_free(&certificates);
    secret_free(&pem);
    gnutls_x509_privkey_deinit(key);
    return err;
}

static enum err load_trust(const struct credential_files *files, struct buf *out, struct errmsg *why)
{
    bool is_store = text_is_empty(files->trust_certificate);
    const char *location = is_store ? files->trust_store : files->trust_certificate;
    if (text_is_empty(location))
        return ERR_OK;
    struct buf pem = {0};
    struct certificates certificates = {0};
    struct keystore store = {.path = location, .password = files->trust_store_password, .certificates = &pem};
    enum err err = is_store ? store_read(store, why) : location_read(location, &pem, why);
    if (err == ERR_OK)
        err = certificates_parse(&pem, location, &certificates, why);
    for (unsigned i = 0; i < certificates.count; i++)
        certificate_add(out, certificates.items[i]);
    certificates_free(&certificates);
    secret_free(&pem);
    return err;
}

static enum err part_publish(struct part *part, struct errmsg *why)
{
    if (part->pem.failed)
        return err_nomem(why);
    if (part->pem.len == 0)
        return ERR_OK;
    if ((part->fd = memfd_create("credentials", MFD_CLOEXEC)) >= 0)
        snprintf(part->path, sizeof part->path, "/proc/self/fd/%d", part->fd);
    if (part->fd < 0 || write(part->fd, part->pem.data, part->pem.len) != (ssize_t)part->pem.len)
        return err_errno(why, "cannot keep the certificates in memory");
    return ERR_OK;
}

enum err credentials_load(const struct credential_files *files, struct credentials **credentials, struct errmsg *why)
{
    struct credentials *loaded = calloc(1, sizeof *loaded);
    if (loaded == NULL)
        return err_nomem(why);
    enum err err = load_identity(files, loaded->parts, why);
    if (err == ERR_OK)
        err = load_trust(files, &loaded->parts[CREDENTIAL_TRUST].pem, why);
    for (size_t i = 0; err == ERR_OK && i < CREDENTIAL_PARTS; i++)
        err = part_publish(&loaded->parts[i], why);
    if (err == ERR_OK)
        *credentials = loaded;
    else
        credentials_free(loaded);
    return err;
}

void credentials_free(struct credentials *credentials)
{
    for (size_t i = 0; credentials != NULL && i < CREDENTIAL_PARTS; i++) {
        struct part *part = &credentials->parts[i];
        if (part->path[0] != '\0')
            close(part->fd);
        secret_free(&part->pem);
    }
    free(credentials);
}

const char *credentials_pem(const struct credentials *credentials, enum credential_part part)
{
    return credentials->parts[part].pem.data;
}

const char *credentials_path(const struct credentials *credentials, enum credential_part part)
{
    return credentials_pem(credentials, part) != NULL ? credentials->parts[part].path : NULL;
}

static gnutls_datum_t datum_of_part(const struct credentials *credentials, enum credential_part part)
{
    const char *pem = credentials_pem(credentials, part);
    return (gnutls_datum_t){(unsigned char *)pem, pem != NULL ? (unsigned)strlen(pem) : 0};
}

enum err credentials_for_gnutls(const struct credentials *credentials, gnutls_certificate_credentials_t *certificates,
                                struct errmsg *why)
{
    gnutls_datum_t chain = datum_of_part(credentials, CREDENTIAL_CHAIN),
                   key = datum_of_part(credentials, CREDENTIAL_KEY),
                   trust = datum_of_part(credentials, CREDENTIAL_TRUST);
    gnutls_certificate_credentials_t fresh;
    if (gnutls_certificate_allocate_credentials(&fresh) < 0)
        return err_nomem(why);
    int result = chain.size > 0 ? gnutls_certificate_set_x509_key_mem(fresh, &chain, &key, GNUTLS_X509_FMT_PEM) : 0;
    if (result >= 0 && trust.size > 0)
        result = gnutls_certificate_set_x509_trust_mem(fresh, &trust, GNUTLS_X509_FMT_PEM);
    if (result < 0) {
        gnutls_certificate_free_credentials(fresh);
        return err_set(why, ERR_INVALID, "cannot use the TLS certificate: %s", gnutls_strerror(result));
    }
    *certificates = fresh;
    return ERR_OK;
}
