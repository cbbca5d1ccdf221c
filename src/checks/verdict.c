/* From the nodes' findings to a verdict, and from the verdicts of an application to what is served. */
#include "state.h"

#include <stdio.h>

#include "muster/base/text.h"

/* The most changes to the registry in one run, so that a mass failure keeps nobody waiting for the lock. */
#define SLICE 500

/* The findings on one registration. */
struct votes {
    unsigned failing, passing;
    bool echoes;                       /* a failure may be an echo */
    struct probe_result failure, pass; /* the owner's, if it has one */
};

static struct votes count_votes(const struct checks *checks, const struct target *target, size_t first_member)
{
    struct votes votes = {0};
    for (size_t i = first_member; i < checks->member_count; i++) {
        const struct finding *finding = findings_get(&checks->members[i]->findings, target->id);
        if (finding == NULL || finding->registration != target->registration)
            continue;
        bool passes = result_passes(finding->result);
        votes.echoes |= may_be_echo(finding->result);
        if (++*(passes ? &votes.passing : &votes.failing) == 1 || checks->members[i]->node == target->owner)
            *(passes ? &votes.pass : &votes.failure) = finding->result;
    }
    return votes;
}

/* ---- This node's part ---- */

/* The owner always probes. The others join in while a node finds the instance failing. A plain pass is told only then,
 * so that a healthy fleet costs no message. */
static void take_part(struct checks *checks, struct target *target)
{
    const struct probing *probing = &target->probing;
    bool suspected = count_votes(checks, target, 1).failing > 0;
    bool failing = probing->concluded && !result_passes(probing->conclusion);
    if (target->check != NULL && (target->owner == checks->options.node_id || suspected || failing))
        probing_start(checks, target, suspected);
    else
        probing_stop(checks, target);
    bool news = probing->concluded && (failing || suspected || result_is_denial(probing->conclusion));
    struct finding finding = {target->id, target->registration, probing->conclusion};
    findings_put(&own_member(checks)->findings, target->id, news ? &finding : NULL);
}

/* ---- The verdict ---- */

/* One pass outweighs any failures, since those may be the failing nodes' own. A verdict needs two nodes, if there are
 * two; once given, it stands while one does, so that it does not lapse when a node joins. */
static bool is_failing(const struct checks *checks, const struct target *target)
{
    struct votes votes = count_votes(checks, target, 0);
    bool alone = target->one_checker && checks->listening_since == MONO_NEVER;
    return target->owner != 0 && votes.passing == 0 && votes.failing >= (alone || target->failing ? 1 : 2);
}

static void mark_failing_stale(struct checks *checks, const struct application *application)
{
    for (struct target *each = application->targets; each != NULL; each = each->next)
        if (each->failing)
            target_mark_stale(checks, each);
}

static void count_in_application(struct checks *checks, struct target *target, bool healthy, bool untroubled)
{
    struct application *application = target->application;
    bool had_healthy = application->healthy > 0, had_untroubled = application->untroubled > 0;
    application->healthy += healthy - target->healthy;
    application->untroubled += untroubled - target->untroubled;
    target->healthy = healthy;
    target->untroubled = untroubled;
    if (had_healthy != (application->healthy > 0) || had_untroubled != (application->untroubled > 0))
        mark_failing_stale(checks, application);
}

/* A node that has just lost its peers may have lost the services too, and not know it until it has probed them. */
static bool is_troubled(const struct target *target)
{
    const struct probing *probing = &target->probing;
    return target->one_checker && (probing->failures > 0 || (probing->taken_over && !probing->concluded));
}

static void judge(struct checks *checks, struct target *target)
{
    bool was_failing = target->failing;
    take_part(checks, target);
    target->failing = is_failing(checks, target);
    bool healthy = target->would_be_up && !target->failing;
    if (was_failing && healthy && target->application->healthy == 0)
        target->application->recovering_until = checks->now.mono + target->recovery_time;
    count_in_application(checks, target, healthy, healthy && !is_troubled(target));
}

/* ---- What is served ---- */

static void set_state(struct checks *checks, struct target *target, enum check_state state)
{
    if (state == target->state)
        return;
    if (target->state != CHECK_NONE)
        checks->stats.instances[target->state]--;
    if (state != CHECK_NONE)
        checks->stats.instances[state]++;
    target->state = state;
    target->since = checks->now.wall;
}

/* An application is never emptied. And a lone checker that is failing all of the rest too is probably cut off, so it
 * does not take them out one by one first. Nor does the first to recover from a shared fault get all the traffic. */
static bool should_hold(const struct checks *checks, const struct target *target, const struct votes *votes)
{
    const struct application *application = target->application;
    if (target->held != VERDICT_NONE)
        return target->failing && application->healthy > 0;
    bool may_follow = checks->now.mono < application->recovering_until && votes->failure.outcome != PROBE_REFUSED;
    return target->failing && application->untroubled > 0 && !may_follow;
}

static enum verdict verdict_on(const struct checks *checks, const struct target *target, const struct votes *votes)
{
    if (!should_hold(checks, target, votes))
        return VERDICT_NONE;
    bool long_held =
        target->held != VERDICT_NONE && checks->now.mono - target->held_since >= checks->options.fetch_interval;
    return long_held && votes->echoes ? VERDICT_UNKNOWN : VERDICT_DOWN;
}

