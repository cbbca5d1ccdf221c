/* Spring's health routes, which existing probes call. */
#include "handlers.h"

#include "json_reply.h"
#include "muster/store/store.h"

static json_t *describe_registry(const struct api *api)
{
    if (!cluster_is_ready(api->options.cluster))
        return json_pack("{ss}", "status", "STARTING");
    size_t refused = registry_stats(api->options.registry).refused;
    if (refused == 0)
        return json_pack("{ss}", "status", "UP");
    return json_pack("{ss s{sI so}}", "status", "DEGRADED", "details", "refused", (json_int_t)refused, "error",
                     json_sprintf("%zu instances that peers have are left out: raise muster.limits.instances or "
                                  "muster.limits.registry-bytes",
                                  refused));
}

static json_t *describe_store(struct store *store)
{
    struct store_status status = store_status(store);
    return status.degraded ? json_pack("{ss s{ss}}", "status", "DEGRADED", "details", "error", status.reason.text)
                           : json_pack("{ss}", "status", "UP");
}

/* People use this one as a liveness probe, so only its components tell of trouble. */
void api_health(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    json_t *store = api->options.store != NULL ? describe_store(api->options.store) : NULL;
    json_reply(request, 200,
               json_pack("{ss s{so so*} s[ss]}", "status", "UP", "components", "registry", describe_registry(api),
                         "store", store, "groups", "liveness", "readiness"));
}

void api_liveness(struct http_request *request, void *ctx)
{
    (void)ctx;
    json_reply(request, 200, json_pack("{ss}", "status", "UP"));
}

void api_readiness(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    bool ready = cluster_is_ready(api->options.cluster);
    json_reply(request, ready ? 200 : 503, json_pack("{ss}", "status", ready ? "UP" : "OUT_OF_SERVICE"));
}
