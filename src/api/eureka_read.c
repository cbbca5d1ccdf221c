/* Eureka's routes that read one instance, and the server's `GET status`. */
#include "handlers.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "muster/wire/render.h"
#include "muster/wire/server_status.h"

static void reply_instance(struct http_request *request, const struct api *api, const char *app, const char *id)
{
    const struct api_options *options = &api->options;
    struct wire_style style = {.own_id = options->self != NULL ? options->self->id : NULL};
    struct served served;
    if (!api_negotiate(request, &style.format))
        return;
    enum err rc = registry_get(options->registry, app, id, clock_now(), &served, NULL);
    if (rc == ERR_NOT_FOUND)
        rc = catalog_get_remote(options->catalog, app, id, clock_now(), &served);
    if (rc != ERR_OK) {
        api_reply_failure(request, rc, NULL);
        return;
    }
    struct buf body = {0};
    wire_render_instance_document(&body, &style, &served);
    served_release(&served);
    http_reply_buf(request, 200, api_media_type(style.format), &body);
}

void api_instance(struct http_request *request, void *ctx)
{
    struct instance_path path;
    if (!instance_path_open(&path, request, ctx))
        return;
    reply_instance(request, ctx, path.app, path.id);
    instance_path_close(&path);
}

static void find_instance(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct key *key;
    enum wire_format format;
    if (!api_negotiate(request, &format))
        return;
    enum err rc = catalog_find_key(api->options.catalog, http_param(request, "id"), clock_now(), &key);
    if (rc != ERR_OK) {
        api_reply_failure(request, rc, NULL);
        return;
    }
    reply_instance(request, api, key->app, key->id);
    key_unref(key);
}

/* A look-up in the catalog may have to wait for it. */
void api_instance_by_id(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_defer(request, HTTP_POOL_READ, find_instance);
}

static struct wire_server_status describe_process(const struct api *api)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (struct wire_server_status){
        .cpus = (unsigned)sysconf(_SC_NPROCESSORS_ONLN),
        .memory_total = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
        .memory_used = (uint64_t)usage.ru_maxrss * 1024,
        .uptime = clock_now().mono - api->started.mono,
    };
}

void api_server_status(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    enum wire_format format;
    if (!api_negotiate(request, &format))
        return;
    struct wire_server_status status = describe_process(api);
    struct peer_status *peers = cluster_peers(api->options.cluster, &status.replica_count);
    struct wire_replica replicas[CLUSTER_MAX_PEERS];
    for (size_t i = 0; i < status.replica_count; i++)
        replicas[i] = (struct wire_replica){peers[i].url, peers[i].up};
    status.replicas = replicas;

    const struct key *key = api->options.self;
    struct served self = {0};
    if (key != NULL && registry_get(api->options.registry, key->app, key->id, clock_now(), &self, NULL) == ERR_OK)
        status.self = &self;

    struct buf body = {.failed = peers == NULL};
    wire_render_server_status(&body, format, &status);
    http_reply_buf(request, 200, api_media_type(format), &body);
    served_release(&self);
    free(peers);
}