static const char *why_not_down(const struct target *target, enum verdict verdict)
{
    if (verdict == VERDICT_UNKNOWN)
        return "it still answers 503, perhaps only because it sees itself as DOWN";
    if (target->failing)
        return "no instance of its application passes, so the check is doubted";
    return target->owner == 0 ? "no node checks it any more" : "it no longer fails";
}

static void serve(struct checks *checks, struct target *target)
{
    const struct key *key = target->instance->key;
    struct votes votes = count_votes(checks, target, 0);
    enum verdict verdict = verdict_on(checks, target, &votes);
    enum check_state state = verdict != VERDICT_NONE ? CHECK_FAILING : target->failing ? CHECK_DOUBTED : CHECK_PASSING;
    char failure[CHECK_ERROR_SIZE];
    result_describe(votes.failure, failure, sizeof failure);
    if (state == CHECK_DOUBTED && target->state != CHECK_DOUBTED && target->would_be_up)
        log_limited(&checks->events, LOG_LEVEL_WARN,
                    "%.1024s/%.1024s fails its health check (%s), but stays UP, as no instance of it passes", key->app,
                    key->id, failure);
    set_state(checks, target, target->owner != 0 ? state : target->covered ? CHECK_SKIPPED : CHECK_NONE);
    if (verdict == target->held)
        return;
    if (target->held == VERDICT_NONE)
        target->held_since = checks->now.mono;
    target->held = verdict;
    struct write write = {.now = checks->now,
                          .author.origin = ORIGIN_SWEEP,
                          .reason = verdict == VERDICT_DOWN ? failure : why_not_down(target, verdict)};
    registry_set_verdict(checks->options.registry, key, target->registration, verdict, &write);
}

static void mark_if_timed(void *checks, const struct finding *finding)
{
    struct target *target = !result_passes(finding->result) ? target_find(checks, finding->id) : NULL;
    if (target != NULL && ((target->held == VERDICT_DOWN && may_be_echo(finding->result)) ||
                           (target->state == CHECK_DOUBTED && target->application->untroubled > 0)))
        target_mark_stale(checks, target);
}

/* No change announces that a verdict has been held for long, or that the time to recover is over. */
void verdicts_recheck(struct checks *checks)
{
    for (size_t i = 0; i < checks->member_count; i++)
        findings_visit(&checks->members[i]->findings, mark_if_timed, checks);
}

/* All are judged before any is served, so that findings that come together cannot empty an application in turn. */
void verdicts_review(struct checks *checks)
{
    struct target *target;
    while ((target = checks->stale) != NULL) {
        target_enqueue(target, &checks->judged);
        judge(checks, target);
    }
    for (size_t changes = 0; changes < SLICE && (target = checks->judged) != NULL;) {
        enum verdict before = target->held;
        target_enqueue(target, NULL);
        serve(checks, target);
        changes += target->held != before;
    }
}

void verdict_withdraw(struct checks *checks, struct target *target)
{
    findings_put(&own_member(checks)->findings, target->id, NULL);
    count_in_application(checks, target, false, false);
    set_state(checks, target, CHECK_NONE);
}

/* ---- For people ---- */

const char *check_state_name(enum check_state state)
{
    static const char *const names[CHECK_STATES] = {"passing", "failing", "doubted", "skipped"};
    return names[state];
}

static void explain(const struct checks *checks, const struct target *target, struct check_status *status)
{
    struct votes votes = count_votes(checks, target, 0);
    char failure[80];
    result_describe(votes.failure, failure, sizeof failure);
    if (votes.failing > 0)
        snprintf(status->error, sizeof status->error, "%s%s", failure,
                 target->failing ? "" : ", but not for every node");
    else if (votes.passing > 0 && result_is_denial(votes.pass))
        result_describe(votes.pass, status->error, sizeof status->error);
}

static void describe(const struct checks *checks, const struct target *target, struct check_status *status)
{
    *status = (struct check_status){.state = target->state, .since = target->since, .node = target->owner};
    for (size_t i = 0; i < checks->member_count; i++) {
        const struct member *member = checks->members[i];
        const struct check *check = plan_check_for(member->plan, target->instance->key->app);
        if (check == NULL || (target->owner != 0 && target->owner != member->node))
            continue;
        struct probe_endpoint endpoint;
        const char *skipped = plan_endpoint(member->plan, check, target->instance, &endpoint);
        text_copy(status->name, sizeof status->name, check->name);
        if (target->owner != 0)
            explain(checks, target, status);
        else if (skipped != NULL)
            text_copy(status->error, sizeof status->error, skipped);
        else
            snprintf(status->error, sizeof status->error, "it reports %s", status_name(target->reported));
        return;
    }
}

struct check_status checks_status(struct checks *checks, const struct key *key)
{
    struct check_status status = {.state = CHECK_NONE};
    if (!checks->active)
        return status;
    if (checks->woken)
        checks_run(checks); /* so that a read shows the write before it */
    pthread_mutex_lock(&checks->lock);
    const struct target *target = target_find(checks, target_id(key));
    if (target != NULL && target->state != CHECK_NONE)
        describe(checks, target, &status);
    pthread_mutex_unlock(&checks->lock);
    return status;
}
