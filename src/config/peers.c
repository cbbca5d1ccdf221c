/* Spring's zone rules: the URLs of each zone of the region, where a zone without any takes those of defaultZone. */
#include "load.h"
#include "muster/base/text.h"
#include "values.h"

static struct text_list region_zones(const struct settings *settings)
{
    static const char *default_zone[] = {DEFAULT_ZONE};
    const struct setting_entry *zones =
        settings->region != NULL ? setting_map_find(&settings->availability_zones, settings->region) : NULL;
    return zones != NULL && zones->list.count > 0 ? zones->list : (struct text_list){1, default_zone};
}

static void urls_add(struct load *load, struct text_list urls)
{
    struct text_list *peers = &load->settings->store->peer_urls;
    for (size_t i = 0; i < urls.count && !load_failed(load); i++) {
        if (!list_has(*peers, urls.items[i]))
            list_add(load->arena, peers, urls.items[i]);
        if (peers->count > LIST_MAX)
            load_problem(load, NULL, "%s lists over %d peers", rows[ROW_service_urls].name, LIST_MAX);
    }
}

/* Forms that Spring ignores count here, which can wake a peer list that was never in use. */
static void zone_review(struct load *load, const struct setting_entry *zone, bool in_use)
{
    const struct binding *binding = entry_binding(load->settings, ROW_service_urls, zone);
    bool misspelt = strcmp(zone->key, DEFAULT_ZONE) == 0 && strstr(binding->spelling->name, DEFAULT_ZONE) == NULL;
    if (load->settings->use_dns)
        load_warning(load, binding->property, "names no peers, since %s is set", rows[ROW_use_dns].name);
    else if (!in_use && zone->list.count > 0)
        load_warning(load, binding->property, "names no peers: the zone %s is not among those in use (%s)", zone->key,
                     list_join(load->arena, region_zones(load->settings)));
    else if (binding->property->is_list || misspelt)
        load_warning(load, binding->property, "Muster takes its peers from this, though Spring would ignore %s",
                     misspelt ? "any spelling but " DEFAULT_ZONE : "a list that is not one line with commas");
}

void peers_derive(struct load *load)
{
    const struct settings *settings = load->settings;
    const struct setting_map *urls = &settings->service_urls;
    struct text_list zones = region_zones(settings);
    bool in_use[LIST_MAX] = {false};
    for (size_t i = 0; i < zones.count; i++) {
        const struct setting_entry *zone = setting_map_find(urls, zones.items[i]);
        if (zone == NULL || zone->list.count == 0)
            zone = setting_map_find(urls, DEFAULT_ZONE);
        if (zone != NULL && !in_use[zone - urls->entries]) {
            in_use[zone - urls->entries] = true;
            urls_add(load, zone->list);
        }
    }
    for (size_t i = 0; i < urls->count; i++)
        zone_review(load, &urls->entries[i], in_use[i]);
}
