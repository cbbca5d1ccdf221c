/* status: asks every node how it is, and names what needs attention. */
#include "commands.h"

#include <inttypes.h>

#include "api.h"
#include "checked.h"
#include "table.h"

#define WORST_LAG SECONDS(10) /* a queue that is this old is stuck, and not just busy */
#define PROBLEMS_SHOWN 10     /* of each kind */

/* The lists are as --json prints them. */
struct overview {
    struct checked_servers servers;
    json_t *nodes, *rules, *problems;
    bool counted;
    int64_t apps, instances, up;
    bool failed; /* memory ran out, so a problem may be missing */
};

__attribute__((format(printf, 4, 5))) static void add_problem(struct overview *overview, const char *kind,
                                                              const char *subject, const char *format, ...)
{
    struct errmsg message;
    va_list args;
    va_start(args, format);
    err_vwrite(&message, format, args);
    va_end(args);
    json_t *problem = json_pack("{ss ss ss}", "kind", kind, "subject", subject, "message", message.text);
    overview->failed |= json_array_append_new(overview->problems, problem) != 0;
}

static bool has_text(const json_t *object, const char *name, const char *text)
{
    return strcmp(ctl_text_of(object, name), text) == 0;
}

/* ---- Asking the nodes ---- */

/* A node of an earlier release tells of its disk only on the health route, which may have been moved. */
static json_t *fetch_health(struct server *server)
{
    struct request request = {.method = "GET", .routes = ROUTES_ROOT};
    struct errmsg ignored;
    json_t *reply = NULL;
    ctl_request_path(&request, "actuator/health", NULL);
    if (ctl_server_ask(server, &request, &ignored) == ERR_OK)
        ctl_parse_reply(server, &request, "components", &reply, &ignored);
    json_t *health = json_incref(json_object_get(reply, "components"));
    json_decref(reply);
    ctl_request_free(&request);
    return health;
}

static json_t *describe_muster(struct server *server, const json_t *cluster)
{
    json_t *node = json_pack("{ss ss}", "url", server->url, "kind", "muster");
    json_object_update_missing(node, json_object_get(cluster, "node"));
    if (json_object_get(node, "health") == NULL)
        json_object_set_new(node, "health", fetch_health(server));
    json_object_set(node, "guard", json_object_get(cluster, "guard"));
    json_object_set(node, "peers", json_object_get(cluster, "peers"));
    return node;
}

/* A Java server refuses listings with 403 until it has its first copy. */
static enum err ask_java(struct server *server, json_t **node, struct errmsg *why)
{
    struct request request = {.method = "GET", .expected = {403}};
    ctl_request_path(&request, "apps/delta", NULL);
    enum err rc = ctl_server_ask(server, &request, why);
    if (rc == ERR_OK)
        *node = json_pack("{ss ss sb}", "url", server->url, "kind", "eureka", "ready", request.call.status != 403);
    ctl_request_free(&request);
    return rc;
}

static enum err ask_node(struct server *server, json_t **node, struct errmsg *why)
{
    struct request request = ctl_api_request("cluster");
    json_t *cluster = NULL;
    enum err rc = ctl_server_ask(server, &request, why);
    if (rc == ERR_OK && (rc = ctl_parse_reply(server, &request, "peers", &cluster, why)) == ERR_OK)
        *node = describe_muster(server, cluster);
    else if (request.call.status == 404)
        rc = ask_java(server, node, why);
    json_decref(cluster);
    ctl_request_free(&request);
    return rc;
}

static void ask_nodes(struct overview *overview)
{
    for (size_t i = 0; i < overview->servers.count; i++) {
        struct server *server = &overview->servers.items[i].server;
        struct errmsg why;
        json_t *node = NULL;
        ctl_progress("asking %s", server->url);
        if (ask_node(server, &node, &why) != ERR_OK)
            node = json_pack("{ss ss ss}", "url", server->url, "kind", "unknown", "error", why.text);
        bool is_alias = ctl_find(overview->nodes, "id", ctl_text_of(node, "id")) != NULL;
        overview->failed |= !is_alias && json_array_append(overview->nodes, node) != 0;
        json_decref(node);
    }
}

