/* Spring's actuator: the health routes that probes call, info, and the index of those. */
#include "handlers.h"

#include <stdlib.h>

#include "muster/base/version.h"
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

json_t *api_health_components(const struct api *api)
{
    json_t *store = api->options.store != NULL ? describe_store(api->options.store) : NULL;
    return json_pack("{so so*}", "registry", describe_registry(api), "store", store);
}

/* People use this one as a liveness probe, so only its components tell of trouble. */
void api_health(struct http_request *request, void *ctx)
{
    json_reply(request, 200,
               json_pack("{ss so s[ss]}", "status", "UP", "components", api_health_components(ctx), "groups",
                         "liveness", "readiness"));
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

static json_t *child_object(json_t *object, const char *name)
{
    if (!json_is_object(json_object_get(object, name)))
        json_object_set_new(object, name, json_object());
    return json_object_get(object, name);
}

static bool set_dotted(json_t *object, const char *name, const char *value)
{
    char *parts = strdup(name), *rest = parts, *part = strsep(&rest, ".");
    for (; rest != NULL; part = strsep(&rest, "."))
        object = child_object(object, part);
    bool set = json_object_set_new(object, part, json_string(value)) == 0;
    free(parts);
    return set;
}

/* The `info.*` settings as nested objects, and the version. */
void api_info(struct http_request *request, void *ctx)
{
    struct pairs info = ((const struct api *)ctx)->options.info;
    json_t *document = json_object();
    bool complete = set_dotted(document, "muster.version", MUSTER_VERSION);
    for (size_t i = 0; complete && i < info.count; i++)
        complete = set_dotted(document, info.items[i].name, info.items[i].value);
    json_reply(request, 200, complete ? json_incref(document) : NULL);
    json_decref(document);
}

/* Absolute, as Spring's are, unless the request names no plain host. */
static json_t *link_to(const struct http_request *request, const struct api_paths *paths, const char *path,
                       const char *template)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]";
    const char *host = http_header(request, "Host"), *scheme = paths->actuator_tls ? "https://" : "http://";
    if (text_is_empty(host) || host[strspn(host, plain)] != '\0')
        host = scheme = "";
    return json_pack("{so sb}", "href", json_sprintf("%s%s%s%s%s", scheme, host, paths->actuator, path, template),
                     "templated", *template != '\0');
}

void api_actuator_index(struct http_request *request, void *ctx)
{
    const struct api_paths *paths = &((const struct api *)ctx)->options.paths;
    json_reply(request, 200,
               json_pack("{s{so so so so so}}", "_links", "self", link_to(request, paths, "", ""), "health",
                         link_to(request, paths, paths->health, ""), "health-path",
                         link_to(request, paths, paths->health, "/{*path}"), "info",
                         link_to(request, paths, paths->info, ""), "prometheus",
                         link_to(request, paths, paths->prometheus, "")));
}
