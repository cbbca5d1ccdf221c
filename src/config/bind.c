#include "bind.h"

#include <ctype.h>
#include <stdlib.h>

#include "mask.h"
#include "muster/base/text.h"
#include "names.h"
#include "placeholders.h"
#include "values.h"

/* A bad value. Whether it stops the start is known only when all rows are bound. */
struct rejection {
    const struct property *property;
    const char *key; /* in a map */
    const char *text, *complaint;
    struct rejection *next;
};

struct binder {
    struct config_load *load;
    struct rejection *rejections;
};

static bool takes_list(const struct setting_row *row)
{
    return row->type == TYPE_LIST || row->type == TYPE_URLS;
}

/* There is no class path, so `classpath:` means beside the file that says so. */
static const char *file_locate(struct config_load *load, const struct property *property, const char *text)
{
    if (text_starts_with(text, "file:"))
        return text + strlen(text_starts_with(text, "file://") ? "file://" : "file:");
    if (!text_starts_with(text, "classpath:"))
        return text;
    const char *file = property->source->kind == SOURCE_FILE ? property->source->label : "";
    text += strlen("classpath:");
    return arena_printf(load->arena, "%.*s%s", (int)(basename(file) - file), file, text + strspn(text, "/"));
}

/* A placeholder in a secret may be part of a password that only looks like one. */
static const char *missing_name(const struct setting_row *row, const struct resolved *value)
{
    return (row->secret ? *value->text != '$' : strstr(value->shown, value->missing) == NULL) ? "..." : value->missing;
}

/* Why the text must not be used, or NULL. */
static const char *text_complaint(struct arena *arena, const struct setting_row *row, const struct resolved *value)
{
    bool free_text = (row->type == TYPE_TEXT || row->type == TYPE_FILE) && !row->login;
    if (value->failure != NULL)
        return value->failure;
    if (value->missing != NULL && !free_text)
        return arena_printf(arena, "${%s} has no value", missing_name(row, value));
    if (row->type == TYPE_FILE && (strstr(value->text, "-----BEGIN") || text_starts_with(value->text, "base64:")))
        return "must name a file, not hold its content";
    return NULL;
}

static void text_review(struct config_load *load, const struct property *property, const struct resolved *value)
{
    if (value->missing != NULL)
        load_warning(load, property, "${%s} has no value, so it stays as text", missing_name(property->row, value));
    if (property->row->secret && property->respelt)
        load_warning(load, property, "YAML reads this as a number or keyword and changes it; quotes keep it as typed");
    size_t len = strlen(value->text);
    if (len > 1 && strchr("\"'", *value->text) != NULL && value->text[len - 1] == *value->text)
        load_warning(load, property, "its quotes are part of the value, as in Spring");
    if (text_has_maven_token(value->text))
        load_warning(load, property, "is used as it stands, but " UNFILLED);
}

static const char *standard_text(struct arena *arena, const struct setting_row *row, const struct setting_value *value)
{
    if (takes_list(row))
        return list_join(arena, value->as.list);
    return value->standard != NULL ? value->standard : value->as.text != NULL ? value->as.text : "";
}

static struct binding *binding_add(struct config_load *load, const struct setting_row *row, struct binding binding)
{
    struct binding *added = arena_alloc(load->arena, sizeof *added);
    if (added != NULL) {
        *added = binding;
        LL_APPEND(load->settings->store->bindings[row - rows], added);
    }
    return added;
}

/* From the host on. A password may hold any character, so the login ends at the last '@'. */
static const char *url_after_login(const char *url)
{
    const char *login_end = strrchr(url, '@'), *scheme_end = strstr(url, "://");
    return login_end != NULL ? login_end + 1 : scheme_end != NULL ? scheme_end + strlen("://") : url;
}

static bool url_is_own(struct config_load *load, const char *urls)
{
    const struct settings *settings = load->settings;
    const char *scheme_end = strstr(urls, "://"), *host = url_after_login(urls);
    const char *own =
        arena_printf(load->arena, "%s:%d", settings->instance_hostname ? settings->instance_hostname : "localhost",
                     (int)settings->port);
    return scheme_end != NULL && strstr(scheme_end + 1, "://") == NULL &&
           list_split(load->arena, host, ",").count == 1 && strcspn(host, "/, ") == strlen(own) &&
           strncasecmp(host, own, strlen(own)) == 0;
}

