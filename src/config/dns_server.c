/* The DNS server's domain, address and networks. peers.c has the settings that find peers in DNS. */
#include "steps.h"

#include <ctype.h>

#include "bind.h"
#include "muster/base/text.h"

/* Leaves room for a zone and an application of 63 bytes each. */
#define MAX_DOMAIN 100
#define MAX_LABEL 63

/* Takes ".muster" and "Muster." too, as other programs spell a domain. NULL if it is no host name. */
static const char *domain_tidy(struct arena *arena, const char *given)
{
    struct buf domain = {0};
    const char *at = given + (*given == '.');
    do {
        size_t len = 0;
        for (; isalnum((unsigned char)at[len]) || at[len] == '-' || at[len] == '_'; len++)
            buf_add_char(&domain, (char)tolower((unsigned char)at[len]));
        if (len == 0 || len > MAX_LABEL || domain.len > MAX_DOMAIN) {
            buf_free(&domain);
            return NULL;
        }
        at += len + (at[len] == '.');
        buf_add_text(&domain, *at != '\0' ? "." : "");
    } while (*at != '\0');
    return arena_take(arena, &domain);
}

static void networks_derive(struct config_load *load)
{
    struct settings *settings = load->settings;
    const struct property *at = row_property(settings, ROW_serve_dns_networks);
    struct in6_addr address;
    settings->serve_dns.networks = networks_parse(load, at, settings->serve_dns_networks);
    if (settings->serve_dns_networks.count == 0)
        load_problem(load, at, "is empty, so nobody could ask; 0.0.0.0/0,::/0 lets everyone");
    if (at != NULL || settings->serve_dns.address == NULL || !address_parse(settings->serve_dns.address, &address) ||
        address_is_unspecified(&address))
        return;
    for (size_t i = 0; settings->serve_dns.networks != NULL && i < settings->serve_dns_networks.count; i++)
        if (network_contains(&settings->serve_dns.networks[i], &address))
            return;
    load_warning(load, row_property(settings, ROW_serve_dns_port),
                 "listens on %s, but answers only loopback until muster.dns.networks is set",
                 settings->serve_dns.address);
}

void dns_server_derive(struct config_load *load)
{
    static const enum row_id others[] = {ROW_serve_dns_address, ROW_serve_dns_domain, ROW_serve_dns_ttl,
                                         ROW_serve_dns_networks};
    struct settings *settings = load->settings;
    if (settings->serve_dns_port == 0) {
        for (size_t i = 0; i < COUNT_OF(others); i++)
            if (row_property(settings, others[i]) != NULL)
                load_warning(load, row_property(settings, others[i]), "does nothing without muster.dns.port");
        return;
    }
    settings->serve_dns.address =
        settings->serve_dns_address != NULL ? settings->serve_dns_address : settings->listen_address;
    settings->serve_dns.domain =
        settings->serve_dns_domain != NULL ? domain_tidy(load->arena, settings->serve_dns_domain) : NULL;
    if (settings->serve_dns.domain == NULL)
        load_problem(load, row_property(settings, ROW_serve_dns_domain),
                     "must be a domain such as muster or sd.example.com, of at most %d ASCII characters", MAX_DOMAIN);
    if (settings->serve_dns_port == settings->port || settings->serve_dns_port == settings->management_port)
        load_problem(load, row_property(settings, ROW_serve_dns_port), "is the port of HTTP too; DNS needs its own");
    networks_derive(load);
}
