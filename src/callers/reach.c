/* Whether every caller has had an instance's last change, and its cache has run out. Each node judges its own callers;
 * the node that was asked puts the answers together. docs/peer-protocol.md gives the messages.
 *
 * A rule is asked about in the same way, by its key. Its change is the moment when all instances had followed it.
 *
 * A caller that a node has not seen since before the change is *missing* there. One that first came after it is an
 * *arrival*. A large fleet always has arrivals, since cookies get lost, and waiting for each would never end. So an
 * arrival is taken to have polled on time elsewhere, unless it turns out to be a caller that was missing. */
#include "describe.h"

#include "muster/base/text.h"

/* In each list of an answer. With more callers missing, the change is far from safe anyway. */
#define MAX_LISTED 10000

/* A change wakes the held requests that it concerns well within this time. */
#define WAKE_TIME SECONDS(1)

/* A Java server answers from a cache of this age, and gets a change within a second. */
#define JAVA_DELAY SECONDS(31)

/* The members of an item in an answer's `missing` or `arrivals`. The last two are for `missing` only. */
enum { ITEM_ID, ITEM_IDENTITY, ITEM_COUNT, ITEM_TIME, ITEM_FLAG, ITEM_FROM, ITEM_TO };

#define WORST_CASE ", so the wait is the longest that a caller can take"