/* The node never calls its own URL, so a login in it that cannot be read is left out. */
static const char *own_url_parse(struct config_load *load, const struct setting_row *row, const struct resolved *given,
                                 const char *complaint, struct setting_value *value)
{
    const char *text = arena_trim(load->arena, given->text, strlen(given->text)), *host = url_after_login(text);
    bool own = row == &rows[ROW_my_url] || (row == &rows[ROW_service_urls] && load->settings->names_only_itself);
    if (!own || strchr(text, '@') == NULL)
        return complaint;
    text = arena_printf(load->arena, "%.*s://%s", (int)strcspn(text, ":"), text, host);
    return value_parse(load->arena, row, text, value) == NULL ? NULL : complaint;
}

/* False if the value is rejected, or is empty where that means unset. `key` is NULL outside a map. */
static bool property_bind(struct binder *binder, const struct setting_row *row, struct property *property,
                          const char *key, struct binding *binding, struct setting_value *value)
{
    struct config_load *load = binder->load;
    property->row = row;
    struct resolved given = property_resolve(load, property);
    const char *complaint = text_complaint(load->arena, row, &given);
    bool optional = row->fallback == NULL || row->type == TYPE_CHOICE;
    if (complaint == NULL && *given.text == '\0' && optional && !row->is_map && !row->login)
        return false;
    bool secret = row->secret || (row->type == TYPE_TEXT && mask_covers_name(load->arena, binding->name));
    const char *shown = secret ? MASK : given.shown;
    const char *text = row->type == TYPE_FILE ? file_locate(load, property, given.text) : given.text;
    if (complaint == NULL && (complaint = value_parse(load->arena, row, text, value)) != NULL)
        complaint = arena_printf(load->arena, "\"%.200s\" %s", shown, complaint);
    if (complaint != NULL && (complaint = own_url_parse(load, row, &given, complaint, value)) != NULL) {
        struct rejection *rejection = arena_alloc(load->arena, sizeof *rejection);
        if (rejection != NULL) {
            *rejection = (struct rejection){property, key, given.text, complaint, NULL};
            LL_APPEND(binder->rejections, rejection);
        }
        return false;
    }
    text_review(load, property, &given);
    binding->property = property;
    binding->exact = standard_text(load->arena, row, value);
    bool as_given = row->type == TYPE_URL || row->type == TYPE_URLS || strcmp(shown, given.text) != 0;
    binding->shown = as_given ? shown : binding->exact;
    return true;
}

static void single_bind(struct binder *binder, const struct setting_row *row)
{
    struct config_load *load = binder->load;
    struct property *property = (takes_list(row) ? sources_find_list : sources_find)(load, row->name);
    struct property *older = row->alias != NULL ? sources_find(load, row->alias) : NULL;
    if (property == NULL)
        property = older;
    else if (older != NULL)
        older->overridden = true;

    struct binding binding = {.name = row->name};
    struct setting_value value;
    if (property == NULL || !property_bind(binder, row, property, NULL, &binding, &value)) {
        if (row->fallback == NULL || value_parse(load->arena, row, row->fallback, &value) != NULL)
            return;
        binding.exact = binding.shown = standard_text(load->arena, row, &value);
    }
    memcpy((char *)load->settings + row->offset, &value.as, row->size);
    binding_add(load, row, binding);
}

/* A map's name, split round its <part>, and the pairs found so far. */
struct map_search {
    const struct setting_row *row;
    const char *prefix, *suffix;
    size_t count;
    struct map_candidate {
        const char *key;
        struct property *value;
        const struct property *spelling;
    } found[LIST_MAX];
};

/* A variable has no case or dashes. Its '_' stands for a dot, as in Spring, but for a dash in a user's name. */
static const char *variable_key(struct arena *arena, const char *rest, size_t len, char joint)
{
    struct buf key = {0};
    for (size_t i = 0; i < len; i++)
        buf_add_char(&key, (char)(rest[i] == '_' ? joint : tolower((unsigned char)rest[i])));
    return arena_take(arena, &key);
}

/* The key that `property` has in the map, or NULL. */
static const char *map_key_of(struct arena *arena, const struct map_search *search, const struct property *property)
{
    bool variable = property->source->kind == SOURCE_ENVIRONMENT;
    const char *(*after)(const char *, const char *) = variable ? variable_after : name_after;
    const char *rest = after(property->name, search->prefix);
    if (rest == NULL || *rest == '\0')
        return NULL;
    size_t len = *search->suffix == '\0' ? strlen(rest) : 1;
    for (const char *tail; (tail = after(rest + len, search->suffix)) == NULL || *tail != '\0'; len++)
        if (rest[len] == '\0')
            return NULL;
    if (variable && strchr(property->name, '.') == NULL)
        return variable_key(arena, rest, len, *search->suffix != '\0' ? '-' : '.');
    return arena_copy(arena, rest, len);
}

