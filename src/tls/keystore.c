#include "keystore.h"

#include <gnutls/pkcs12.h>
#include <strings.h>

#include "keytool_key.h"
#include "muster/base/log.h"
#include "muster/base/text.h"

/* GnuTLS drops the rest of a larger bag, and does not say so. */
#define MAX_BAG_ITEMS 32

struct reading {
    const struct keystore *store;
    bool has_key;
    struct buf refused_key; /* still encrypted */
};

void certificate_add_pem(struct buf *out, const gnutls_datum_t *der)
{
    gnutls_datum_t pem;
    if (gnutls_pem_base64_encode2("CERTIFICATE", der, &pem) < 0) {
        out->failed = true;
        return;
    }
    buf_add(out, pem.data, pem.size);
    gnutls_free(pem.data);
}

static bool wants_key(const struct reading *reading, gnutls_pkcs12_bag_t bag, unsigned index)
{
    const struct keystore *store = reading->store;
    char *name = NULL;
    if (store->key == NULL || reading->has_key)
        return false;
    gnutls_pkcs12_bag_get_friendly_name(bag, index, &name);
    return text_is_empty(store->alias) || (name != NULL && strcasecmp(name, store->alias) == 0);
}

static int read_item(struct reading *reading, gnutls_pkcs12_bag_t bag, unsigned index)
{
    gnutls_datum_t der;
    int type = gnutls_pkcs12_bag_get_type(bag, index), result = gnutls_pkcs12_bag_get_data(bag, index, &der);
    if (result >= 0 && type == GNUTLS_BAG_CERTIFICATE)
        certificate_add_pem(reading->store->certificates, &der);
    bool is_key = type == GNUTLS_BAG_PKCS8_ENCRYPTED_KEY || type == GNUTLS_BAG_PKCS8_KEY;
    if (result < 0 || !is_key || !wants_key(reading, bag, index))
        return result;
    reading->has_key = true;
    result =
        gnutls_x509_privkey_import_pkcs8(reading->store->key, &der, GNUTLS_X509_FMT_DER, reading->store->key_password,
                                         type == GNUTLS_BAG_PKCS8_KEY ? GNUTLS_PKCS_PLAIN : 0);
    if (result != GNUTLS_E_DECRYPTION_FAILED)
        return result;
    buf_add(&reading->refused_key, der.data, der.size);
    return 0;
}

static int read_bag(struct reading *reading, gnutls_pkcs12_t file, int index)
{
    gnutls_pkcs12_bag_t bag;
    int result = gnutls_pkcs12_bag_init(&bag);
    if (result < 0)
        return result;
    result = gnutls_pkcs12_get_bag(file, index, bag);
    if (result >= 0 && gnutls_pkcs12_bag_get_type(bag, 0) == GNUTLS_BAG_ENCRYPTED)
        result = gnutls_pkcs12_bag_decrypt(bag, reading->store->password);
    int count = gnutls_pkcs12_bag_get_count(bag);
    if (count == MAX_BAG_ITEMS)
        log_warn("only the first %d certificates or keys in %s are read; keep just the ones that this node needs",
                 count, reading->store->path);
    for (int i = 0; result >= 0 && i < count; i++)
        result = read_item(reading, bag, (unsigned)i);
    gnutls_pkcs12_bag_deinit(bag);
    return result;
}

static enum err settle_key(const struct reading *reading, struct errmsg *why)
{
    const struct keystore *store = reading->store;
    gnutls_datum_t refused = {(unsigned char *)reading->refused_key.data, (unsigned)reading->refused_key.len};
    if (reading->refused_key.failed || store->certificates->failed)
        return err_nomem(why);
    if (refused.size > 0 && !keytool_key_import(store, &refused))
        return err_set(why, ERR_INVALID,
                       "wrong password for the key in %s, or it is an EC key from an old keytool; renew such a store "
                       "with Java 17 or later: keytool -importkeystore -srckeystore '%s' -destkeystore new.p12",
                       store->path, store->path);
    if (store->key == NULL || reading->has_key)
        return ERR_OK;
    if (text_is_empty(store->alias))
        return err_set(why, ERR_INVALID, "%s holds no private key", store->path);
    return err_set(why, ERR_INVALID, "%s holds no private key with the alias %s", store->path, store->alias);
}

/* Not gnutls_pkcs12_simple_parse, which knows no aliases and refuses a store without a key. */
static enum err read_bags(const struct keystore *store, gnutls_pkcs12_t file, struct errmsg *why)
{
    if (gnutls_pkcs12_verify_mac(file, store->password) == GNUTLS_E_MAC_VERIFY_FAILED)
        return err_set(why, ERR_INVALID, "wrong password for %s", store->path);
    struct reading reading = {.store = store};
    int result = 0;
    for (int i = 0; result >= 0; i++)
        result = read_bag(&reading, file, i);
    enum err err;
    if (result == GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE)
        err = settle_key(&reading, why);
    else if (result == GNUTLS_E_DECRYPTION_FAILED)
        err = err_set(why, ERR_INVALID, "wrong password for the contents of %s", store->path);
    else
        err = err_set(why, ERR_INVALID, "cannot read %s: %s", store->path, gnutls_strerror(result));
    buf_free(&reading.refused_key);
    return err;
}

static bool is_java_store(const gnutls_datum_t *bytes)
{
    return bytes->size >= 4 &&
           (memcmp(bytes->data, "\xFE\xED\xFE\xED", 4) == 0 || memcmp(bytes->data, "\xCE\xCE\xCE\xCE", 4) == 0);
}

enum err keystore_read(const struct keystore *store, const gnutls_datum_t *bytes, struct errmsg *why)
{
    if (is_java_store(bytes))
        return err_set(why, ERR_INVALID,
                       "%s is a JKS file; convert it with: keytool -importkeystore -srckeystore '%s' "
                       "-destkeystore '%s.p12' -deststoretype PKCS12",
                       store->path, store->path, store->path);
    gnutls_pkcs12_t file;
    if (gnutls_pkcs12_init(&file) < 0)
        return err_nomem(why);
    enum err err = gnutls_pkcs12_import(file, bytes, GNUTLS_X509_FMT_DER, 0) < 0
                       ? err_set(why, ERR_INVALID, "%s is not a PKCS#12 file", store->path)
                       : read_bags(store, file, why);
    gnutls_pkcs12_deinit(file);
    return err;
}
