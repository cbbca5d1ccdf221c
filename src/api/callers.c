/* The callers of all nodes, and whether an instance's last change has reached them. Workers do the asking and the
 * concluding; in between, the request is parked until the peers have answered. */
#include "handlers.h"

#include <stdlib.h>
#include <sys/param.h>

#include "muster/callers/survey.h"
#include "muster/wire/peer_message.h"
#include "query.h"

#define CALLERS_LIMIT 1000
#define MAX_WAIT MINUTES(10)

/* Between two rounds of one wait: at least this, and so many times the work of the last round. */
#define LEAST_PAUSE 100
#define PAUSE_PER_WORK 20

/* The request's state. */
struct pending_survey {
    struct survey survey;
    http_handler *conclude;
    char *app, *id;
    mono_ms deadline;
    bool last_round;
};

static void pending_free(void *state)
{
    struct pending_survey *pending = state;
    survey_close(&pending->survey);
    free(pending->app);
    free(pending->id);
    free(pending);
}

/* NULL means that the request has been answered. */
static struct pending_survey *pending_open(struct http_request *request, http_handler *conclude)
{
    struct pending_survey *pending = calloc(1, sizeof *pending);
    if (pending == NULL) {
        http_reply_out_of_memory(request);
        return NULL;
    }
    pending->conclude = conclude;
    http_set_state(request, pending, pending_free);
    return pending;
}

/* Parking after the client has left, or while the server stops, gives 503. */
static void await_peers(struct http_request *request, enum http_wake why, void *ctx)
{
    (void)why, (void)ctx;
    const struct pending_survey *pending = http_state(request);
    struct http_wait wait;
    if (peer_query_is_done(pending->survey.query, &wait.watermark, &wait.after, &wait.deadline))
        http_defer(request, HTTP_POOL_READ, pending->conclude);
    else
        http_park(request, wait, await_peers);
}

/* ---- GET callers ---- */

static void conclude_list(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct pending_survey *pending = http_state(request);
    json_reply(request, 200, callers_conclude_list(api->options.callers, &pending->survey));
}

void api_callers(struct http_request *request, void *ctx)
{
    static const char *const known[] = {"app", "limit", "after", NULL};
    const struct api *api = ctx;
    struct callers_filter filter = {.limit = CALLERS_LIMIT};
    struct pending_survey *pending = query_check(request, known) ? pending_open(request, conclude_list) : NULL;
    if (pending == NULL || !query_upper(request, "app", &pending->app) ||
        !query_limit(request, CALLERS_MAX_PAGE, &filter.limit))
        return;
    filter.app = pending->app;
    const char *after = query_text(request, "after");
    if (after != NULL && !peer_parse_id(after, &filter.after))
        http_reply_error(request, 400, "after: must be the `next` of the page before");
    else if (callers_ask_list(api->options.callers, &filter, &pending->survey) != ERR_OK)
        http_reply_out_of_memory(request);
    else
        await_peers(request, HTTP_WAKE_RAISED, ctx);
}

/* ---- GET reach ---- */

static void reply_failure(struct http_request *request, enum err rc)
{
    const struct pending_survey *pending = http_state(request);
    if (rc == ERR_NOT_FOUND && key_kind_of(pending->app) == RECORD_RULE)
        http_reply_error(request, 404, "there is no rule %.200s, and has been none lately",
                         http_param(request, "rule"));
    else if (rc == ERR_NOT_FOUND)
        http_reply_error(request, 404, "%.200s has no instance %.200s, and has had none lately", pending->app,
                         pending->id);
    else
        http_reply_out_of_memory(request);
}

static void begin_round(struct http_request *request, enum http_wake why, void *ctx)
{
    const struct api *api = ctx;
    struct pending_survey *pending = http_state(request);
    pending->last_round = clock_now().mono >= pending->deadline;
    enum err rc =
        callers_ask_reach(api->options.callers, pending->app, pending->id, pending->last_round, &pending->survey);
    if (rc == ERR_OK)
        await_peers(request, why, ctx);
    else
        reply_failure(request, rc);
}

