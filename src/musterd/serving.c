#include "serving.h"

#include "health.h"
#include "muster/base/log.h"
#include "muster/base/text.h"
#include "muster/base/version.h"
#include "muster/dashboard/dashboard.h"

static struct api_paths paths_from(const struct settings *settings)
{
    const struct actuator_settings *actuator = &settings->actuator;
    return (struct api_paths){
        .context = settings->context_path,
        .actuator = actuator->enabled ? actuator->path : NULL,
        .health = actuator->health,
        .info = actuator->info,
        .prometheus = actuator->prometheus,
        .actuator_apart = actuator->apart,
        .actuator_tls = actuator->serves_tls,
        .dashboard = settings->dashboard_enabled ? settings->dashboard_path : NULL,
        .probes = settings->probe_paths,
        .consul = settings->consul_enabled,
        .envoy = settings->envoy_enabled,
    };
}

static struct rate_limit_options rate_limit_from(const struct settings *settings)
{
    return (struct rate_limit_options){
        .enabled = settings->rate_limiter_enabled,
        .throttle_standard = settings->rate_limiter_throttle_standard,
        .privileged = settings->rate_limiter_privileged.items,
        .privileged_count = settings->rate_limiter_privileged.count,
        .burst = settings->rate_limiter_burst,
        .fetch_rate = settings->rate_limiter_fetch_rate,
        .full_fetch_rate = settings->rate_limiter_full_fetch_rate,
    };
}

static struct api *make_api(struct serving *serving)
{
    const struct settings *settings = serving->settings;
    struct node *node = serving->node;
    serving->envoy = (struct longpolls){.replies = node->replies, .feed = node->feed, .callers = node->callers};
    serving->consul = (struct consul){serving->envoy, serving->self->name, clock_now().wall};
    return api_new(&(struct api_options){
        .registry = node->registry,
        .view = node->view,
        .catalog = node->catalog,
        .budget = node->budget,
        .feed = node->feed,
        .cluster = node->cluster,
        .callers = node->callers,
        .checks = node->checks,
        .replies = node->replies,
        .consul = &serving->consul,
        .envoy = &serving->envoy,
        .hold = settings->callers_hold,
        .supervisor = serving->supervisor,
        .server = &serving->server,
        .dns = serving->dns,
        .committed = &node->committed,
        .store = node->store,
        .history = node->history,
        .regions_fetched = &node->regions_fetched,
        .node_id = node->options.id,
        .node_name = serving->self->name,
        .self = serving->self->key,
        .environment = settings->environment,
        .datacenter = settings->datacenter,
        .info = add_setting_pairs(&serving->info, &settings->info),
        .paths = paths_from(settings),
        .limits = node->options.cluster.limits,
        .max_registration = (size_t)settings->limit_registration,
        .disable_delta = settings->disable_delta,
        .rate_limit = rate_limit_from(settings),
        .dashboard = dashboard_serve,
        .dashboard_ctx = serving->dashboard,
    });
}

static bool is_loopback(const char *address)
{
    return address != NULL &&
           (text_starts_with(address, "127.") || strcmp(address, "::1") == 0 || strcmp(address, "localhost") == 0);
}

static struct http_tls *tls_of(const struct serving *serving, enum http_listener_id id, const struct security *security)
{
    return id == HTTP_MAIN || serving->settings->actuator.serves_tls ? security->tls : NULL;
}

static struct http_options http_options_from(const struct serving *serving, const struct security *security)
{
    const struct settings *settings = serving->settings;
    return (struct http_options){
        .listeners[HTTP_MAIN] = {settings->listen_address, (uint16_t)settings->port, api_table(serving->api, HTTP_MAIN),
                                 security->tls},
        .listeners[HTTP_MANAGEMENT] = {settings->actuator.address, (uint16_t)settings->management_port,
                                       api_table(serving->api, HTTP_MANAGEMENT),
                                       tls_of(serving, HTTP_MANAGEMENT, security)},
        .loops = (unsigned)settings->http_threads,
        .limits = {.other_descriptors = settings->check_count > 0 ? health_descriptors() : 0,
                   .request_head = (size_t)settings->limit_request_head,
                   .registration = (size_t)settings->limit_registration,
                   .peer_batch = (size_t)settings->limit_peer_batch,
                   .request_time = settings->limit_request_time,
                   .connections = (size_t)settings->limit_connections,
                   .keep_alive = (size_t)settings->limit_keep_alive,
                   .watchers = (size_t)settings->limit_watchers},
        .cors = {settings->cors_origins.items, settings->cors_origins.count},
        .policy = security->policy,
        .budget = serving->node->budget,
    };
}

