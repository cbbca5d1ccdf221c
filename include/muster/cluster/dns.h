/* dns.h: finds the peers' service URLs in DNS. No state, so any thread may call.
 * Each search appends URLs to `urls`, each ended by a NUL, in the form that transport_new takes. It fails with
 * ERR_NOT_FOUND if DNS names no peer; else with ERR_IO, ERR_INVALID, ERR_TOO_LARGE, ERR_TIMEOUT, ERR_CANCELLED or
 * ERR_NOMEM, and what it has appended is then incomplete. The system's search domains apply. */
#pragma once
#include <sys/socket.h>

#include "muster/base/buf.h"
#include "muster/base/clock.h"
#include "muster/base/err.h"
#include "muster/schedule/cancel.h"

/* A query cannot be interrupted, so a cancellation may take this long. */
#define DNS_LONGEST_QUERY SECONDS(3)

struct dns_options {
    const struct sockaddr_storage *server; /* AF_UNSPEC: the system's */
    mono_ms deadline;
    const struct cancel *cancel; /* may be NULL */
};

/* Eureka's scheme: the TXT records of txt.REGION.DOMAIN name the zones, and those of txt.ZONE the hosts. */
struct dns_txt_scheme {
    const char *region, *domain;
    int port;
    const char *context; /* the service URL's path; may be NULL */
};

enum err dns_find_by_txt(const struct dns_options *options, const struct dns_txt_scheme *scheme, struct buf *urls,
                         struct errmsg *why);

/* One copy of the service URL `url` for each A and AAAA record of its host. */
enum err dns_find_by_address(const struct dns_options *options, const char *url, struct buf *urls, struct errmsg *why);
