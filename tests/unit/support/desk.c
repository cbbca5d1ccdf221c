#include "desk.h"

#include <strings.h>

#include "../../../src/http/exchange.h"
#include "../../../src/http/wait.h"
#include "allocation.h"
#include "muster/base/log.h"
#include "muster/base/text.h"

#define NODE_ID 1
#define SWEEP_INTERVAL SECONDS(30)

static struct api_options parts;
static struct consul consul;
static struct longpolls envoy;
static struct api *api;
static struct moment now;
static struct desk_request present;

struct moment desk_now(void)
{
    return now;
}

struct moment __wrap_clock_now(void);
struct moment __wrap_clock_now(void)
{
    return now;
}

const char *__wrap_MHD_lookup_connection_value(void *connection, enum MHD_ValueKind kind, const char *name);
const char *__wrap_MHD_lookup_connection_value(void *connection, enum MHD_ValueKind kind, const char *name)
{
    (void)connection, (void)kind;
    if (strcasecmp(name, "Content-Type") == 0 && present.body != NULL)
        return *present.body == '<' ? "application/xml" : HTTP_JSON;
    if (strcasecmp(name, "Accept") == 0)
        return present.accept != NULL ? present.accept : HTTP_JSON;
    return present.replicated && strcasecmp(name, "x-netflix-discovery-replication") == 0 ? "true" : NULL;
}

static struct moment read_clock(struct clock *clock)
{
    (void)clock;
    return now;
}

static void never_run(void *ctx, mono_ms when)
{
    (void)ctx, (void)when;
}

static struct registry *make_registry(void)
{
    return registry_new(&(struct registry_options){
        .node_id = NODE_ID,
        .lease_multiplier = 1,
        .retention = MINUTES(5),
        .sweep_interval = SWEEP_INTERVAL,
        .guard = {.enabled = true, .min_late = 4, .renewal_threshold = 0.5, .max_hold = MINUTES(1)},
        .max_instances = 8,
        .max_bytes = 1 << 20,
        .log_capacity = 8,
    });
}

struct registry *desk_open(void)
{
    static struct clock clock = {.now = read_clock};
    static const atomic_bool regions_fetched = true;
    static struct watermark committed = {.lock = PTHREAD_MUTEX_INITIALIZER};
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_TEXT);
    now = (struct moment){.mono = MINUTES(60), .wall = 1700000000000};
    parts = (struct api_options){
        .registry = make_registry(),
        .committed = &committed,
        .regions_fetched = &regions_fetched,
        .node_id = NODE_ID,
        .paths =
            {.context = "", .actuator = "/actuator", .dashboard = "", .probes = true, .consul = true, .envoy = true},
        .consul = &consul,
        .envoy = &envoy,
        .max_registration = 1 << 20};
    parts.catalog = catalog_new(&(struct catalog_options){.registry = parts.registry});
    parts.view = view_new(&(struct view_options){.catalog = parts.catalog, .seed = 1});
    parts.cluster = cluster_new(&(struct cluster_options){.registry = parts.registry,
                                                          .clock = &clock,
                                                          .node_id = NODE_ID,
                                                          .probe_interval = SECONDS(5),
                                                          .max_message = 1 << 20});
    parts.callers = callers_new(&(struct callers_options){parts.registry, parts.cluster, &clock, NODE_ID, .seed = 1,
                                                          .interval = SECONDS(30), .max_callers = 8, .cookies = true});
    parts.feed = feed_new(&(struct feed_options){parts.registry, .render = api_render_event});
    parts.checks = checks_new(
        &(struct checks_options){parts.registry, parts.cluster, &clock, .node_id = NODE_ID, .run_at = never_run});
    parts.replies = replies_new(&(struct replies_options){parts.catalog, parts.feed, .clock = &clock});
    envoy = (struct longpolls){.replies = parts.replies, .feed = parts.feed, .callers = parts.callers};
    consul = (struct consul){envoy, "desk:8761", now.wall};
    api = api_new(&parts);
    require(api != NULL && cluster_set_peers(parts.cluster, NULL, 0, NULL) == ERR_OK);
    cluster_check_wait(parts.cluster);
    catalog_subscribe(parts.catalog, &clock);
    return parts.registry;
}

