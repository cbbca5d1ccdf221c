#include "witnesses.h"

#include "muster/base/text.h"
#include "muster/config/flags.h"
#include "muster/wire/registration.h"
#include "pages.h"
#include "roster.h"

static enum err add_witness(struct witnesses *witnesses, const struct ctl *ctl, const char *url, const char *userinfo,
                            struct errmsg *why)
{
    for (size_t i = 0; i < witnesses->count; i++)
        if (strcmp(witnesses->items[i].server.url, url) == 0)
            return ERR_OK;
    if (witnesses->count == WITNESSES_MAX)
        return err_set(why, ERR_FULL, "there are more than %d nodes", WITNESSES_MAX);
    return ctl_server_open(&witnesses->items[witnesses->count++].server, url, userinfo, &ctl->login.transport, why);
}

/* The node that names a peer knows the password already, but a network must not learn it that did not before. */
static enum err add_peer(struct witnesses *witnesses, const struct ctl *ctl, const char *url, struct errmsg *why)
{
    const struct server *origin = &witnesses->items[0].server;
    bool exposes = ctl_url_is_secure(origin->url) && !ctl_url_is_secure(url);
    struct buf checked = {0};
    enum err rc = flag_read_urls(url, &checked, why);
    if (rc == ERR_INVALID)
        rc = err_set(why, ERR_CONFLICT, "%s names a peer whose URL is not valid", origin->url);
    if (rc == ERR_OK)
        rc = add_witness(witnesses, ctl, checked.data, exposes ? "" : buf_text(&origin->userinfo), why);
    buf_free(&checked);
    return rc;
}

/* The caller releases `*cluster`, which is NULL for a Java server. */
static enum err identify(struct witness *witness, json_t **cluster, struct errmsg *why)
{
    struct request request = {.method = "GET", .routes = ROUTES_MUSTER};
    ctl_request_path(&request, "cluster", NULL);
    *cluster = NULL;
    enum err rc = ctl_server_ask(&witness->server, &request, why);
    witness->identified = true;
    witness->is_muster = rc == ERR_OK && ctl_parse_reply(&witness->server, &request, "peers", cluster, why) == ERR_OK;
    text_copy(witness->node_id, sizeof witness->node_id, ctl_text_of(json_object_get(*cluster, "node"), "id"));
    ctl_request_free(&request);
    return rc == ERR_IO || rc == ERR_NOMEM ? rc : ERR_OK;
}

enum err ctl_witnesses_open(struct witnesses *witnesses, const struct ctl *ctl, struct errmsg *why)
{
    const struct servers *given = &ctl->servers;
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && i < given->count; i++) {
        const struct server *server = &given->items[(given->current + i) % given->count];
        rc = add_witness(witnesses, ctl, server->url, buf_text(&server->userinfo), why);
    }
    json_t *cluster = NULL;
    if (rc == ERR_OK)
        rc = identify(&witnesses->items[0], &cluster, why);
    const json_t *peers = json_object_get(cluster, "peers");
    for (size_t i = 0; rc == ERR_OK && i < json_array_size(peers); i++)
        rc = add_peer(witnesses, ctl, ctl_text_of(json_array_get(peers, i), "url"), why);
    json_decref(cluster);
    return rc;
}

void ctl_witnesses_close(struct witnesses *witnesses)
{
    for (size_t i = 0; i < witnesses->count; i++)
        ctl_server_close(&witnesses->items[i].server);
}

static bool is_alias(const struct witnesses *witnesses, const struct witness *witness)
{
    for (const struct witness *earlier = witnesses->items; earlier < witness; earlier++)
        if (*witness->node_id != '\0' && strcmp(earlier->node_id, witness->node_id) == 0)
            return true;
    return false;
}

size_t ctl_witnesses_count(const struct witnesses *witnesses, enum witness_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < witnesses->count; i++)
        count += witnesses->items[i].state == state && !is_alias(witnesses, &witnesses->items[i]);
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

/* A Java server shows a change at once to a look-up, and to its clients only when its cache of the listing is renewed.
 */
static enum err search_listing(struct server *server, const struct key *key, struct served *served, struct errmsg *why)
{
    struct roster roster = {0};
    enum err rc = ctl_roster_fetch(&roster, &(struct servers){.items = server, .count = 1}, why);
    const struct served *each;
    for (size_t i = 0; served->instance == NULL && (each = ctl_roster_at(&roster, i)) != NULL; i++)
        if (strcmp(each->instance->key->app, key->app) == 0 && strcmp(each->instance->key->id, key->id) == 0)
            *served = served_copy(each);
    ctl_roster_free(&roster);
    return rc;
}

enum err ctl_witness_look(struct witness *witness, const struct key *key, struct served *served, struct errmsg *why)
{
    json_t *cluster = NULL;
    *served = (struct served){0};
    enum err rc = witness->identified ? ERR_OK : identify(witness, &cluster, why);
    json_decref(cluster);
    if (rc != ERR_OK)
        return rc;
    return (witness->is_muster ? look_up : search_listing)(&witness->server, key, served, why);
}
