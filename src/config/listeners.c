/* The addresses to listen on, and the actuator's port and paths. */
#include "steps.h"

#include "bind.h"
#include "names.h"

static const char *endpoint_path(const struct settings *settings, const char *usual)
{
    const struct setting_pair *mapped = map_find(&settings->management_paths, usual + 1);
    return mapped == NULL ? usual : strcmp(mapped->text, "/") == 0 ? "" : mapped->text;
}

static void path_mappings_review(struct config_load *load)
{
    const struct setting_map *paths = &load->settings->management_paths;
    for (size_t i = 0; i < paths->count; i++) {
        const char *key = paths->pairs[i].key;
        if (!name_equals(key, "health") && !name_equals(key, "info") && !name_equals(key, "prometheus"))
            load_warning(load, pair_binding(load->settings, ROW_management_paths, &paths->pairs[i])->property,
                         "moves nothing: the actuator has only health, info and prometheus");
    }
}

static void actuator_derive(struct config_load *load)
{
    struct settings *settings = load->settings;
    bool port_given = row_property(settings, ROW_management_port) != NULL;
    int64_t port = settings->management_port;
    bool apart = port_given && (port == 0 || (port > 0 && port != settings->port));
    const struct property *tls = row_property(settings, ROW_management_ssl_enabled);
    settings->actuator = (struct actuator_settings){
        .enabled = !port_given || port >= 0,
        .apart = apart,
        .serves_tls = settings->serves_tls && (!apart || tls == NULL),
        .address = settings->management_address != NULL ? settings->management_address : settings->listen_address,
        .path = arena_printf(load->arena, "%s%s", apart ? settings->management_context_path : settings->context_path,
                             settings->management_base_path),
        .health = endpoint_path(settings, "/health"),
        .info = endpoint_path(settings, "/info"),
        .prometheus = endpoint_path(settings, "/prometheus"),
    };
    if (settings->management_ssl_enabled && settings->actuator.enabled)
        load_problem(load, tls, "the management port has no TLS settings of its own; unset, it takes server.ssl");
    if (!apart && settings->actuator.enabled && settings->management_address != NULL)
        load_warning(load, row_property(settings, ROW_management_address),
                     "limits nothing, since the actuator has no port of its own");
    path_mappings_review(load);
}

/* A node that nobody has configured is someone's first try, and stays private. */
void listeners_derive(struct config_load *load)
{
    struct settings *settings = load->settings;
    bool configured = settings->address != NULL || settings->files.count > 0 || settings->store->peer_urls.count > 0 ||
                      settings->use_dns || settings->dns_url != NULL;
    settings->listen_address = configured ? settings->address : "127.0.0.1";
    actuator_derive(load);
}