static json_t *describe_reach(const struct reach *reach, struct moment now)
{
    return json_pack("{sb sI ss? ss? sI sO}", "safe", reach->safe, "safeAt",
                     (json_int_t)MAX(0, now.wall + (reach->safe_at - now.mono)), "status",
                     reach->listed ? status_name(reach->status) : NULL, "reason",
                     *reach->reason.text != '\0' ? reach->reason.text : NULL, "waitingCount",
                     (json_int_t)reach->waiting_count, "waiting", reach->waiting);
}

static void conclude_reach(struct http_request *request, void *ctx)
{
    static struct watermark never = {.lock = PTHREAD_MUTEX_INITIALIZER};
    const struct api *api = ctx;
    struct pending_survey *pending = http_state(request);
    struct reach reach;
    mono_ms began = clock_now().mono;
    enum err rc = callers_conclude_reach(api->options.callers, &pending->survey, &reach);
    survey_close(&pending->survey);
    if (rc != ERR_OK) {
        reply_failure(request, rc);
        return;
    }
    struct moment now = clock_now();
    mono_ms next = MIN(now.mono + LEAST_PAUSE + PAUSE_PER_WORK * (now.mono - began), pending->deadline);
    if (reach.safe || pending->last_round)
        json_reply(request, 200, describe_reach(&reach, now));
    else
        http_park(request, (struct http_wait){&never, 0, next}, begin_round);
    json_decref(reach.waiting);
}

static void begin_reach(struct http_request *request, struct api *api, const char *app, const char *id)
{
    static const char *const known[] = {"wait", NULL};
    mono_ms wait = 0;
    struct pending_survey *pending;
    if (!query_check(request, known) || !query_duration(request, "wait", MAX_WAIT, &wait) ||
        (pending = pending_open(request, conclude_reach)) == NULL)
        return;
    pending->deadline = clock_now().mono + wait;
    if ((pending->app = strdup(app)) != NULL && (pending->id = strdup(id)) != NULL)
        begin_round(request, HTTP_WAKE_RAISED, api);
    else
        http_reply_out_of_memory(request);
}

static void show_instance_called_reach(struct http_request *request, void *ctx)
{
    struct instance_path path;
    if (!instance_path_open(&path, request, ctx))
        return;
    instance_path_absorb(&path, ctx, "/reach");
    api_reply_instance(request, ctx, path.app, path.id);
    instance_path_close(&path);
}

void api_reach(struct http_request *request, void *ctx)
{
    struct api *api = ctx;
    struct instance_path path;
    if (!api_require_ready(request, api) || !instance_path_open(&path, request, api))
        return;
    if (instance_path_absorb(&path, api, "/reach"))
        http_defer(request, HTTP_POOL_READ, show_instance_called_reach);
    else
        begin_reach(request, api, path.app, path.id);
    instance_path_close(&path);
}

void api_rule_reach(struct http_request *request, void *ctx)
{
    if (!api_require_ready(request, ctx))
        return;
    struct key *key = rule_key_new(http_param(request, "rule"));
    if (key != NULL)
        begin_reach(request, ctx, key->app, key->id);
    else
        http_reply_out_of_memory(request);
    key_unref(key);
}

/* ---- A peer's question ---- */

static void answer_peer(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    survey_answer_fn *answer = *(survey_answer_fn *const *)http_route_of(request)->data;
    size_t len;
    const char *body = http_body(request, &len);
    json_t *question, *document;
    struct errmsg why;
    enum err rc = wire_json_parse(body, len, &api->options.limits, &question, &why);
    if (rc == ERR_OK && (rc = answer(api->options.callers, question, &document, &why)) == ERR_OK)
        json_reply(request, 200, document);
    else
        api_reply_failure(request, rc, &why);
    json_decref(question);
}

void api_peer_survey(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_defer(request, HTTP_POOL_READ, answer_peer);
}
