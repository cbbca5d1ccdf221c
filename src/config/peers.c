/* The settings that name other servers: zones, DNS records and remote regions. */
#include "steps.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "bind.h"
#include "muster/base/text.h"
#include "values.h"

#define DNS_PORT 53
#define REGION_NAME_MAX 64
#define RECORD_OVERHEAD INT64_C(65536)

static void urls_add(struct config_load *load, struct text_list urls)
{
    struct text_list *peers = &load->settings->store->peer_urls;
    for (size_t i = 0; i < urls.count && !load_failed(load); i++) {
        if (!list_has(*peers, urls.items[i]))
            list_add(load->arena, peers, urls.items[i]);
        if (peers->count > LIST_MAX)
            load_problem(load, NULL, "%s lists over %d peers", rows[ROW_service_urls].name, LIST_MAX);
    }
}

/* Muster takes spellings that Spring ignores, so it may call peers that the Java server never did. */
static void zone_review(struct config_load *load, const struct setting_pair *zone)
{
    const struct binding *binding = pair_binding(load->settings, ROW_service_urls, zone);
    bool misspelt = strcmp(zone->key, DEFAULT_ZONE) == 0 && strstr(binding->spelling->name, DEFAULT_ZONE) == NULL;
    if (load->settings->use_dns)
        load_warning(load, binding->property, "names no peers, since %s is set", rows[ROW_use_dns].name);
    else if (!zone_is_in_use(load->settings, zone->key) && zone->list.count > 0)
        load_warning(load, binding->property, "names no peers: the zone %s is not among those in use (%s)", zone->key,
                     list_join(load->arena, region_zones(load->settings)));
    else if (binding->property->indices.count > 0 || misspelt)
        load_warning(load, binding->property, "Muster takes its peers from this, though Spring would ignore %s",
                     misspelt ? "any spelling but " DEFAULT_ZONE : "a list that is not one line with commas");
}

/* The URLs of each zone of the region. As in Spring, a zone without any takes those of defaultZone. */
static void zones_derive(struct config_load *load)
{
    const struct settings *settings = load->settings;
    const struct setting_map *urls = &settings->service_urls;
    struct text_list zones = region_zones(settings);
    bool added[LIST_MAX] = {false};
    for (size_t i = 0; i < zones.count; i++) {
        const struct setting_pair *zone = map_find(urls, zones.items[i]);
        if (zone == NULL || zone->list.count == 0)
            zone = map_find(urls, DEFAULT_ZONE);
        if (zone != NULL && !added[zone - urls->pairs]) {
            added[zone - urls->pairs] = true;
            urls_add(load, zone->list);
        }
    }
    for (size_t i = 0; i < urls->count; i++)
        zone_review(load, &urls->pairs[i]);
}

/* `text` is ADDRESS, ADDRESS:PORT or [ADDRESS]:PORT. Gives the address; the port is 0 if it is no number. */
static const char *endpoint_split(struct arena *arena, const char *text, int64_t *port)
{
    bool bracketed = *text == '[' && strchr(text, ']') != NULL;
    bool bare_ipv6 = !bracketed && strchr(text, ':') != strrchr(text, ':');
    size_t len = strcspn(text + bracketed, bracketed ? "]" : bare_ipv6 ? "" : ":");
    const char *rest = text + len + (bracketed ? 2 : 0);
    *port = DNS_PORT;
    if (*rest != '\0' && (*rest != ':' || !text_to_int(rest + 1, port)))
        *port = 0;
    return arena_printf(arena, "%.*s", (int)len, text + bracketed);
}

static bool endpoint_parse(struct arena *arena, const char *text, struct sockaddr_storage *endpoint)
{
    int64_t port;
    const char *address = endpoint_split(arena, text, &port);
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)};
    if (inet_pton(AF_INET, address, &v4.sin_addr) == 1)
        memcpy(endpoint, &v4, sizeof v4);
    else if (inet_pton(AF_INET6, address, &v6.sin6_addr) == 1)
        memcpy(endpoint, &v6, sizeof v6);
    return endpoint->ss_family != AF_UNSPEC && port > 0 && port <= UINT16_MAX;
}

