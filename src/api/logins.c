/* When each password was last used on each node, and by which callers; and who is asking. */
#include "muster/http/logins.h"

#include "handlers.h"
#include "query.h"

struct login_list {
    const char *node;
    json_t *items;
};

static json_t *describe_caller(const struct login_caller *caller)
{
    return json_pack("{ss so so sI}", "address", caller->identity.address, "app",
                     json_text_or_null(caller->identity.app), "agent", json_text_or_null(caller->agent), "lastUsed",
                     (json_int_t)caller->last_used);
}

static void add_login(void *ctx, const struct login_report *report)
{
    struct login_list *list = ctx;
    json_t *callers = json_array();
    for (size_t i = 0; i < report->caller_count; i++)
        json_list_add(&callers, describe_caller(&report->callers[i]));
    json_list_add(&list->items, json_pack("{ss ss ss sI so so sb}", "user", report->user, "password",
                                          report->previous ? "previous" : "current", "node", list->node, "since",
                                          (json_int_t)report->since, "lastUsed", json_time_or_null(report->last_used),
                                          "callers", callers, "moreCallers", report->crowded));
}

static json_t *own_logins(const struct api *api)
{
    struct login_list list = {api->options.node_name, json_array()};
    http_server_visit_logins(*api->options.server, add_login, &list);
    return list.items;
}

static void conclude(struct http_request *request, void *ctx)
{
    json_t *unreachable, *answers = api_peer_answers(request, &unreachable), *logins = own_logins(ctx);
    bool whole = answers != NULL;
    for (size_t i = 0; i < json_array_size(answers); i++)
        whole &= json_array_extend(logins, json_object_get(json_array_get(answers, i), "logins")) == 0;
    json_reply(request, 200, whole ? json_pack("{sO sO}", "logins", logins, "unreachable", unreachable) : NULL);
    json_decref(answers);
    json_decref(logins);
    json_decref(unreachable);
}

void api_logins(struct http_request *request, void *ctx)
{
    static const char *const known[] = {NULL};
    if (query_check(request, known))
        api_ask_peers(request, ctx, PEER_PATH_LOGINS, "{}", conclude);
}

static void answer_peer(struct http_request *request, void *ctx)
{
    json_reply(request, 200, json_pack("{so}", "logins", own_logins(ctx)));
}

void api_peer_logins(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_defer(request, HTTP_POOL_READ, answer_peer);
}

void api_whoami(struct http_request *request, void *ctx)
{
    (void)ctx;
    static const char *const known[] = {"login", NULL};
    bool login = false, operate = http_has_right(request, HTTP_RIGHT_OPERATE);
    if (!query_check(request, known) || !query_flag(request, "login", &login))
        return;
    const char *user = http_user_name(request);
    if (login && user == NULL && !operate)
        http_reply_challenge(request, "a login was asked for");
    else
        json_reply(request, 200,
                   json_pack("{ss? sb sb}", "user", user, "mayWrite", http_has_right(request, HTTP_RIGHT_WRITE),
                             "mayOperate", operate));
}