/* The variable ZONES_US_EAST_1 names a region, and ZONES_EU_0 starts a list. */
static bool map_takes_as_list(const struct map_search *search, const struct property *list)
{
    if (list == NULL || list->indices.count == 0)
        return false;
    return !list->implied ||
           (takes_list(search->row) && (*search->suffix != '\0' || strcmp(list->indices.items[0], "0") == 0));
}

/* Sources come strongest first. The strongest gives the value, and the weakest that is no variable spells the key. */
static void map_consider(struct config_load *load, struct map_search *search, struct property *property)
{
    const char *key = map_key_of(load->arena, search, property);
    if (key == NULL || map_takes_as_list(search, property->list) ||
        (property->implied && !map_takes_as_list(search, property)))
        return;
    property->used = true;
    struct map_candidate *same = search->found, *end = search->found + search->count;
    while (same < end && !name_equals(same->key, key))
        same++;
    property->overridden = same < end;
    if (!text_is_utf8(key, strlen(key)))
        load_problem(load, property, "its name is not valid UTF-8");
    else if (same < end && property->source->kind != SOURCE_ENVIRONMENT)
        *same = (struct map_candidate){key, same->value, property};
    else if (same == end && search->count == LIST_MAX)
        load_problem(load, NULL, "%s* has over %d entries", search->prefix, LIST_MAX);
    else if (same == end)
        search->found[search->count++] = (struct map_candidate){key, property, property};
}

static void pair_bind(struct binder *binder, const struct map_search *search, const struct map_candidate *candidate)
{
    struct config_load *load = binder->load;
    const struct setting_row *row = search->row;
    struct setting_map *map = (void *)((char *)load->settings + row->offset);
    const char *key = name_equals(candidate->key, DEFAULT_ZONE) ? DEFAULT_ZONE : candidate->key;
    struct binding binding = {.name = arena_printf(load->arena, "%s%s%s", search->prefix, key, search->suffix),
                              .spelling = candidate->spelling};
    struct setting_value value;
    if (!property_bind(binder, row, candidate->value, key, &binding, &value) || binding_add(load, row, binding) == NULL)
        return;
    struct setting_pair *pair = &map->pairs[map->count++];
    *pair = (struct setting_pair){.key = key, .text = binding.exact};
    if (takes_list(row))
        pair->list = value.as.list;
}

static void map_bind(struct binder *binder, const struct setting_row *row)
{
    struct config_load *load = binder->load;
    struct map_search search = {.row = row,
                                .prefix = arena_copy(load->arena, row->name, strcspn(row->name, "<")),
                                .suffix = row->name + strcspn(row->name, ">") + 1};
    for (const struct source *source = load->strongest; source != NULL; source = source->weaker)
        for (struct property *property = source->properties; property != NULL; property = property->hh.next)
            map_consider(load, &search, property);
    if (row == &rows[ROW_service_urls] && search.count == 1)
        load->settings->names_only_itself = url_is_own(load, property_resolve(load, search.found[0].value).text);

    struct setting_map *map = (void *)((char *)load->settings + row->offset);
    map->pairs = arena_alloc(load->arena, search.count * sizeof *map->pairs);
    for (size_t i = 0; map->pairs != NULL && i < search.count; i++)
        pair_bind(binder, &search, &search.found[i]);
}

struct text_list region_zones(const struct settings *settings)
{
    static const char *default_zone[] = {DEFAULT_ZONE};
    const struct setting_pair *zones =
        settings->region != NULL ? map_find(&settings->availability_zones, settings->region) : NULL;
    return zones != NULL && zones->list.count > 0 ? zones->list : (struct text_list){1, default_zone};
}

/* As in Spring, a zone without URLs takes those of defaultZone. */
bool zone_is_in_use(const struct settings *settings, const char *zone)
{
    struct text_list zones = region_zones(settings);
    for (size_t i = 0; i < zones.count && !settings->use_dns; i++) {
        if (name_equals(zones.items[i], zone))
            return true;
        if (strcmp(zone, DEFAULT_ZONE) != 0)
            continue;
        const struct setting_pair *urls = map_find(&settings->service_urls, zones.items[i]);
        if (urls == NULL || urls->list.count == 0)
            return true;
    }
    return false;
}

