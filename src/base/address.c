#include "muster/base/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "muster/base/text.h"

#define V4_OFFSET 12

static struct in6_addr address_of_v4(struct in_addr v4)
{
    struct in6_addr address = {.s6_addr = {[V4_OFFSET - 2] = 0xff, [V4_OFFSET - 1] = 0xff}};
    memcpy(&address.s6_addr[V4_OFFSET], &v4, sizeof v4);
    return address;
}

struct in6_addr address_of_socket(const union socket_address *socket)
{
    return socket->any.sa_family == AF_INET ? address_of_v4(socket->v4.sin_addr) : socket->v6.sin6_addr;
}

union socket_address address_to_socket(const struct in6_addr *address, uint16_t port)
{
    union socket_address socket = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *address}};
    if (IN6_IS_ADDR_V4MAPPED(address)) {
        socket.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&socket.v4.sin_addr, &address->s6_addr[V4_OFFSET], sizeof socket.v4.sin_addr);
    }
    return socket;
}

void address_format(const struct in6_addr *address, char out[INET6_ADDRSTRLEN])
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, &address->s6_addr[V4_OFFSET], out, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, address, out, INET6_ADDRSTRLEN);
}

bool address_parse(const char *text, struct in6_addr *address)
{
    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) != 1)
        return inet_pton(AF_INET6, text, address) == 1;
    *address = address_of_v4(v4);
    return true;
}

bool address_is_unspecified(const struct in6_addr *address)
{
    return IN6_IS_ADDR_UNSPECIFIED(address) || (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr32[3] == INADDR_ANY);
}

bool network_parse(const char *text, struct network *network)
{
    char host[INET6_ADDRSTRLEN] = "";
    size_t len = strcspn(text, "/");
    if (len >= sizeof host)
        return false;
    memcpy(host, text, len);

    if (!address_parse(host, &network->address))
        return false;

    int64_t width = strchr(host, ':') == NULL ? 32 : 128, bits = width;
    if (text[len] == '/' && (!text_to_int(text + len + 1, &bits) || bits < 0 || bits > width))
        return false;
    network->bits = (unsigned)(128 - width + bits);
    return true;
}

bool network_contains(const struct network *network, const struct in6_addr *address)
{
    const uint8_t *ours = network->address.s6_addr, *theirs = address->s6_addr;
    unsigned bytes = network->bits / 8, rest = network->bits % 8;
    return memcmp(ours, theirs, bytes) == 0 && (rest == 0 || (ours[bytes] ^ theirs[bytes]) >> (8 - rest) == 0);
}
