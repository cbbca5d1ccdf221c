/* server.h: answers DNS queries for the local instances, over UDP and TCP, each on a thread of its own.
 * It is authoritative for one domain, and asks no other server. cluster/dns.h is another thing: it finds peers.
 * One thread starts and frees it; any may read its counters. */
#pragma once
#include "muster/base/address.h"
#include "muster/callers/callers.h"
#include "muster/replies/replies.h"

#define DNS_MAX_CONNECTIONS 128
#define DNS_IDLE_TIME SECONDS(30)

struct dns_server_options {
    struct replies *replies;
    struct callers *callers;
    const struct cluster *cluster; /* tells whether the node is ready */
    struct budget *budget;         /* for replies that wait to be sent; may be NULL */

    const char *address; /* NULL: every interface */
    uint16_t port;
    const char *domain; /* a host name that leaves room for three more labels */
    uint32_t ttl_s;
    const struct network *networks; /* that may ask */
    size_t network_count;
};

struct dns_server;

/* Borrows what the options point to. Only success sets `*server`. */
enum err dns_server_start(const struct dns_server_options *options, struct dns_server **server, struct errmsg *why);
void dns_server_free(struct dns_server *server); /* accepts NULL */

enum dns_transport { DNS_UDP, DNS_TCP, DNS_TRANSPORTS };

/* What became of a query. The first six have the numbers of their response codes. */
enum dns_result {
    DNS_NOERROR,
    DNS_FORMERR,
    DNS_SERVFAIL,
    DNS_NXDOMAIN,
    DNS_NOTIMP,
    DNS_REFUSED,
    DNS_BADVERS,
    DNS_IGNORED, /* it was no query, and got no reply */
    DNS_RESULTS
};

struct dns_stats {
    uint64_t queries[DNS_TRANSPORTS][DNS_RESULTS];
    uint64_t truncated[DNS_TRANSPORTS];
    size_t connections;
};

struct dns_stats dns_server_stats(const struct dns_server *server); /* all zero for NULL */