bool key_is_in_use(const struct settings *settings, const char *name, bool variable)
{
    bool has_peers = (settings->service_urls.count > 0 && !settings->names_only_itself) || settings->use_dns ||
                     settings->dns_url != NULL;
    bool has_management_port = row_property(settings, ROW_management_port) != NULL;
    const struct {
        const char *prefix;
        bool in_use;
    } features[] = {
        /* The first match counts, and a feature's own switch is always in use. */
        {"eureka.client.tls.enabled", true},
        {"eureka.server.rate-limiter-enabled", true},
        {"eureka.server.remote-region-urls-with-name.", true},
        {"management.server.port", true},
        {"eureka.instance.", settings->application_name != NULL && settings->register_with_eureka},
        {"server.ssl.", settings->ssl_enabled},
        {"eureka.client.tls.", settings->client_tls_enabled},
        {"eureka.client.eureka-server-", settings->use_dns},
        {"eureka.dashboard.path", settings->dashboard_enabled},
        {"eureka.server.rate-limiter-", settings->rate_limiter_enabled},
        {"eureka.server.remote-region-", settings->remote_regions.count > 0},
        {"eureka.server.renewal-percent-threshold", settings->self_preservation},
        {"eureka.server.retention-time-in-m-s-in-delta-queue", !settings->disable_delta},
        {"eureka.server.peer-", has_peers},
        {"eureka.server.max-", has_peers},
        {"eureka.server.my-url", has_peers},
        {"management.server.address", has_management_port && settings->management_port >= 0},
        {"management.server.base-path", has_management_port && settings->management_port >= 0},
        {"management.", !has_management_port || settings->management_port >= 0},
    };
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if ((variable ? variable_after : name_after)(name, features[i].prefix) != NULL)
            return features[i].in_use;
    return true;
}

static bool is_in_use(const struct settings *settings, const struct rejection *rejection)
{
    const struct setting_row *row = rejection->property->row;
    if (rejection->key != NULL && row == &rows[ROW_service_urls])
        return zone_is_in_use(settings, rejection->key) && !settings->names_only_itself;
    if (rejection->key != NULL && row == &rows[ROW_availability_zones])
        return settings->region != NULL && name_equals(rejection->key, settings->region);
    return !row->ignored && key_is_in_use(settings, row->name, false);
}

/* A lone Java server needs some URL, and starts whatever it is. Several URLs show that a cluster is meant. */
static bool is_lone_servers_url(const struct settings *settings, const struct rejection *rejection)
{
    return rejection->property->row == &rows[ROW_service_urls] && !settings->register_with_eureka &&
           !settings->fetch_registry && settings->service_urls.count == 0 && strchr(rejection->text, ',') == NULL;
}

/* Maps come last, since the service URLs are read in the light of the port and the host name. */
void rows_bind(struct config_load *load)
{
    struct binder binder = {load, NULL};
    for (const struct setting_row *row = rows; row < rows + ROW_COUNT && load->arena->failure == ERR_OK; row++)
        if (!row->is_map)
            single_bind(&binder, row);
    for (const struct setting_row *row = rows; row < rows + ROW_COUNT && load->arena->failure == ERR_OK; row++)
        if (row->is_map)
            map_bind(&binder, row);
    for (const struct rejection *each = binder.rejections; each != NULL; each = each->next) {
        if (!is_in_use(load->settings, each))
            load_warning(load, each->property, "%s; the value is not used, so that does no harm", each->complaint);
        else if (each->property->row->lenient || is_lone_servers_url(load->settings, each))
            load_warning(load, each->property, "%s, so it is ignored", each->complaint);
        else
            load_problem(load, each->property, "%s", each->complaint);
    }
}

void bound_settings_free(struct settings *settings)
{
    if (settings == NULL)
        return;
    if (settings->store != NULL)
        arena_free(&settings->store->arena);
    free(settings->store);
    free(settings);
}

const struct property *row_property(const struct settings *settings, enum row_id id)
{
    const struct binding *binding = settings->store->bindings[id];
    return binding != NULL ? binding->property : NULL;
}

const struct binding *pair_binding(const struct settings *settings, enum row_id id, const struct setting_pair *pair)
{
    const struct setting_map *map = (const void *)((const char *)settings + rows[id].offset);
    const struct binding *binding = settings->store->bindings[id];
    for (const struct setting_pair *before = map->pairs; before < pair; before++)
        binding = binding->next;
    return binding;
}

const struct setting_pair *map_find(const struct setting_map *map, const char *key)
{
    for (size_t i = 0; i < map->count; i++)
        if (name_equals(map->pairs[i].key, key))
            return &map->pairs[i];
    return NULL;
}

const struct network *networks_parse(struct config_load *load, const struct property *at, struct text_list list)
{
    struct network *networks = arena_alloc(load->arena, (list.count + 1) * sizeof *networks);
    for (size_t i = 0; networks != NULL && i < list.count; i++)
        if (!network_parse(list.items[i], &networks[i]))
            load_problem(load, at, "item %zu is not a network, such as 10.0.0.0/8", i + 1);
    return networks;
}