/* ---- Judging them ---- */

/* A node that is down is one problem, and not one for each of its peers. One that has just started lists itself as a
 * peer, until it has greeted its own URL. */
static void judge_link(struct overview *overview, const char *from, const json_t *peer)
{
    const char *to = ctl_text_of(peer, "url");
    if (strcmp(from, to) == 0 || json_object_get(ctl_find(overview->nodes, "url", to), "error") != NULL)
        return;
    struct buf when = {0};
    ctl_cell_time(&when, json_object_get(peer, "lastErrorAt"));
    if (!has_text(peer, "state", "up"))
        add_problem(overview, "peer", from, "%s cannot replicate to %s: %s%s%s", from, to,
                    has_text(peer, "lastError", "") ? "it has not answered yet" : ctl_text_of(peer, "lastError"),
                    when.len > 0 ? ", at " : "", buf_text(&when));
    else if (ctl_number_of(peer, "lagMs") > WORST_LAG)
        add_problem(overview, "peer", from, "%s has changes for %s that have waited %s", from, to,
                    ctl_duration(ctl_number_of(peer, "lagMs")).text);
    buf_free(&when);
}

static void judge_component(struct overview *overview, const json_t *node, const char *name, const char *kind,
                            const char *trouble)
{
    const json_t *component = json_object_get(json_object_get(node, "health"), name);
    if (has_text(component, "status", "DEGRADED"))
        add_problem(overview, kind, ctl_text_of(node, "url"), "%s %s: %s", ctl_text_of(node, "url"), trouble,
                    ctl_text_of(json_object_get(component, "details"), "error"));
}

static void judge_node(struct overview *overview, const json_t *node)
{
    const char *url = ctl_text_of(node, "url");
    const json_t *guard = json_object_get(node, "guard"), *peers = json_object_get(node, "peers");
    if (json_object_get(node, "error") != NULL)
        add_problem(overview, "node", url, "%s", ctl_text_of(node, "error"));
    if (json_is_false(json_object_get(node, "ready")))
        add_problem(overview, "not-ready", url, "%s is not ready: it waits for its first copy", url);
    judge_component(overview, node, "store", "disk", "is not saving changes");
    judge_component(overview, node, "registry", "full", "is full");
    if (json_is_true(json_object_get(guard, "holding")))
        add_problem(overview, "guard", url,
                    "%s evicts nothing, as %" PRId64 " of %" PRId64 " leases are late; see `musterctl guard`", url,
                    ctl_number_of(guard, "late"), ctl_number_of(guard, "leases"));
    for (size_t i = 0; i < json_array_size(peers); i++)
        judge_link(overview, url, json_array_get(peers, i));
}

/* ---- What is registered, as one node has it ---- */

/* The first that is ready. One of an earlier release, which has no name, knows no rules or checks, and comes last. */
static struct server *find_ready_node(struct overview *overview)
{
    struct server *found = NULL;
    for (size_t i = 0; i < overview->servers.count; i++) {
        struct server *server = &overview->servers.items[i].server;
        const json_t *node = ctl_find(overview->nodes, "url", server->url);
        if (!has_text(node, "kind", "muster") || !json_is_true(json_object_get(node, "ready")))
            continue;
        if (!has_text(node, "name", ""))
            return server;
        found = found != NULL ? found : server;
    }
    return found;
}

static void add_application(void *ctx, const json_t *app)
{
    struct overview *overview = ctx;
    int64_t instances = ctl_number_of(app, "instances"), up = ctl_number_of(json_object_get(app, "statuses"), "UP");
    overview->apps++;
    overview->instances += instances;
    overview->up += up;
    if (up == 0)
        add_problem(overview, "nothing-up", ctl_text_of(app, "name"), "%s has nothing UP, of %" PRId64 " instance%s",
                    ctl_text_of(app, "name"), instances, ctl_plural((size_t)instances));
}

