/* The run that drives the other files, and when it is due. */
#include "state.h"

#include <stdlib.h>
#include <sys/param.h>

#define OPENING_POLL 20
#define SLICE_PAUSE 2 /* in which others can take the lock */

static void wake(void *ctx)
{
    struct checks *checks = ctx;
    if (checks->active && !atomic_exchange(&checks->woken, true))
        checks->options.run_at(checks->options.ctx, 0);
}

struct checks *checks_new(const struct checks_options *options)
{
    struct checks *checks = calloc(1, sizeof *checks);
    if (checks == NULL || (checks->members[0] = calloc(1, sizeof *checks->members[0])) == NULL) {
        free(checks);
        return NULL;
    }
    checks->options = *options;
    checks->members[checks->member_count++]->node = options->node_id;
    checks->ran_at = checks->run_due = MONO_NEVER;
    pthread_mutex_init(&checks->lock, NULL);
    checks->follower = (struct follower){targets_apply, targets_resync, checks, .wake = wake};
    follower_start(&checks->follower, options->registry);
    exchange_begin(checks);
    return checks;
}

void checks_free(struct checks *checks)
{
    if (checks == NULL)
        return;
    follower_unsubscribe(&checks->follower);
    targets_clear(checks);
    for (size_t i = 0; i < checks->member_count; i++)
        member_free(checks->members[i]);
    pthread_mutex_destroy(&checks->lock);
    free(checks);
}

void checks_lock(struct checks *checks)
{
    pthread_mutex_lock(&checks->lock);
    checks->now = clock_read(checks->options.clock);
}

static mono_ms next_run(const struct checks *checks)
{
    if (checks->woken || checks->stale != NULL || checks->plans_changed)
        return 0;
    if (checks->judged != NULL)
        return clock_read(checks->options.clock).mono + SLICE_PAUSE;
    if (!checks->active && checks->member_count == 1)
        return MONO_NEVER;
    return MIN(probes_next_due(checks), checks->exchanged_at + CHECKS_EXCHANGE_INTERVAL);
}

/* A writer may ask for a run meanwhile, without the lock. That must not be put off. */
static void schedule_run(struct checks *checks, mono_ms due)
{
    checks->run_due = due;
    checks->options.run_at(checks->options.ctx, due);
    if (due != 0 && checks->woken)
        checks->options.run_at(checks->options.ctx, 0);
}

void checks_unlock(struct checks *checks)
{
    if (next_run(checks) < checks->run_due)
        schedule_run(checks, next_run(checks));
    pthread_mutex_unlock(&checks->lock);
}

void checks_set_plan(struct checks *checks, struct check_plan *plan)
{
    checks_lock(checks);
    struct member *own = own_member(checks);
    struct check_plan *old = own->plan;
    if (json_equal(plan_described(plan), plan_described(old))) {
        check_plan_free(plan);
        checks_unlock(checks);
        return;
    }
    own->plan = plan;
    if (old == NULL)
        checks->listening_since = checks->now.mono;
    targets_assign(checks);
    check_plan_free(old);
    checks->plans_changed |= old != NULL || plan != NULL;
    checks_unlock(checks);
}

/* While no node has checks, no instance is kept here, and a write costs nothing. */
static void follow_plans(struct checks *checks)
{
    size_t nodes = 0;
    for (size_t i = 0; i < checks->member_count; i++)
        nodes += checks->members[i]->plan != NULL;
    checks->stats.nodes = nodes;
    checks->follower.lost |= !checks->active;
    checks->active = nodes > 0;
    targets_assign(checks);
}

void checks_run(struct checks *checks)
{
    checks_lock(checks);
    checks->woken = false;
    if (!cluster_is_ready(checks->options.cluster)) {
        checks->listening_since = checks->now.mono;
        schedule_run(checks, checks->now.mono + OPENING_POLL);
        pthread_mutex_unlock(&checks->lock);
        return;
    }
    members_expire(checks);
    bool plans_changed = checks->plans_changed;
    checks->plans_changed = false;
    if (plans_changed)
        follow_plans(checks);
    if (checks->active)
        follower_catch_up(&checks->follower); /* without memory, it goes on at the next run */
    if (checks->now.mono - checks->rechecked_at >= CHECKS_EXCHANGE_INTERVAL) {
        checks->rechecked_at = checks->now.mono;
        verdicts_recheck(checks);
    }
    verdicts_review(checks);
    if (!checks->active && checks->judged == NULL)
        targets_clear(checks);
    probes_launch(checks);
    exchange_if_due(checks, plans_changed);
    schedule_run(checks, next_run(checks));
    pthread_mutex_unlock(&checks->lock);
}

struct checks_stats checks_stats(struct checks *checks)
{
    struct checks_stats stats = {.nodes = checks->stats.nodes,
                                 .passed = checks->stats.passed,
                                 .failed = checks->stats.failed,
                                 .not_made = checks->stats.not_made};
    for (size_t i = 0; i < CHECK_STATES; i++)
        stats.instances[i] = checks->stats.instances[i];
    return stats;
}
