#include "render.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "muster/base/hash.h"
#include "muster/base/text.h"
#include "muster/catalog/endpoint.h"

/* The cluster by which the user's bootstrap reaches the registry. No application may take this name. */
#define OWN_CLUSTER "muster"

/* ---- The reply around the resources ---- */

static void open_reply(struct buf *out, const char *type)
{
    buf_printf(out, VERSION_HEAD "%0*d\",\"type_url\":\"%s\",\"resources\":[", VERSION_DIGITS, 0, type);
}

static void close_reply(struct buf *out)
{
    buf_add_text(out, "]}");
    if (out->failed)
        return;
    char version[VERSION_DIGITS + 1];
    snprintf(version, sizeof version, "%0*" PRIx64, VERSION_DIGITS, hash_stable(out->data, out->len));
    memcpy(out->data + strlen(VERSION_HEAD), version, VERSION_DIGITS);
}

/* Opens an object in a list, after a comma unless it is the first. */
static void open_item(struct buf *out)
{
    buf_add_text(out, out->len > 0 && out->data[out->len - 1] == '[' ? "{" : ",{");
}

/* Adds the resource for one application, whose instances start at `first`. */
typedef void resource_fn(struct buf *out, const char *name, const char *app, const struct snapshot *instances,
                         struct snapshot_cursor first);

static void add_each_application(struct buf *out, const struct snapshot *instances, resource_fn *add)
{
    const char *app = "";
    struct snapshot_cursor at = {0}, first = at;
    for (const struct catalog_item *item; (item = snapshot_next(instances, &at)) != NULL; first = at) {
        if (strcmp(item->key->app, app) == 0)
            continue;
        char *name = service_name(app = item->key->app);
        out->failed |= name == NULL;
        if (name != NULL && strcmp(name, OWN_CLUSTER) != 0)
            add(out, name, app, instances, first);
        free(name);
    }
}

/* ---- Clusters ---- */

static void add_cluster(struct buf *out, const char *name, const char *app, const struct snapshot *instances,
                        struct snapshot_cursor first)
{
    (void)app, (void)instances, (void)first;
    open_item(out);
    buf_add_text(out, "\"@type\":\"" CLUSTER_TYPE "\",\"name\":");
    buf_add_json_string(out, name);
    buf_add_text(out, ",\"type\":\"EDS\",\"eds_cluster_config\":{\"eds_config\":{\"api_config_source\":{"
                      "\"api_type\":\"REST\",\"cluster_names\":[\"" OWN_CLUSTER "\"],"
                      "\"refresh_delay\":\"0.1s\",\"request_timeout\":\"30s\"}}}}");
}

void envoy_render_clusters(struct buf *out, const struct snapshot *instances, const char *variant)
{
    (void)variant;
    open_reply(out, CLUSTER_TYPE);
    add_each_application(out, instances, add_cluster);
    close_reply(out);
}

/* ---- Endpoints ---- */

struct target {
    struct endpoint endpoint;
    const char *zone, *id;
};

static int compare_targets(const void *a, const void *b)
{
    const struct target *x = a, *y = b;
    int order = strcmp(x->zone, y->zone);
    return order != 0 ? order : strcmp(x->id, y->id);
}

/* Envoy sends to an instance that is marked unhealthy once no other is left, and rejects a whole assignment for one
 * host name. So both are left out. */
static void gather_targets(struct buf *targets, const char *app, const struct snapshot *instances,
                           struct snapshot_cursor at)
{
    for (const struct catalog_item *item; (item = snapshot_next(instances, &at)) != NULL;) {
        int order = strcmp(item->key->app, app);
        if (order > 0)
            break;
        if (order < 0 || item->served.status != STATUS_UP)
            continue;
        struct endpoint endpoint = endpoint_of(&item->served);
        struct target target = {endpoint, endpoint.zone != NULL ? endpoint.zone : "", item->key->id};
        if (endpoint.has_address && endpoint.port != 0)
            buf_add(targets, &target, sizeof target);
    }
}

/* Adds the targets from `target` on that share its zone, and gives the first that does not. */
static const struct target *add_locality(struct buf *out, const struct target *target, const struct target *end)
{
    const char *zone = target->zone;
    uint64_t weight = 0;
    open_item(out);
    buf_add_text(out, "\"locality\":{\"zone\":");
    buf_add_json_string(out, zone);
    buf_add_text(out, "},\"lb_endpoints\":[");
    for (; target < end && strcmp(target->zone, zone) == 0; target++) {
        char address[INET6_ADDRSTRLEN];
        address_format(&target->endpoint.address, address);
        open_item(out);
        buf_printf(out,
                   "\"endpoint\":{\"address\":{\"socket_address\":{\"address\":\"%s\",\"port_value\":%u}}},"
                   "\"load_balancing_weight\":%u}",
                   address, (unsigned)target->endpoint.port, (unsigned)target->endpoint.weight);
        weight += target->endpoint.weight;
    }
    buf_printf(out, "],\"load_balancing_weight\":%" PRIu64 "}", weight);
    return target;
}

static void add_assignment(struct buf *out, const char *name, const char *app, const struct snapshot *instances,
                           struct snapshot_cursor from)
{
    struct buf gathered = {0};
    gather_targets(&gathered, app, instances, from);
    struct target *targets = (struct target *)gathered.data;
    size_t count = gathered.len / sizeof *targets;
    open_item(out);
    buf_add_text(out, "\"@type\":\"" ASSIGNMENT_TYPE "\",\"cluster_name\":");
    buf_add_json_string(out, name);
    buf_add_text(out, ",\"endpoints\":[");
    if (count > 0) {
        qsort(targets, count, sizeof *targets, compare_targets);
        for (const struct target *next = targets; next < targets + count;)
            next = add_locality(out, next, targets + count);
    }
    buf_add_text(out, "]}");
    out->failed |= gathered.failed;
    buf_free(&gathered);
}

/* At the application's first instance, or less than a chunk before it. */
static struct snapshot_cursor seek_near(const struct snapshot *instances, const char *app)
{
    struct snapshot_cursor at = {0};
    while (at.chunk + 1 < instances->chunk_count &&
           strcmp(instances->chunks[at.chunk + 1]->items[0]->key->app, app) < 0)
        at.chunk++;
    return at;
}

void envoy_render_assignments(struct buf *out, const struct snapshot *instances, const char *variant)
{
    json_t *names = json_loads(variant, 0, NULL);
    out->failed |= names == NULL;
    open_reply(out, ASSIGNMENT_TYPE);
    if (json_object_size(names) == 0)
        add_each_application(out, instances, add_assignment);
    const char *app;
    const json_t *name;
    json_object_foreach(names, app, name)
        add_assignment(out, json_string_value(name), app, instances, seek_near(instances, app));
    close_reply(out);
    json_decref(names);
}
