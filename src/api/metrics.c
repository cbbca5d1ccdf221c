/* GET /metrics. docs/monitoring.md lists the names, and the bound on each label. */
#include "handlers.h"

#include <stdio.h>
#include <stdlib.h>

#include "exposition.h"
#include "muster/base/log.h"
#include "muster/base/version.h"
#include "muster/http/logins.h"
#include "muster/http/stats.h"
#include "muster/registry/rules.h"
#include "muster/store/store.h"

/* Clients choose the names, so those past either bound are counted together. No real name has lower case. */
#define MAX_NAMED_APPS 5000
#define MAX_APP_BYTES 256
#define OTHER_APPS "other"

static double seconds(int64_t ms)
{
    return (double)ms / 1e3;
}

struct census {
    struct exposition *out;
    size_t named;
    bool any_other;
    struct status_counts others;
};

/* UP is there even at 0, which is what people alert on. */
static void add_counts(struct exposition *out, const char *app, const struct status_counts *counts)
{
    for (enum status status = 0; status < STATUS_COUNT; status++)
        if (counts->by_status[status] > 0 || status == STATUS_UP)
            exposition_add(out, LABELS("app", app, "status", status_name(status)), (double)counts->by_status[status]);
}

static void count_application(void *ctx, const char *app, const struct status_counts *counts)
{
    struct census *census = ctx;
    if (census->named < MAX_NAMED_APPS && strlen(app) <= MAX_APP_BYTES) {
        census->named++;
        add_counts(census->out, app, counts);
        return;
    }
    census->any_other = true;
    for (size_t i = 0; i < STATUS_COUNT; i++)
        census->others.by_status[i] += counts->by_status[i];
}

static void add_instances(struct exposition *out, struct catalog *catalog)
{
    struct census census = {.out = out};
    exposition_open(out, "muster_instances", "Listed instances.");
    enum err rc = catalog_visit_applications(catalog, clock_now(), count_application, &census);
    out->text.failed |= rc != ERR_OK;
    if (census.any_other)
        add_counts(out, OTHER_APPS, &census.others);
}

static void add_registry(struct exposition *out, struct registry_stats stats)
{
    exposition_single(out, "muster_registry_bytes", "Size of the registry's records.", (double)stats.bytes);
    exposition_single(out, "muster_instances_refused",
                      "Instances that peers or the disk have, and the limits keep out.", (double)stats.refused);
    exposition_single(out, "muster_renewals_total", "Heartbeats from this node's own clients.", (double)stats.renewals);
    exposition_single(out, "muster_evictions_total", "Instances whose lease ended.", (double)stats.evictions);
    exposition_single(out, "muster_id_conflicts_total", "Times that two processes were found to use one id.",
                      (double)stats.id_conflicts);
    exposition_single(out, "muster_leases", "Leases that the guard judges.", (double)stats.guard.leases);
    exposition_single(out, "muster_leases_late", "Leases that have missed a heartbeat.", (double)stats.guard.late);
    exposition_single(out, "muster_guard_holding", "1 while the guard stops eviction.", stats.guard.holding);
}

static void add_rules(struct exposition *out, struct rule_stats stats)
{
    exposition_open(out, "muster_rules", "Rules in force.");
    exposition_add(out, LABELS("kind", "rule"), (double)stats.rules);
    exposition_add(out, LABELS("kind", "group"), (double)stats.groups);
    exposition_open(out, "muster_rule_instances",
                    "Listed instances that rules take out of service, or set metadata of.");
    exposition_add(out, LABELS("effect", "drain"), (double)stats.drained);
    exposition_add(out, LABELS("effect", "metadata"), (double)stats.overlaid);
}

static void add_checks(struct exposition *out, struct checks_stats stats)
{
    exposition_open(out, "muster_check_instances", "Instances by the state of their health check.");
    for (enum check_state state = 0; state < CHECK_STATES; state++)
        exposition_add(out, LABELS("state", check_state_name(state)), (double)stats.instances[state]);
    exposition_single(out, "muster_check_nodes", "Nodes that share the health checks.", (double)stats.nodes);
    exposition_open(out, "muster_check_probes_total", "This node's probes.");
    exposition_add(out, LABELS("result", "passed"), (double)stats.passed);
    exposition_add(out, LABELS("result", "failed"), (double)stats.failed);
    exposition_add(out, LABELS("result", "not-made"), (double)stats.not_made);
}