static const char *text_at(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

/* Two nodes that give the same text serve the instance alike. NULL means out of memory. */
static json_t *state_of(const struct last_change *change)
{
    const char *status = change->served.instance != NULL ? status_name(change->served.status) : "unlisted";
    return json_sprintf("%s %016llx", status, (unsigned long long)change->digest);
}

/* ---- One node's answer. Its times count from now ---- */

struct assessment {
    struct callers *callers;
    const char *app;
    struct last_change change;
    bool names;
    mono_ms now;
    mono_ms known_since; /* the later of the change and the time that this node began to serve */

    mono_ms safe_at;
    mono_ms late_safe_at; /* if arrivals may be callers that were missing where nobody could be asked */
    size_t waiting;       /* without those in `missing` */
    bool crowded, truncated, failed;
    json_t *missing, *arrivals, *named;
};

/* The VIPs that callers know an instance by are unknown once it has gone, and while its new ones are still spreading.
 * Any caller may then have it, but for one whose held request the change has not woken. */
static bool has_in_scope(const struct assessment *assessment, const struct caller *caller)
{
    const struct last_change *change = &assessment->change;
    const struct instance *instance = change->served.instance;
    if (caller_reads_application(caller, assessment->app))
        return true;
    if (caller->protocol != PROTOCOL_EUREKA)
        return false;
    if (instance != NULL && scope_covers(caller->scope, instance))
        return true;
    mono_ms spread_time =
        caller_silence_limit(assessment->callers, caller) + assessment->callers->options.cache_allowance;
    if (instance != NULL && assessment->now - change->vips_since > spread_time)
        return false;
    return caller->held == 0 || assessment->now - change->time < WAKE_TIME;
}

/* A rule may touch any application. But a held request would have been woken, so its caller has all that concerns it.
 */
static bool has_all_of_rule(const struct assessment *assessment, const struct caller *caller)
{
    return caller->held > 0 && assessment->now - assessment->change.time >= WAKE_TIME;
}

static bool has_change(const struct assessment *assessment, struct delivery delivery)
{
    return delivery.applied_at != 0 && delivery.sequence >= assessment->change.sequence;
}

/* An item of `missing` or `arrivals`, with the members up to ITEM_FLAG. NULL if the list is full, or memory is out. */
static json_t *add_item(struct assessment *assessment, json_t *list, const struct caller *caller, mono_ms time,
                        bool flag)
{
    if (json_array_size(list) == MAX_LISTED)
        return NULL;
    json_t *item = json_pack("[ooIIb]", id_to_json(caller->id), id_to_json(caller->identity), (json_int_t)caller->count,
                             (json_int_t)(time - assessment->now), flag);
    assessment->failed |= json_array_append_new(list, item) != 0;
    return assessment->failed ? NULL : item;
}

static void name_waiting(struct assessment *assessment, const struct caller *caller)
{
    if (assessment->names && json_array_size(assessment->named) < REACH_MAX_NAMED)
        assessment->failed |=
            json_array_append_new(assessment->named, describe_caller(assessment->callers, caller)) != 0;
}

static void assess_missing(struct assessment *assessment, const struct caller *caller, mono_ms allowance)
{
    mono_ms now = assessment->now, interval = caller_interval(assessment->callers, caller);
    bool awaited = now < caller_forgotten_at(assessment->callers, caller);
    mono_ms due = caller->active > 0 ? now : MAX(now, caller->silent_since + interval);
    json_t *item = add_item(assessment, assessment->missing, caller, due + APPLY_TIME + allowance, awaited);
    if (item != NULL) {
        /* The safe times that an arrival would have, if it came between this caller's last request and its end. */
        mono_ms from = caller->silent_since + allowance - now,
                to = from + caller_silence_limit(assessment->callers, caller) + APPLY_TIME;
        assessment->failed |= json_array_append_new(item, json_integer(from)) != 0;
        assessment->failed |= json_array_append_new(item, json_integer(to)) != 0;
    } else {
        assessment->crowded |= awaited;
        assessment->truncated |= !awaited;
        assessment->waiting += awaited;
    }
    if (awaited)
        name_waiting(assessment, caller);
}

/* The earliest reply that is still known to have had the change. */
static mono_ms first_had_at(const struct assessment *assessment, const struct caller *caller)
{
    mono_ms had_at = caller->last.applied_at;
    for (size_t i = 0; i < EARLIER_DELIVERIES && has_change(assessment, caller->earlier[i]); i++)
        had_at = MIN(had_at, caller->earlier[i].applied_at);
    return had_at;
}

static void wait_for_cache(struct assessment *assessment, const struct caller *caller, mono_ms until)
{
    assessment->safe_at = MAX(assessment->safe_at, until);
    if (until > assessment->now) {
        assessment->waiting++;
        name_waiting(assessment, caller);
    }
}

static void assess_caller(void *ctx, struct caller *caller)
{
    struct assessment *assessment = ctx;
    bool of_rule = key_kind_of(assessment->app) == RECORD_RULE;
    if (!of_rule && !has_in_scope(assessment, caller))
        return;
    const struct callers_options *options = &assessment->callers->options;
    mono_ms changed_at = assessment->change.time, allowance = caller_allowance(assessment->callers, caller);
    if (of_rule && has_all_of_rule(assessment, caller)) {
        /* Behind a consumer there may be other processes, which hold no request. */
        if (caller->protocol != PROTOCOL_EUREKA)
            wait_for_cache(assessment, caller,
                           changed_at + caller_interval(assessment->callers, caller) + APPLY_TIME + allowance);
        else if (allowance > 0)
            wait_for_cache(assessment, caller,
                           MIN(caller->last.applied_at, changed_at + WAKE_TIME + APPLY_TIME) + allowance);
        return;
    }
    bool arrived = caller->first_seen >= changed_at && has_change(assessment, caller->first);
    mono_ms safe_at = caller->first.applied_at + allowance;
    /* Missing callers are dropped after this long, so an older arrival can match none. */
    bool recent = assessment->now - caller->first_seen <=
                  silence_limit(options->interval) + options->cache_allowance + APPLY_TIME;
    if (recent && (arrived || caller->moved))
        assessment->truncated |= add_item(assessment, assessment->arrivals, caller, safe_at, arrived) == NULL;
    if (arrived && caller->first_seen <= assessment->known_since + silence_limit(options->interval))
        assessment->late_safe_at = MAX(assessment->late_safe_at, safe_at);

    mono_ms on_time = changed_at + caller_interval(assessment->callers, caller) + APPLY_TIME;
    bool sent = has_change(assessment, caller->last);
    /* One that has never had a reply here, such as a probe that hangs up, is like an arrival. */
    if (!sent && caller->first.applied_at != 0) {
        assess_missing(assessment, caller, allowance);
        return;
    }

    /* Behind a caller without a cookie there may be other processes, which have not polled yet. */
    mono_ms had_at = on_time;
    if (sent && caller->has_cookie)
        had_at = arrived ? MIN(on_time, caller->first.applied_at) : first_had_at(assessment, caller);
    wait_for_cache(assessment, caller, had_at + allowance);
}

/* Why this node may have callers that it does not know of; or NULL. */
static const char *own_doubt(const struct assessment *assessment, const struct neighbours *neighbours, mono_ms ready_at)
{
    struct callers *callers = assessment->callers;
    mono_ms unknown_for = silence_limit(callers->options.interval);
    pthread_mutex_lock(&callers->lock);
    mono_ms full_at = callers->full_at;
    pthread_mutex_unlock(&callers->lock);

    if (neighbours->java)
        return "the callers of a Java peer are unknown" WORST_CASE;
    if (assessment->change.time < ready_at + unknown_for)
        return "a node has started too recently to know all its callers" WORST_CASE;
    if (assessment->change.time < full_at + unknown_for || (assessment->truncated && !assessment->crowded))
        return "a node has more callers than it can follow (muster.limits.callers)" WORST_CASE;
    if (neighbours->unidentified)
        return "a peer has never answered, or is a load balancer" WORST_CASE;
    return callers->options.dns ? "DNS is on, and the callers behind a resolver are unknown" WORST_CASE : NULL;
}

static json_t *write_answer(struct assessment *assessment, const struct neighbours *neighbours, mono_ms ready_at,
                            bool differs)
{
    const struct callers_options *options = &assessment->callers->options;
    mono_ms now = assessment->now, served_since = assessment->known_since;
    if (neighbours->java)
        served_since = MAX(served_since, now - MIN(neighbours->java_up_for, now - served_since)) + JAVA_DELAY;
    mono_ms cached_for = options->cache_allowance + (options->dns ? options->dns_ttl : 0);
    mono_ms worst = MAX(assessment->late_safe_at, served_since + options->interval + APPLY_TIME + cached_for);

    json_t *nodes = json_array();
    for (size_t i = 0; i < numbers_count(&neighbours->nodes); i++)
        assessment->failed |= json_array_append_new(nodes, id_to_json(numbers_at(&neighbours->nodes, i))) != 0;
    assessment->failed |= neighbours->nodes.bytes.failed || !name_callers(assessment->callers, assessment->named);
    json_t *answer = json_pack(
        "{so so sb sb sb ss* sI sI sI sO sO sO}", "node", id_to_json(options->node_id), "nodes", nodes, "differs",
        differs, "ignored", assessment->change.by_rule && neighbours->ignore_rules, "crowded", assessment->crowded,
        "doubt", own_doubt(assessment, neighbours, ready_at), "safeIn", (json_int_t)(assessment->safe_at - now),
        "worstIn", (json_int_t)(worst - now), "waiting", (json_int_t)assessment->waiting, "missing",
        assessment->missing, "arrivals", assessment->arrivals, "named", assessment->named);
    if (!assessment->failed)
        return answer;
    json_decref(answer);
    return NULL;
}

enum err callers_answer_reach(struct callers *callers, json_t *question, json_t **answer, struct errmsg *why)
{
    const char *app = text_at(question, "app"), *id = text_at(question, "id");
    if (app == NULL || id == NULL)
        return err_set(why, ERR_INVALID, "app and id must name an instance");
    struct assessment assessment = {
        .callers = callers, .app = app, .names = json_is_true(json_object_get(question, "names"))};
    if (registry_last_change(callers->options.registry, app, id, &assessment.change) != ERR_OK) {
        /* Its callers go on using what the rule drains, for as long as it lacks the rule. */
        *answer = json_pack("{sb sb}", "unknown", true, "differs", json_is_true(json_object_get(question, "byRule")));
        return *answer != NULL ? ERR_OK : err_nomem(why);
    }

    assessment.now = callers_now(callers).mono;
    bool pending = assessment.change.time == MONO_NEVER;
    if (pending)
        assessment.change.time = assessment.now;
    mono_ms ready_at = assessment.now - cluster_ready_for(callers->options.cluster);
    assessment.safe_at = assessment.late_safe_at = assessment.change.time;
    assessment.known_since = MAX(assessment.change.time, ready_at);
    assessment.missing = json_array();
    assessment.arrivals = json_array();
    assessment.named = json_array();
    callers_walk(callers, 0, assess_caller, NULL, &assessment);

    struct neighbours neighbours = {0};
    cluster_neighbours(callers->options.cluster, assessment.change.time, silence_limit(callers->options.interval),
                       &neighbours);
    json_t *state = state_of(&assessment.change);
    *answer = write_answer(&assessment, &neighbours, ready_at,
                           pending || !json_equal(state, json_object_get(question, "state")));
    json_decref(state);
    numbers_free(&neighbours.nodes);
    json_decref(assessment.missing);
    json_decref(assessment.arrivals);
    json_decref(assessment.named);
    served_release(&assessment.change.served);
    return *answer != NULL ? ERR_OK : err_nomem(why);
}

enum err callers_ask_reach(struct callers *callers, const char *app, const char *id, bool names, struct survey *survey)
{
    struct last_change change;
    if (registry_last_change(callers->options.registry, app, id, &change) != ERR_OK)
        return ERR_NOT_FOUND;
    const char *status = change.served.instance != NULL ? status_name(change.served.status) : NULL;
    json_t *question = json_pack("{ss ss so ss* sb sb}", "app", app, "id", id, "state", state_of(&change), "status",
                                 status, "names", names, "byRule", change.by_rule && key_kind_of(app) == RECORD_RULE);
    served_release(&change.served);
    return survey_open(survey, callers, PEER_PATH_REACH, question);
}

/* ---- The conclusion from all answers ---- */

struct node_answer {
    json_t *tree;
    mono_ms at; /* its times count from no later than this */
};

struct conclusion {
    struct reach *reach;
    const char *subject;
    struct node_answer answers[CLUSTER_MAX_PEERS + 1];
    size_t count;
    bool blocked, doubtful, failed;
    json_t *counts;  /* by caller id: the highest that an arrival has */
    json_t *safe_at; /* by identity: a list with each arrival's */
};

/* Peers' numbers are bounded, so that sums cannot overflow. */
static mono_ms time_of(const struct node_answer *answer, const json_t *value)
{
    return answer->at + MAX(MIN(json_integer_value(value), INT32_MAX), -(INT64_C(1) << 40));
}

static void index_arrival(struct conclusion *conclusion, const struct node_answer *answer, const json_t *item)
{
    const char *id = json_string_value(json_array_get(item, ITEM_ID));
    const char *identity = json_string_value(json_array_get(item, ITEM_IDENTITY));
    json_t *count = json_array_get(item, ITEM_COUNT);
    if (id != NULL && json_integer_value(count) > number_at(conclusion->counts, id))
        conclusion->failed |= json_object_set(conclusion->counts, id, count) != 0;
    if (identity == NULL || !json_is_true(json_array_get(item, ITEM_FLAG)))
        return;
    if (json_object_get(conclusion->safe_at, identity) == NULL)
        json_object_set_new(conclusion->safe_at, identity, json_array());
    json_t *time = json_integer(time_of(answer, json_array_get(item, ITEM_TIME)));
    conclusion->failed |= json_array_append_new(json_object_get(conclusion->safe_at, identity), time) != 0;
}

static void index_arrivals(struct conclusion *conclusion, const struct node_answer *answer)
{
    size_t index;
    const json_t *item;
    json_array_foreach(json_object_get(answer->tree, "arrivals"), index, item)
        index_arrival(conclusion, answer, item);
}

/* The safe time of the first arrival that is like a missing caller and came while that was awaited; or long ago. */
static mono_ms successor_safe_at(const struct conclusion *conclusion, const struct node_answer *answer,
                                 const json_t *missing)
{
    mono_ms from = time_of(answer, json_array_get(missing, ITEM_FROM)), first = MONO_NEVER;
    mono_ms to = time_of(answer, json_array_get(missing, ITEM_TO));
    size_t index;
    const json_t *time;
    json_array_foreach(json_object_get(conclusion->safe_at, json_string_value(json_array_get(missing, ITEM_IDENTITY))),
                       index, time)
        if (json_integer_value(time) > from && json_integer_value(time) <= to)
            first = MIN(first, json_integer_value(time));
    return first != MONO_NEVER ? first : LONG_BEFORE;
}

static bool has_moved_on(const struct conclusion *conclusion, const json_t *id, const json_t *count)
{
    return json_integer_value(json_object_get(conclusion->counts, json_string_value(id))) > json_integer_value(count);
}

static void wait_until(struct conclusion *conclusion, mono_ms time)
{
    conclusion->reach->safe_at = MAX(conclusion->reach->safe_at, time);
}

static void doubt(struct conclusion *conclusion, const char *subject, const char *reason)
{
    if (*conclusion->reach->reason.text == '\0')
        err_write(&conclusion->reach->reason, "%s%s", subject, reason);
    conclusion->doubtful = true;
}

static bool has_answered(const struct conclusion *conclusion, const json_t *node)
{
    for (size_t i = 0; i < conclusion->count; i++)
        if (json_equal(json_object_get(conclusion->answers[i].tree, "node"), node))
            return true;
    return false;
}

static void weigh(struct conclusion *conclusion, const struct node_answer *answer)
{
    struct reach *reach = conclusion->reach;
    wait_until(conclusion, time_of(answer, json_object_get(answer->tree, "safeIn")));
    reach->waiting_count += (size_t)MAX(0, MIN(number_at(answer->tree, "waiting"), INT32_MAX));
    conclusion->blocked |= json_is_true(json_object_get(answer->tree, "crowded"));
    if (text_at(answer->tree, "doubt") != NULL)
        doubt(conclusion, "", text_at(answer->tree, "doubt"));

    size_t index;
    json_t *item;
    json_array_foreach(json_object_get(answer->tree, "nodes"), index, item)
        if (!has_answered(conclusion, item))
            doubt(conclusion, "", "a node of the cluster is not among this node's peers" WORST_CASE);
    json_array_foreach(json_object_get(answer->tree, "missing"), index, item) {
        wait_until(conclusion, successor_safe_at(conclusion, answer, item));
        if (json_is_true(json_array_get(item, ITEM_FLAG)) &&
            !has_moved_on(conclusion, json_array_get(item, ITEM_ID), json_array_get(item, ITEM_COUNT))) {
            wait_until(conclusion, time_of(answer, json_array_get(item, ITEM_TIME)));
            conclusion->blocked = true;
            reach->waiting_count++;
        }
    }
    json_array_foreach(json_object_get(answer->tree, "named"), index, item) {
        if (has_moved_on(conclusion, json_object_get(item, "id"), json_object_get(item, "count")))
            continue;
        json_object_del(item, "count");
        conclusion->failed |= json_array_append(reach->waiting, item) != 0;
    }
}

/* Takes over `tree`, which is NULL for a node that gave no answer. */
static void add_answer(struct conclusion *conclusion, const char *url, json_t *tree, mono_ms at)
{
    if (json_is_true(json_object_get(tree, "differs"))) {
        err_write(&conclusion->reach->reason, "the %s has just changed, or %s does not have its last change yet",
                  conclusion->subject, url);
        conclusion->blocked = true;
    }
    if (json_is_true(json_object_get(tree, "ignored"))) {
        err_write(&conclusion->reach->reason, "a peer of %s follows no rules, so its callers never get the change",
                  url);
        conclusion->blocked = true;
    }
    if (json_is_integer(json_object_get(tree, "safeIn"))) {
        conclusion->answers[conclusion->count++] = (struct node_answer){tree, at};
        return;
    }
    doubt(conclusion, url,
          tree != NULL ? " does not know of it" WORST_CASE : " cannot be asked for its callers" WORST_CASE);
    json_decref(tree);
}

enum err callers_conclude_reach(struct callers *callers, struct survey *survey, struct reach *reach)
{
    size_t count;
    const struct peer_query_answer *answers = peer_query_answers(survey->query, &count);
    json_t *own;
    enum err rc = callers_answer_reach(callers, survey->question, &own, NULL);
    if (rc != ERR_OK)
        return rc;
    if (json_object_get(own, "unknown") != NULL) {
        json_decref(own);
        return ERR_NOT_FOUND;
    }

    mono_ms now = callers_now(callers).mono;
    *reach = (struct reach){.safe_at = LONG_BEFORE, .waiting = json_array()};
    reach->listed = text_at(survey->question, "status") != NULL &&
                    status_parse(text_at(survey->question, "status"), &reach->status);
    struct conclusion conclusion = {.reach = reach, .counts = json_object(), .safe_at = json_object()};
    conclusion.subject = key_kind_of(text_at(survey->question, "app")) == RECORD_RULE ? "rule" : "instance";
    add_answer(&conclusion, "this node", own, now);
    for (size_t i = 0; i < count; i++)
        add_answer(&conclusion, answers[i].url, survey_parse(&answers[i]), answers[i].answered_at);
    for (size_t i = 0; i < conclusion.count; i++)
        index_arrivals(&conclusion, &conclusion.answers[i]);
    for (size_t i = 0; i < conclusion.count; i++)
        weigh(&conclusion, &conclusion.answers[i]);
    for (size_t i = 0; i < conclusion.count; i++) {
        if (conclusion.doubtful)
            wait_until(&conclusion,
                       time_of(&conclusion.answers[i], json_object_get(conclusion.answers[i].tree, "worstIn")));
        json_decref(conclusion.answers[i].tree);
    }
    json_decref(conclusion.counts);
    json_decref(conclusion.safe_at);

    reach->safe = !conclusion.blocked && reach->safe_at <= now;
    if (!conclusion.failed && reach->waiting != NULL)
        return ERR_OK;
    json_decref(reach->waiting);
    return ERR_NOMEM;
}
