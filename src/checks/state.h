/* state.h: what the files of this area share. Callers hold the lock. */
#pragma once
#include "findings.h"
#include "muster/base/hash.h"
#include "muster/base/heap.h"
#include "muster/base/log.h"
#include "muster/checks/checks.h"
#include "muster/registry/follower.h"

/* A Muster node that has been heard from lately, or this one. */
struct member {
    uint64_t node;
    struct check_plan *plan; /* NULL if it probes nothing */
    struct findings findings;
    mono_ms heard_at;
    json_int_t serial; /* of its latest message */
    uint64_t has;      /* the version of this node's findings that it has */
};

struct application {
    struct target *targets;
    size_t healthy;           /* would be UP, and do not fail */
    size_t untroubled;        /* of those, the ones that a lone checker is not about to fail */
    mono_ms recovering_until; /* all had failed and one has passed again: the rest have until then to follow */
    UT_hash_handle hh;
    char name[];
};

/* This node's probes of one instance. */
struct probing {
    bool active, confirming;
    bool taken_over; /* from another node */
    struct heap_node due;
    uint64_t ticket; /* of the probe under way, or 0 */
    mono_ms slot;    /* of the next regular probe */
    unsigned extras; /* probes since the last regular one */

    bool concluded;
    struct probe_result conclusion; /* changes only after enough failures or passes in a row */
    int failures, passes;
    mono_ms passing_since, flaps_until;
    unsigned flaps;
};

/* A listed instance. */
struct target {
    uint64_t id; /* the same on every node */
    struct instance *instance;
    uint32_t registration;
    enum status reported;
    bool would_be_up; /* but for a verdict */
    bool seen;        /* in the present resync */

    /* What the members' plans say. */
    bool covered;              /* one of them has a check for its application */
    const struct check *check; /* this node's, if it may probe the instance */
    uint64_t owner;            /* the node that probes it while all is well; 0 if none may */
    bool one_checker;          /* no other node may */
    mono_ms recovery_time;     /* the longest that the owner takes to see it pass, once it is well */

    struct probing probing;
    bool failing;      /* the verdict */
    enum verdict held; /* what the registry has been told */
    mono_ms held_since;
    mono_ms echo_until;           /* it may have fetched a listing that shows it as DOWN or OUT_OF_SERVICE */
    mono_ms inherited_echo_until; /* the same, of the registration before this one */
    bool healthy, untroubled;
    enum check_state state;
    wall_ms since;

    struct application *application;
    struct target *prev, *next; /* in its application */
    struct target **queue;      /* `stale` or `judged` of struct checks, if it waits in one */
    struct target *prev_queued, *next_queued;
    UT_hash_handle hh;
};

struct checks {
    struct checks_options options;
    atomic_bool active; /* a member has a plan, so the registry is followed */
    atomic_bool woken;  /* a run has been asked for since the last one began */
    struct log_limit events;

    pthread_mutex_t lock;
    struct moment now; /* as read when the lock was taken */
    struct follower follower;
    struct member *members[1 + CLUSTER_MAX_PEERS]; /* this node is the first */
    size_t member_count;
    bool plans_changed;
    struct application *applications;
    struct target *targets;
    struct target *stale, *judged; /* waiting to be judged, and then for their verdict to be served */
    struct heap due;
    size_t under_way;
    uint64_t tickets;
    json_int_t serial;
    mono_ms listening_since; /* when this node had both a plan and its first copy; MONO_NEVER once peers have had time
                                to speak */
    mono_ms ran_at, run_due, exchanged_at, rechecked_at;
    uint64_t exchanged_version;

    /* As struct checks_stats. They are read without the lock, which a change to a large fleet can hold for a while. */
    struct {
        atomic_size_t instances[CHECK_STATES], nodes;
        _Atomic uint64_t passed, failed, not_made;
    } stats;
};

/* A Spring service's health includes its own status in the registry, as it last fetched that. So a verdict or a drain
 * makes it answer 503, which would keep it DOWN for good. Two things end that circle: such an echo starts no verdict,
 * and a verdict that may rest on one is served as UNKNOWN after a while, which Spring's health ignores. */
static inline bool may_be_echo(struct probe_result result)
{
    return result.outcome == PROBE_ACTUATOR_DOWN;
}

/* ---- checks.c ---- */

void checks_lock(struct checks *checks);
void checks_unlock(struct checks *checks); /* asks for a run if there is work */

static inline struct member *own_member(const struct checks *checks)
{
    return checks->members[0];
}

/* ---- targets.c ---- */

uint64_t target_id(const struct key *key);
struct target *target_find(const struct checks *checks, uint64_t id);
void target_enqueue(struct target *target, struct target **queue); /* moves it there; NULL takes it out */
void target_mark_stale(struct checks *checks, struct target *target);

/* The follower's callbacks. */
enum err targets_apply(void *ctx, const struct change *change);
enum err targets_resync(void *ctx);

void targets_assign(struct checks *checks); /* after a change of the members or their plans */
void targets_clear(struct checks *checks);

/* ---- probing.c ---- */

void probing_start(struct checks *checks, struct target *target, bool confirming);
void probing_stop(struct checks *checks, struct target *target); /* and forgets the conclusion */
void probes_launch(struct checks *checks);
mono_ms probes_next_due(const struct checks *checks);

/* ---- verdict.c ---- */

void verdicts_review(struct checks *checks);  /* judges all that are stale, and serves a slice of them */
void verdicts_recheck(struct checks *checks); /* marks those stale that time alone may change */
void verdict_withdraw(struct checks *checks, struct target *target);

/* ---- exchange.c ---- */

void exchange_begin(struct checks *checks);
void exchange_if_due(struct checks *checks, bool at_once);
void members_expire(struct checks *checks);
void member_free(struct member *member);
