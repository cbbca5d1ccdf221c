#include "self.h"

#include <stdio.h>
#include <stdlib.h>

#include "muster/base/text.h"
#include "muster/wire/registration.h"

#define MANAGEMENT_PORT "management.port"

static const char *or_else(const char *text, const char *fallback)
{
    return text != NULL ? text : fallback;
}

static const char *own_ip(const struct settings *settings)
{
    return or_else(settings->instance_ip, settings->detected_ip);
}

static const char *own_host(const struct settings *settings)
{
    return settings->instance_prefer_ip ? own_ip(settings)
                                        : or_else(settings->instance_hostname, settings->detected_hostname);
}

enum err self_open(struct self *self, const struct settings *settings, struct errmsg *why)
{
    *self = (struct self){.settings = settings, .dirty = clock_now().wall};
    snprintf(self->name, sizeof self->name, "%.72s:%u", own_host(settings), (uint16_t)settings->port);
    text_mend_utf8(self->name);
    if (settings->application_name == NULL || !settings->register_with_eureka)
        return ERR_OK;
    struct buf id = {0};
    if (settings->instance_id != NULL)
        buf_add_text(&id, settings->instance_id);
    else
        buf_printf(&id, "%s:%s:%d", own_host(settings), settings->application_name, (int)settings->port);
    char *app = text_upper(or_else(settings->instance_appname, settings->application_name));
    bool fits = app == NULL || (strlen(app) <= WIRE_NAME_MAX && id.len <= WIRE_NAME_MAX);
    if (app != NULL && !id.failed && fits)
        self->key = key_new(app, id.data);
    free(app);
    buf_free(&id);
    if (!fits)
        return err_set(why, ERR_INVALID,
                       "spring.application.name or eureka.instance.instance-id is longer than %d bytes", WIRE_NAME_MAX);
    return self->key != NULL ? ERR_OK : err_nomem(why);
}

static struct instance_fields describe(const struct self *self, int32_t listening)
{
    const struct settings *settings = self->settings;
    bool port_given = settings_given(settings, &settings->instance_port);
    bool secure_port_given = settings_given(settings, &settings->instance_secure_port);
    return (struct instance_fields){
        .text[INSTANCE_ID] = self->key->id,
        .text[INSTANCE_HOST_NAME] = own_host(settings),
        .text[INSTANCE_IP_ADDRESS] = own_ip(settings),
        .text[INSTANCE_VIP] = or_else(settings->instance_vip, settings->application_name),
        .text[INSTANCE_SECURE_VIP] = or_else(settings->instance_secure_vip, settings->application_name),
        .port = {port_given ? (int32_t)settings->instance_port : listening, settings->instance_port_enabled},
        .secure_port = {secure_port_given || !settings->instance_secure_port_enabled
                            ? (int32_t)settings->instance_secure_port
                            : listening,
                        settings->instance_secure_port_enabled},
        .country_id = 1,
        .renewal_interval_s = (int32_t)(settings->instance_renewal_interval / 1000),
        .duration_s = (int32_t)(settings->instance_lease_duration / 1000),
    };
}

enum { URL_HOME, URL_STATUS, URL_HEALTH, URLS };

static void add_origin(struct buf *url, const struct settings *settings, bool tls, int32_t port)
{
    buf_add_text(url, tls ? "https://" : "http://");
    buf_add_host(url, own_host(settings));
    buf_printf(url, ":%d", port);
}

static void write_urls(struct buf urls[URLS], const struct settings *settings, int32_t listening, int32_t management)
{
    const struct actuator_settings *actuator = &settings->actuator;
    add_origin(&urls[URL_HOME], settings, settings->serves_tls, listening);
    buf_printf(&urls[URL_HOME], "%s/", settings->context_path);
    for (size_t i = URL_STATUS; i <= URL_HEALTH; i++) {
        add_origin(&urls[i], settings, actuator->serves_tls, management);
        buf_printf(&urls[i], "%s%s", actuator->path, i == URL_STATUS ? actuator->info : actuator->health);
    }
}

struct pairs add_setting_pairs(struct buf *pairs, const struct setting_map *map)
{
    for (size_t i = 0; i < map->count; i++)
        buf_add(pairs, &(struct pair){map->pairs[i].key, map->pairs[i].text}, sizeof(struct pair));
    return (struct pairs){(const struct pair *)pairs->data, pairs->len / sizeof(struct pair)};
}

/* Monitors that discover services through the registry look for the actuator at `management.port`. */
static struct pairs gather_metadata(struct buf *pairs, const struct setting_map *given, const char *management)
{
    if (setting_map_find(given, MANAGEMENT_PORT) == NULL)
        buf_add(pairs, &(struct pair){MANAGEMENT_PORT, management}, sizeof(struct pair));
    return add_setting_pairs(pairs, given);
}

static struct instance *make_document(const struct self *self)
{
    const struct settings *settings = self->settings;
    int32_t listening = self->port;
    int32_t management = settings->management_port > 0 ? (int32_t)settings->management_port : listening;
    char actuator_port[16];
    snprintf(actuator_port, sizeof actuator_port, "%d", management);
    struct buf urls[URLS] = {0}, metadata = {0};
    write_urls(urls, settings, listening, management);
    struct instance_fields fields = describe(self, listening);
    fields.text[INSTANCE_HOME_PAGE_URL] = urls[URL_HOME].data;
    fields.text[INSTANCE_STATUS_PAGE_URL] = urls[URL_STATUS].data;
    fields.text[INSTANCE_HEALTH_CHECK_URL] = urls[URL_HEALTH].data;
    fields.metadata = gather_metadata(&metadata, &settings->instance_metadata, actuator_port);

    bool failed = metadata.failed || urls[URL_HOME].failed || urls[URL_STATUS].failed || urls[URL_HEALTH].failed;
    struct instance *instance = failed ? NULL : instance_new(self->key, &fields);
    for (size_t i = 0; i < URLS; i++)
        buf_free(&urls[i]);
    buf_free(&metadata);
    return instance;
}

static struct write own_write(void)
{
    return (struct write){.now = clock_now(), .author.origin = ORIGIN_CLIENT};
}

/* The dirty time is this run's, so a document from an earlier run gets the 404 that replaces it. */
enum err self_renew(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    (void)cancel;
    struct self *self = ctx;
    struct write write = own_write();
    if (registry_renew(self->registry, self->key->app, self->key->id, self->dirty, ORIGIN_CLIENT, write.now) == ERR_OK)
        return ERR_OK;
    struct served served = {
        .instance = make_document(self), .status = STATUS_UP, .override = STATUS_UNKNOWN, .dirty = self->dirty};
    enum err rc = served.instance != NULL ? registry_register(self->registry, &served, &write, why) : err_nomem(why);
    served_release(&served);
    return rc;
}

void self_cancel(struct self *self)
{
    struct write write = own_write();
    if (self->key != NULL)
        registry_cancel(self->registry, self->key->app, self->key->id, &write);
}
