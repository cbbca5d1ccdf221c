#include "pollers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "muster/base/text.h"
#include "muster/callers/survey.h"
#include "reader.h"
#include "steering.h"

#define MAX_POLLERS 4
#define LIVE_INTERVAL SECONDS(1)
#define RETRY_TIME 100
#define ROUND_PAUSE 300
#define QUERY_CHECK 10

struct poller {
    struct event event;
    const char *address;
    struct scope *scope;
    struct server *server;
    char cookie[CALLER_COOKIE_SIZE];
    bool shares_address, keeps_cookies, live, just_failed;

    struct served copy[MAX_INSTANCES];
    mono_ms usable_until[MAX_SUBJECTS]; /* it may send a request to the instance until then */
    mono_ms told_up_at[MAX_SUBJECTS];   /* a node last confirmed that it is UP */
    mono_ms polled_at;
    mono_ms late_at, gone_at; /* the last end of a gap that was longer than its interval; and than a node remembers */
};

static struct poller pollers[MAX_POLLERS];
static int poller_count;
static mono_ms longest_gap;
static bool has_changed_node;
static bool restless; /* callers change nodes, lose cookies and come late for no reason */

/* The operator's question. */
static struct {
    struct event event;
    struct server *server;
    int number;
    bool of_rule; /* it is about the rule that drains, and is judged by instance `number` */
    mono_ms asked_at;
    struct survey survey;
} inquiry;

static bool can_answer(const struct server *server)
{
    return server->running && !is_paused(server) && cluster_is_ready(server->node.cluster);
}

static struct server *pick_muster(void)
{
    return &world.servers[pick(0, world.plan.musters - 1)];
}

/* ---- Callers ---- */

static mono_ms interval_of(const struct poller *poller)
{
    return poller->live ? LIVE_INTERVAL : POLL_INTERVAL;
}

/* As if its present gap ended now. */
static void note_gap(struct poller *poller)
{
    mono_ms gap = world.now - poller->polled_at;
    longest_gap = MAX(longest_gap, gap);
    if (gap > interval_of(poller) + 3 * RETRY_TIME)
        poller->late_at = world.now;
    if (gap >= interval_of(poller) * 5 / 2)
        poller->gone_at = world.now;
}

static bool copy_is_right(const struct poller *poller)
{
    bool right = true;
    for (int i = 0; i < MAX_SUBJECTS; i++) {
        struct served served = served_at(poller->server, i, NULL);
        bool seen = served.instance != NULL && scope_covers(poller->scope, served.instance);
        right &= served_alike(seen ? &served : &(struct served){0}, &poller->copy[i]);
        served_release(&served);
    }
    return right;
}

static void forget_copy(struct poller *poller)
{
    for (size_t i = 0; i < MAX_INSTANCES; i++)
        served_release(&poller->copy[i]);
}

enum fate { APPLIED, NOT_SENT, NEVER_ARRIVES, NOT_APPLIED };

/* Does what the API's handler does. Tells whether the reply was the caller's own delta. */
static bool fetch(struct poller *poller, enum view_kind kind, enum fate fate)
{
    const struct node *node = &poller->server->node;
    struct fetch fetch;
    callers_begin(node->callers,
                  &(struct fetch_request){kind == VIEW_ALL ? FETCH_LISTING : FETCH_DELTA, poller->address,
                                          .scope = poller->scope, .live = poller->live, .cookie = poller->cookie},
                  &fetch);
    callers_read(node->callers, &fetch);
    struct view_reply reply;
    struct view_query query = {.kind = kind, .scope = poller->scope, .since = fetch.since};
    must(view_read(node->view, &query, server_now(poller->server), &reply) == ERR_OK);
    char cookie[CALLER_COOKIE_SIZE];
    callers_reply(node->callers, &fetch, reply.position, 0, cookie);
    callers_end(node->callers, &fetch, fate != NOT_SENT);
    trace("caller %d gets %s from node %d: fate %d, cookie '%s'", (int)(poller - pollers),
          kind == VIEW_ALL   ? "a listing"
          : fetch.since != 0 ? "its own delta"
                             : "a delta",
          poller->server->index, fate, poller->cookie);

    if (poller->keeps_cookies && fate != NEVER_ARRIVES)
        text_copy(poller->cookie, sizeof poller->cookie, cookie);
    if (fate == APPLIED && kind == VIEW_ALL)
        forget_copy(poller);
    if (fate == APPLIED)
        reader_apply(poller->copy, reply.body);
    rope_unref(reply.body);
    return fetch.since != 0;
}

