/* Eureka's `GET status`. */
#include "handlers.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "muster/wire/server_status.h"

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
