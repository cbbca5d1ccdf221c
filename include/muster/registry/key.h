/* key.h: the identity of an instance: its application, in upper case, and its id.
 * Immutable; threads share it by counting references. */
#pragma once
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* Longer names cannot be looked up, so decoders refuse them. */
#define KEY_SIZE_MAX 8192

struct key {
    atomic_uint refs;
    uint32_t size;   /* of "APP\0id\0", which starts at `app` and is what tables compare */
    uint64_t digest; /* the same on every node */
    const char *id;
    char app[];
};

/* Copies both texts as they are. NULL means out of memory. */
struct key *key_new(const char *app, const char *id);
struct key *key_ref(struct key *key);
void key_unref(struct key *key); /* accepts NULL */