static void note_copy(struct poller *poller)
{
    note_gap(poller);
    poller->polled_at = world.now;
    for (int i = 0; i < MAX_SUBJECTS; i++) {
        bool up = poller->copy[i].instance != NULL && poller->copy[i].status == STATUS_UP;
        if (up)
            poller->told_up_at[i] = world.now;
        mono_ms cached_until = world.now + (poller->live ? 0 : CACHE_ALLOWANCE);
        poller->usable_until[i] = up ? MONO_NEVER : MIN(poller->usable_until[i], cached_until);
    }
}

static void poll_once(struct event *event)
{
    struct poller *poller = OWNER_OF(event, struct poller, event);
    event_schedule(event, world.now + RETRY_TIME);
    if (!can_answer(poller->server) || (restless && one_in(8))) {
        poller->server = pick_muster();
        has_changed_node |= poller->polled_at > 0;
    }
    if (restless && one_in(12))
        *poller->cookie = '\0';
    if (!can_answer(poller->server))
        return;

    enum fate fate = !poller->just_failed && one_in(10) ? (enum fate)pick(NOT_SENT, NOT_APPLIED) : APPLIED;
    bool own = fetch(poller, VIEW_DELTA, fate);
    if ((poller->just_failed = fate != APPLIED))
        return;
    totals.own_deltas += own;
    if (own && !copy_is_right(poller))
        fail("a caller's own delta leaves its copy wrong: caller %d on node %d", (int)(poller - pollers),
             poller->server->index);
    /* The usual delta cannot mend all that another node has said. A real client has only the hash to go by. */
    if (!copy_is_right(poller))
        fetch(poller, VIEW_ALL, APPLIED);
    note_copy(poller);
    mono_ms interval = interval_of(poller);
    event_schedule(event, world.now + interval + (restless && one_in(20) ? pick(0, interval * 5 / 4) : 0));
}

/* ---- The operator ---- */

static mono_ms changed_at(const struct server *server, const char *app, const char *id)
{
    struct last_change change;
    if (!server->running || registry_last_change(server->node.registry, app, id, &change) != ERR_OK)
        return 0;
    served_release(&change.served);
    return change.time == MONO_NEVER ? world.now : MAX(0, change.time - server->mono_offset);
}

static const char *asked_app(void)
{
    return inquiry.of_rule ? KEY_APP_OF_RULES : instance_key(inquiry.number)->app;
}

static const char *asked_id(void)
{
    return inquiry.of_rule ? DRAIN_RULE : instance_key(inquiry.number)->id;
}

static bool is_withdrawn(const struct reach *reach)
{
    if (!inquiry.of_rule)
        return !reach->listed || reach->status != STATUS_UP;
    struct served served = served_at(inquiry.server, inquiry.number, NULL);
    served_release(&served);
    return served.reason == STATUS_BY_RULE;
}

/* The cases that the manual says reach cannot cover. */
static bool is_excused(struct poller *poller, const struct reach *reach, mono_ms since)
{
    note_gap(poller);
    bool doubt = *reach->reason.text != '\0';
    bool told_by_a_cut_off_node = doubt && poller->told_up_at[inquiry.number] >= since;
    return poller->gone_at >= since || (poller->late_at >= since && (doubt || poller->shares_address)) ||
           told_by_a_cut_off_node;
}