void desk_close(void)
{
    api_free(api);
    replies_free(parts.replies);
    feed_free(parts.feed);
    callers_free(parts.callers);
    cluster_free(parts.cluster);
    checks_free(parts.checks);
    view_free(parts.view);
    catalog_free(parts.catalog);
    registry_free(parts.registry);
}

const struct http_table *desk_table(void)
{
    return api_table(api, HTTP_MAIN);
}

void desk_wait(mono_ms time)
{
    for (mono_ms step; time > 0; time -= step) {
        step = time < SWEEP_INTERVAL ? time : SWEEP_INTERVAL;
        now.mono += step;
        now.wall += step;
        registry_sweep(parts.registry, now);
    }
    require(view_maintain(parts.view, now) == ERR_OK);
}

static bool is_served(const struct http_table *table, const struct http_route *route)
{
    const char *prefix = table->mounts[route->mount].prefix;
    return strcmp(prefix, "/eureka") == 0 || strcmp(prefix, CONSUL_PREFIX) == 0 || strcmp(prefix, ENVOY_PREFIX) == 0 ||
           text_starts_with(route->pattern, "instances") || strcmp(route->pattern, "apps") == 0 ||
           (text_starts_with(route->pattern, "rules") && strcmp(route->name, "reach") != 0);
}

static bool admit(struct http_request *request, const struct http_table *table)
{
    request->method = router_method(present.method);
    request->path = present.target;
    buf_add_text(&request->body.bytes, present.body != NULL ? present.body : "");
    return target_parse(&request->target, present.target) == NULL &&
           router_match(table, request->method, &request->target, &request->match) &&
           is_served(table, request->match.route);
}

static void run_steps(struct http_request *request, void *ctx)
{
    request_defer(request, NULL, request->match.route->handler);
    while (request->next == NEXT_DEFER || request->next == NEXT_PARK) {
        bool parked = request->next == NEXT_PARK;
        request->next = NEXT_NOTHING;
        if (parked)
            request->continuation(request, HTTP_WAKE_STOPPING, ctx);
        else
            request->step(request, ctx);
    }
    require(request->next == NEXT_REPLY);
}

/* As the server sends it. */
static struct desk_reply take_reply(const struct reply *reply)
{
    if (reply->bytes.failed || reply->headers.failed)
        return (struct desk_reply){.status = MHD_HTTP_SERVICE_UNAVAILABLE};
    struct desk_reply taken = {.status = reply->status, .type = reply->type};
    buf_add(&taken.body, reply->bytes.data, reply->bytes.len);
    for (size_t i = 0; reply->rope != NULL && i < reply->rope->count; i++)
        buf_add(&taken.body, reply->rope->parts[i]->data, reply->rope->parts[i]->len);
    return taken;
}

struct desk_reply desk_ask_failing(struct desk_request asked, unsigned failing, bool *struck)
{
    static struct http_server server = {.limits.watchers = 1};
    const struct http_table *table = desk_table();
    struct listener listener = {.table = table};
    struct connection connection = {.server = &server, .listener = &listener, .request.connection = &connection};
    struct http_request *request = &connection.request;
    present = asked;
    if (admit(request, table)) {
        allocation_fail_at(failing);
        run_steps(request, table->ctx);
        *struck = allocation_failed();
    }
    struct desk_reply reply = take_reply(&request->reply);
    exchange_clear(request);
    buf_free(&request->target.text);
    return reply;
}

struct desk_reply desk_ask(struct desk_request request)
{
    return desk_ask_failing(request, 0, &(bool){false});
}
