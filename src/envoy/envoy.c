/* Reads a DiscoveryRequest, and decides how long it may be held. */
#include "muster/envoy/envoy.h"

#include <stdlib.h>
#include <sys/param.h>

#include "muster/base/random.h"
#include "muster/base/text.h"
#include "muster/http/reply.h"
#include "muster/http/request.h"
#include "muster/wire/json.h"
#include "render.h"

#define MAX_HOLD SECONDS(25)
#define HOLD_SPREAD SECONDS(5)
#define TIMEOUT_MARGIN SECONDS(5) /* or half of a shorter time-out */
#define MAX_NAMES_BYTES 4096      /* a held request keeps them */

static bool is_unchanged(const struct rendered_reply *reply, uint64_t version)
{
    return version != 0 && strtoull(reply->body->parts[0]->data + strlen(VERSION_HEAD), NULL, 16) == version;
}

static void answer(struct http_request *request, const struct rendered_reply *reply, bool unchanged, void *ctx)
{
    (void)ctx;
    if (unchanged)
        http_reply_empty(request, 304);
    else
        http_reply_rope(request, 200, HTTP_JSON, reply->body);
}

static const struct longpoll_protocol protocol = {PROTOCOL_ENVOY, .live = true, .polls_when_full = true,
                                                  .is_unchanged = is_unchanged, .answer = answer};

/* ---- The request ---- */

struct discovery_request {
    struct buf version, type, node_id;
    json_t *names; /* an object: each name as it was given, under its application */
};

static enum err read_text(struct wire_json value, const char *name, struct buf *text, struct errmsg *why)
{
    buf_clear(text);
    if (!wire_json_add_string(value, text))
        return err_set(why, ERR_INVALID, "%s must be a string", name);
    return text->failed ? err_nomem(why) : ERR_OK;
}

/* One application under many spellings would make a reply many times the size of the registry. */
static enum err add_name(json_t *names, const char *name, struct errmsg *why)
{
    char *app = text_upper(name);
    const char *known = json_string_value(json_object_get(names, app));
    enum err rc = ERR_OK;
    if (known != NULL && strcmp(known, name) != 0)
        rc = err_set(why, ERR_INVALID, "resource_names has %s and %s, which are one application", known, name);
    else if (json_object_set_new(names, app, json_string(name)) != 0)
        rc = err_nomem(why);
    free(app);
    return rc;
}

static enum err read_names(struct wire_json list, json_t *names, struct errmsg *why)
{
    if (!wire_json_is_array(list))
        return err_set(why, ERR_INVALID, "resource_names must be a list");
    json_object_clear(names);
    struct buf name = {0};
    size_t bytes = 0;
    enum err rc = ERR_OK;
    for (struct wire_json item = {0}; rc == ERR_OK && wire_json_next(list, &item);) {
        rc = read_text(item, "each of resource_names", &name, why);
        if (rc == ERR_OK && (bytes += name.len + 1) > MAX_NAMES_BYTES)
            rc = err_set(why, ERR_INVALID, "resource_names may have %d bytes in all", MAX_NAMES_BYTES);
        if (rc == ERR_OK)
            rc = add_name(names, buf_text(&name), why);
    }
    buf_free(&name);
    return rc;
}

/* The JSON form of protocol buffers has two spellings for each field. */
static bool is_field(const char *name, const char *snake_case, const char *camel_case)
{
    return strcmp(name, snake_case) == 0 || strcmp(name, camel_case) == 0;
}

static enum err read_member(const char *name, struct wire_json value, struct discovery_request *asked,
                            struct errmsg *why)
{
    struct wire_json id;
    if (*value.at == 'n')
        return ERR_OK;
    if (is_field(name, "version_info", "versionInfo"))
        return read_text(value, name, &asked->version, why);
    if (is_field(name, "type_url", "typeUrl"))
        return read_text(value, name, &asked->type, why);
    if (is_field(name, "resource_names", "resourceNames"))
        return read_names(value, asked->names, why);
    if (strcmp(name, "node") == 0 && wire_json_member(value, "id", &id))
        return read_text(id, "node.id", &asked->node_id, why);
    return ERR_OK;
}

/* `node` lists all of Envoy's extensions, some 80 kB, so the body is walked and never made a tree. */
static enum err read_request(struct http_request *request, const char *type, struct discovery_request *asked,
                             struct errmsg *why)
{
    size_t len;
    const char *body = http_body(request, &len);
    struct wire_json root;
    enum err rc = asked->names != NULL ? wire_json_open(body, len, NULL, &root, why) : err_nomem(why);
    if (rc == ERR_OK && !wire_json_is_object(root))
        rc = err_set(why, ERR_INVALID, "the body must be a DiscoveryRequest, as a JSON object");
    char name[32];
    for (struct wire_json value = {0}; rc == ERR_OK && wire_json_next_member(root, name, sizeof name, &value);)
        rc = read_member(name, value, asked, why);
    if (rc == ERR_OK && asked->type.len > 0 && strcmp(asked->type.data, type) != 0)
        rc = err_set(why, ERR_INVALID, "type_url must be %s on this route", type);
    return rc;
}

/* 0 for one that is not ours. */
static uint64_t parse_version(const char *text)
{
    bool ours = strspn(text, "0123456789abcdef") == VERSION_DIGITS && text[VERSION_DIGITS] == '\0';
    return ours ? strtoull(text, NULL, 16) : 0;
}

/* Envoy counts a time-out as a failure. A client that names none is not held. Holds end at different times, since an
 * Envoy that must write hundreds of requests at once takes in no change for seconds. */
static mono_ms longest_hold(const struct http_request *request)
{
    const char *header = http_header(request, "x-envoy-expected-rq-timeout-ms");
    int64_t timeout;
    if (header == NULL || !text_to_int(header, &timeout) || timeout <= 0)
        return 0;
    return MIN(MAX_HOLD - (mono_ms)(random_from_system() % HOLD_SPREAD), MAX(timeout / 2, timeout - TIMEOUT_MARGIN));
}

static void serve(struct http_request *request, struct longpolls *longpolls, const char *type, reply_render_fn *render)
{
    struct discovery_request asked = {.names = json_object()};
    struct errmsg why;
    enum err rc = read_request(request, type, &asked, &why);
    http_drop_body(request);
    if (render == envoy_render_clusters)
        json_object_clear(asked.names);
    char *names = rc == ERR_OK ? json_dumps(asked.names, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    if (names != NULL) {
        bool one = json_object_size(asked.names) == 1;
        const char *agent = http_header(request, "User-Agent");
        longpoll_serve(longpolls, request,
                       &(struct longpoll_request){
                           .protocol = &protocol,
                           .query = {one ? json_object_iter_key(json_object_iter(asked.names)) : NULL, render, names},
                           .version = parse_version(buf_text(&asked.version)),
                           .hold = longest_hold(request),
                           .name = asked.node_id.data,
                           .agent = agent != NULL ? agent : "Envoy",
                       });
    } else if (rc == ERR_OK || rc == ERR_NOMEM) {
        http_reply_out_of_memory(request);
    } else {
        http_reply_error(request, 400, "%s", why.text);
    }
    free(names);
    json_decref(asked.names);
    buf_free(&asked.version);
    buf_free(&asked.type);
    buf_free(&asked.node_id);
}

void envoy_clusters(struct http_request *request, void *ctx)
{
    serve(request, ctx, CLUSTER_TYPE, envoy_render_clusters);
}

void envoy_endpoints(struct http_request *request, void *ctx)
{
    serve(request, ctx, ASSIGNMENT_TYPE, envoy_render_assignments);
}
