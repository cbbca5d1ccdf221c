/* password.h: a user's password, plain or bcrypt, and how to check a guess against it.
 *
 * Guesses are compared as salted digests, in constant time. A plain password's digest is known from the start. A bcrypt
 * password's is learnt from the first right guess, and from then on neither right nor wrong guesses cost a bcrypt run.
 */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

#include "muster/base/err.h"

#define PASSWORD_MAX 1024
#define BCRYPT_HASH_LEN 60

struct digest {
    unsigned char bytes[32];
};

struct password {
    char hash[BCRYPT_HASH_LEN + 1]; /* empty for a plain password */
    struct digest digest;           /* written once, before `known` */
    atomic_bool known;
    struct digest last_wrong; /* spares a run for each client of a fleet that has an old password */
};

enum password_result { PASSWORD_WRONG, PASSWORD_RIGHT, PASSWORD_NEEDS_BCRYPT };

/* `password` starts zeroed. The message does not say whose password it is. */
enum err password_set(struct password *password, const char *text, struct errmsg *why);

/* Whether `old` is the same password, written the same way. If so, takes over what has been learnt of it. `password`
 * is not yet shared. */
bool password_inherit(struct password *password, const struct password *old);

/* Quick, and thread-safe. A guess is at most PASSWORD_MAX bytes. */
enum password_result password_check(const struct password *password, const char *guess);
/* Runs bcrypt if it must. For one thread only. */
bool password_verify(struct password *password, const char *guess);
