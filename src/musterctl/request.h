/* request.h: one request to a registry, and its reply. Set the first fields, and leave the rest zero. Plain data. */
#pragma once
#include "muster/schedule/cancel.h"
#include "muster/transport/call.h"

enum route_family { ROUTES_EUREKA, ROUTES_MUSTER };

struct request {
    const char *method;
    enum route_family routes;
    long expected[2];      /* statuses beside 2xx that the caller handles itself */
    bool pinned;           /* no fail-over: it continues what one node has begun */
    struct cancel *cancel; /* may be NULL */

    struct buf path; /* after the service URL, or after muster/v1/ */
    struct call call;
};

/* Appends `literal`, then `value` escaped, unless that is NULL. */
void ctl_request_path(struct request *request, const char *literal, const char *value);
/* Appends Eureka's path of an instance. */
void ctl_request_instance(struct request *request, const char *app, const char *id);
/* Does nothing if `value` is NULL. */
void ctl_request_query(struct request *request, const char *name, const char *value);
void ctl_request_number(struct request *request, const char *name, int64_t value);
void ctl_request_free(struct request *request);
