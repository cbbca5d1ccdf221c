#include "password.h"

#include <crypt.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "muster/base/text.h"

/* bcrypt ignores the rest, so the digest must too, or one right guess would lock out another. */
#define BCRYPT_SIGNIFICANT 72

/* One for the process, so that a reload can tell which passwords it has had before. */
static unsigned char salt[16];
static bool has_salt;

static void make_salt(void)
{
    has_salt = gnutls_rnd(GNUTLS_RND_RANDOM, salt, sizeof salt) == 0;
}

static bool digest_of(const struct password *password, const char *guess, struct digest *digest)
{
    unsigned char salted[sizeof salt + PASSWORD_MAX];
    size_t len = strnlen(guess, password->hash[0] != '\0' ? BCRYPT_SIGNIFICANT : PASSWORD_MAX);
    memcpy(salted, salt, sizeof salt);
    memcpy(salted + sizeof salt, guess, len);
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, salted, sizeof salt + len, digest->bytes) == 0;
}

static bool digest_equals(const struct digest *a, const struct digest *b)
{
    return gnutls_memcmp(a, b, sizeof *a) == 0;
}

static bool text_matches(const char *text, const char *pattern)
{
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool matches = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return matches;
}

static enum err set_bcrypt(struct password *password, const char *hash, struct errmsg *why)
{
    if (!text_matches(hash, "^\\$2[aby]\\$(0[4-9]|1[0-6])\\$[./A-Za-z0-9]{53}$"))
        return err_set(why, ERR_INVALID,
                       "the {bcrypt} password is not a hash of 60 characters that starts like $2a$10$, with a cost "
                       "from 04 to 16");
    memcpy(password->hash, hash, sizeof password->hash);
    return ERR_OK;
}

static enum err set_plain(struct password *password, const char *plain, struct errmsg *why)
{
    if (*plain == '\0' || strlen(plain) > PASSWORD_MAX)
        return err_set(why, ERR_INVALID, "the password must have from 1 to %d bytes", PASSWORD_MAX);
    password->known = digest_of(password, plain, &password->digest);
    return password->known ? ERR_OK : err_nomem(why);
}

enum err password_set(struct password *password, const char *text, struct errmsg *why)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_salt);
    if (!has_salt)
        return err_set(why, ERR_IO, "the system has no randomness to salt the password with");
    if (text_starts_with(text, "{bcrypt}"))
        return set_bcrypt(password, text + strlen("{bcrypt}"), why);
    if (text_starts_with(text, "{noop}"))
        return set_plain(password, text + strlen("{noop}"), why);
    /* The id is not quoted, since it may be the start of a plain password. */
    if (*text == '{' && strchr(text, '}') != NULL)
        return err_set(why, ERR_INVALID,
                       "the password starts with an {id} other than {bcrypt} or {noop}; if it is plain text, put "
                       "{noop} before it");
    return set_plain(password, text, why);
}

bool password_inherit(struct password *password, const struct password *old)
{
    if (strcmp(password->hash, old->hash) != 0)
        return false;
    if (password->hash[0] == '\0')
        return digest_equals(&password->digest, &old->digest);
    if (old->known && !password->known) {
        password->digest = old->digest;
        password->known = true;
    }
    return true;
}

enum password_result password_check(const struct password *password, const char *guess)
{
    if (!password->known)
        return PASSWORD_NEEDS_BCRYPT;
    struct digest digest;
    bool right = digest_of(password, guess, &digest) && digest_equals(&digest, &password->digest);
    return right ? PASSWORD_RIGHT : PASSWORD_WRONG;
}

static bool bcrypt_matches(const char *hash, const char *guess)
{
    char significant[BCRYPT_SIGNIFICANT + 1];
    snprintf(significant, sizeof significant, "%.*s", BCRYPT_SIGNIFICANT, guess);
    struct crypt_data scratch = {0};
    const char *result = crypt_rn(significant, hash, &scratch, sizeof scratch);
    return result != NULL && gnutls_memcmp(result, hash, BCRYPT_HASH_LEN) == 0;
}

bool password_verify(struct password *password, const char *guess)
{
    if (password->known)
        return password_check(password, guess) == PASSWORD_RIGHT;
    struct digest digest;
    if (!digest_of(password, guess, &digest) || digest_equals(&digest, &password->last_wrong))
        return false;
    if (!bcrypt_matches(password->hash, guess)) {
        password->last_wrong = digest;
        return false;
    }
    password->digest = digest;
    password->known = true;
    return true;
}
