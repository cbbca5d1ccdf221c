/* drain, restore and remove: one change to an instance, and the wait until every reachable node serves it. */
#include "commands.h"

#include <stdlib.h>

#include "api.h"
#include "listing.h"
#include "muster/base/text.h"
#include "muster/config/flags.h"
#include "muster/wire/peer_message.h"
#include "muster/wire/registration.h"
#include "output.h"

#define SERVERS_MAX 256

#define FIRST_PAUSE 10
#define LONGEST_PAUSE SECONDS(1)

/* ---- The servers that must show a change: the one that took it, the others of --server, and its peers ---- */

enum server_state { SERVER_BEHIND, SERVER_SERVES, SERVER_UNREACHABLE };

struct checked_server {
    struct server server;
    enum server_state state;
    bool identified, is_muster;
    char node_id[PEER_ID_SIZE]; /* "" unless it is a Muster node that has answered */
};

struct checked_servers {
    struct checked_server items[SERVERS_MAX]; /* the first is the node that took the change */
    size_t count;
};

static enum err add_server(struct checked_servers *servers, const struct ctl *ctl, const char *url,
                           const char *userinfo, struct errmsg *why)
{
    for (size_t i = 0; i < servers->count; i++)
        if (strcmp(servers->items[i].server.url, url) == 0)
            return ERR_OK;
    if (servers->count == SERVERS_MAX)
        return err_set(why, ERR_FULL, "there are more than %d nodes", SERVERS_MAX);
    return ctl_server_open(&servers->items[servers->count++].server, url, userinfo, &ctl->login.transport, why);
}

/* A peer gets the same login, unless that would move the password from HTTPS to HTTP. */
static enum err add_peer(struct checked_servers *servers, const struct ctl *ctl, const char *url, struct errmsg *why)
{
    const struct server *origin = &servers->items[0].server;
    bool exposes = ctl_url_is_secure(origin->url) && !ctl_url_is_secure(url);
    struct buf checked = {0};
    enum err rc = flag_read_urls(url, &checked, why);
    if (rc == ERR_INVALID)
        rc = err_set(why, ERR_CONFLICT, "%s names a peer whose URL is not valid", origin->url);
    if (rc == ERR_OK)
        rc = add_server(servers, ctl, checked.data, exposes ? "" : buf_text(&origin->userinfo), why);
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

/* Close `servers` whatever the result. */
static enum err open_servers(struct checked_servers *servers, const struct ctl *ctl, struct errmsg *why)
{
    const struct servers *given = &ctl->servers;
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && i < given->count; i++) {
        const struct server *server = &given->items[(given->current + i) % given->count];
        rc = add_server(servers, ctl, server->url, buf_text(&server->userinfo), why);
    }
    json_t *cluster = NULL;
    if (rc == ERR_OK)
        rc = identify(&servers->items[0], &cluster, why);
    const json_t *peers = json_object_get(cluster, "peers");
    for (size_t i = 0; rc == ERR_OK && i < json_array_size(peers); i++)
        rc = add_peer(servers, ctl, ctl_text_of(json_array_get(peers, i), "url"), why);
    json_decref(cluster);
    return rc;
}

static void close_servers(struct checked_servers *servers)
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

/* A node that goes by several URLs counts once. */
static size_t count_servers(const struct checked_servers *servers, enum server_state state)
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
    struct listing listing = {0};
    enum err rc = ctl_listing_fetch(&listing, &(struct servers){.items = server, .count = 1}, why);
    const struct served *each;
    for (size_t i = 0; served->instance == NULL && (each = ctl_listing_at(&listing, i)) != NULL; i++)
        if (strcmp(each->instance->key->app, key->app) == 0 && strcmp(each->instance->key->id, key->id) == 0)
            *served = served_copy(each);
    ctl_listing_free(&listing);
    return rc;
}

