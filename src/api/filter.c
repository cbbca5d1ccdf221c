#include "filter.h"

#include <stdlib.h>

#include "muster/registry/rules.h"
#include "query.h"

static bool read_status(struct filter *filter, struct http_request *request)
{
    char *name;
    if (!query_upper(request, "status", &name))
        return false;
    filter->by_status = name != NULL;
    bool valid = name == NULL || status_parse(name, &filter->status);
    free(name);
    if (!valid)
        http_reply_error(request, 400, "status: must be UP, DOWN, STARTING, OUT_OF_SERVICE or UNKNOWN");
    return valid;
}

static bool read_rule(struct filter *filter, struct http_request *request)
{
    const char *name = query_text(request, "rule");
    if (name == NULL)
        return true;
    struct ruling ruling = {0};
    enum err rc = registry_get_rule(filter->node->registry, name, &ruling);
    filter->rule = ruling.rule;
    if (rc == ERR_NOMEM)
        http_reply_out_of_memory(request);
    else if (!ruling_in_force(&ruling))
        http_reply_error(request, 400, "rule: there is no rule %.200s", name);
    return ruling_in_force(&ruling);
}

bool filter_open(struct filter *filter, struct http_request *request, const struct api *api)
{
    *filter = (struct filter){.node = &api->options,
                              .request = request,
                              .zone = query_text(request, "zone"),
                              .by_lateness = query_text(request, "late") != NULL};
    return query_upper(request, "app", &filter->app) && search_open(&filter->search, request) &&
           read_status(filter, request) && read_rule(filter, request) &&
           (!filter->by_lateness || query_flag(request, "late", &filter->late));
}

void filter_free(struct filter *filter)
{
    free(filter->app);
    rule_unref(filter->rule);
    search_free(&filter->search);
}

bool filter_lease(const struct filter *filter, const struct served *served, struct lease *lease)
{
    const struct key *key = served->instance->key;
    struct served current;
    if (registry_get(filter->node->registry, key->app, key->id, clock_now(), &current, lease) != ERR_OK)
        return false;
    served_release(&current);
    return true;
}

static bool text_is(const char *text, const char *wanted)
{
    return text != NULL && strcmp(text, wanted) == 0;
}

static bool metadata_matches(const struct http_request *request, struct pairs metadata)
{
    for (struct http_pair pair = {0}; http_query_next(request, &pair);)
        if (text_starts_with(pair.name, FILTER_METADATA) &&
            !text_is(pairs_find(metadata, pair.name + strlen(FILTER_METADATA)), pair.value))
            return false;
    return true;
}

/* The lease comes last, since it takes the registry's lock. */
static bool admits(struct filter *filter, const struct served *served)
{
    const struct instance *instance = served->instance;
    struct lease lease;
    return (!filter->by_status || served->status == filter->status) &&
           (filter->zone == NULL || text_is(instance_zone(instance), filter->zone)) &&
           (filter->rule == NULL || rule_matches(filter->rule, instance_own(served->instance))) &&
           metadata_matches(filter->request, instance->common->metadata) &&
           search_finds_instance(&filter->search, instance, filter->fit) &&
           (!filter->by_lateness || (filter_lease(filter, served, &lease) && lease.late == filter->late));
}

struct visit {
    struct filter *filter;
    catalog_instance_fn *visit;
    void *ctx;
};

static bool visit_if_admitted(void *ctx, const struct served *served)
{
    const struct visit *visit = ctx;
    if (visit->filter->app != NULL && strcmp(served->instance->key->app, visit->filter->app) != 0)
        return false;
    return !admits(visit->filter, served) || visit->visit(visit->ctx, served);
}

enum err filter_visit(struct filter *filter, const char *app, const char *id, catalog_instance_fn *visit, void *ctx)
{
    if (filter->app != NULL && strcmp(app, filter->app) < 0) {
        app = filter->app;
        id = "";
    }
    enum err rc = catalog_visit_instances(filter->node->catalog, app, id, clock_now(), visit_if_admitted,
                                          &(struct visit){filter, visit, ctx});
    return filter->search.failed ? ERR_NOMEM : rc;
}
