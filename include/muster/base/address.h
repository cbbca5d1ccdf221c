/* address.h: IP addresses and networks. IPv4 is held as ::ffff:a.b.c.d, so that a client is the same on every kind of
 * listener. No state. */
#pragma once
#include <netinet/in.h>
#include <stdbool.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct in6_addr address_of_socket(const union socket_address *socket);
union socket_address address_to_socket(const struct in6_addr *address, uint16_t port);
void address_format(const struct in6_addr *address, char out[INET6_ADDRSTRLEN]);

/* An IPv4 or IPv6 address alone: no name, zone or "/bits". */
bool address_parse(const char *text, struct in6_addr *address);

/* 0.0.0.0 or ::. Whoever dials one reaches their own host. */
bool address_is_unspecified(const struct in6_addr *address);

struct network {
    struct in6_addr address;
    unsigned bits;
};

/* An address, with or without "/bits". */
bool network_parse(const char *text, struct network *network);
bool network_contains(const struct network *network, const struct in6_addr *address);
