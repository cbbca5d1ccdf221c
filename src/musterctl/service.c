#include "service.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <unictype.h>
#include <unistr.h>

#include "muster/base/text.h"
#include "muster/config/flags.h"
#include "muster/wire/registration.h"
#include "output.h"

#define LEASE_HEARTBEATS 3
#define HOST_SIGNS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

struct names {
    struct buf host, ip, id, home;
};

static bool is_address(const char *text)
{
    struct in6_addr address;
    return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
}

/* An invisible character, as from a script with Windows line ends, would make a name that nobody can find. */
static enum err check_visible(const char *option, const char *text, struct errmsg *why)
{
    ucs4_t c;
    for (const uint8_t *at = (const uint8_t *)text; at != NULL && (at = u8_next(&c, at)) != NULL;)
        if (uc_is_property_white_space(c) || uc_is_cntrl(c) || uc_is_general_category(c, UC_FORMAT))
            return err_set(why, ERR_INVALID, "--%s: '%.80s' holds a space or an invisible character (U+%04X)", option,
                           text, (unsigned)c);
    return ERR_OK;
}

static enum err check_options(const struct invocation *call, struct errmsg *why)
{
    const char *host = call->text[OPTION_HOST], *ip = call->text[OPTION_IP];
    if (call->number[OPTION_INTERVAL] % 1000 != 0)
        return err_set(why, ERR_INVALID, "--interval must be whole seconds, as Eureka counts it");
    if (ip != NULL && !is_address(ip))
        return err_set(why, ERR_INVALID, "--ip: '%.80s' is not an IPv4 or IPv6 address", ip);
    if (host != NULL && !is_address(host) && host[strspn(host, HOST_SIGNS)] != '\0')
        return err_set(why, ERR_INVALID, "--host takes a host's name or address alone, with no scheme, port or space");
    enum err rc = check_visible("app", call->text[OPTION_APP], why);
    if (rc == ERR_OK)
        rc = check_visible("id", call->text[OPTION_ID], why);
    struct pairs metadata = ctl_metadata(call);
    for (size_t i = 0; rc == ERR_OK && i < metadata.count; i++)
        rc = check_visible("metadata", metadata.items[i].name, why);
    return rc;
}

static void replace(struct buf *text, const char *by)
{
    if (by == NULL)
        return;
    buf_clear(text);
    buf_add_text(text, by);
}

static void choose_names(struct names *names, const struct invocation *call)
{
    const char *host = call->text[OPTION_HOST], *ip = call->text[OPTION_IP];
    int port = (int)call->number[OPTION_PORT];
    flag_default_host(&names->host, &names->ip);
    replace(&names->host, host != NULL ? host : ip);
    replace(&names->ip, ip == NULL && host != NULL && is_address(host) ? host : ip);
    buf_printf(&names->id, "%s:%s:%d", buf_text(&names->host), call->text[OPTION_APP], port);
    replace(&names->id, call->text[OPTION_ID]);
    buf_add_text(&names->home, call->text[OPTION_SECURE] != NULL ? "https://" : "http://");
    buf_add_host(&names->home, buf_text(&names->host));
    buf_printf(&names->home, ":%d/", port);
}

static struct instance_fields describe(const struct invocation *call, const struct names *names)
{
    bool secure = call->text[OPTION_SECURE] != NULL;
    int32_t port = (int32_t)call->number[OPTION_PORT], interval_s = (int32_t)(call->number[OPTION_INTERVAL] / 1000);
    return (struct instance_fields){
        .text[INSTANCE_ID] = names->id.data,
        .text[INSTANCE_HOST_NAME] = names->host.data,
        .text[INSTANCE_IP_ADDRESS] = names->ip.data,
        .text[INSTANCE_HOME_PAGE_URL] = names->home.data,
        .text[INSTANCE_VIP] = call->text[OPTION_APP],
        .text[INSTANCE_SECURE_VIP] = call->text[OPTION_APP],
        .port = {port, !secure},
        .secure_port = {secure ? port : 443, secure},
        .country_id = 1,
        .renewal_interval_s = interval_s,
        .duration_s = LEASE_HEARTBEATS * interval_s,
        .metadata = ctl_metadata(call),
    };
}

static enum err pack(const struct invocation *call, const struct names *names, struct instance **instance,
                     struct errmsg *why)
{
    if (names->host.failed || names->ip.failed || names->id.failed || names->home.failed)
        return err_nomem(why);
    if (names->id.len > WIRE_NAME_MAX || strlen(call->text[OPTION_APP]) > WIRE_NAME_MAX)
        return err_set(why, ERR_INVALID, "--app or the id is longer than the limit of %d bytes", WIRE_NAME_MAX);
    char *app = text_upper(call->text[OPTION_APP]);
    struct key *key = app != NULL ? key_new(app, names->id.data) : NULL;
    struct instance_fields fields = describe(call, names);
    *instance = key != NULL ? instance_new(key, &fields) : NULL;
    key_unref(key);
    free(app);
    return *instance != NULL ? ERR_OK : err_nomem(why);
}

enum err ctl_service_describe(const struct invocation *call, struct instance **instance, struct errmsg *why)
{
    enum err rc = check_options(call, why);
    if (rc != ERR_OK)
        return rc;
    struct names names = {0};
    choose_names(&names, call);
    rc = pack(call, &names, instance, why);
    buf_free(&names.host);
    buf_free(&names.ip);
    buf_free(&names.id);
    buf_free(&names.home);
    return rc;
}
