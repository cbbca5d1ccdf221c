/* filter.h: which instances a request asks for. Not for an event loop. */
#pragma once
#include "handlers.h"
#include "muster/catalog/catalog.h"
#include "search.h"

#define FILTER_METADATA "metadata."

/* For query_check. */
#define FILTER_PARAMETERS "app", "status", "zone", FILTER_METADATA, "q", "late", "rule"

struct filter {
    const struct api_options *node;
    const struct http_request *request;
    char *app; /* in upper case */
    const char *zone;
    struct rule *rule;
    bool by_status, by_lateness;
    enum status status;
    bool late;
    struct search search;
    enum search_fit fit;
};

/* False means that the request has been answered. Follow with filter_free, whatever the result. */
bool filter_open(struct filter *filter, struct http_request *request, const struct api *api);
void filter_free(struct filter *filter);

/* As catalog_visit_instances, for those that the filter admits. */
enum err filter_visit(struct filter *filter, const char *app, const char *id, catalog_instance_fn *visit, void *ctx);

/* False if the registry has just lost the instance. */
bool filter_lease(const struct filter *filter, const struct served *served, struct lease *lease);
