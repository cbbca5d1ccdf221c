/* The routes that peers call. */
#include "handlers.h"

#include "muster/cluster/inbound.h"

static inbound_fn *answer_of(const struct http_request *request)
{
    return *(inbound_fn *const *)http_route_of(request)->data;
}

static bool may_write(const void *request, const char *app)
{
    return http_may_write_app(request, app);
}

/* Frees `reply`. */
static void send_reply(struct http_request *request, enum err rc, struct buf *reply, const struct errmsg *why)
{
    if (rc == ERR_OK)
        http_reply_buf(request, 200, HTTP_JSON, reply);
    else
        api_reply_failure(request, rc, why);
    buf_free(reply);
}

static void answer(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct inbound inbound = {
        .cluster = api->options.cluster,
        .sender = http_query(request, "node"),
        .author = api_begin_write(request, ORIGIN_MUSTER_PEER).author,
        .may_write = may_write,
        .ctx = request,
    };
    inbound.body = http_body(request, &inbound.len);
    struct buf reply = {0};
    struct errmsg why;
    enum err rc = answer_of(request)(&inbound, &reply, &why);
    send_reply(request, rc, &reply, &why);
}

void api_peer_message(struct http_request *request, void *ctx)
{
    /* A small request for records can ask for megabytes. */
    if (answer_of(request) == inbound_records)
        http_defer(request, HTTP_POOL_READ, answer);
    else
        api_run_by_size(request, ctx, answer);
}

static void answer_findings(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    size_t len;
    const char *body = http_body(request, &len);
    struct buf reply = {0};
    struct errmsg why;
    enum err rc = checks_answer_peer(api->options.checks, body, len, &reply, &why);
    send_reply(request, rc, &reply, &why);
}

/* Findings do not name their applications, so the peer must be allowed all of them. */
void api_peer_findings(struct http_request *request, void *ctx)
{
    (void)ctx;
    if (http_may_write_app(request, ""))
        http_defer(request, HTTP_POOL_WRITE, answer_findings);
    else
        http_reply_error(request, 403, "only a peer that may change every application may send findings");
}
