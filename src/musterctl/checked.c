#include "checked.h"

#include "api.h"
#include "listing.h"
#include "muster/base/text.h"
#include "muster/config/flags.h"
#include "muster/wire/registration.h"

static enum err add_server(struct checked_servers *servers, const struct login *login, const char *url,
                           const char *name, const char *userinfo, struct errmsg *why)
{
    for (size_t i = 0; i < servers->count; i++)
        if (strcmp(servers->items[i].server.url, url) == 0)
            return ERR_OK;
    if (servers->count == SERVERS_MAX)
        return err_set(why, ERR_FULL, "there are more than %d nodes", SERVERS_MAX);
    return ctl_server_open(&servers->items[servers->count++].server, url, name, userinfo, &login->transport, why);
}

/* A peer gets the same login, unless that would move the password from HTTPS to HTTP. */
static enum err add_peer(struct checked_servers *servers, const struct login *login, const json_t *peer,
                         struct errmsg *why)
{
    const char *url = ctl_text_of(peer, "url"), *name = ctl_text_of(peer, "dnsName");
    const struct server *origin = &servers->items[0].server;
    bool exposes = ctl_url_is_secure(origin->url) && !ctl_url_is_secure(url);
    struct buf checked = {0};
    enum err rc = flag_read_urls(url, &checked, why);
    if (rc == ERR_INVALID || strpbrk(name, "@/:?#") != NULL)
        rc = err_set(why, ERR_CONFLICT, "%s names a peer whose URL is not valid", origin->url);
    if (rc == ERR_OK)
        rc = add_server(servers, login, checked.data, name, exposes ? "" : buf_text(&origin->userinfo), why);
    buf_free(&checked);
    return rc;
}

/* The caller releases `*cluster`, which is NULL for a Java server. */
static enum err identify(struct checked_server *checked, json_t **cluster, struct errmsg *why)
{
    struct request request = ctl_api_request("cluster");
    *cluster = NULL;
    enum err rc = ctl_server_ask(&checked->server, &request, why);
    checked->identified = true;
    checked->is_muster = rc == ERR_OK && ctl_parse_reply(&checked->server, &request, "peers", cluster, why) == ERR_OK;
    text_copy(checked->node_id, sizeof checked->node_id, ctl_text_of(json_object_get(*cluster, "node"), "id"));
    ctl_request_free(&request);
    return rc == ERR_IO || rc == ERR_NOMEM ? rc : ERR_OK;
}

enum err ctl_checked_open(struct checked_servers *servers, const struct servers *given, const struct login *login,
                          struct errmsg *why)
{
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && i < given->count; i++) {
        const struct server *server = &given->items[(given->current + i) % given->count];
        rc = add_server(servers, login, server->url, "", buf_text(&server->userinfo), why);
    }
    json_t *cluster = NULL;
    if (rc == ERR_OK)
        rc = identify(&servers->items[0], &cluster, why);
    const json_t *peers = json_object_get(cluster, "peers");
    for (size_t i = 0; rc == ERR_OK && i < json_array_size(peers); i++)
        rc = add_peer(servers, login, json_array_get(peers, i), why);
    json_decref(cluster);
    return rc;
}

void ctl_checked_close(struct checked_servers *servers)
{
    for (size_t i = 0; i < servers->count; i++)
        ctl_server_close(&servers->items[i].server);
}

static bool is_alias(const struct checked_servers *servers, const struct checked_server *checked)
{
    for (const struct checked_server *earlier = servers->items; earlier < checked; earlier++)
        if (*checked->node_id != '\0' && strcmp(earlier->node_id, checked->node_id) == 0)
            return true;
    return false;
}

json_t *ctl_checked_urls(const struct checked_servers *servers, enum server_state state)
{
    json_t *urls = json_array();
    for (size_t i = 0; i < servers->count; i++)
        if (servers->items[i].state == state)
            json_array_append_new(urls, json_string(servers->items[i].server.url));
    return urls;
}

size_t ctl_checked_count(const struct checked_servers *servers, enum server_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < servers->count; i++)
        count += servers->items[i].state == state && !is_alias(servers, &servers->items[i]);
    return count;
}

static enum err look_up(struct server *server, const struct key *key, struct served *served, struct errmsg *why)
{
    struct request request = {.method = "GET", .expected = {404}};
    ctl_request_instance(&request, key->app, key->id);
    enum err rc = ctl_server_ask(server, &request, why);
    struct wire_registration document = {buf_text(&request.call.reply), request.call.reply.len, .format = WIRE_JSON};
    if (rc == ERR_OK && request.call.status != 404 && wire_read_registration(&document, served, why) != ERR_OK)
        rc = err_set(why, ERR_CONFLICT, "cannot read the answer of %s: %s", server->url, why->text);
    ctl_request_free(&request);
    return rc;
}

/* Java's clients see a change only when its cached listing does, so a look-up would be too early. */
static enum err search_listing(struct server *server, const struct key *key, struct served *served, struct errmsg *why)
{
    struct ctl_listing listing = {0};
    enum err rc = ctl_listing_fetch(&listing, &(struct servers){.items = server, .count = 1}, why);
    const struct served *each;
    for (size_t i = 0; served->instance == NULL && (each = ctl_listing_at(&listing, i)) != NULL; i++)
        if (strcmp(each->instance->key->app, key->app) == 0 && strcmp(each->instance->key->id, key->id) == 0)
            *served = served_copy(each);
    ctl_listing_free(&listing);
    return rc;
}

enum err ctl_fetch_served(struct checked_server *checked, const struct key *key, struct served *served,
                          struct errmsg *why)
{
    json_t *cluster = NULL;
    *served = (struct served){0};
    enum err rc = checked->identified ? ERR_OK : identify(checked, &cluster, why);
    json_decref(cluster);
    if (rc != ERR_OK)
        return rc;
    return (checked->is_muster ? look_up : search_listing)(&checked->server, key, served, why);
}

static bool listing_has_none_up(struct servers *servers, const char *app)
{
    struct ctl_listing listing = {0};
    struct errmsg ignored;
    bool none = ctl_listing_fetch(&listing, servers, &ignored) == ERR_OK;
    const struct served *each;
    for (size_t i = 0; none && (each = ctl_listing_at(&listing, i)) != NULL; i++)
        none = each->status != STATUS_UP || strcmp(each->instance->key->app, app) != 0;
    ctl_listing_free(&listing);
    return none;
}

bool ctl_has_none_up(struct checked_server *checked, const char *app)
{
    struct servers one = {.items = &checked->server, .count = 1};
    if (!checked->is_muster)
        return listing_has_none_up(&one, app);
    struct request request = ctl_api_request("instances?status=UP");
    struct pages pages = {.member = "instances", .limit = 1};
    struct errmsg ignored;
    ctl_request_query(&request, "app", app);
    enum err rc = ctl_read_pages(&one, &request, &pages, &ignored);
    ctl_request_free(&request);
    return rc == ERR_OK && pages.count == 0;
}
