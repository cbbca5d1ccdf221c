/* table.h: the registry's insides. Unless stated, callers hold the registry's lock. */
#pragma once
#include <sys/param.h>

#include "muster/base/hash.h"
#include "muster/registry/follower.h"
#include "muster/registry/replica.h"
#include "muster/registry/rules.h"

/* For what has never happened. Differences from it do not overflow. */
#define LONG_AGO (INT64_MIN / 2)

/* Signs that two processes use an entry's id. */
struct rivalry {
    uint32_t replaced; /* a hash of the address and ports that the present ones took the place of */
    uint32_t turned_at_s;
    uint8_t turns;
    bool heard_outdated; /* the last heartbeat was for an older document */
};

/* A rule uses only `touched`, `changed_at`, `changed_in` and `record`, and what finds it in its bucket. */
struct entry {
    struct entry *next; /* in its chain */
    uint32_t hash;      /* of its key; seeded, since users choose the keys */
    uint32_t slot;      /* in its bucket */
    bool listed;
    bool restored;         /* the lease counts from a restart or a Java listing, since its last renewal is unknown */
    bool from_disk;        /* and from this node's own restart */
    bool told_to_register; /* a heartbeat got 404 since the eviction, so the same process is coming back */
    struct status_context context;
    uint8_t action; /* an enum action */
    uint32_t sender;
    uint32_t failing; /* the registration, as in struct served, that a health check holds down; or 0 */
    struct rivalry rivalry;
    mono_ms lease_from; /* `renewed`, or later if this process was paused or had yet to hear of the lease */
    mono_ms renewed;    /* outlasts a cancellation */
    mono_ms touched;    /* renewed or changed */
    mono_ms changed_at; /* when what is served last changed; `changed_in` is that change's sequence */
    uint64_t changed_in;
    mono_ms vips_since; /* as in struct last_change */
    mono_ms interval, duration;
    wall_ms renewed_at, registered_at, updated_at, up_since;
    struct instance *overlaid; /* the document to serve, if rules set metadata; else NULL */
    struct record record;
};

/* An entry keeps its slot for life, so a walk can let go of the lock and resume by index. Free slots are NULL.
 * The chains find entries by key. uthash would take 80 bytes more for each, and rehash all buckets in one go. */
struct bucket {
    struct entry **slots, **chains; /* in one allocation */
    size_t capacity;                /* of either */
    size_t first_free;              /* no slot below it is free */
};

struct table {
    struct bucket buckets[REGISTRY_ALL_BUCKETS];
};

struct tally {
    size_t count, bytes;
};

/* Copies that did not fit. */
struct refusals {
    struct refusal *buckets[REGISTRY_ALL_BUCKETS];
    size_t count, instances; /* all, and those that would be listed */
};

struct guard {
    struct guard_state state;
    bool tripped;  /* too many leases are late */
    bool released; /* by an operator, until it is no longer tripped */
    mono_ms tripped_at;
};

#define RULE_RECORDS_MERGED_MAX ((size_t)2 * RULE_RECORDS_MAX)

/* If more rules change at once, an instance's change may name none. */
#define PASS_MAX_CAUSES 16

/* One walk in which all instances follow the rules. */
struct pass {
    bool open;
    uint64_t covers; /* the changes to rules up to this sequence */
    unsigned bucket; /* the next */
    mono_ms time;    /* of the latest step */
    size_t cause_count;
    struct rule *causes[PASS_MAX_CAUSES];
};

struct rules {
    struct entry *in_force[RULE_RECORDS_MERGED_MAX]; /* the latest first; a group's is found by its name instead */
    size_t count, records;                           /* without groups */
    size_t groups, drained, overlaid;                /* as in struct rule_stats */
    uint64_t changed_in;                             /* the sequence of the last change to any rule */
    bool incomplete;                                 /* an instance lacks its rules' metadata, for want of memory */

    pthread_mutex_t pass_lock; /* taken before all other locks */
    struct pass pass;          /* the present one, or the last */
};

