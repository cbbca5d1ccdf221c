/* Releasing the guard: on this node, or on its peers too. */
#include "handlers.h"

#include "muster/base/log.h"
#include "query.h"

/* Whether it was holding. `node` is the peer that was asked, or NULL. */
static bool release(const struct api *api, const char *user, const char *address, const char *node)
{
    bool held = registry_stats(api->options.registry).guard.holding;
    if (held)
        log_event(LOG_LEVEL_INFO, LOG_FIELDS("address", address, "user", user),
                  "the guard was released from %s%s%s%s%s", address, text_is_empty(user) ? "" : " as ",
                  text_is_empty(user) ? "" : user, node != NULL ? " through " : "", node != NULL ? node : "");
    registry_release_guard(api->options.registry);
    return held;
}

static bool release_for(const struct api *api, struct http_request *request)
{
    return release(api, http_user_name(request), http_client_address(request), NULL);
}

static json_t *describe_release(const struct api *api, bool held)
{
    return json_pack("{ss sb}", "node", api->options.node_name, "released", held);
}

static void reply_for_all(struct http_request *request, const struct api *api, bool held)
{
    json_t *unreachable, *nodes = api_peer_answers(request, &unreachable);
    bool whole = json_array_insert_new(nodes, 0, describe_release(api, held)) == 0;
    json_reply(request, 200, whole ? json_pack("{sO sO}", "nodes", nodes, "unreachable", unreachable) : NULL);
    json_decref(nodes);
    json_decref(unreachable);
}

static void conclude_held(struct http_request *request, void *ctx)
{
    reply_for_all(request, ctx, true);
}

static void conclude_not_held(struct http_request *request, void *ctx)
{
    reply_for_all(request, ctx, false);
}

static void release_on_all(struct http_request *request, struct api *api)
{
    struct buf body = {0};
    buf_add_text(&body, "{\"user\":");
    buf_add_json_string(&body, http_user_name(request) != NULL ? http_user_name(request) : "");
    buf_add_text(&body, ",\"address\":");
    buf_add_json_string(&body, http_client_address(request));
    buf_add_text(&body, ",\"node\":");
    buf_add_json_string(&body, api->options.node_name);
    buf_add_char(&body, '}');
    if (body.failed)
        http_reply_out_of_memory(request);
    else
        api_ask_peers(request, api, PEER_PATH_GUARD, body.data,
                      release_for(api, request) ? conclude_held : conclude_not_held);
    buf_free(&body);
}

void api_release_guard(struct http_request *request, void *ctx)
{
    const char *all = query_text(request, "all");
    if (all == NULL || strcmp(all, "false") == 0) {
        release_for(ctx, request);
        http_reply_empty(request, 204);
    } else if (strcmp(all, "true") == 0) {
        release_on_all(request, ctx);
    } else {
        http_reply_error(request, 400, "all: must be true or false");
    }
}

void api_peer_release_guard(struct http_request *request, void *ctx)
{
    size_t len;
    const char *body = http_body(request, &len), *user, *address, *node;
    json_t *message = json_loadb(body, len, 0, NULL);
    if (!http_may_write_app(request, ""))
        http_reply_error(request, 403, "a user who is limited to some applications may not release the guard");
    else if (json_unpack(message, "{ss ss ss}", "user", &user, "address", &address, "node", &node) != 0)
        http_reply_error(request, 400, "the body must be JSON with the texts user, address and node");
    else
        json_reply(request, 200, describe_release(ctx, release(ctx, user, address, node)));
    json_decref(message);
}
