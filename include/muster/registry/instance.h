/* instance.h: the document that a client registers.
 * Immutable; threads share it by counting references. Status and times belong to the record, not to the document.
 * All text is valid UTF-8: whoever decodes input sees to that. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "muster/registry/key.h"

#define INSTANCE_DEFAULT_DURATION_S 90

enum instance_text {
    INSTANCE_ID, /* the field as the client sent it, so possibly unset or empty; key->id is the identity */
    INSTANCE_HOST_NAME,
    INSTANCE_IP_ADDRESS,
    INSTANCE_SID,
    INSTANCE_APP_GROUP,
    INSTANCE_HOME_PAGE_URL,
    INSTANCE_STATUS_PAGE_URL,
    INSTANCE_HEALTH_CHECK_URL,
    INSTANCE_SECURE_HEALTH_CHECK_URL,
    INSTANCE_VIP,
    INSTANCE_SECURE_VIP,
    INSTANCE_ASG_NAME,
    INSTANCE_TEXT_COUNT
};

enum data_center { DATA_CENTER_MY_OWN, DATA_CENTER_NETFLIX, DATA_CENTER_AMAZON };

struct port {
    int32_t number;
    bool enabled;
};

struct pair {
    const char *name, *value;
};

/* The most pairs in a list. A peer can still read an instance with two full ones. */
#define PAIRS_MAX 30000

/* Names are unique within one list. */
struct pairs {
    const struct pair *items;
    size_t count;
};

struct instance_fields {
    const char *text[INSTANCE_TEXT_COUNT]; /* NULL when unset; host name and IP address are always set */
    struct port port, secure_port;
    int32_t country_id;
    int32_t renewal_interval_s, duration_s; /* both above zero */
    enum data_center data_center;
    struct pairs data_center_metadata; /* Amazon only */
    struct pairs metadata;
};

struct instance {
    atomic_uint refs;
    uint32_t size; /* in bytes, as if it shared nothing */
    struct key *key;
    struct instance *own; /* what was registered, if this is that with rules' metadata laid over it; else NULL */
    /* Shared with the documents that have the same. The id, host name, IP address and URLs are NULL in it. */
    const struct instance_fields *common;
    char host[]; /* the IP address follows it */
};

static inline const char *instance_ip(const struct instance *instance)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): `host` is an array */
    return instance->host + strlen(instance->host) + 1;
}

#define INSTANCE_URLS (INSTANCE_SECURE_HEALTH_CHECK_URL - INSTANCE_HOME_PAGE_URL + 1)

/* A URL that is shorter than this is kept without its host name, so that other instances can share it. */
#define INSTANCE_SHORT_URL 256

struct instance_unpacked {
    struct instance_fields fields;
    char urls[INSTANCE_URLS][INSTANCE_SHORT_URL];
};

/* All the fields, as they were given to instance_new. They borrow from `instance` and from `room`. */
struct instance_fields *instance_unpack(const struct instance *instance, struct instance_unpacked *room);

/* Copies `fields` and all that they point to, and takes a reference of its own to `key`. NULL means out of memory. */
struct instance *instance_new(struct key *key, const struct instance_fields *fields);
struct instance *instance_ref(struct instance *instance);
void instance_unref(struct instance *instance); /* accepts NULL */

/* A copy in which `changes` replace or follow the metadata. Of a repeated name in `changes`, the first counts. */
struct instance *instance_with_metadata(const struct instance *instance, struct pairs changes);

/* The same as a document to serve, which keeps a reference to the registered one. */
struct instance *instance_overlay(struct instance *own, struct pairs changes);

/* Borrowed: the document as it was registered. */
static inline struct instance *instance_own(struct instance *instance)
{
    return instance->own != NULL ? instance->own : instance;
}

/* The metadata's `zone`, or else Amazon's; NULL if it has neither. */
const char *instance_zone(const struct instance *instance);

bool instance_equal(const struct instance *a, const struct instance *b);
bool instance_same_vips(const struct instance *a, const struct instance *b); /* false if either is NULL */

/* The value under `name`, or NULL. */
const char *pairs_find(struct pairs pairs, const char *name);

/* The bytes that they take in a document. */
size_t pairs_size(struct pairs pairs);

const char *data_center_name(enum data_center data_center);
