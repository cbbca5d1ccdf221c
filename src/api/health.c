/* Spring's health routes, which existing probes call. */
#include "handlers.h"

#include "json_reply.h"
#include "muster/store/store.h"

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
    bool ready = cluster_is_ready(api->options.cluster);
    json_t *store = api->options.store != NULL ? describe_store(api->options.store) : NULL;
    json_reply(request, 200,
               json_pack("{ss s{s{ss} so*} s[ss]}", "status", "UP", "components", "registry", "status",
                         ready ? "UP" : "STARTING", "store", store, "groups", "liveness", "readiness"));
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
