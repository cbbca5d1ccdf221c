/* key.h: the identity of a record. An instance has an application, in upper case, and an id; a group has only a name.
 * Immutable; threads share it by counting references. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Longer names cannot be looked up, so decoders refuse them. */
#define KEY_SIZE_MAX 8192

enum record_kind { RECORD_INSTANCE, RECORD_GROUP };
#define RECORD_KINDS 2

struct key {
    atomic_uint refs;
    uint32_t size;   /* of "APP\0id\0", which starts at `app` and is what tables compare */
    uint64_t digest; /* the same on every node */
    const char *id;  /* or the group's name */
    enum record_kind kind;
    char app[];
};

/* Peer messages and the database give a group an empty application, so that is how the two texts name a kind. */
static inline enum record_kind key_kind_of(const char *app)
{
    return *app != '\0' ? RECORD_INSTANCE : RECORD_GROUP;
}

/* Both copy their texts as they are. NULL means out of memory. */
struct key *key_new(const char *app, const char *id);
struct key *key_new_group(const char *name);

bool key_equal(const struct key *a, const struct key *b);
struct key *key_ref(struct key *key);
void key_unref(struct key *key); /* accepts NULL */
