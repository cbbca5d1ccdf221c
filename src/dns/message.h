/* message.h: reads a DNS query and writes its reply (RFC 1035, with EDNS from RFC 6891). No state. */
#pragma once
#include <arpa/nameser.h>

#include "muster/dns/server.h"

#define DNS_MAX_QUERY 2048
#define DNS_MAX_UDP_REPLY 8192
#define DNS_MAX_TCP_REPLY 65535

/* A label is its length byte, and then its text. */
#define DNS_MAX_LABELS 127

/* Where the question's name stands, in a query and in its reply. */
#define DNS_QUESTION_AT NS_HFIXEDSZ

struct dns_query {
    const uint8_t *bytes;
    size_t question_end; /* DNS_QUESTION_AT if the question could not be read */
    uint16_t type, class;
    size_t label_count;
    const uint8_t *labels[DNS_MAX_LABELS];

    bool has_edns, dnssec_ok;
    size_t udp_size; /* of the largest reply that the client takes */
};

/* Borrows `bytes`. DNS_NOERROR, or else what the query gets. Any but DNS_IGNORED leaves enough to reply with. */
enum dns_result dns_query_parse(struct dns_query *query, const uint8_t *bytes, size_t len);

/* Records are added section by section. */
struct dns_reply {
    uint8_t *bytes;
    size_t len, room;
    uint16_t counts[ns_s_max];
    bool truncated;
};

/* `room` is at least 512 bytes, which hold any question and a SOA record. */
void dns_reply_begin(struct dns_reply *reply, const struct dns_query *query, uint8_t *out, size_t room);

/* A name that takes `label`, which may be NULL, and goes on as the one at offset `rest` of the reply does. */
struct dns_name {
    const uint8_t *label;
    size_t rest;
};

/* The offsets that `rest` can have. */
#define DNS_POINTER_LIMIT 0x4000

/* Returns where the caller writes the record's `size` bytes of data; or NULL, if they do not fit. */
uint8_t *dns_reply_add(struct dns_reply *reply, ns_sect section, struct dns_name owner, ns_type type, uint32_t ttl_s,
                       size_t size);

/* Returns the reply's length. */
size_t dns_reply_end(struct dns_reply *reply, const struct dns_query *query, enum dns_result result);

/* These return the end of what they wrote. */

static inline uint8_t *dns_put16(uint8_t *at, unsigned value)
{
    NS_PUT16(value, at);
    return at;
}

static inline uint8_t *dns_put32(uint8_t *at, uint32_t value)
{
    NS_PUT32(value, at);
    return at;
}

uint8_t *dns_put_name(uint8_t *at, struct dns_name name);

static inline size_t dns_name_size(struct dns_name name)
{
    return (name.label != NULL ? 1u + *name.label : 0) + NS_INT16SZ;
}
