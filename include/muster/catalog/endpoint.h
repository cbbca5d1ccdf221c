/* endpoint.h: where a proxy reaches an instance, as DNS, Consul and Envoy all give it. No state. */
#pragma once
#include <stdint.h>

#include "muster/base/address.h"
#include "muster/registry/served.h"

struct endpoint {
    bool has_address;        /* false if `ipAddr` is a name, or an address that stands for no host, such as 0.0.0.0 */
    struct in6_addr address; /* address_format prints it */
    uint16_t port;           /* the plain one if it is enabled, else the secure one if that is, else 0 */
    uint16_t weight;         /* the metadata's, at most 65535; 1 unless that is a whole number above 0, as in Spring */
    const char *zone;        /* as instance_zone; borrowed from the instance */
};

struct endpoint endpoint_of(const struct served *served);

/* An application's name in lower case; or as it is, in the few cases in which text_upper would not lead back to it. The
 * caller frees the result; NULL means out of memory. */
char *service_name(const char *app);
