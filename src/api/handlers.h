/* handlers.h: what the route table points to, and what the handlers share. A handler's `ctx` is the `struct api`. */
#pragma once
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
    MOUNTS
};

struct api {
    struct api_options options;
    struct moment started;
    struct rate_limiter rate_limiter;
    struct feed *feed;
    struct activity activity;
    struct buf prefixes[MOUNTS];
    struct http_mount mounts[HTTP_LISTENERS][MOUNTS];
    struct http_table tables[HTTP_LISTENERS];
};

/* routes.c */
extern const struct http_route api_routes[];
extern const size_t api_route_count;

http_handler api_register, api_heartbeat, api_cancel, api_set_status, api_remove_status, api_set_metadata,
    api_set_group;                                                         /* eureka_write.c */
http_handler api_listing;                                                  /* eureka_list.c */
http_handler api_callers, api_reach, api_peer_survey;                      /* callers.c */
http_handler api_instance, api_instance_by_id;                             /* eureka_read.c */
http_handler api_server_status;                                            /* eureka_status.c */
http_handler api_peer_message;                                             /* peers.c */
http_handler api_cluster, api_tasks, api_release_guard;                    /* node_state.c */
http_handler api_list_instances, api_list_applications, api_show_instance; /* lists.c */
http_handler api_watch;                                                    /* watch.c */
http_handler api_activity;                                                 /* activity.c */
http_handler api_metrics;                                                  /* metrics.c */
http_handler api_openapi;                                                  /* openapi.c */
http_handler api_history;                                                  /* history.c */
http_handler api_health, api_liveness, api_readiness;                      /* health.c */
http_handler api_info, api_actuator_index;                                 /* info.c */
http_handler api_dashboard, api_recent_events;                             /* api.c */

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

/* ---- commit.c ---- */

/* Answers a client's write with `status` and no body, once the write is as safe as this node can make it. */
void api_acknowledge(struct http_request *request, const struct api *api, const struct write *write, unsigned status);
