/* responder.h: turns one query into its reply, with no I/O. Each thread has a responder of its own; other threads may
 * read its counters. */
#pragma once
#include "message.h"
#include "muster/base/random.h"

#define DNS_RECENT_CALLERS 4096

struct dns_responder {
    const struct dns_server_options *options;
    enum dns_transport transport;
    _Atomic uint64_t queries[DNS_RESULTS], truncated;

    /* Private. */
    uint8_t target_suffix[NS_MAXCDNAME]; /* addr.DOMAIN */
    size_t target_suffix_size, domain_labels;
    struct random random;
    struct recent_caller {
        uint64_t id, sequence;
        mono_ms noted_at;
    } recent[DNS_RECENT_CALLERS];
};

/* `responder` starts zeroed, and needs no clean-up. False if the domain is no name. */
bool dns_responder_init(struct dns_responder *responder, const struct dns_server_options *options,
                        enum dns_transport transport, uint64_t seed);

/* Whether the address may ask. If not, that is logged, within a limit. */
bool dns_responder_admits(const struct dns_responder *responder, const struct in6_addr *address);

struct dns_request {
    const uint8_t *bytes;
    size_t len;
    struct in6_addr from;
    mono_ms now;
};

/* `out` has room for the transport's largest reply. Returns the length, or 0 if nothing is to be sent. It may wait
 * while the application's records are rendered. */
size_t dns_respond(struct dns_responder *responder, const struct dns_request *request, uint8_t *out);
