/* guard: shows a node's eviction guard, or ends its hold, there or on every node. */
#include "commands.h"

#include <inttypes.h>

#include "api.h"
#include "checked.h"
#include "output.h"

static bool is_holding(const json_t *cluster)
{
    return json_is_true(json_object_get(json_object_get(cluster, "guard"), "holding"));
}

static void describe_guard(const char *url, const json_t *cluster)
{
    const json_t *guard = json_object_get(cluster, "guard");
    ctl_say("The guard on %s is %s.", url, is_holding(cluster) ? "holding: no instance is evicted" : "not holding");
    ctl_say("Late leases: %" PRId64 " of %" PRId64 ".", ctl_number_of(guard, "late"), ctl_number_of(guard, "leases"));
    if (!is_holding(cluster))
        return;
    struct buf until = {0};
    ctl_add_time(&until, ctl_number_of(guard, "until"));
    ctl_say("It lets go by %s. If those instances are really gone, run `musterctl guard release%s`.", buf_text(&until),
            json_array_size(json_object_get(cluster, "peers")) > 0 ? " --all" : "");
    buf_free(&until);
}

static void say_released(const char *node, bool held)
{
    ctl_say("The guard on %s %s.", node,
            held ? "is released: instances whose lease has ended now go" : "was not holding");
}

/* With `outcome`, the node is asked to tell its peers. One of an earlier release does not, and gives NULL. */
static enum err send_release(struct server *server, const char *reason, json_t **outcome, struct errmsg *why)
{
    struct request request = {.method = "POST", .routes = ROUTES_MUSTER};
    ctl_request_path(&request, "guard/release", NULL);
    ctl_request_query(&request, "all", outcome != NULL ? "true" : NULL);
    ctl_request_query(&request, "reason", reason);
    enum err rc = ctl_server_ask(server, &request, why);
    if (rc == ERR_OK && outcome != NULL && request.call.status != 204)
        rc = ctl_parse_reply(server, &request, "nodes", outcome, why);
    ctl_request_free(&request);
    return rc;
}

static enum err release_here(struct ctl *ctl, const json_t *cluster, struct errmsg *why)
{
    struct server *server = ctl_current(&ctl->servers);
    enum err rc = send_release(server, ctl->call->text[OPTION_REASON], NULL, why);
    if (rc != ERR_OK)
        return rc;
    if (ctl->json)
        return ctl_print_json(json_pack("{ss sb}", "server", server->url, "released", is_holding(cluster)), why);
    say_released(server->url, is_holding(cluster));
    if (is_holding(cluster) && json_array_size(json_object_get(cluster, "peers")) > 0)
        ctl_note("its peers have guards of their own; --all releases those too");
    return ERR_OK;
}

/* ---- On every node ---- */

struct release {
    const json_t *cluster; /* as the first node sees it */
    json_t *outcome;       /* of asking that node to tell its peers; may be NULL */
    json_t *nodes;         /* {"node", "released"} of each that is done */
    const char *reason;    /* or NULL */
    struct checked_servers servers;
};

static void add_node(struct release *release, const char *name, bool held)
{
    json_array_append_new(release->nodes, json_pack("{ss sb}", "node", name, "released", held));
}

static bool was_told(const struct release *release, const char *url)
{
    const json_t *missed = json_object_get(release->outcome, "unreachable");
    for (size_t i = 0; i < json_array_size(missed); i++)
        if (json_is_string(json_array_get(missed, i)) && strcmp(json_string_value(json_array_get(missed, i)), url) == 0)
            return false;
    return release->outcome != NULL && ctl_find(json_object_get(release->cluster, "peers"), "url", url) != NULL;
}

