/* keytool_key.h: reads an EC key as Java's keytool stores it. It lacks the public point, without which GnuTLS refuses
 * it as it does a wrong password; so it is decrypted here, and joined with the point in its certificate. No state. */
#pragma once
#include "keystore.h"

/* `sealed` is PKCS#8 under PBKDF2 with SHA-256 and AES-256, as Java 17 writes it. The store's
 * certificates have been read. True once `store->key` is set. */
bool keytool_key_import(const struct keystore *store, const gnutls_datum_t *sealed);