static void add_store(struct exposition *out, struct store_status status)
{
    exposition_single(out, "muster_store_degraded", "1 while changes are not being saved.", status.degraded);
    exposition_single(out, "muster_store_commits_total", "Commits to the state directory.", (double)status.commits);
    exposition_single(out, "muster_store_failures_total", "Failures of the state directory.", (double)status.failures);
}

static void add_callers(struct exposition *out, struct callers_stats stats)
{
    exposition_open(out, "muster_callers", "Callers that this node follows.");
    exposition_add(out, LABELS("cookie", "true"), (double)stats.with_cookie);
    exposition_add(out, LABELS("cookie", "false"), (double)stats.without_cookie);
    exposition_single(out, "muster_callers_live", "Those of them that keep no cache.", (double)stats.live);
    exposition_single(out, "muster_callers_held", "Their requests that wait for a change.", (double)stats.held);
    exposition_single(out, "muster_callers_untracked_total", "Fetches whose caller found the table full.",
                      (double)stats.untracked);
    exposition_open(out, "muster_deltas_total", "Deltas, by whether they began at the caller's own position.");
    exposition_add(out, LABELS("kind", "own"), (double)stats.own_deltas);
    exposition_add(out, LABELS("kind", "usual"), (double)stats.usual_deltas);
}

static void add_answers(struct exposition *out, const struct longpolls *longpolls)
{
    exposition_add(out, LABELS("result", "changed"), (double)longpolls->changed);
    exposition_add(out, LABELS("result", "unchanged"), (double)longpolls->unchanged);
}

static void add_consumers(struct exposition *out, const struct api_options *options)
{
    exposition_open(out, "muster_consul_replies_total", "Consul's replies, by whether the client's index was old.");
    add_answers(out, &options->consul->longpolls);
    exposition_single(out, "muster_consul_held", "Blocking queries that wait for a change.",
                      (double)options->consul->longpolls.held);
    exposition_open(out, "muster_envoy_replies_total", "Envoy's replies, by whether the client's version was old.");
    add_answers(out, options->envoy);
    exposition_single(out, "muster_envoy_held", "Envoy's requests that wait for a change.",
                      (double)options->envoy->held);
    struct replies_stats stats = replies_stats(options->replies);
    exposition_single(out, "muster_shared_replies", "Replies kept for DNS, Consul and Envoy.", (double)stats.kept);
    exposition_single(out, "muster_shared_replies_rendered_total", "Times that one was rendered.",
                      (double)stats.rendered);
}

struct outcome {
    const char *name;
    uint64_t count;
};

static void add_outcomes(struct exposition *out, const char *label, const char *value, const struct outcome *outcomes,
                         size_t count)
{
    for (size_t i = 0; i < count; i++)
        exposition_add(out, LABELS(label, value, "result", outcomes[i].name), (double)outcomes[i].count);
}

static void add_replication(struct exposition *out, const char *url, const struct dispatch_stats *stats)
{
    const struct outcome outcomes[] = {
        {"success", stats->results[DISPATCH_SUCCESS]},
        {"congestion", stats->results[DISPATCH_CONGESTION]},
        {"transient-error", stats->results[DISPATCH_TRANSIENT_ERROR]},
        {"permanent-error", stats->results[DISPATCH_PERMANENT_ERROR]},
        {"merged", stats->merged},
        {"expired", stats->expired},
        {"shed", stats->shed},
        {"overflowed", stats->overflowed},
    };
    add_outcomes(out, "peer", url, outcomes, COUNT_OF(outcomes));
}

/* URLs that differ only in their credentials have one label, and Prometheus refuses a series that comes twice. */
static size_t drop_namesakes(struct peer_status *peers, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (first < kept && strcmp(peers[first].url, peers[i].url) != 0)
            first++;
        if (first == kept)
            peers[kept++] = peers[i];
    }
    return kept;
}

