/* key.h: the identity of a record. An instance has an application, in upper case, and an id; a rule has a name.
 * Immutable; threads share it by counting references. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Longer names cannot be looked up, so decoders refuse them. */
#define KEY_SIZE_MAX 8192

enum record_kind { RECORD_INSTANCE, RECORD_RULE };
#define RECORD_KINDS 2

struct key {
    atomic_uint refs;
    uint32_t size;   /* of "APP\0id\0", which starts at `app` and is what tables compare */
    uint64_t digest; /* the same on every node */
    const char *id;  /* or the name of the rule or group */
    enum record_kind kind;
    char app[];
};

/* What stands for the application in the key of a rule, and of a group's rule. No instance's can be either. */
#define KEY_APP_OF_RULES "rule"
#define KEY_APP_OF_GROUPS ""

static inline enum record_kind key_kind_of(const char *app)
{
    return strcmp(app, KEY_APP_OF_GROUPS) == 0 || strcmp(app, KEY_APP_OF_RULES) == 0 ? RECORD_RULE : RECORD_INSTANCE;
}

static inline bool key_is_group(const struct key *key)
{
    return *key->app == '\0';
}

/* Any rule but a group's. Peers of protocol 1 and Java servers must not get these. */
static inline bool key_is_named_rule(const struct key *key)
{
    return key->kind == RECORD_RULE && !key_is_group(key);
}

/* Copies the texts as they are. NULL means out of memory. */
struct key *key_new(const char *app, const char *id);

bool key_equal(const struct key *a, const struct key *b);
struct key *key_ref(struct key *key);
void key_unref(struct key *key); /* accepts NULL */
