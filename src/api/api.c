/* Puts the route table under the configured paths. */
#include "handlers.h"

#include <stdlib.h>

#include "describe.h"

static const char *const caller_segments[] = {"for/NAME", "only/A+B", "live", NULL};

static const char *const not_found[MOUNTS] = {
    [MOUNT_MUSTER] = "no route has this path", [MOUNT_CONSUL] = CONSUL_NOT_FOUND, [MOUNT_ENVOY] = ENVOY_NOT_FOUND};

static bool mount(struct api *api, enum http_listener_id listener, enum mount which, const char *context,
                  const char *path)
{
    if (path == NULL)
        return true;
    struct buf *prefix = &api->prefixes[which];
    buf_printf(prefix, "%s%s", context, path);
    api->mounts[listener][which] = (struct http_mount){.prefix = buf_text(prefix),
                                                       .versioned = which == MOUNT_EUREKA,
                                                       .not_found = not_found[which],
                                                       .segments = which == MOUNT_EUREKA ? caller_segments : NULL};
    return !prefix->failed;
}

/* As in Spring, the index gives way if the actuator is at the root of the main port. */
static bool mount_actuator(struct api *api)
{
    struct api_paths *paths = &api->options.paths;
    paths->health = paths->health != NULL ? paths->health : "/health";
    paths->info = paths->info != NULL ? paths->info : "/info";
    paths->prometheus = paths->prometheus != NULL ? paths->prometheus : "/prometheus";
    enum http_listener_id listener = paths->actuator_apart ? HTTP_MANAGEMENT : HTTP_MAIN;
    bool has_index = paths->actuator_apart || strcmp(paths->actuator, paths->context) != 0;
    return mount(api, listener, MOUNT_ACTUATOR, paths->actuator, has_index ? "" : NULL) &&
           mount(api, listener, MOUNT_HEALTH, paths->actuator, paths->health) &&
           mount(api, listener, MOUNT_INFO, paths->actuator, paths->info) &&
           mount(api, listener, MOUNT_PROMETHEUS, paths->actuator, paths->prometheus);
}

static bool mount_all(struct api *api)
{
    const struct api_paths *paths = &api->options.paths;
    return mount(api, HTTP_MAIN, MOUNT_EUREKA, paths->context, "/eureka") &&
           mount(api, HTTP_MAIN, MOUNT_MUSTER, paths->context, "/muster/v1") &&
           mount(api, HTTP_MAIN, MOUNT_CONTEXT, paths->context, "") &&
           mount(api, HTTP_MAIN, MOUNT_PROBES, paths->context, paths->probes ? "" : NULL) &&
           mount(api, HTTP_MAIN, MOUNT_CONSUL, "", paths->consul ? CONSUL_PREFIX : NULL) &&
           mount(api, HTTP_MAIN, MOUNT_ENVOY, "", paths->envoy ? ENVOY_PREFIX : NULL) &&
           mount(api, HTTP_MAIN, MOUNT_DASHBOARD, paths->context, paths->dashboard) &&
           (paths->actuator == NULL || mount_actuator(api));
}

struct api *api_new(const struct api_options *options)
{
    struct api *api = calloc(1, sizeof *api);
    if (api == NULL)
        return NULL;
    api->options = *options;
    api->started = clock_now();
    rate_limiter_init(&api->rate_limiter, &options->rate_limit, api->started.mono);
    for (size_t i = 0; i < HTTP_LISTENERS; i++)
        api->tables[i] = (struct http_table){api->mounts[i], api_routes, api_route_count, api};
    pthread_mutex_init(&api->activity.lock, NULL);
    pthread_mutex_init(&api->rules_lock, NULL);
    if (mount_all(api))
        return api;
    api_free(api);
    return NULL;
}

void api_free(struct api *api)
{
    if (api == NULL)
        return;
    for (size_t i = 0; i < MOUNTS; i++)
        buf_free(&api->prefixes[i]);
    rate_limiter_destroy(&api->rate_limiter);
    pthread_mutex_destroy(&api->activity.lock);
    pthread_mutex_destroy(&api->rules_lock);
    free(api);
}

const struct http_table *api_table(const struct api *api, enum http_listener_id listener)
{
    return listener == HTTP_MAIN || api->options.paths.actuator_apart ? &api->tables[listener] : NULL;
}

void api_dashboard(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    api->options.dashboard(request, api->options.dashboard_ctx);
}

/* Java's page of recent events. The location is relative, since only the browser knows what a proxy has put in front.
 */
void api_recent_events(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_reply_header(request, "Location", http_has_trailing_slash(request) ? "../#/history" : "./#/history");
    http_reply_empty(request, 302);
}
