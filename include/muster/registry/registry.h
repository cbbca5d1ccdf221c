/* registry.h: the instances, their leases, and how they change. rules.h has the operator's rules.
 * Does no I/O and reads no clock. Thread-safe: one internal lock guards everything, is never held for more than a slice
 * of the table, and is never held while a hook, follower or visitor runs. After an error nothing has changed, unless
 * stated. `app` is in upper case. Results that hold references belong to the caller. */
#pragma once
#include "muster/base/err.h"
#include "muster/registry/change.h"

struct registry;

/* The change log forgets its oldest changes beyond `log_capacity`, or once their documents are larger than this. */
#define REGISTRY_LOG_BYTES (64 << 20)

struct guard_options {
    bool enabled;
    size_t min_late;
    double renewal_threshold; /* eviction stops when more than 1 minus this share of the leases is late */
    mono_ms max_hold;
};

struct registry_options {
    uint64_t node_id;                /* not 0 */
    const char *node_name;           /* for people; borrowed, and may be NULL */
    _Atomic double lease_multiplier; /* see registry_set_lease_multiplier */
    mono_ms retention;
    mono_ms sweep_interval;
    struct guard_options guard;
    size_t max_instances, max_bytes; /* of what is listed; unlisted records have as much room again */
    size_t log_capacity;
    mono_ms tick_interval; /* of registry_tick; 0 if only sweeps tick */
};

struct registry *registry_new(const struct registry_options *options); /* NULL means out of memory */
void registry_free(struct registry *registry);                         /* accepts NULL */

/* A heartbeat is no change, so followers (follower.h) do not see it. This hook runs after each one from a client, and
 * after a Muster peer has told of a later one than was known. It runs in that thread, and borrows `key`. Set it, or
 * NULL, only while no other thread uses the registry. */
typedef void registry_renewal_fn(void *ctx, const struct key *key, enum origin origin);
void registry_set_renewal_hook(struct registry *registry, registry_renewal_fn *hook, void *ctx);

/* ---- Writes, by a client or a Java peer ---- */

struct write {
    struct moment now;
    struct author author;
    bool
        from_first_protocol; /* a merge from a Muster peer that knows no rules, and so may pass on a Java peer's echo */
    uint64_t sequence;       /* out: the head of the change log after this write */
    const char *reason;      /* why the author asks, or NULL */
    const struct attributions *offered; /* for registry_merge to set */
};

/* Reads `instance`, `status`, `override` and `dirty` of `given`. ERR_FULL and ERR_NOMEM fill in `why`. */
enum err registry_register(struct registry *registry, const struct served *given, struct write *write,
                           struct errmsg *why);

/* `dirty` may be DIRTY_ABSENT. ERR_NOT_FOUND must reach the caller as 404, its signal to register again; the lease may
 * have been renewed all the same. ERR_CONFLICT, for a Java peer only: renewed, but the peer's document is older. */
enum err registry_renew(struct registry *registry, const char *app, const char *id, int64_t dirty, enum origin origin,
                        struct moment now);

/* ERR_NOT_FOUND if it was not listed. The cancellation is recorded even then, since a peer may list it. */
enum err registry_cancel(struct registry *registry, const char *app, const char *id, struct write *write);

/* These four answer ERR_NOT_FOUND unless the instance is listed, and renew nothing. */

/* `status` is not STATUS_UNKNOWN. `dirty` may be DIRTY_ABSENT. A Java peer's override is recorded even for an instance
 * that is not listed, since it may have overtaken the first copy; but not for one that was cancelled. */
enum err registry_set_override(struct registry *registry, const char *app, const char *id, enum status status,
                               int64_t dirty, struct write *write);

/* For an override that a Java peer mentions in passing: sets it only if the record has never had one. */
enum err registry_adopt_override(struct registry *registry, const char *app, const char *id, enum status status,
                                 struct write *write);

/* If there was an override and `reported` is UP, DOWN or STARTING, that becomes the reported status. */
enum err registry_remove_override(struct registry *registry, const char *app, const char *id, enum status reported,
                                  struct write *write);

/* ERR_TOO_LARGE if the document would grow past `max_size` bytes. All but ERR_NOT_FOUND fill in `why`. */
enum err registry_edit_metadata(struct registry *registry, const char *app, const char *id, struct pairs changes,
                                size_t max_size, struct write *write, struct errmsg *why);

/* Sets or lifts the verdict that this registration fails its health check; it ends with the registration. The verdict
 * is no part of the record, so peers and the disk never get it. ERR_NOT_FOUND unless that registration is listed. */
