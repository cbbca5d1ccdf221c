/* Hands the routes of Consul and Envoy to their areas. A row's data is the area's handler. */
#include "handlers.h"

static http_handler *handler_of(const struct http_request *request)
{
    return *(http_handler *const *)http_route_of(request)->data;
}

void api_consul(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    if (api_require_ready(request, api))
        handler_of(request)(request, api->options.consul);
}

static void serve_envoy(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    handler_of(request)(request, api->options.envoy);
}

void api_envoy(struct http_request *request, void *ctx)
{
    if (api_require_ready(request, ctx))
        api_run_by_size(request, ctx, serve_envoy);
}
