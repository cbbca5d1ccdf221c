#include "muster/longpoll/longpoll.h"

#include <stdlib.h>
#include <sys/param.h>

#include "muster/base/text.h"
#include "muster/http/reply.h"
#include "muster/http/request.h"
#include "muster/http/wait.h"

/* Any change has a reply about all applications rendered again. If that changed nothing, the next look waits. */
#define PAUSE_TIME 100

/* The request's state. */
struct longpoll {
    struct longpolls *longpolls;
    struct http_request *request;
    struct longpoll_request asked;
    char *app;
    struct fetch fetch;
    mono_ms hold_until;
    enum http_wake woken_by;
    bool is_caller, held;
    char variant[];
};

static void longpoll_free(void *state)
{
    struct longpoll *poll = state;
    /* A socket takes a reply even after its client has left. */
    bool sent = poll->woken_by != HTTP_WAKE_CLIENT_GONE && http_reply_was_sent(poll->request);
    if (poll->is_caller)
        callers_end(poll->longpolls->callers, &poll->fetch, sent);
    poll->longpolls->held -= poll->held;
    free(poll->app);
    free(poll);
}

static void answer(struct longpoll *poll, const struct rendered_reply *reply, bool unchanged)
{
    char no_cookie[CALLER_COOKIE_SIZE];
    callers_reply(poll->longpolls->callers, &poll->fetch, 0, reply->body->len, no_cookie);
    *(unchanged ? &poll->longpolls->unchanged : &poll->longpolls->changed) += 1;
    poll->asked.protocol->answer(poll->request, reply, unchanged, poll->asked.ctx);
}

static http_continuation look_on_loop;

static void hold(struct longpoll *poll, struct http_wait wait)
{
    if (poll->held && poll->app == NULL && poll->woken_by == HTTP_WAKE_RAISED)
        wait = (struct http_wait){wait.watermark, UINT64_MAX, MIN(wait.deadline, clock_now().mono + PAUSE_TIME)};
    poll->longpolls->held += !poll->held;
    poll->held = true;
    callers_hold(poll->longpolls->callers, &poll->fetch);
    http_park(poll->request, wait, look_on_loop);
}

static bool may_hold(const struct longpoll *poll)
{
    return poll->woken_by != HTTP_WAKE_CLIENT_GONE && poll->woken_by != HTTP_WAKE_STOPPING &&
           clock_now().mono < poll->hold_until &&
           (!poll->asked.protocol->polls_when_full || http_try_admit_watcher(poll->request));
}

/* False means that it needs a worker. */
static bool look(struct longpoll *poll, bool quick)
{
    struct longpolls *longpolls = poll->longpolls;
    /* Read before the reply, so that a change in between ends the wait. */
    struct watermark *watermark = feed_watermark(longpolls->feed, &(struct feed_reader){.app = poll->app});
    struct http_wait wait = {watermark, watermark_value(watermark), poll->hold_until};
    callers_read(longpolls->callers, &poll->fetch);

    struct rendered_reply reply;
    enum err rc = replies_get(longpolls->replies, &poll->asked.query, quick, &reply);
    if (rc == ERR_NOMEM)
        http_reply_out_of_memory(poll->request);
    if (rc != ERR_OK)
        return rc == ERR_NOMEM;

    bool unchanged = poll->asked.protocol->is_unchanged(&reply, poll->asked.version);
    if (unchanged)
        callers_confirm(longpolls->callers, &poll->fetch);
    if (!unchanged || !may_hold(poll))
        answer(poll, &reply, unchanged);
    else if (http_admit_watcher(poll->request))
        hold(poll, wait);
    rope_unref(reply.body);
    return true;
}

static void look_on_worker(struct http_request *request, void *ctx)
{
    (void)ctx;
    look(http_state(request), false);
}

static void look_on_loop(struct http_request *request, enum http_wake why, void *ctx)
{
    (void)ctx;
    struct longpoll *poll = http_state(request);
    poll->woken_by = why;
    if (!look(poll, true))
        http_defer(request, HTTP_POOL_READ, look_on_worker);
}

static void begin_fetch(struct longpoll *poll, const struct longpoll_request *asked)
{
    struct fetch_request fetch = {
        .protocol = asked->protocol->name,
        .kind = poll->app != NULL ? FETCH_NAMED : FETCH_LISTING,
        .address = http_client_address(poll->request),
        .user = http_user_name(poll->request),
        .agent = asked->agent,
        .name = asked->name,
        .live = asked->protocol->live,
        .named = poll->app,
    };
    callers_begin(poll->longpolls->callers, &fetch, &poll->fetch);
}

void longpoll_serve(struct longpolls *longpolls, struct http_request *request, const struct longpoll_request *asked)
{
    size_t variant_size = strlen(asked->query.variant) + 1;
    struct longpoll *poll = malloc(sizeof *poll + variant_size);
    char *app = asked->query.app != NULL ? text_upper(asked->query.app) : NULL;
    if (poll == NULL || (app == NULL && asked->query.app != NULL)) {
        free(poll);
        free(app);
        http_reply_out_of_memory(request);
        return;
    }
    *poll = (struct longpoll){
        .longpolls = longpolls,
        .request = request,
        .asked = {asked->protocol, asked->ctx, {app, asked->query.render, poll->variant}, asked->version},
        .app = app,
        .hold_until = asked->hold > 0 ? clock_now().mono + asked->hold : 0,
        .is_caller = !http_is_head(request),
    };
    memcpy(poll->variant, asked->query.variant, variant_size);
    if (poll->is_caller)
        begin_fetch(poll, asked);
    http_set_state(request, poll, longpoll_free);
    look_on_loop(request, HTTP_WAKE_RAISED, NULL);
}
