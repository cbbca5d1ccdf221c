/* Every route, with the right that it needs. The first row that matches wins. */
#include "handlers.h"

#include "muster/callers/survey.h"
#include "muster/cluster/inbound.h"

#define INSTANCE "apps/{app}/{id...}"

#define ROW(method, mount, pattern, name, right, body, handler, data)                                                  \
    {HTTP_##method, MOUNT_##mount, pattern, name, HTTP_RIGHT_##right, HTTP_BODY_##body, handler, data}
#define ROUTE(method, mount, pattern, name, right, handler)                                                            \
    ROW(method, mount, pattern, name, right, IGNORED, handler, NULL)
#define LISTING(pattern, name, kind)                                                                                   \
    ROW(GET, EUREKA, pattern, name, READ, IGNORED, api_listing, &(const enum view_kind){kind})
#define PEER(method, pattern, name, body, answer)                                                                      \
    ROW(method, EUREKA, pattern, name, PEER, body, api_peer_message, &(inbound_fn *const){answer})
#define SURVEY(pattern, answer)                                                                                        \
    ROW(POST, EUREKA, pattern, "peer-callers", PEER, REGISTRATION, api_peer_survey, &(survey_answer_fn *const){answer})
#define CONSUL(pattern, name, handler)                                                                                 \
    ROW(GET, CONSUL, pattern, name, READ, IGNORED, api_consul, &(http_handler *const){handler})
#define ENVOY(pattern, name, handler)                                                                                  \
    ROW(POST, ENVOY, pattern, name, READ, REGISTRATION, api_envoy, &(http_handler *const){handler})

const struct http_route api_routes[] = {
    ROUTE(PUT, EUREKA, INSTANCE "/status", "set-status", OPERATE, api_set_status),
    ROUTE(PUT, EUREKA, INSTANCE "/metadata", "set-metadata", OPERATE, api_set_metadata),
    ROUTE(PUT, EUREKA, INSTANCE, "heartbeat", WRITE, api_heartbeat),
    ROUTE(DELETE, EUREKA, INSTANCE "/status", "remove-status", OPERATE, api_remove_status),
    ROUTE(DELETE, EUREKA, INSTANCE, "cancel", WRITE, api_cancel),
    ROW(POST, EUREKA, "apps/{app}", "register", WRITE, REGISTRATION, api_register, NULL),
    ROUTE(PUT, EUREKA, "asg/{name}/status", "set-asg-status", OPERATE, api_set_group),

    LISTING("apps", "apps", VIEW_ALL),
    LISTING("apps/delta", "delta", VIEW_DELTA),
    LISTING("apps/{app}", "application", VIEW_APPLICATION),
    LISTING("vips/{vip}", "vip", VIEW_VIP),
    LISTING("svips/{vip}", "secure-vip", VIEW_SECURE_VIP),
    ROUTE(GET, EUREKA, INSTANCE, "instance", READ, api_instance),
    ROUTE(GET, EUREKA, "instances/{id...}", "instance", READ, api_instance_by_id),
    ROUTE(GET, EUREKA, "status", "status", READ, api_server_status),

#include "muster/node/peer_routes.def"
    SURVEY(PEER_PATH_CALLERS, callers_answer_list),
    SURVEY(PEER_PATH_REACH, callers_answer_reach),
    ROW(POST, EUREKA, PEER_PATH_FINDINGS, "peer-findings", PEER, PEER_BATCH, api_peer_findings, NULL),
    ROUTE(POST, EUREKA, PEER_PATH_LOGINS, "peer-logins", PEER, api_peer_logins),
    ROW(POST, EUREKA, PEER_PATH_GUARD, "peer-guard", PEER, REGISTRATION, api_peer_release_guard, NULL),

    ROUTE(GET, MUSTER, "instances", "list-instances", READ, api_list_instances),
    ROUTE(GET, MUSTER, "instances/{app}/{id...}/reach", "reach", READ, api_reach),
    ROUTE(GET, MUSTER, "instances/{app}/{id...}", "show-instance", READ, api_show_instance),
    ROUTE(GET, MUSTER, "apps", "list-apps", READ, api_list_applications),
    ROUTE(GET, MUSTER, "counts", "counts", READ, api_counts),
    ROUTE(GET, MUSTER, "checks", "checks", READ, api_list_checks),
    ROUTE(GET, MUSTER, "callers", "callers", READ, api_callers),
    ROUTE(GET, MUSTER, "rules", "list-rules", READ, api_list_rules),
    ROUTE(GET, MUSTER, "rules/{rule}/reach", "reach", READ, api_rule_reach),
    ROW(PUT, MUSTER, "rules/{rule}", "set-rule", OPERATE, REGISTRATION, api_set_rule, NULL),
    ROUTE(DELETE, MUSTER, "rules/{rule}", "remove-rule", OPERATE, api_remove_rule),
    ROUTE(GET, MUSTER, "watch", "watch", READ, api_watch),
    ROUTE(GET, MUSTER, "activity", "activity", READ, api_activity),
    ROUTE(GET, MUSTER, "cluster", "cluster", READ, api_cluster),
    ROUTE(GET, MUSTER, "tasks", "tasks", READ, api_tasks),
    ROUTE(GET, MUSTER, "history", "history", READ, api_history),
    ROUTE(GET, MUSTER, "departures", "history", READ, api_departures),
    ROUTE(GET, MUSTER, "whoami", "logins", READ, api_whoami),
    ROUTE(GET, MUSTER, "logins", "logins", READ, api_logins),
    ROUTE(POST, MUSTER, "guard/release", "release-guard", OPERATE, api_release_guard),
    ROUTE(GET, MUSTER, "openapi.json", "openapi", READ, api_openapi),

    CONSUL("health/service/{service...}", "consul-health", consul_health_service),
    CONSUL("health/checks/{service...}", "consul-health", consul_health_checks),
    CONSUL("health/state/{state}", "consul-health", consul_health_state),
    CONSUL("catalog/services", "consul-catalog", consul_catalog_services),
    CONSUL("catalog/service/{service...}", "consul-catalog", consul_catalog_service),
    CONSUL("catalog/nodes", "consul-catalog", consul_catalog_nodes),
    CONSUL("catalog/datacenters", "consul-status", consul_catalog_datacenters),
    CONSUL("agent/self", "consul-status", consul_agent_self),
    CONSUL("status/leader", "consul-status", consul_status_leader),
    CONSUL("status/peers", "consul-status", consul_status_peers),
    ENVOY("discovery:clusters", "envoy-clusters", envoy_clusters),
    ENVOY("discovery:endpoints", "envoy-endpoints", envoy_endpoints),

    ROUTE(GET, HEALTH, "", "health", OPEN, api_health),
    ROUTE(GET, HEALTH, "liveness", "health", OPEN, api_liveness),
    ROUTE(GET, HEALTH, "readiness", "health", OPEN, api_readiness),
    ROUTE(GET, PROBES, "livez", "health", OPEN, api_liveness),
    ROUTE(GET, PROBES, "readyz", "health", OPEN, api_readiness),
    ROUTE(GET, INFO, "", "info", READ, api_info),
    ROUTE(GET, PROMETHEUS, "", "metrics", READ, api_metrics),
    ROUTE(GET, ACTUATOR, "", "info", READ, api_actuator_index),
    ROUTE(GET, CONTEXT, "metrics", "metrics", READ, api_metrics),

    ROUTE(GET, DASHBOARD, "", "dashboard", READ, api_dashboard),
    ROUTE(GET, DASHBOARD, "lastn", "dashboard", READ, api_recent_events),
    ROUTE(GET, DASHBOARD, "assets/{file}", "dashboard", READ, api_dashboard),
};

const size_t api_route_count = COUNT_OF(api_routes);
