/* api.h: the route table and its handlers, which decode a request, make one call and encode the answer.
 * The handlers are thread-safe. */
#pragma once
#include "muster/base/watermark.h"
#include "muster/callers/callers.h"
#include "muster/checks/checks.h"
#include "muster/cluster/cluster.h"
#include "muster/consul/consul.h"
#include "muster/dns/server.h"
#include "muster/envoy/envoy.h"
#include "muster/feed/feed.h"
#include "muster/http/server.h"
#include "muster/schedule/supervisor.h"
#include "muster/view/view.h"

#define API_ACTIVITY_INTERVAL SECONDS(10)

struct store;
struct history;

/* Each is "" or of the form "/a/b". */
struct api_paths {
    const char *context;
    const char *actuator;                   /* from the root of its listener; NULL: there is none */
    const char *health, *info, *prometheus; /* below that; NULL: under their own names */
    const char *dashboard;                  /* NULL: there is none */
    bool actuator_apart;                    /* on the management listener */
    bool actuator_tls;
    bool probes;        /* also /livez and /readyz */
    bool consul, envoy; /* are served; at the root, since their clients take no path */
};

/* A rate or size of 0 or less means no limit. */
struct rate_limit_options {
    bool enabled, throttle_standard;
    const char *const *privileged; /* values of DiscoveryIdentity-Name */
    size_t privileged_count;
    int64_t burst, fetch_rate, full_fetch_rate;
};

struct api_options {
    struct registry *registry;
    struct catalog *catalog;
    struct view *view;
    struct budget *budget;
    struct feed *feed; /* whose events api_render_event writes */
    struct cluster *cluster;
    struct callers *callers;
    struct checks *checks;
    struct replies *replies;
    struct consul *consul;
    struct longpolls *envoy;
    struct supervisor *supervisor;
    struct http_server *const *server; /* set by the time that a handler runs */
    const struct dns_server *dns;      /* NULL if it is off */
    struct watermark *committed;       /* the sequence that the store has reached */
    struct store *store;               /* NULL without a state directory */
    struct history *history;
    const atomic_bool *regions_fetched; /* every remote region has been, once */

    uint64_t node_id;
    const char *node_name;
    const struct key *self; /* under which the node lists itself, or NULL */
    const char *environment, *datacenter;
    struct pairs info; /* for /actuator/info; names are dotted paths */
    struct api_paths paths;
    struct wire_limits limits;
    size_t max_registration;
    mono_ms hold; /* the longest that a live delta waits */
    bool disable_delta;
    struct rate_limit_options rate_limit;

    http_handler *dashboard; /* gets `dashboard_ctx`, and a `file` parameter for an asset */
    void *dashboard_ctx;
};

struct api;

/* Borrows what the options point to. NULL means out of memory. */
struct api *api_new(const struct api_options *options);
void api_free(struct api *api); /* after the server; accepts NULL */

/* One line of JSON, for any change but CHANGE_UNLISTED. */
void api_render_event(struct buf *out, const struct change *change, struct lease lease);

/* Call it every API_ACTIVITY_INTERVAL. Fails only with ERR_NOMEM. */
enum err api_sample_activity(struct api *api);

/* NULL for a listener that has no routes. */
const struct http_table *api_table(const struct api *api, enum http_listener_id listener);
