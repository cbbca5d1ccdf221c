/* Spring's health routes, which existing probes call. */
#include "handlers.h"

#include "json_reply.h"

/* People use this one as a liveness probe, so only its components tell of trouble. */
void api_health(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    bool ready = cluster_is_ready(api->options.cluster);
    json_reply(request, 200,
               json_pack("{ss s{s{ss}} s[ss]}", "status", "UP", "components", "registry", "status",
                         ready ? "UP" : "STARTING", "groups", "liveness", "readiness"));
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
