/* Takes a PKCS#12 file apart, with GnuTLS but for one case. Java's keytool stores an EC key without its public point.
 * GnuTLS (3.7.9) refuses such a key as if the password were wrong, and has no call that only decrypts it. So that key
 * alone is decrypted here, which takes finding three fields in its DER, and is joined with the point in its
 * certificate. Without this, no store from `keytool -genkeypair -keyalg EC` can be read. */
#include "keystore.h"

#include <gnutls/crypto.h>
#include <gnutls/pkcs12.h>
#include <strings.h>

#include "muster/base/log.h"
#include "muster/base/text.h"

/* ---- An EC key from keytool: PKCS#8 under PBKDF2 with SHA-256 and AES-256, as Java 17 writes it ---- */

#define AES_BLOCK 16
#define MAX_ENCRYPTED_KEY 256 /* a P-521 key takes 112 bytes */

/* Paths through RFC 5958's EncryptedPrivateKeyInfo, and through the PrivateKeyInfo in it. */
#define PATH_IV "00111"
#define PATH_CIPHERTEXT "01"
#define PATH_SCALAR "0201"

/* Takes the first DER element off `rest`, and returns its content: empty if it is cut short or over 64 KiB. */
static gnutls_datum_t der_next(gnutls_datum_t *rest)
{
    unsigned head = 2, len = rest->size >= head ? rest->data[1] : 0;
    if (len > 0x80 && len <= 0x82 && (head += len - 0x80) <= rest->size)
        len = head == 3 ? rest->data[2] : (unsigned)rest->data[2] << 8 | rest->data[3];
    if (head + len > rest->size)
        return *rest = (gnutls_datum_t){0};
    gnutls_datum_t content = {rest->data + head, len};
    *rest = (gnutls_datum_t){content.data + len, rest->size - head - len};
    return content;
}

/* Each digit of `path` is the index of the element to enter. */
static gnutls_datum_t der_at(gnutls_datum_t der, const char *path)
{
    for (; *path != '\0'; path++) {
        for (char skipped = '0'; skipped < *path; skipped++)
            der_next(&der);
        der = der_next(&der);
    }
    return der;
}

static bool derive_secret(const gnutls_datum_t *encrypted, const char *password, gnutls_datum_t secret)
{
    unsigned char salt[64];
    unsigned schema, cipher, salt_len = sizeof salt, rounds;
    return gnutls_pkcs8_info(encrypted, GNUTLS_X509_FMT_DER, &schema, &cipher, salt, &salt_len, &rounds, NULL) == 0 &&
           schema == GNUTLS_PKCS_PBES2_AES_256 &&
           gnutls_pbkdf2(GNUTLS_MAC_SHA256, &(gnutls_datum_t){(unsigned char *)password, (unsigned)strlen(password)},
                         &(gnutls_datum_t){salt, salt_len}, rounds, secret.data, secret.size) == 0;
}

static bool decrypt(const gnutls_datum_t *encrypted, const char *password, gnutls_datum_t plain)
{
    unsigned char bytes[32];
    gnutls_datum_t secret = {bytes, sizeof bytes}, iv = der_at(*encrypted, PATH_IV);
    gnutls_datum_t text = der_at(*encrypted, PATH_CIPHERTEXT);
    gnutls_cipher_hd_t cipher;
    bool keyed = iv.size == AES_BLOCK && text.size % AES_BLOCK == 0 && text.size <= plain.size &&
                 derive_secret(encrypted, password, secret) &&
                 gnutls_cipher_init(&cipher, GNUTLS_CIPHER_AES_256_CBC, &secret, &iv) == 0;
    explicit_bzero(bytes, sizeof bytes);
    if (!keyed)
        return false;
    int result = gnutls_cipher_decrypt2(cipher, text.data, text.size, plain.data, plain.size);
    gnutls_cipher_deinit(cipher);
    return result == 0;
}

static bool join_with(gnutls_x509_crt_t certificate, const gnutls_datum_t *scalar, gnutls_x509_privkey_t out)
{
    gnutls_ecc_curve_t curve;
    gnutls_datum_t x = {0}, y = {0};
    gnutls_x509_privkey_t key = NULL;
    bool fits = gnutls_x509_crt_get_pk_algorithm(certificate, NULL) == GNUTLS_PK_ECDSA &&
                gnutls_x509_crt_get_pk_ecc_raw(certificate, &curve, &x, &y) == 0 &&
                gnutls_x509_privkey_init(&key) == 0 &&
                gnutls_x509_privkey_import_ecc_raw(key, curve, &x, &y, scalar) == 0 &&
                gnutls_x509_privkey_verify_params(key) == 0 && gnutls_x509_privkey_cpy(out, key) == 0;
    gnutls_x509_privkey_deinit(key);
    gnutls_free(x.data);
    gnutls_free(y.data);
    return fits;
}

static bool join_with_any(const struct buf *pem, gnutls_datum_t scalar, gnutls_x509_privkey_t out)
{
    gnutls_x509_crt_t *certificates;
    unsigned count;
    gnutls_datum_t text = {(unsigned char *)buf_text(pem), (unsigned)pem->len};
    if (scalar.size == 0 || gnutls_x509_crt_list_import2(&certificates, &count, &text, GNUTLS_X509_FMT_PEM, 0) < 0)
        return false;
    bool joined = false;
    for (unsigned i = 0; i < count; i++) {
        joined = joined || join_with(certificates[i], &scalar, out);
        gnutls_x509_crt_deinit(certificates[i]);
    }
    gnutls_free(certificates);
    return joined;
}

/* The certificates of the store have been read. True once `store->key` is set. */
static bool import_keytool_key(const struct keystore *store, const gnutls_datum_t *encrypted)
{
    unsigned char bytes[MAX_ENCRYPTED_KEY] = {0};
    gnutls_datum_t plain = {bytes, sizeof bytes};
    bool imported = decrypt(encrypted, store->key_password, plain) &&
                    join_with_any(store->certificates, der_at(plain, PATH_SCALAR), store->key);
    explicit_bzero(bytes, sizeof bytes);
    return imported;
}

/* ---- The store ---- */

/* GnuTLS drops the rest of a larger bag, and does not say so. */
#define MAX_BAG_ITEMS 32

struct store_reading {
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

static bool wants_key(const struct store_reading *reading, gnutls_pkcs12_bag_t bag, unsigned index)
{
    const struct keystore *store = reading->store;
    char *name = NULL;
    if (store->key == NULL || reading->has_key)
        return false;
    gnutls_pkcs12_bag_get_friendly_name(bag, index, &name);
    return text_is_empty(store->alias) || (name != NULL && strcasecmp(name, store->alias) == 0);
}

static int read_item(struct store_reading *reading, gnutls_pkcs12_bag_t bag, unsigned index)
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

static int read_bag(struct store_reading *reading, gnutls_pkcs12_t file, int index)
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

static enum err finish_key(const struct store_reading *reading, struct errmsg *why)
{
    const struct keystore *store = reading->store;
    gnutls_datum_t refused = {(unsigned char *)reading->refused_key.data, (unsigned)reading->refused_key.len};
    if (reading->refused_key.failed || store->certificates->failed)
        return err_nomem(why);
    if (refused.size > 0 && !import_keytool_key(store, &refused))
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
    struct store_reading reading = {.store = store};
    int result = 0;
    for (int i = 0; result >= 0; i++)
        result = read_bag(&reading, file, i);
    enum err err;
    if (result == GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE)
        err = finish_key(&reading, why);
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
