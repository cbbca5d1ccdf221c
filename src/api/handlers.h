/* handlers.h: what the route table points to, and what the handlers share. A handler's `ctx` is the `struct api`. */
#pragma once
#include <jansson.h>

#include "activity.h"
#include "muster/api/api.h"
#include "muster/base/text.h"
#include "muster/http/reply.h"
#include "muster/http/request.h"
#include "muster/http/wait.h"
#include "rate_limit.h"

enum mount {
    MOUNT_EUREKA,
    MOUNT_MUSTER,
    MOUNT_CONTEXT,
    MOUNT_PROBES,
    MOUNT_ACTUATOR,
    MOUNT_HEALTH,
    MOUNT_INFO,
    MOUNT_PROMETHEUS,
    MOUNT_DASHBOARD,
    MOUNT_CONSUL,
    MOUNT_ENVOY,
    MOUNTS
};

struct api {
    struct api_options options;
    struct moment started;
    struct rate_limiter rate_limiter;
    struct activity activity;
    pthread_mutex_t rules_lock; /* so that two rules that are set at once cannot together empty an application */
    struct buf prefixes[MOUNTS];
    struct http_mount mounts[HTTP_LISTENERS][MOUNTS];
    struct http_table tables[HTTP_LISTENERS];
};

/* routes.c */
extern const struct http_route api_routes[];
extern const size_t api_route_count;

http_handler api_register, api_heartbeat, api_cancel, api_set_status, api_remove_status, api_set_metadata,
    api_set_group;                                                       /* eureka_write.c */
http_handler api_listing;                                                /* eureka_list.c */
http_handler api_callers, api_reach, api_rule_reach, api_peer_survey;    /* callers.c */
http_handler api_instance, api_instance_by_id, api_server_status;        /* eureka_read.c */
http_handler api_peer_message, api_peer_findings;                        /* peers.c */
http_handler api_cluster, api_tasks;                                     /* node_state.c */
http_handler api_release_guard, api_peer_release_guard;                  /* guard.c */
http_handler api_list_instances, api_list_applications, api_list_checks; /* lists.c */
http_handler api_show_instance;                                          /* instance.c */
http_handler api_counts;                                                 /* counts.c */
http_handler api_list_rules, api_set_rule, api_remove_rule;              /* rules.c */
http_handler api_consul, api_envoy;                                      /* consumers.c */
http_handler api_watch;                                                  /* watch.c */
http_handler api_activity;                                               /* activity.c */
http_handler api_metrics;                                                /* metrics.c */
http_handler api_openapi;                                                /* openapi.c */
http_handler api_history, api_departures;                                /* history.c */
http_handler api_logins, api_peer_logins, api_whoami;                    /* logins.c */
http_handler api_health, api_liveness, api_readiness;                    /* actuator.c */
http_handler api_info, api_actuator_index;                               /* actuator.c */
http_handler api_dashboard, api_recent_events;                           /* api.c */

/* ---- common.c ---- */

/* A write by the request's sender, now. */
struct write api_begin_write(struct http_request *request, enum origin origin);

/* Answers for an error: 400, 413, 507 or 503 with the message, or 404 with no body, which clients would try to read. */
void api_reply_failure(struct http_request *request, enum err rc, const struct errmsg *why);

/* Chooses JSON or XML by Accept. False means that the request has been answered with 406. */
bool api_negotiate(struct http_request *request, enum wire_format *format);
const char *api_media_type(enum wire_format format);

/* False means that the request has been answered with 503, as the node has no first copy yet. */
bool api_require_ready(struct http_request *request, const struct api *api);

/* Runs `step` here if the body is small, and else on a worker, so that it holds up no heartbeat. */
void api_run_by_size(struct http_request *request, struct api *api, http_handler *step);

/* Which instance a request's path means. */
struct instance_path {
    char *app;
    const char *id;
    struct buf respelt; /* holds `id` if the path's text had to be read another way */
};

/* False means that the request has been answered. Otherwise follow with instance_path_close. */
bool instance_path_open(struct instance_path *path, struct http_request *request, const struct api *api);
void instance_path_close(struct instance_path *path);

/* For a path that ends in "/status" or the like: if that ending is really the end of a listed id, takes that id. */
bool instance_path_absorb(struct instance_path *path, const struct api *api, const char *ending);

/* For JSON that was written as text. Takes the buffer's memory, as http_reply_buf does. */
void json_reply_text(struct http_request *request, unsigned status, struct buf *body);

/* Takes over `document`. NULL, which json_pack gives when memory runs out, is answered with 503. */
void json_reply(struct http_request *request, unsigned status, json_t *document);

/* Takes over `item`. If it is NULL or does not fit, the list is released and becomes NULL too. */
void json_list_add(json_t **list, json_t *item);

/* Null for 0 and "". */
json_t *json_time_or_null(int64_t time);
json_t *json_text_or_null(const char *text);

/* ---- ask_peers.c ---- */

/* After the service URL. */
#define PEER_PATH_GUARD "peerreplication/muster/guard"
#define PEER_PATH_LOGINS "peerreplication/muster/logins"

/* POSTs `body` to the constant `path` of every Muster peer, and runs `conclude` on a worker once they have answered or
 * the time is up. It uses the request's state. */
void api_ask_peers(struct http_request *request, struct api *api, const char *path, const char *body,
                   http_handler *conclude);

/* In `conclude`: the list of answers, and that of the URLs which gave none. Release both; NULL means out of memory. */
json_t *api_peer_answers(struct http_request *request, json_t **unreachable);

/* ---- actuator.c ---- */

/* The health of the registry, and of the store if there is one. NULL means out of memory. */
json_t *api_health_components(const struct api *api);

/* ---- instance.c ---- */

/* One instance in full, or 404. */
void api_reply_instance(struct http_request *request, const struct api *api, const char *app, const char *id);

/* ---- rules.c ---- */

/* After a write to a rule, on a worker. The node would apply it in a moment, but the next read must show it. */
void api_apply_rules(const struct api *api);

/* ---- commit.c ---- */

/* Answers a client's write with `status` and no body, once the write is as safe as this node can make it. */
void api_acknowledge(struct http_request *request, const struct api *api, const struct write *write, unsigned status);

/* The same with 200 and `document`, which it takes over. */
void api_acknowledge_json(struct http_request *request, const struct api *api, const struct write *write,
                          json_t *document);