static void announce(const struct serving *serving, const struct http_options *options)
{
    static const char *const what[HTTP_LISTENERS] = {"Muster " MUSTER_VERSION, "the actuator"};
    const struct settings *settings = serving->settings;
    if (settings->address == NULL && settings->listen_address != NULL)
        log_info("listening on loopback only, as there is no configuration file and no peer; "
                 "server.address changes that");
    for (enum http_listener_id id = HTTP_MAIN; id < HTTP_LISTENERS; id++) {
        const struct http_listener_options *listener = &options->listeners[id];
        if (listener->table != NULL)
            log_info("%s is serving %s on %s, port %u", what[id], listener->tls != NULL ? "HTTPS" : "HTTP",
                     listener->address != NULL ? listener->address : "every interface",
                     http_server_port(serving->server, id));
    }
    bool mutual_tls = settings->serves_tls && strcmp(settings->ssl_client_auth, "need") == 0;
    if (!is_loopback(options->listeners[HTTP_MAIN].address) && !serving->has_users && !mutual_tls)
        log_warn("no credentials are set, so anyone who reaches this port can take over any service; "
                 "set spring.security.user.name and .password");
}

static enum err open_dns(struct serving *serving, struct errmsg *why)
{
    const struct settings *settings = serving->settings;
    const struct dns_settings *dns = &settings->serve_dns;
    struct dns_server_options options = {
        .replies = serving->node->replies,
        .callers = serving->node->callers,
        .cluster = serving->node->cluster,
        .budget = serving->node->budget,
        .address = dns->address,
        .port = (uint16_t)settings->serve_dns_port,
        .domain = dns->domain,
        .ttl_s = (uint32_t)(settings->serve_dns_ttl / SECONDS(1)),
        .networks = dns->networks,
        .network_count = settings->serve_dns_networks.count,
    };
    enum err rc = dns_server_start(&options, &serving->dns, why);
    if (rc == ERR_OK)
        log_info("answering DNS for %s on %s, port %u", dns->domain,
                 dns->address != NULL ? dns->address : "every interface", options.port);
    return rc;
}

enum err serving_open(struct serving *serving, struct errmsg *why)
{
    enum err rc = serving->settings->serve_dns_port != 0 ? open_dns(serving, why) : ERR_OK;
    if (rc != ERR_OK)
        return rc;
    serving->dashboard = dashboard_new(&(struct dashboard_options){.path = serving->settings->dashboard_path});
    if (serving->dashboard == NULL || (serving->api = make_api(serving)) == NULL || serving->info.failed)
        return err_nomem(why);
    serving->has_users = serving->settings->user_count > 0;
    serving->self->port = (int32_t)serving->settings->port;
    struct security security;
    rc = security_load(&security, serving->settings, serving->trust, why);
    if (rc == ERR_OK && serving->self->key != NULL && serving->settings->port != 0)
        rc = self_renew(serving->self, NULL, why);
    if (rc == ERR_OK) {
        struct http_options options = http_options_from(serving, &security);
        if ((rc = http_server_start(&options, &serving->server, why)) == ERR_OK) {
            serving->self->port = http_server_port(serving->server, HTTP_MAIN);
            announce(serving, &options);
        }
    }
    security_release(&security);
    return rc;
}

void serving_free(struct serving *serving)
{
    api_free(serving->api);
    dashboard_free(serving->dashboard);
    buf_free(&serving->info);
}

void serving_secure(struct serving *serving, const struct security *security)
{
    http_server_set_policy(serving->server, security->policy);
    for (enum http_listener_id id = HTTP_MAIN; id < HTTP_LISTENERS; id++)
        if (api_table(serving->api, id) != NULL && tls_of(serving, id, security) != NULL)
            http_server_set_tls(serving->server, id, security->tls);
}