/* What the server tells clients of an instance; `served->instance` is NULL if it lists none. The caller releases it. */
static enum err fetch_served(struct checked_server *checked, const struct key *key, struct served *served,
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

/* ---- Making a change, and confirming it ---- */

struct operation {
    const char *method, *path, *done;
    bool (*shows)(const struct served *served); /* whose instance is NULL if it is not listed */
    const char *undone;                         /* said if the node that took the change shows it no longer */
    const char *still_out;                      /* said, unless NULL, if the instance is OUT_OF_SERVICE afterwards */
};

struct confirmation {
    const struct operation *operation;
    struct key *key;
    struct checked_servers servers;
    const char *status; /* on the first node; NULL if it is not listed */
};

static enum err make_change(struct ctl *ctl, const struct confirmation *confirmation, struct errmsg *why)
{
    struct request request = {.method = confirmation->operation->method, .expected = {404}};
    ctl_request_instance(&request, confirmation->key->app, confirmation->key->id);
    ctl_request_path(&request, confirmation->operation->path, NULL);
    enum err rc = ctl_ask(&ctl->servers, &request, why);
    /* A node that has just started takes writes before it knows the instances. */
    for (size_t left = ctl->servers.count - 1; left > 0 && rc == ERR_OK && request.call.status == 404; left--) {
        ctl_servers_advance(&ctl->servers);
        rc = ctl_ask(&ctl->servers, &request, why);
    }
    if (rc == ERR_OK && request.call.status == 404)
        rc = ctl_refuse_unknown(ctl_current(&ctl->servers), confirmation->key->app, confirmation->key->id, why);
    ctl_request_free(&request);
    return rc;
}

static enum err check_server(struct confirmation *confirmation, struct checked_server *checked, struct errmsg *why)
{
    struct served served;
    bool first = checked == confirmation->servers.items;
    bool must_show = first && (checked->is_muster || checked->state == SERVER_SERVES);
    enum err rc = fetch_served(checked, confirmation->key, &served, why);
    if (rc == ERR_IO && !first) {
        ctl_note("not confirmed: %s", why->text);
        checked->state = SERVER_UNREACHABLE;
        rc = ERR_OK;
    } else if (rc == ERR_OK) {
        checked->state = confirmation->operation->shows(&served) ? SERVER_SERVES : SERVER_BEHIND;
    }
    if (first)
        confirmation->status = served.instance != NULL ? status_name(served.status) : NULL;
    served_release(&served);
    if (rc == ERR_OK && must_show && checked->state == SERVER_BEHIND)
        return err_set(why, ERR_CONFLICT, "%s", confirmation->operation->undone);
    return rc;
}

/* The first node is asked each time, since the others will never show a change that has been undone. */
static enum err check_all(struct confirmation *confirmation, const struct checked_server **behind, struct errmsg *why)
{
    enum err rc = ERR_OK;
    *behind = NULL;
    for (size_t i = 0; rc == ERR_OK && i < confirmation->servers.count; i++) {
        struct checked_server *checked = &confirmation->servers.items[i];
        if (i == 0 || checked->state == SERVER_BEHIND)
            rc = check_server(confirmation, checked, why);
        if (checked->state == SERVER_BEHIND)
            *behind = checked;
    }
    return rc;
}

static enum err confirm(struct confirmation *confirmation, mono_ms timeout, struct errmsg *why)
{
    struct deadline deadline = ctl_deadline_after(timeout);
    for (mono_ms pause = FIRST_PAUSE;; pause = pause < LONGEST_PAUSE / 2 ? pause * 2 : LONGEST_PAUSE) {
        const struct checked_server *behind;
        enum err rc = check_all(confirmation, &behind, why);
        if (rc != ERR_OK || behind == NULL)
            return rc;
        err_write(why, "%s does not serve it yet", behind->server.url);
        ctl_deadline_show(&deadline, why->text);
        if (!ctl_deadline_pause(&deadline, pause))
            return err_set(why, ERR_TIMEOUT, "after %s, %s; `musterctl peers` shows the replication",
                           ctl_duration(timeout).text, why->text);
    }
}

static json_t *urls_in(const struct checked_servers *servers, enum server_state state)
{
    json_t *urls = json_array();
    for (size_t i = 0; i < servers->count; i++)
        if (servers->items[i].state == state)
            json_array_append_new(urls, json_string(servers->items[i].server.url));
    return urls;
}

static enum err report(const struct ctl *ctl, const struct confirmation *confirmation, struct errmsg *why)
{
    const struct checked_servers *servers = &confirmation->servers;
    const struct key *key = confirmation->key;
    const char *status = confirmation->status;
    if (ctl->json)
        return ctl_print_json(json_pack("{ss ss ss? so so}", "app", key->app, "id", key->id, "status", status,
                                        "confirmed", urls_in(servers, SERVER_SERVES), "unreachable",
                                        urls_in(servers, SERVER_UNREACHABLE)),
                              why);
    size_t serving = count_servers(servers, SERVER_SERVES);
    size_t nodes = serving + count_servers(servers, SERVER_UNREACHABLE);
    ctl_say("%s %s of %s on %zu of %zu node%s%s%s.", confirmation->operation->done, key->id, key->app, serving, nodes,
            ctl_plural(nodes), status != NULL ? "; it is " : "", status != NULL ? status : "");
    return ERR_OK;
}

static enum err change_and_confirm(struct ctl *ctl, struct confirmation *confirmation, struct errmsg *why)
{
    enum err rc = make_change(ctl, confirmation, why);
    if (rc != ERR_OK)
        return rc;
    rc = open_servers(&confirmation->servers, ctl, why);
    if (rc == ERR_OK)
        rc = confirm(confirmation, ctl->call->number[OPTION_TIMEOUT], why);
    const char *status = confirmation->status, *stuck = confirmation->operation->still_out;
    if (rc == ERR_OK && stuck != NULL && status != NULL && strcmp(status, status_name(STATUS_OUT_OF_SERVICE)) == 0)
        rc = err_set(why, ERR_CONFLICT, "%s", stuck);
    if (rc != ERR_OK)
        return err_set(why, rc, "%s took the change, but %s", ctl_current(&ctl->servers)->url, why->text);
    return report(ctl, confirmation, why);
}

static enum err run_operation(struct ctl *ctl, const struct operation *operation, struct errmsg *why)
{
    char *app = text_upper(ctl->call->operands[0]);
    struct confirmation confirmation = {operation, .key = app != NULL ? key_new(app, ctl->call->operands[1]) : NULL};
    enum err rc = confirmation.key != NULL ? change_and_confirm(ctl, &confirmation, why) : err_nomem(why);
    close_servers(&confirmation.servers);
    key_unref(confirmation.key);
    free(app);
    return rc;
}

/* Java stores no override that equals the status. */
static bool is_drained(const struct served *served)
{
    return served->instance == NULL || served->override == STATUS_OUT_OF_SERVICE ||
           served->status == STATUS_OUT_OF_SERVICE;
}

static bool is_restored(const struct served *served)
{
    return served->instance != NULL && served->override == STATUS_UNKNOWN;
}

static bool is_removed(const struct served *served)
{
    return served->instance == NULL;
}

enum err ctl_drain(struct ctl *ctl, struct errmsg *why)
{
    static const struct operation drain = {"PUT", "/status?value=OUT_OF_SERVICE", "Drained", is_drained,
                                           .undone =
                                               "the override has changed again; `musterctl history` tells by whom"};
    return run_operation(ctl, &drain, why);
}

enum err ctl_restore(struct ctl *ctl, struct errmsg *why)
{
    static const struct operation restore = {
        "DELETE",
        "/status",
        "Restored",
        is_restored,
        "the instance has changed again; `musterctl history` tells how",
        "the instance is still OUT_OF_SERVICE: that is on record as its own report, or its group is disabled. "
        "After `musterctl remove`, a running instance registers again with the status that it really has"};
    return run_operation(ctl, &restore, why);
}

enum err ctl_remove(struct ctl *ctl, struct errmsg *why)
{
    static const struct operation removal = {
        "DELETE", "", "Removed", is_removed,
        .undone = "the instance still runs and has registered again; drain it or stop it"};
    return run_operation(ctl, &removal, why);
}
