#include "keytool_key.h"

#include <gnutls/crypto.h>

#define AES_BLOCK 16
#define MAX_SEALED_KEY 256 /* a P-521 key takes 112 bytes */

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

static bool derive_secret(const gnutls_datum_t *sealed, const char *password, gnutls_datum_t secret)
{
    unsigned char salt[64];
    unsigned schema, cipher, salt_len = sizeof salt, rounds;
    return gnutls_pkcs8_info(sealed, GNUTLS_X509_FMT_DER, &schema, &cipher, salt, &salt_len, &rounds, NULL) == 0 &&
           schema == GNUTLS_PKCS_PBES2_AES_256 &&
           gnutls_pbkdf2(GNUTLS_MAC_SHA256, &(gnutls_datum_t){(unsigned char *)password, (unsigned)strlen(password)},
                         &(gnutls_datum_t){salt, salt_len}, rounds, secret.data, secret.size) == 0;
}

static bool unseal(const gnutls_datum_t *sealed, const char *password, gnutls_datum_t plain)
{
    unsigned char bytes[32];
    gnutls_datum_t secret = {bytes, sizeof bytes}, iv = der_at(*sealed, PATH_IV);
    gnutls_datum_t text = der_at(*sealed, PATH_CIPHERTEXT);
    gnutls_cipher_hd_t cipher;
    bool keyed = iv.size == AES_BLOCK && text.size % AES_BLOCK == 0 && text.size <= plain.size &&
                 derive_secret(sealed, password, secret) &&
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

bool keytool_key_import(const struct keystore *store, const gnutls_datum_t *sealed)
{
    unsigned char bytes[MAX_SEALED_KEY] = {0};
    gnutls_datum_t plain = {bytes, sizeof bytes};
    bool imported = unseal(sealed, store->key_password, plain) &&
                    join_with_any(store->certificates, der_at(plain, PATH_SCALAR), store->key);
    explicit_bzero(bytes, sizeof bytes);
    return imported;
}
