#include "muster/cluster/dns.h"

#include <strings.h>

#include "dns_query.h"
#include "muster/transport/transport.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

/* A word of a record becomes part of a URL, where anything else could change the port or path. */
static enum err check_names(const struct buf *names, const char *record_name, struct errmsg *why)
{
    for (size_t at = 0; at < names->len; at += strlen(names->data + at) + 1) {
        const char *name = names->data + at;
        if (name[strspn(name, HOST_CHARACTERS)] != '\0')
            return err_set(why, ERR_INVALID, "the TXT record of %s must hold host names with spaces between, not '%s'",
                           record_name, name);
    }
    return ERR_OK;
}

/* `domain` may be NULL. */
static enum err read_names(const struct dns_options *options, const char *label, const char *domain, struct buf *names,
                           struct errmsg *why)
{
    struct buf record_name = {0};
    buf_printf(&record_name, "txt.%s", label);
    if (domain != NULL)
        buf_printf(&record_name, ".%s", domain);
    enum err rc = record_name.failed ? err_nomem(why) : dns_query_words(options, record_name.data, names, why);
    if (rc == ERR_OK)
        rc = check_names(names, record_name.data, why);
    buf_free(&record_name);
    return rc;
}

static void add_txt_url(struct buf *urls, const struct dns_txt_scheme *scheme, const char *host)
{
    const char *path = scheme->context != NULL ? scheme->context + strspn(scheme->context, "/") : "";
    bool closed = *path == '\0' || path[strlen(path) - 1] == '/';
    buf_printf(urls, "http://%s:%d/%s%s", host, scheme->port, path, closed ? "" : "/");
    buf_add_char(urls, '\0');
}

/* A zone may have no hosts yet. */
static enum err add_zone(const struct dns_options *options, const struct dns_txt_scheme *scheme, const char *zone,
                         struct buf *urls, struct errmsg *why)
{
    struct buf hosts = {0};
    enum err rc = read_names(options, zone, NULL, &hosts, why);
    for (size_t at = 0; rc == ERR_OK && at < hosts.len; at += strlen(hosts.data + at) + 1)
        add_txt_url(urls, scheme, hosts.data + at);
    buf_free(&hosts);
    return urls->failed ? err_nomem(why) : rc == ERR_NOT_FOUND ? ERR_OK : rc;
}

enum err dns_find_by_txt(const struct dns_options *options, const struct dns_txt_scheme *scheme, struct buf *urls,
                         struct errmsg *why)
{
    size_t before = urls->len;
    struct buf zones = {0};
    enum err rc = read_names(options, scheme->region, scheme->domain, &zones, why);
    for (size_t at = 0; rc == ERR_OK && at < zones.len; at += strlen(zones.data + at) + 1)
        rc = add_zone(options, scheme, zones.data + at, urls, why);
    if (rc == ERR_OK && urls->len == before)
        rc = err_set(why, ERR_NOT_FOUND, "DNS has no records for txt.%s or another zone", zones.data);
    buf_free(&zones);
    return rc;
}

/* A certificate names the service, not the address. */
static void add_address_url(struct buf *urls, const char *url, const char *name, const char *address)
{
    transport_add_url_with_host(urls, url, address);
    if (strncasecmp(url, "https:", strlen("https:")) == 0)
        buf_printf(urls, "#%s", name);
    buf_add_char(urls, '\0');
}

enum err dns_find_by_address(const struct dns_options *options, const char *url, struct buf *urls, struct errmsg *why)
{
    struct buf name = {0}, addresses = {0};
    transport_add_host(&name, url);
    enum err rc = name.failed ? err_nomem(why) : dns_query_addresses(options, name.data, &addresses, why);
    for (size_t at = 0; rc == ERR_OK && at < addresses.len; at += strlen(addresses.data + at) + 1)
        add_address_url(urls, url, name.data, addresses.data + at);
    buf_free(&name);
    buf_free(&addresses);
    return urls->failed ? err_nomem(why) : rc;
}
