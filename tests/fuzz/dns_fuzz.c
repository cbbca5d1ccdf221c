/* A DNS query, over each transport and from a stranger. The rig checks that each reply is a well-formed one to that
 * query, and that nobody but an admitted asker gets more bytes than they sent. */
#include <stdio.h>

#include "../unit/support/dns_rig.h"
#include "fuzz.h"

static struct dns_rig *open_filled(void)
{
    struct dns_rig *rig = dns_rig_open();
    dns_rig_get_ready();
    for (int i = 0; i < 60; i++) {
        char ip[INET6_ADDRSTRLEN];
        snprintf(ip, sizeof ip, i % 3 == 0 ? "fd00::%d" : "10.0.0.%d", i);
        dns_rig_register((struct dns_instance){.ip = ip, .port = 80, .zone = i % 2 ? "a" : "b", .down = i % 10 == 0});
    }
    return rig;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    static struct dns_rig *rig;
    if (rig == NULL)
        rig = open_filled();
    bool is_query = len >= NS_HFIXEDSZ && bytes[2] < 0x80;

    require(address_parse("127.0.0.1", &rig->from));
    require((dns_rig_ask(DNS_UDP, bytes, len) > 0) == is_query);
    require(rig->len <= NS_PACKETSZ || ns_get16(bytes + NS_HFIXEDSZ - NS_INT16SZ) > 0);
    unsigned code = rig->reply[3] & 0xf;
    require((dns_rig_ask(DNS_TCP, bytes, len) > 0) == is_query);
    require(!is_query || (rig->reply[3] & 0xfu) == code);

    require(address_parse("192.0.2.1", &rig->from));
    if (dns_rig_ask(DNS_UDP, bytes, len) > 0)
        require(ns_get32(rig->reply + 3 * (size_t)NS_INT16SZ) == 0); /* no answer, and no authority */
    return 0;
}