struct conflicts {
    struct id_conflict untold[16];
    size_t count;
    uint64_t total;
};

struct registry {
    struct registry_options options;
    registry_renewal_fn *renewal_hook;
    void *renewal_ctx;
    _Atomic(struct follower *) followers;
    pthread_mutex_t lock;
    struct table tables[RECORD_KINDS];
    struct rules rules;
    struct digests digests;
    struct tally listed, unlisted;
    size_t attribution_bytes;
    struct change *log; /* a ring, indexed by sequence */
    _Atomic uint64_t head;
    uint64_t forgotten; /* the sequence just before the oldest change in the log */
    size_t log_bytes;   /* of the documents that the log holds */

    struct guard guard;
    mono_ms ticked_at; /* MONO_NEVER before the first tick */
    mono_ms paused;    /* since the last review */
    mono_ms reviewed_at, previous_stop;
    struct refusals refusals;
    struct conflicts conflicts;
    uint64_t renewals, evictions;
};

/* ---- table.c ---- */

void table_lock(struct registry *registry);
void table_unlock(struct registry *registry);

/* The lock for a write. The end unlocks, and wakes the followers if the log has grown. Both give the log's head. */
uint64_t table_begin_write(struct registry *registry);
uint64_t table_end_write(struct registry *registry, uint64_t began);

struct entry *table_find(struct registry *registry, const char *app, const char *id);        /* an instance */
struct entry *table_find_record(struct registry *registry, const char *app, const char *id); /* of any kind */

/* The entry for `key`, which is empty and unlisted if it is new. NULL means out of memory. Follow with table_close. */
struct entry *table_open(struct registry *registry, struct key *key);
/* Drops the entry if nothing was committed to it. Accepts NULL. */
void table_close(struct registry *registry, struct entry *entry);

void table_drop(struct registry *registry, struct entry *entry);

/* Count an entry into the tallies and digests, or out of them, around a change to its record or listing. */
void table_count(struct registry *registry, const struct entry *entry);
void table_discount(struct registry *registry, const struct entry *entry);

/* ERR_FULL if `entry` may not become `next`. */
enum err table_check_room(const struct registry *registry, const struct entry *entry, const struct record *next,
                          bool listed, struct errmsg *why);
bool table_unlisted_overflow(const struct registry *registry, struct tally unlisted);
size_t table_bytes_of(const struct record *record);
unsigned table_bucket_of(uint64_t key_digest);

/* Takes the lock itself, for at most WALK_SLICE entries at a time. `step` runs under it and may drop its entry;
 * `between`, if set, runs after each slice without it. */
#define WALK_SLICE 128
struct walk {
    void (*step)(struct walk *walk, struct entry *entry);
    void (*between)(struct walk *walk);
    struct registry *registry;
    struct moment now;
};

void table_walk_bucket(struct walk *walk, enum record_kind kind, unsigned bucket);
void table_walk(struct walk *walk, enum record_kind kind);

/* ---- log.c ---- */

/* Takes over the references of `change`. */
void change_log_append(struct registry *registry, struct change change);
void followers_wake(struct registry *registry); /* without the lock */

/* ---- commit.c ---- */

/* Makes `next` the entry's record and logs the change. The caller keeps its own references. */
void entry_commit(struct registry *registry, struct entry *entry, const struct record *next, bool listed,
                  const struct write *write);

/* Logs that the entry's retention has ended, and drops it. */
void entry_forget(struct registry *registry, struct entry *entry, const struct write *write);

/* Borrows the entry's document. */
struct served entry_served(const struct entry *entry);

/* What the rules in force do to one instance. */
struct effect {
    bool group_disabled, drained;
    struct instance *overlaid; /* as in struct entry */
};

/* Gives a listed entry this effect, and logs the change. The caller keeps its own references. `rule` may be NULL. */
void entry_follow(struct registry *registry, struct entry *entry, struct effect effect, enum change_cause cause,
                  struct rule *rule, const struct write *write);

