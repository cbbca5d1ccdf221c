/* records.h: an application's DNS records, as one sorted array in which each answer is a run. No state. */
#pragma once
#include <arpa/nameser.h>

#include "muster/base/address.h"
#include "muster/replies/replies.h"

/* HEXIP-PORT, with its length byte. */
#define DNS_TARGET_LABEL_SIZE (1 + 2 * NS_IN6ADDRSZ + sizeof "-65535")

struct dns_record {
    uint64_t zone; /* dns_zone_id, or DNS_EVERY_ZONE */
    uint16_t type; /* A, AAAA or SRV; or DNS_TYPE_LISTED */
    uint16_t port, weight;
    struct in6_addr address;
    uint8_t target[DNS_TARGET_LABEL_SIZE]; /* of a SRV */
};

#define DNS_EVERY_ZONE 0

/* No real record: it shows that the zone has an instance which is not answered. */
#define DNS_TYPE_LISTED ns_t_invalid

/* The same in any ASCII letter case. */
uint64_t dns_zone_id(const char *name, size_t len);

reply_render_fn dns_records_render;

struct dns_records {
    const struct dns_record *items;
    size_t count;
};

/* Borrows from what dns_records_render wrote. ns_t_any finds all of the zone's, in order of type. */
struct dns_records dns_records_find(const struct blob *rendered, uint64_t zone, ns_type type);

/* The A or AAAA record that a target's label stands for; false if it is not one that a SRV record could have. */
bool dns_record_of_target(const uint8_t *label, struct dns_record *record);

static inline ns_type dns_address_type(const struct in6_addr *address)
{
    return IN6_IS_ADDR_V4MAPPED(address) ? ns_t_a : ns_t_aaaa;
}

/* An address's data is this many of its last bytes. */
static inline size_t dns_address_size(const struct in6_addr *address)
{
    return IN6_IS_ADDR_V4MAPPED(address) ? NS_INADDRSZ : NS_IN6ADDRSZ;
}