static enum err release_directly(struct release *release, struct server *server, struct errmsg *why)
{
    const json_t *peer = ctl_find(json_object_get(release->cluster, "peers"), "url", server->url);
    if (strcmp(ctl_text_of(peer, "kind"), "eureka") == 0) {
        ctl_note("%s is a Java server, whose self-preservation cannot be released", server->url);
        return ERR_OK;
    }
    json_t *cluster;
    enum err rc = ctl_get(&(struct servers){.items = server, .count = 1}, "cluster", "guard", &cluster, why);
    bool is_alias = ctl_find(release->nodes, "node", ctl_text_of(json_object_get(cluster, "node"), "name")) != NULL;
    if (rc == ERR_OK && (is_holding(cluster) || !is_alias) &&
        (rc = send_release(server, release->reason, NULL, why)) == ERR_OK)
        add_node(release, server->url, is_holding(cluster));
    json_decref(cluster);
    return rc;
}

/* The first node's peers may be of an earlier release, or cut off from it. */
static enum err release_the_rest(struct release *release, struct errmsg *why)
{
    enum err rc = ERR_OK;
    size_t failed = 0;
    for (size_t i = 1; i < release->servers.count; i++) {
        struct server *server = &release->servers.items[i].server;
        enum err each = was_told(release, server->url) ? ERR_OK : release_directly(release, server, why);
        if (each == ERR_OK)
            continue;
        ctl_note("not released: %s", why->text);
        failed++;
        rc = each;
    }
    return rc == ERR_OK ? rc : err_set(why, rc, "%zu node%s may still be holding", failed, ctl_plural(failed));
}

static enum err release_all(struct ctl *ctl, struct release *release, struct errmsg *why)
{
    struct server *first = ctl_current(&ctl->servers);
    enum err rc = ctl_checked_open(&release->servers, &ctl->servers, &ctl->login, why);
    if (rc == ERR_OK)
        rc = send_release(first, release->reason, &release->outcome, why);
    if (rc != ERR_OK)
        return rc;
    if (json_array_extend(release->nodes, json_object_get(release->outcome, "nodes")) != 0)
        add_node(release, first->url, is_holding(release->cluster));
    rc = release_the_rest(release, why);
    for (size_t i = 0; !ctl->json && i < json_array_size(release->nodes); i++) {
        const json_t *node = json_array_get(release->nodes, i);
        say_released(ctl_text_of(node, "node"), json_is_true(json_object_get(node, "released")));
    }
    return rc == ERR_OK && ctl->json ? ctl_print_json(json_pack("{sO}", "nodes", release->nodes), why) : rc;
}

static enum err release_everywhere(struct ctl *ctl, const json_t *cluster, struct errmsg *why)
{
    struct release release = {cluster, .nodes = json_array(), .reason = ctl->call->text[OPTION_REASON]};
    enum err rc = release.nodes != NULL ? release_all(ctl, &release, why) : err_nomem(why);
    ctl_checked_close(&release.servers);
    json_decref(release.outcome);
    json_decref(release.nodes);
    return rc;
}

enum err ctl_guard(struct ctl *ctl, struct errmsg *why)
{
    const char *action = ctl->call->operands[0];
    bool all = ctl->call->text[OPTION_ALL] != NULL;
    if (action != NULL && strcmp(action, "release") != 0)
        return err_set(why, ERR_INVALID, "guard takes the word release, or nothing");
    if (action == NULL && all)
        return err_set(why, ERR_INVALID, "--all goes with release; `musterctl status` shows every node's guard");
    if (action == NULL && ctl->call->text[OPTION_REASON] != NULL)
        return err_set(why, ERR_INVALID, "--reason goes with release");
    json_t *cluster;
    enum err rc = ctl_get(&ctl->servers, "cluster", "guard", &cluster, why);
    if (rc == ERR_OK && action != NULL)
        rc = (all ? release_everywhere : release_here)(ctl, cluster, why);
    else if (rc == ERR_OK && ctl->json)
        rc = ctl_print_json(json_incref(json_object_get(cluster, "guard")), why);
    else if (rc == ERR_OK)
        describe_guard(ctl_current(&ctl->servers)->url, cluster);
    json_decref(cluster);
    return rc;
}