static void add_check(void *ctx, const json_t *check)
{
    add_problem(ctx, "check", ctl_text_of(check, "app"), "%.100s of %.100s fails its health check%s: %s",
                ctl_text_of(check, "id"), ctl_text_of(check, "app"),
                has_text(check, "state", "doubted") ? ", but is kept UP" : "", ctl_text_of(check, "error"));
}

/* A node of an earlier release lacks some of the lists, which is no problem. */
static bool read_list(struct overview *overview, struct server *server, const char *path, struct pages pages)
{
    struct request request = ctl_api_request(path);
    struct errmsg why;
    pages.ctx = overview;
    enum err rc = ctl_read_pages(&(struct servers){.items = server, .count = 1}, &request, &pages, &why);
    if (rc != ERR_OK && request.call.status != 404)
        add_problem(overview, "node", server->url, "%s", why.text);
    ctl_request_free(&request);
    return rc == ERR_OK;
}

static void read_rules(struct overview *overview, struct server *server)
{
    struct request request = ctl_api_request("rules");
    struct errmsg why;
    json_t *reply = NULL;
    enum err rc = ctl_server_ask(server, &request, &why);
    if (rc == ERR_OK)
        rc = ctl_parse_reply(server, &request, "rules", &reply, &why);
    if (rc != ERR_OK && request.call.status != 404)
        add_problem(overview, "node", server->url, "%s", why.text);
    overview->rules = json_incref(json_object_get(reply, "rules"));
    /* Every kind of server follows a group. */
    bool has_rule = false;
    for (size_t i = 0; i < json_array_size(overview->rules); i++)
        has_rule |=
            !json_is_string(json_object_get(json_object_get(json_array_get(overview->rules, i), "match"), "group"));
    const json_t *others = json_object_get(reply, "notFollowing");
    for (size_t i = 0; has_rule && i < json_array_size(others); i++) {
        const char *url = ctl_text_of(json_array_get(others, i), "url");
        add_problem(overview, "rules", url, "%s does not follow the rules: it is a Java server, or needs an upgrade",
                    url);
    }
    json_decref(reply);
    ctl_request_free(&request);
}

static void read_registry(struct overview *overview)
{
    struct server *server = find_ready_node(overview);
    if (server == NULL)
        return;
    overview->counted = read_list(overview, server, "apps", (struct pages){"apps", .visit = add_application});
    read_list(overview, server, "checks?state=failing", (struct pages){"checks", .visit = add_check});
    read_list(overview, server, "checks?state=doubted", (struct pages){"checks", .visit = add_check});
    read_rules(overview, server);
}

/* ---- Printing ---- */

static void cell_state(struct buf *out, const json_t *node)
{
    const json_t *ready = json_object_get(node, "ready");
    buf_add_text(out, ready == NULL ? "unreachable" : json_is_true(ready) ? "ready" : "starting");
}

static void cell_uptime(struct buf *out, const json_t *started)
{
    mono_ms age = clock_now().wall - json_integer_value(started);
    buf_add_text(out, age < SECONDS(1) ? "0s" : ctl_duration(age).text);
}

static void cell_disk(struct buf *out, const json_t *health)
{
    const json_t *store = json_object_get(health, "store");
    buf_add_text(out, store == NULL ? "none" : has_text(store, "status", "UP") ? "ok" : "failing");
}

static void cell_guard(struct buf *out, const json_t *holding)
{
    buf_add_text(out, json_is_true(holding) ? "holding" : "idle");
}

static void cell_peers(struct buf *out, const json_t *peers)
{
    size_t up = 0;
    for (size_t i = 0; i < json_array_size(peers); i++)
        up += has_text(json_array_get(peers, i), "state", "up");
    if (json_array_size(peers) > 0)
        buf_printf(out, "%zu/%zu up", up, json_array_size(peers));
}

