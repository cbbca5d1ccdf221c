/* The node's own state: its peers, its guard and its timed tasks. */
#include "handlers.h"

#include <stdlib.h>

#include "muster/base/version.h"
#include "muster/wire/peer_message.h"

static json_t *describe_peers(struct cluster *cluster)
{
    size_t count;
    struct peer_status *peers = cluster_peers(cluster, &count);
    json_t *list = peers != NULL ? json_array() : NULL;
    for (size_t i = 0; peers != NULL && i < count; i++) {
        const struct peer_status *peer = &peers[i];
        json_list_add(&list, json_pack("{ss so ss ss so so so so sI sI}", "url", peer->url, "dnsName",
                                       json_text_or_null(peer->dns_name), "kind", peer_kind_name(peer->kind), "state",
                                       peer->up ? "up" : "down", "downSince", json_time_or_null(peer->down_since),
                                       "lastSuccess", json_time_or_null(peer->last_success), "lastError",
                                       json_text_or_null(peer->last_error.text), "lastErrorAt",
                                       json_time_or_null(peer->last_error_at), "queued",
                                       (json_int_t)peer->replication.queued + (json_int_t)peer->replication.in_flight,
                                       "lagMs", (json_int_t)peer->lag));
    }
    free(peers);
    return list;
}

static json_t *describe_guard(struct guard_state guard)
{
    return json_pack("{sb sI sI so}", "holding", guard.holding, "late", (json_int_t)guard.late, "leases",
                     (json_int_t)guard.leases, "until", json_time_or_null(guard.until));
}

static json_t *describe_node(const struct api *api)
{
    const struct api_options *options = &api->options;
    char id[PEER_ID_SIZE];
    peer_format_id(id, options->node_id);
    return json_pack("{ss ss ss sb sI ss? ss? so}", "id", id, "name", options->node_name, "version", MUSTER_VERSION,
                     "ready", cluster_is_ready(options->cluster), "started", (json_int_t)api->started.wall,
                     "environment", options->environment, "datacenter", options->datacenter, "health",
                     api_health_components(api));
}

static json_t *describe_checks(struct checks *checks)
{
    struct checks_stats stats = checks_stats(checks);
    json_t *counts = json_object();
    for (enum check_state state = 0; state < CHECK_STATES; state++) {
        json_t *count = json_integer((json_int_t)stats.instances[state]);
        if (json_object_set_new(counts, check_state_name(state), count) != 0) {
            json_decref(counts);
            return NULL;
        }
    }
    return counts;
}

static json_t *describe_callers(const struct callers_options *options)
{
    return json_pack("{sI sI}", "intervalMs", (json_int_t)options->interval, "cacheAllowanceMs",
                     (json_int_t)options->cache_allowance);
}

void api_cluster(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    json_reply(request, 200,
               json_pack("{so so so so so}", "node", describe_node(api), "guard",
                         describe_guard(registry_stats(api->options.registry).guard), "peers",
                         describe_peers(api->options.cluster), "checks", describe_checks(api->options.checks),
                         "callers", describe_callers(callers_options_of(api->options.callers))));
}

static json_t *describe_task(const struct task_status *task)
{
    return json_pack("{ss sI sI sI sI sI sI so}", "name", task->name, "intervalMs", (json_int_t)task->interval,
                     "delayMs", (json_int_t)task->delay, "successes", (json_int_t)task->successes, "timeouts",
                     (json_int_t)task->timeouts, "rejections", (json_int_t)task->rejections, "failures",
                     (json_int_t)task->failures, "lastError", json_text_or_null(task->last_error.text));
}

void api_tasks(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    size_t count = 0;
    struct task_status *tasks = supervisor_snapshot(api->options.supervisor, &count);
    json_t *list = tasks != NULL ? json_array() : NULL;
    for (size_t i = 0; list != NULL && i < count; i++)
        json_list_add(&list, describe_task(&tasks[i]));
    free(tasks);
    json_reply(request, 200, json_pack("{so}", "tasks", list));
}