static void add_peers(struct exposition *out, struct cluster *cluster)
{
    size_t count;
    struct peer_status *peers = cluster_peers(cluster, &count);
    if (peers == NULL) {
        out->text.failed = true;
        return;
    }
    count = drop_namesakes(peers, count);
    exposition_open(out, "muster_peer_up", "1 if the last exchange with the peer succeeded.");
    for (size_t i = 0; i < count; i++)
        exposition_add(out, LABELS("peer", peers[i].url), peers[i].up);
    exposition_open(out, "muster_peer_queued", "Tasks that are queued or in flight for the peer.");
    for (size_t i = 0; i < count; i++)
        exposition_add(out, LABELS("peer", peers[i].url),
                       (double)(peers[i].replication.queued + peers[i].replication.in_flight));
    exposition_open(out, "muster_peer_lag_seconds", "How long the oldest undelivered task has waited.");
    for (size_t i = 0; i < count; i++)
        exposition_add(out, LABELS("peer", peers[i].url), seconds(peers[i].lag));
    exposition_open(out, "muster_replication_tasks_total", "Replication tasks, by what became of them.");
    for (size_t i = 0; i < count; i++)
        add_replication(out, peers[i].url, &peers[i].replication);
    free(peers);
}

static void add_tasks(struct exposition *out, struct supervisor *supervisor)
{
    size_t count = 0;
    struct task_status *tasks = supervisor_snapshot(supervisor, &count);
    out->text.failed |= tasks == NULL;
    exposition_open(out, "muster_task_runs_total", "Runs of the timed tasks.");
    for (size_t i = 0; tasks != NULL && i < count; i++) {
        const struct outcome outcomes[] = {{"success", tasks[i].successes},
                                           {"timeout", tasks[i].timeouts},
                                           {"rejection", tasks[i].rejections},
                                           {"failure", tasks[i].failures}};
        add_outcomes(out, "task", tasks[i].name, outcomes, COUNT_OF(outcomes));
    }
    free(tasks);
}

static void add_fetches(struct exposition *out, const struct http_server *server)
{
    static const struct {
        const char *kind, *route;
    } fetches[] = {{"full", "apps"}, {"delta", "delta"},           {"application", "application"},
                   {"vip", "vip"},   {"secure-vip", "secure-vip"}, {"instance", "instance"}};
    exposition_open(out, "muster_fetches_total", "Reads by Eureka's routes that were answered with 2xx or 304.");
    for (size_t i = 0; i < COUNT_OF(fetches); i++) {
        struct http_route_stats stats = http_server_route_stats(server, fetches[i].route);
        exposition_add(out, LABELS("kind", fetches[i].kind), (double)(stats.by_class[1] + stats.by_class[2]));
    }
}

typedef void route_fn(struct exposition *out, const char *route, const struct http_route_stats *stats);

static void add_durations(struct exposition *out, const char *route, const struct http_route_stats *stats)
{
    for (size_t i = 0; i < HTTP_BUCKETS; i++) {
        char bound[32];
        snprintf(bound, sizeof bound, "%g", (double)http_bucket_micros[i] / 1e6);
        exposition_add_part(out, "_bucket", LABELS("route", route, "le", bound), (double)stats->within[i]);
    }
    exposition_add_part(out, "_bucket", LABELS("route", route, "le", "+Inf"), (double)stats->count);
    exposition_add_part(out, "_sum", LABELS("route", route), (double)stats->micros / 1e6);
    exposition_add_part(out, "_count", LABELS("route", route), (double)stats->count);
}

static void add_responses(struct exposition *out, const char *route, const struct http_route_stats *stats)
{
    static const char *const classes[] = {"1xx", "2xx", "3xx", "4xx", "5xx"};
    for (size_t i = 1; i < COUNT_OF(classes); i++)
        exposition_add(out, LABELS("route", route, "code", classes[i]), (double)stats->by_class[i]);
}

static bool is_first_of_its_name(size_t row)
{
    size_t first = 0;
    while (strcmp(api_routes[first].name, api_routes[row].name) != 0)
        first++;
    return first == row;
}

static void add_each_route(struct exposition *out, const struct http_server *server, route_fn *add)
{
    struct http_route_stats stats = http_server_route_stats(server, NULL);
    add(out, "unmatched", &stats);
    for (size_t row = 0; row < api_route_count; row++) {
        if (is_first_of_its_name(row)) {
            stats = http_server_route_stats(server, api_routes[row].name);
            add(out, api_routes[row].name, &stats);
        }
    }
}

static void add_reply_memory(struct exposition *out, struct budget_stats stats)
{
    exposition_single(out, "muster_reply_memory_bytes", "Memory held for readers.", (double)stats.used);
    exposition_single(out, "muster_reply_memory_limit_bytes", "Its limit.", (double)stats.limit);
    exposition_open(out, "muster_reply_memory_drops_total", "Cached items and stalled readers dropped at that limit.");
    exposition_add(out, LABELS("kind", "cached"), (double)stats.cached_dropped);
    exposition_add(out, LABELS("kind", "reader"), (double)stats.readers_dropped);
}

