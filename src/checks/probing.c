/* When this node probes an instance, and what it concludes from the results. */
#include "state.h"

#include <sys/param.h>

/* An interval has this many slots. The probes of one slot share a wake-up. */
#define SLOTS 100

/* Probes that closed connections may add in one interval. */
#define MAX_EXTRAS 2

/* A service that fails again within FLAP_INTERVALS of its recovery must next pass for 1, 3, 7 ... 63 intervals. */
#define FLAP_INTERVALS 120
#define MAX_FLAPS 6

static void schedule(struct checks *checks, struct target *target, mono_ms due)
{
    heap_remove(&checks->due, &target->probing.due);
    heap_add(&checks->due, &target->probing.due, due, (int64_t)target->id);
}

/* The instance's first slot from that time on. */
static mono_ms slot_from(const struct target *target, mono_ms time)
{
    mono_ms interval = target->check->interval, phase = (mono_ms)((target->id >> 32) % SLOTS) * interval / SLOTS;
    return time + (interval + phase - time % interval) % interval;
}

/* A node that is confirming another's finding needs only one failure of its own. */
void probing_start(struct checks *checks, struct target *target, bool confirming)
{
    struct probing *probing = &target->probing;
    bool interval_was_cut = probing->slot > checks->now.mono + 2 * target->check->interval;
    if (!probing->active || interval_was_cut) {
        probing->active = true;
        probing->slot = slot_from(target, checks->now.mono);
        if (probing->ticket == 0)
            schedule(checks, target, probing->slot);
    }
    if (confirming && !probing->concluded && !probing->confirming) {
        probing->confirming = true;
        probing->failures = target->check->failures - 1;
        if (probing->ticket == 0)
            schedule(checks, target, probing->slot = checks->now.mono);
    }
}

void probing_stop(struct checks *checks, struct target *target)
{
    struct probing *probing = &target->probing;
    if (!probing->active)
        return;
    checks->options.prober->forget(checks->options.prober, target->id);
    checks->under_way -= probing->ticket != 0;
    heap_remove(&checks->due, &probing->due);
    *probing = (struct probing){.flaps = probing->flaps, .flaps_until = probing->flaps_until};
}

mono_ms probes_next_due(const struct checks *checks)
{
    return checks->under_way < checks->options.prober->capacity ? heap_first_key(&checks->due) : MONO_NEVER;
}

static void launch(struct checks *checks, struct target *target)
{
    struct probing *probing = &target->probing;
    const struct check *check = target->check;
    struct probe probe = {target->id, ++checks->tickets, check->timeout, .any_certificate = check->any_certificate};
    if (checks->now.mono >= probing->slot) {
        probing->slot = slot_from(target, checks->now.mono + check->interval / 2);
        probing->extras = 0;
    }
    if (plan_endpoint(own_member(checks)->plan, check, target->instance, &probe.endpoint) == NULL &&
        checks->options.prober->start(checks->options.prober, &probe)) {
        heap_remove(&checks->due, &probing->due);
        probing->ticket = probe.ticket;
        checks->under_way++;
    } else {
        checks->stats.not_made++;
        schedule(checks, target, probing->slot);
    }
}

void probes_launch(struct checks *checks)
{
    while (probes_next_due(checks) <= checks->now.mono)
        launch(checks, OWNER_OF(checks->due.first, struct target, probing.due));
}

/* ---- Results ---- */

static bool is_failing(const struct probing *probing)
{
    return probing->concluded && !result_passes(probing->conclusion);
}

static bool count_failure(const struct check *check, struct probing *probing, struct probe_result result, mono_ms now)
{
    probing->passes = 0;
    probing->failures = MIN(probing->failures + 1, check->failures);
    /* A service that is both sick and slow must not swing between DOWN and UNKNOWN. */
    if (is_failing(probing))
        return !may_be_echo(probing->conclusion) || result.outcome == PROBE_REFUSED;
    if (probing->failures < check->failures && result.outcome != PROBE_REFUSED)
        return false;
    probing->flaps = now < probing->flaps_until ? MIN(probing->flaps + 1, MAX_FLAPS) : 0;
    return true;
}

static bool count_pass(const struct check *check, struct probing *probing, mono_ms now)
{
    probing->failures = 0;
    if (probing->passes == 0)
        probing->passing_since = now;
    probing->passes = MIN(probing->passes + 1, check->passes);
    if (!is_failing(probing))
        return true;
    /* Half an interval allows for probes that end a little sooner or later. */
    mono_ms hold = ((1 << probing->flaps) - 1) * check->interval - check->interval / 2;
    if (probing->passes < check->passes || now - probing->passing_since < hold)
        return false;
    probing->flaps_until = now + FLAP_INTERVALS * check->interval;
    return true;
}

static bool is_answer(struct probe_result result)
{
    return result_passes(result) || result.outcome == PROBE_ANSWERED || result.outcome == PROBE_ACTUATOR_DOWN;
}

static void conclude(struct checks *checks, struct target *target, struct probe_result result)
{
    struct probing *probing = &target->probing, before = *probing;
    ++*(result_passes(result) ? &checks->stats.passed : &checks->stats.failed);
    /* An extra probe only looks for a death. Servers close after an error, which must not count twice at once. */
    if (probing->extras > 0 && is_answer(result))
        return;
    /* Spring registers before it opens its ports. An echo of its predecessor must not prolong the verdict from that. */
    if (may_be_echo(result) && checks->now.mono < target->inherited_echo_until)
        result = (struct probe_result){.outcome = PROBE_CONNECTED};
    if (may_be_echo(result) && checks->now.mono < target->echo_until && !target->failing && !is_failing(probing))
        return;
    if (result_passes(result) ? count_pass(target->check, probing, checks->now.mono)
                              : count_failure(target->check, probing, result, checks->now.mono)) {
        probing->concluded = true;
        probing->conclusion = result;
    }
    if (probing->concluded != before.concluded || probing->failures != before.failures ||
        !result_equals(probing->conclusion, before.conclusion))
        target_mark_stale(checks, target);
}

void checks_take_result(struct checks *checks, uint64_t id, uint64_t ticket, struct probe_result result)
{
    checks_lock(checks);
    struct target *target = target_find(checks, id);
    if (target != NULL && target->probing.ticket == ticket) {
        target->probing.ticket = 0;
        checks->under_way--;
        schedule(checks, target, target->probing.slot);
        if (result.outcome != PROBE_NOT_MADE)
            conclude(checks, target, result);
        else
            checks->stats.not_made++;
    }
    checks_unlock(checks);
}

/* The kernel closes a killed process's connections, so this is how a death is noticed at once. */
void checks_notice_close(struct checks *checks, uint64_t id)
{
    checks_lock(checks);
    struct target *target = target_find(checks, id);
    if (target != NULL && target->probing.active && target->probing.ticket == 0 &&
        target->probing.extras < MAX_EXTRAS) {
        target->probing.extras++;
        schedule(checks, target, checks->now.mono);
    }
    checks_unlock(checks);
}