static void check_reach(const struct reach *reach)
{
    mono_ms since = changed_at(inquiry.server, asked_app(), asked_id()), latest = since;
    EACH_MUSTER(server)
        latest = MAX(latest, changed_at(server, asked_app(), asked_id()));
    trace("node %d says that %s/%s is %ssafe: %s", inquiry.server->index, asked_app(), asked_id(),
          reach->safe ? "" : "not ", reach->reason.text);

    bool withdrawn = reach->safe && is_withdrawn(reach);
    totals.safe_drains += withdrawn && *reach->reason.text == '\0';
    for (struct poller *poller = pollers; poller < pollers + poller_count; poller++) {
        note_gap(poller);
        /* A change that came while the answers were on their way is not the one that they speak of. */
        if (withdrawn && poller->usable_until[inquiry.number] > world.now && latest < inquiry.asked_at &&
            !is_excused(poller, reach, since))
            fail("reach is early: caller %d can still use instance %d, which node %d calls safe",
                 (int)(poller - pollers), inquiry.number, inquiry.server->index);
    }
    /* To one node, a caller that goes from node to node seems to poll less often. */
    mono_ms interval = MAX(longest_gap, has_changed_node ? POLL_INTERVAL * 5 / 2 : POLL_INTERVAL);
    mono_ms longest_wait = interval * 5 / 2 + CACHE_ALLOWANCE + SECONDS(2);
    if (!reach->safe && *reach->reason.text == '\0' && world.now > latest + longest_wait)
        fail("reach is late: instance %d on node %d, changed at %" PRId64, inquiry.number, inquiry.server->index,
             latest);
}

static void pick_question(void)
{
    inquiry.server = pick_muster();
    inquiry.of_rule = one_in(3);
    inquiry.number = (int)pick(0, world.plan.subjects - 1);
}

/* Tells whether there is nothing more to learn about this instance. */
static bool conclude(void)
{
    struct reach reach;
    if (callers_conclude_reach(inquiry.server->node.callers, &inquiry.survey, &reach) != ERR_OK)
        return true;
    check_reach(&reach);
    json_decref(reach.waiting);
    return reach.safe || (reach.listed && reach.status == STATUS_UP);
}

static bool ask(void)
{
    inquiry.asked_at = world.now;
    return callers_ask_reach(inquiry.server->node.callers, asked_app(), asked_id(), false, &inquiry.survey) == ERR_OK;
}

static void inquire(struct event *event)
{
    struct watermark *watermark;
    uint64_t after;
    mono_ms deadline;
    bool asked = can_answer(inquiry.server) && (inquiry.survey.query != NULL || ask());
    if (asked && !peer_query_is_done(inquiry.survey.query, &watermark, &after, &deadline)) {
        event_schedule(event, world.now + QUERY_CHECK);
        return;
    }
    bool finished = !asked || conclude();
    survey_close(&inquiry.survey);
    if (finished)
        pick_question();
    event_schedule(event, world.now + ROUND_PAUSE);
}

bool pollers_answer_peer(struct server *server, struct call *call)
{
    if (strcmp(call->path, PEER_PATH_REACH) != 0)
        return false;
    json_t *question = json_loads(buf_text(&call->body), 0, NULL), *answer;
    must(callers_answer_reach(server->node.callers, question, &answer, NULL) == ERR_OK);
    char *text = json_dumps(answer, JSON_COMPACT);
    must(text != NULL);
    buf_add_text(&call->reply, text);
    call->status = 200;
    free(text);
    json_decref(answer);
    json_decref(question);
    return true;
}

void pollers_forget_server(const struct server *server)
{
    if (inquiry.server == server)
        survey_close(&inquiry.survey);
}

/* Half of the runs have none, which keeps them quick. */
void pollers_begin(void)
{
    static const char *const addresses[MAX_POLLERS] = {"192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4"};
    poller_count = one_in(2) ? (int)pick(1, MAX_POLLERS) : 0;
    longest_gap = 0;
    has_changed_node = false;
    restless = !one_in(3);
    bool one_address = one_in(3), cookies = !one_in(4), live = one_in(4);
    for (int i = 0; i < poller_count; i++) {
        struct poller *poller = &pollers[i];
        *poller = (struct poller){.event.run = poll_once,
                                  .address = addresses[one_address ? 0 : i],
                                  .shares_address = one_address && poller_count > 1,
                                  .keeps_cookies = cookies && !one_in(6),
                                  .live = live && !one_in(4),
                                  .server = one_address && i > 0 ? pollers[0].server : pick_muster(),
                                  .late_at = -1,
                                  .gone_at = -1};
        must(!one_in(4) || scope_parse("orders", NULL, &poller->scope, NULL) == ERR_OK);
        event_schedule(&poller->event, pick(1, interval_of(poller)));
    }
    inquiry.event = (struct event){.run = inquire};
    pick_question();
    if (poller_count > 0)
        event_schedule(&inquiry.event, STORM_START);
}

void pollers_end(void)
{
    for (int i = 0; i < poller_count; i++) {
        forget_copy(&pollers[i]);
        scope_unref(pollers[i].scope);
    }
}