/* ---- rules.c ---- */

static inline const struct bucket *rules_bucket(const struct registry *registry)
{
    return &registry->tables[RECORD_RULE].buckets[REGISTRY_RULE_BUCKET];
}

enum err rules_merge(struct registry *registry, struct entry *entry, const struct record *other, mono_ms touched,
                     const struct write *write, struct errmsg *why);
void rules_expire(struct registry *registry, struct moment now);

/* ---- effect.c ---- */

void pass_release(struct pass *pass); /* needs no lock */

/* The caller releases `overlaid`. */
struct effect effect_on(struct registry *registry, struct instance *instance);

/* In force or ended; NULL if the instance's group has none. */
const struct ruling *ruling_of_group(struct registry *registry, const struct instance *instance);

/* The instance's group, or the latest rule that drains it, by `reason`. May be NULL. */
const struct ruling *ruling_that_drains(struct registry *registry, const struct instance *instance,
                                        enum status_reason reason);

/* ---- copied.c ---- */

/* A Java server that has copied our listing takes what rules did for the instance's own word, and may send it back.
 * This takes that out of `given`, which owns its document. Ended rules count too. Fails only with ERR_NOMEM. */
enum err effect_strip(struct registry *registry, const struct registration *held, struct registration *given);

/* ---- authorship.c ---- */

/* What is no longer to be seen in an entry once it has changed. */
struct transition {
    enum change_cause cause;
    const struct rule *rule;       /* that it has followed, or NULL */
    struct status_decision before; /* STATUS_UNKNOWN if it had no registration */
    bool begins_anew;              /* it had left, so its time in a status starts again */
    bool new_override;
};

/* Call it after the change. The result holds a reference. Without memory, the author stays unknown. */
struct authorship entry_attribute(struct registry *registry, struct entry *entry, const struct transition *transition,
                                  const struct write *write);

/* For a copy that changes nothing, yet may tell of requests that have lost to others. */
void entry_hear_of_requests(struct registry *registry, struct entry *entry, const struct write *write);

/* ---- conflict.c ---- */

/* Both are for a listed entry. */
void conflict_note_replacement(struct registry *registry, struct entry *entry, struct instance *next, mono_ms now);
void conflict_note_heartbeat(struct registry *registry, struct entry *entry, int64_t dirty, mono_ms now);

/* ---- refusal.c ---- */

/* Counts `offered` in the digests in place of the entry's record. `wanted` is the room that it needs in the listing. */
void refusal_add(struct registry *registry, const struct entry *entry, const struct record *offered,
                 struct tally wanted, mono_ms now);
void refusal_remove(struct registry *registry, const struct key *key);
/* False if the instance has no refusal. */
bool refusal_renew(struct registry *registry, const char *app, const char *id, mono_ms now);
void refusals_review(struct registry *registry, mono_ms now); /* takes the lock itself */
void refusals_free(struct registry *registry);

/* ---- lease.c ---- */

mono_ms lease_duration(const struct registry_options *options, const struct instance *instance);

/* How long a Java server would keep the lease of `instance`, which may be NULL. */
mono_ms lease_java_duration(const struct instance *instance);

mono_ms lease_retention(const struct registry_options *options, const struct record *record);

void lease_renew(struct entry *entry, struct moment now);

/* Takes over `ages`, true at `dated`, where they know more than the entry does. */
void lease_merge(const struct registry *registry, struct entry *entry, struct ages ages, mono_ms dated,
                 struct moment now);
/* Makes a lease that has ended end now, so that peers are asked about it before it is evicted. */
void lease_hold(struct entry *entry, mono_ms now);
bool lease_is_doubtful(const struct registry *registry, const struct entry *entry, enum doubt doubt, mono_ms now);

struct lease lease_describe(const struct entry *entry, mono_ms now);
bool lease_is_late(const struct entry *entry, mono_ms now);
bool lease_has_ended(const struct entry *entry, mono_ms now);