enum err registry_set_verdict(struct registry *registry, const struct key *key, uint32_t registration,
                              enum verdict verdict, struct write *write);

/* ---- Reads ---- */

struct lease {
    mono_ms age, duration;
    bool late, restored;
    uint32_t sender; /* registry_address_hash of where it registered from; 0 unless that was at this node */
};

uint32_t registry_address_hash(const char *address); /* never 0 */

/* The last change to what this node serves of an instance. A rule's is when the last instance had followed it; until
 * then its time is MONO_NEVER. */
struct last_change {
    uint64_t sequence; /* 0, and the time long ago, if it was never listed here */
    mono_ms time;
    mono_ms vips_since;   /* before then it may have been listed under other VIPs; long ago if it never was */
    uint64_t digest;      /* of the record */
    bool by_rule;         /* it is a rule in force, or an instance that a rule other than a group's drains */
    struct served served; /* the caller releases it; no instance unless it is listed */
};

/* ERR_NOT_FOUND if there is no record. */
enum err registry_last_change(struct registry *registry, const char *app, const char *id, struct last_change *change);

/* The listed instance, exact. `lease` may be NULL. */
enum err registry_get(struct registry *registry, const char *app, const char *id, struct moment now,
                      struct served *served, struct lease *lease);

/* A reference of the caller's own; may be NULL. */
struct attributions *registry_attributions(struct registry *registry, const struct key *key);

/* The lease as it stood at the time of a change that is not CHANGE_UNLISTED. Takes no lock. */
struct lease registry_past_lease(const struct registry *registry, const struct change *change);

/* Brings `renewed_at` of each item up to date, for those that are still listed. For a hundred or so at a time. */
void registry_refresh_renewals(struct registry *registry, struct served *items, size_t count);

/* Visits every listed instance; the arguments are borrowed. Writes go on meanwhile: each instance that no write touches
 * is seen exactly once, and a follower's changes since before the visit make the picture exact. */
typedef void registry_visit_fn(void *ctx, const struct served *served, const struct lease *lease);
void registry_visit(struct registry *registry, struct moment now, registry_visit_fn *visit, void *ctx);

/* The sequence of the newest change; 0 before the first. Takes no lock. */
uint64_t registry_head(struct registry *registry);

/* Copies up to `max` changes that follow sequence `after`. ERR_NOT_FOUND if the log no longer reaches back so far. */
enum err registry_read_changes(struct registry *registry, uint64_t after, struct change *changes, size_t max,
                               size_t *count);

/* ---- Eviction ---- */

struct guard_state {
    bool holding;
    size_t late, leases;
    wall_ms until; /* when the hold ends at the latest; 0 unless holding */
};

/* Call it every `tick_interval`, from a thread that does nothing slow. A longer gap is a pause of the process, in which
 * no heartbeat could be taken, so it does not count against any lease. */
void registry_tick(struct registry *registry, struct moment now);

/* Judges the guard, and drops records that are past their retention or have no room. Tells whether any lease has ended
 * or is about to, unless the guard holds. One thread at a time. */
bool registry_review(struct registry *registry, struct moment now);

/* Hides the instances whose lease had ended both at the last review and at `ended_by`, unless the guard holds. */
void registry_evict(struct registry *registry, mono_ms ended_by, struct moment now);

/* Both in turn, for a registry that has no peers to ask first. */
void registry_sweep(struct registry *registry, struct moment now);

/* Applies to the leases that are running, too. It walks the whole registry, so it is not for an event loop. */
void registry_set_lease_multiplier(struct registry *registry, double multiplier, struct moment now);

/* Ends the present hold, if any. The guard can hold again once the late leases have gone or renewed. */
void registry_release_guard(struct registry *registry);

/* Two processes that use one id. */
struct id_conflict {
    struct instance *one;
    struct instance *other; /* NULL if only its heartbeats are seen */
};

/* Gives each once, for the log. Past 16 that have not been taken, more are only counted. */
bool registry_take_conflict(struct registry *registry, struct id_conflict *conflict);
void id_conflict_release(struct id_conflict *conflict);

struct registry_stats {
    size_t listed, records, bytes;
    size_t refused;               /* instances that peers or the disk have, and that the limits keep out */
    uint64_t renewals, evictions; /* renewals: by this node's own clients */
    uint64_t id_conflicts;
    struct guard_state guard; /* as of the last sweep */
};

struct registry_stats registry_stats(struct registry *registry);