static void add_http(struct exposition *out, const struct http_server *server)
{
    struct http_stats stats = http_server_stats(server);
    exposition_single(out, "muster_watchers", "Watches that are waiting or streaming.", (double)stats.watchers);
    exposition_single(out, "muster_http_connections", "Open connections.", (double)stats.connections);
    add_reply_memory(out, stats.budget);
    exposition_open(out, "muster_http_refusals_total", "Requests and connections that a limit turned away.");
    for (enum http_refusal limit = 0; limit < HTTP_REFUSALS; limit++)
        exposition_add(out, LABELS("limit", http_refusal_name(limit)), (double)stats.refusals[limit]);
    exposition_open(out, "muster_http_responses_total", "Replies, by the class of their status.");
    add_each_route(out, server, add_responses);
    exposition_open_histogram(out, "muster_http_request_duration_seconds", "From the request line to the reply.");
    add_each_route(out, server, add_durations);
}

static void add_failures(void *out, const struct login_report *report)
{
    if (!report->previous)
        exposition_add(out, LABELS("user", report->user), (double)report->failures);
}

static void add_last_use(void *out, const struct login_report *report)
{
    exposition_add(out, LABELS("user", report->user, "password", report->previous ? "previous" : "current"),
                   seconds(report->last_used));
}

static void add_logins(struct exposition *out, struct http_server *server)
{
    exposition_open(out, "muster_login_failures_total", "Wrong passwords; the user is empty for an unknown name.");
    exposition_add(out, LABELS("user", ""), (double)http_server_unknown_logins(server));
    http_server_visit_logins(server, add_failures, out);
    exposition_open(out, "muster_password_last_used_timestamp_seconds", "0 if it has not been used since the start.");
    http_server_visit_logins(server, add_last_use, out);
}

static void add_dns(struct exposition *out, struct dns_stats stats)
{
    static const char *const transports[DNS_TRANSPORTS] = {"udp", "tcp"};
    static const char *const results[DNS_RESULTS] = {"noerror", "formerr", "servfail", "nxdomain",
                                                     "notimp",  "refused", "badvers",  "ignored"};
    exposition_open(out, "muster_dns_queries_total", "DNS queries, by the reply's code.");
    for (size_t i = 0; i < DNS_TRANSPORTS; i++)
        for (size_t result = 0; result < DNS_RESULTS; result++)
            exposition_add(out, LABELS("transport", transports[i], "result", results[result]),
                           (double)stats.queries[i][result]);
    exposition_open(out, "muster_dns_truncated_total", "DNS replies that could not hold all their answers.");
    for (size_t i = 0; i < DNS_TRANSPORTS; i++)
        exposition_add(out, LABELS("transport", transports[i]), (double)stats.truncated[i]);
    exposition_single(out, "muster_dns_connections", "Open DNS connections.", (double)stats.connections);
}

static void reply_metrics(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    const struct api_options *options = &api->options;
    struct exposition out = {0};
    exposition_open(&out, "muster_build_info", "Always 1; the label tells the version.");
    exposition_add(&out, LABELS("version", MUSTER_VERSION), 1);
    exposition_single(&out, "muster_ready", "1 once the node serves listings.", cluster_is_ready(options->cluster));
    add_instances(&out, options->catalog);
    add_registry(&out, registry_stats(options->registry));
    add_rules(&out, registry_rule_stats(options->registry));
    add_checks(&out, checks_stats(options->checks));
    add_store(&out, store_status(options->store));
    add_callers(&out, callers_stats(options->callers));
    add_consumers(&out, options);
    add_dns(&out, dns_server_stats(options->dns));
    add_peers(&out, options->cluster);
    add_tasks(&out, options->supervisor);
    add_fetches(&out, *options->server);
    add_http(&out, *options->server);
    add_logins(&out, *options->server);
    exposition_single(&out, "muster_log_dropped_lines_total", "Log lines dropped because stderr was not read.",
                      (double)log_dropped_lines());
    exposition_add_process(&out, seconds(api->started.wall));
    http_reply_buf(request, 200, EXPOSITION_TYPE, &out.text);
}

void api_metrics(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_defer(request, HTTP_POOL_READ, reply_metrics);
}