static bool host_is_address(struct arena *arena, const char *url)
{
    const char *login_end = strrchr(url, '@'), *host = login_end != NULL ? login_end + 1 : strstr(url, "://") + 3;
    struct sockaddr_storage endpoint = {0};
    return endpoint_parse(arena, arena_copy(arena, host, strcspn(host, "/")), &endpoint);
}

static void dns_derive(struct config_load *load)
{
    struct settings *settings = load->settings;
    if (settings->use_dns && (settings->dns_name == NULL || settings->region == NULL))
        load_problem(load, row_property(settings, ROW_use_dns), "needs %s",
                     rows[settings->dns_name == NULL ? ROW_dns_name : ROW_region].name);
    if (load->problems.count == 0 && settings->dns_url != NULL && host_is_address(load->arena, settings->dns_url))
        load_problem(load, row_property(settings, ROW_dns_url), "needs a host name; list addresses in " DEFAULT_ZONE);
    if (settings->dns_server != NULL &&
        !endpoint_parse(load->arena, settings->dns_server, &settings->dns_server_address))
        load_problem(load, row_property(settings, ROW_dns_server),
                     "is not an IP address with an optional port, such as 10.0.0.10:53 or [fd00::a]:53");
}

static void regions_review(struct config_load *load)
{
    const struct settings *settings = load->settings;
    const struct setting_map *regions = &settings->remote_regions;
    if (regions->count > SETTINGS_MAX_REGIONS)
        load_problem(load, NULL, "%s names over %d regions", rows[ROW_remote_regions].name, SETTINGS_MAX_REGIONS);
    for (const struct setting_pair *each = regions->pairs; each < regions->pairs + regions->count; each++) {
        const struct property *property = pair_binding(settings, ROW_remote_regions, each)->property;
        if (*each->text == '\0')
            load_problem(load, property, "a region needs a service URL");
        else if (strlen(each->key) > REGION_NAME_MAX)
            load_problem(load, property, "a region's name has at most %d bytes", REGION_NAME_MAX);
    }
}

/* A misspelt name would let every application through. */
static void allow_lists_review(struct config_load *load)
{
    const struct settings *settings = load->settings;
    const struct setting_map *lists = &settings->remote_region_apps;
    for (size_t i = 0; i < lists->count; i++) {
        const struct setting_pair *list = &lists->pairs[i];
        if (list != map_find(lists, SETTINGS_EVERY_OTHER_REGION) &&
            map_find(&settings->remote_regions, list->key) == NULL)
            load_warning(load, pair_binding(settings, ROW_remote_region_apps, list)->property,
                         "limits nothing, since there is no such remote region");
    }
}

/* A record travels as JSON, which can be twice the size of the XML that was registered, and with its stamps. */
static void batch_limit_derive(struct config_load *load)
{
    struct settings *settings = load->settings;
    const struct property *given = row_property(settings, ROW_limit_peer_batch);
    int64_t enough = 2 * settings->limit_registration + RECORD_OVERHEAD;
    if (settings->limit_peer_batch >= enough)
        return;
    if (given == NULL || settings->limit_peer_batch <= settings->limit_registration) {
        settings->limit_peer_batch = enough;
        load_warning(load, given != NULL ? given : row_property(settings, ROW_limit_registration),
                     "%s is raised to %" PRId64 " bytes, so that the largest registration can replicate; "
                     "the peers need the same limits",
                     rows[ROW_limit_peer_batch].name, enough);
    } else if (settings->limit_peer_batch < 2 * settings->limit_registration) {
        load_warning(load, given, "is less than twice %s, so the largest registrations may not replicate",
                     rows[ROW_limit_registration].name);
    }
}

void peers_derive(struct config_load *load)
{
    batch_limit_derive(load);
    zones_derive(load);
    dns_derive(load);
    if (load->settings->remote_regions.count > 0)
        regions_review(load);
    allow_lists_review(load);
}
