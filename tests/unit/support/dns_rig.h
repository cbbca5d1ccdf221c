/* dns_rig.h: the DNS responders of both transports over one real registry, with no socket. One at a time. */
#pragma once
#include "../../../src/dns/responder.h"
#include "site.h"

#define DNS_RIG_TTL 7

struct dns_rig {
    struct site site;
    struct cluster *cluster;
    struct callers *callers;
    struct in6_addr from; /* 127.0.0.1 at first; only 127.0.0.0/8 may ask */

    /* The last reply. */
    size_t len;
    uint8_t reply[DNS_MAX_TCP_REPLY];
};

struct dns_rig *dns_rig_open(void); /* its domain is sd.test, and it is not ready yet */
void dns_rig_get_ready(void);
void dns_rig_close(void);

struct dns_instance {
    const char *app, *id, *ip; /* NULL: SITE_APP, the IP, and 10.0.0.1 */
    int port;
    const char *zone, *weight;
    bool down;
};

void dns_rig_register(struct dns_instance instance);

/* Returns the reply's length. Fails the test if the reply is malformed, too large, or not to this query. */
size_t dns_rig_ask(enum dns_transport transport, const uint8_t *query, size_t len);
