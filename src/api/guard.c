/* Releasing the guard: on this node, or on its peers too. */
#include "handlers.h"

#include <stdlib.h>

#include "muster/base/log.h"
#include "muster/store/store.h"
#include "query.h"

/* Its texts go into the history. */
#define MAX_MESSAGE 4096

/* Whether it was holding. `asked` has its texts, and is the sender's own request unless `origin` is a peer. */
static bool release(const struct api *api, struct http_request *request, enum origin origin,
                    const struct attribution *asked)
{
    bool held = registry_stats(api->options.registry).guard.holding, passed_on = origin != ORIGIN_CLIENT;
    if (held)
        log_event(LOG_LEVEL_INFO, LOG_FIELDS("address", asked->address, "user", asked->user, "reason", asked->reason),
                  "the guard was released from %s%s%s%s%s%s%s", asked->address, *asked->user ? " as " : "", asked->user,
                  passed_on ? " through " : "", passed_on ? asked->node : "", *asked->reason ? ": " : "",
                  asked->reason);
    registry_release_guard(api->options.registry);
    history_record(api->options.history,
                   &(struct history_event){.time = clock_now().wall,
                                           .text = {[HISTORY_TYPE] = HISTORY_TYPE_GUARD,
                                                    [HISTORY_CAUSE] = HISTORY_CAUSE_RELEASE,
                                                    [HISTORY_ORIGIN] = history_origin_name(origin),
                                                    [HISTORY_ADDRESS] = http_client_address(request),
                                                    [HISTORY_USER] = http_user_name(request),
                                                    [HISTORY_AUTHOR] = asked->user,
                                                    [HISTORY_AUTHOR_ADDRESS] = asked->address,
                                                    [HISTORY_NODE] = asked->node,
                                                    [HISTORY_REASON] = asked->reason}});
    store_notice_event(api->options.store);
    return held;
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

static void release_on_all(struct http_request *request, struct api *api, const struct attribution *asked)
{
    json_t *message = json_pack("{ss ss ss ss}", "user", asked->user, "address", asked->address, "node", asked->node,
                                "reason", asked->reason);
    char *body = json_dumps(message, JSON_COMPACT);
    if (body == NULL)
        http_reply_out_of_memory(request);
    else
        api_ask_peers(request, api, PEER_PATH_GUARD, body,
                      release(api, request, ORIGIN_CLIENT, asked) ? conclude_held : conclude_not_held);
    free(body);
    json_decref(message);
}

void api_release_guard(struct http_request *request, void *ctx)
{
    struct api *api = ctx;
    const char *user = http_user_name(request), *reason;
    bool all = false;
    if (!query_flag(request, "all", &all) || !query_reason(request, &reason))
        return;
    struct attribution asked = {.user = user != NULL ? user : "",
                                .address = http_client_address(request),
                                .node = api->options.node_name,
                                .reason = reason != NULL ? reason : ""};
    if (all) {
        release_on_all(request, api, &asked);
    } else {
        release(api, request, ORIGIN_CLIENT, &asked);
        http_reply_empty(request, 204);
    }
}

void api_peer_release_guard(struct http_request *request, void *ctx)
{
    size_t len;
    const char *body = http_body(request, &len);
    json_t *message = len <= MAX_MESSAGE ? json_loadb(body, len, 0, NULL) : NULL;
    struct attribution asked = {.reason = ""};
    if (!http_may_write_app(request, ""))
        http_reply_error(request, 403, "a user who is limited to some applications may not release the guard");
    else if (json_unpack(message, "{ss ss ss s?s}", "user", &asked.user, "address", &asked.address, "node", &asked.node,
                         "reason", &asked.reason) != 0)
        http_reply_error(request, 400,
                         "the body must be JSON with the texts user, address and node, of at most %d bytes",
                         MAX_MESSAGE);
    else
        json_reply(request, 200, describe_release(ctx, release(ctx, request, ORIGIN_MUSTER_PEER, &asked)));
    json_decref(message);
}