static enum err print_nodes(const json_t *nodes, struct errmsg *why)
{
    static const struct column columns[] = {{"NODE", "url", .write = ctl_cell_text},
                                            {"KIND", "kind", .write = ctl_cell_text, .spare = true},
                                            {"VERSION", "version", .write = ctl_cell_text},
                                            {"STATE", .write = cell_state, .colour = COLOUR_BY_TEXT},
                                            {"UPTIME", "started", .write = cell_uptime, .spare = true},
                                            {"DISK", "health", .write = cell_disk, .colour = COLOUR_BY_TEXT},
                                            {"GUARD", "guard", "holding", cell_guard, .colour = COLOUR_BY_TEXT},
                                            {"PEERS", "peers", .write = cell_peers},
                                            {0}};
    return ctl_print_table(columns, nodes, why);
}

static void print_problems(const json_t *problems)
{
    size_t run = 0; /* of problems of one kind */
    ctl_say("%s", json_array_size(problems) > 0 ? "Needs attention:" : "Nothing needs attention.");
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *problem = json_array_get(problems, i);
        if (++run <= PROBLEMS_SHOWN)
            ctl_say("- %s", ctl_text_of(problem, "message"));
        if (has_text(json_array_get(problems, i + 1), "kind", ctl_text_of(problem, "kind")))
            continue;
        if (run > PROBLEMS_SHOWN)
            ctl_say("- and %zu more like these; --json lists all", run - PROBLEMS_SHOWN);
        run = 0;
    }
}

static enum err print_overview(const struct overview *overview, struct errmsg *why)
{
    enum err rc = print_nodes(overview->nodes, why);
    ctl_say("%s", "");
    if (rc == ERR_OK && json_array_size(overview->rules) > 0) {
        rc = ctl_print_rules(overview->rules, why);
        ctl_say("%s", "");
    }
    if (overview->counted)
        ctl_say("%" PRId64 " application%s, with %" PRId64 " of %" PRId64 " instance%s UP.", overview->apps,
                ctl_plural((size_t)overview->apps), overview->up, overview->instances,
                ctl_plural((size_t)overview->instances));
    print_problems(overview->problems);
    return rc;
}

static json_t *describe_overview(const struct overview *overview)
{
    json_t *registry = overview->counted ? json_pack("{sI sI sI}", "apps", (json_int_t)overview->apps, "instances",
                                                     (json_int_t)overview->instances, "up", (json_int_t)overview->up)
                                         : json_null();
    return json_pack("{sO so sO? sO}", "nodes", overview->nodes, "registry", registry, "rules", overview->rules,
                     "problems", overview->problems);
}

static enum err survey_and_print(struct ctl *ctl, struct overview *overview, struct errmsg *why)
{
    json_t *cluster;
    enum err rc = ctl_get(&ctl->servers, "cluster", "peers", &cluster, why); /* finds a node that names its peers */
    json_decref(cluster);
    if (rc == ERR_OK)
        rc = ctl_checked_open(&overview->servers, &ctl->servers, &ctl->login, why);
    if (rc != ERR_OK)
        return rc;
    ask_nodes(overview);
    for (size_t i = 0; i < json_array_size(overview->nodes); i++)
        judge_node(overview, json_array_get(overview->nodes, i));
    read_registry(overview);
    if (overview->failed)
        return err_nomem(why);
    return ctl->json ? ctl_print_json(describe_overview(overview), why) : print_overview(overview, why);
}

enum err ctl_status(struct ctl *ctl, struct errmsg *why)
{
    struct overview overview = {.nodes = json_array(), .problems = json_array()};
    enum err rc = survey_and_print(ctl, &overview, why);
    size_t count = json_array_size(overview.problems);
    if (rc == ERR_OK && count > 0)
        rc = err_set(why, ERR_CONFLICT, "found %zu problem%s", count, ctl_plural(count));
    ctl_checked_close(&overview.servers);
    json_decref(overview.nodes);
    json_decref(overview.rules);
    json_decref(overview.problems);
    return rc;
}
