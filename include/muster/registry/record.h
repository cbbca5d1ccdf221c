/* record.h: the replicated state of one instance or rule, and how two copies merge.
 * Plain values that hold references to their key and document. No I/O, no clock. */
#pragma once
#include "muster/base/clock.h"
#include "muster/registry/rule.h"
#include "muster/registry/status.h"

/* Wall time at the accepting node, raised above the record's other stamps; the node's id breaks ties.
 * All zero: the part does not exist. */
struct stamp {
    wall_ms time;
    uint64_t node;
};

struct cancellation {
    struct stamp stamp;
    int64_t dirty; /* of the registration that it ended */
};

struct registration {
    struct stamp stamp;
    struct stamp edit;         /* the last metadata change or status removal; these keep `stamp` */
    struct instance *instance; /* NULL exactly when the part does not exist */
    int64_t dirty;
    enum status reported;
    bool report_missing; /* it came through a Java peer, which showed only the override */
};

struct override {
    struct stamp stamp;
    enum status status; /* STATUS_UNKNOWN: removed */
    int64_t dirty;      /* of the registration that it was set on */
};

/* A rule expires under the stamp that it was set with, so each node can end it by itself, and all still agree. */
enum rule_state { RULE_IN_FORCE, RULE_REMOVED, RULE_EXPIRED };

struct ruling {
    struct stamp stamp;
    enum rule_state state;
    struct rule *rule; /* NULL exactly when the part does not exist; an ended one keeps its match and effect */
};

struct attributions; /* attribution.h */

struct record {
    struct key *key; /* its kind says which of the two this is */
    union {
        struct {
            struct cancellation cancellation;
            struct registration registration;
            struct override override;
        };
        struct ruling ruling;
    };
    struct attributions *attributions; /* of an instance; may be NULL. record_merge leaves them alone */
};

/* A record's lease and idle time, as they are copied. They are ages, not times, so a copy never looks newer. */
struct ages {
    mono_ms lease; /* since the last renewal */
    mono_ms idle;  /* since the last renewal or change */
    bool restored; /* `lease` counts from a restart, not from a renewal */
    bool listed;   /* the sender has not evicted it */
    bool kept;     /* there is no registration, yet `lease` holds: a concurrent one may outrank the cancellation */
};

int stamp_compare(struct stamp a, struct stamp b);
bool stamp_exists(struct stamp stamp);

/* The time of what is known only from a Java server's listing. Every real change wins over it. */
#define STAMP_TIME_LOWEST 1

/* ---- Records of any kind ---- */

/* 0 for a record that has no part yet. */
wall_ms record_newest_time(const struct record *record);

/* A stamp above all that `record` has. */
struct stamp record_next_stamp(const struct record *record, wall_ms now, uint64_t node);

/* The record with its stamps that are later than `time` moved back to just after it, in the same order. It takes no
 * reference. */
struct record record_rewind(const struct record *record, wall_ms time);

/* Merges `other`, which has the same key, into `record`, and tells whether that changed it. */
bool record_merge(struct record *record, const struct record *other);

/* Covers the key and the stamps. The same on every node and in every release. */
uint64_t record_digest(const struct record *record);

/* Borrowed; NULL unless the record is an instance's, and has a registration. */
struct instance *record_document(const struct record *record);

/* A copy with its own references. */
struct record record_copy(const struct record *record);
void record_release(struct record *record); /* accepts a zeroed one */

/* Digests, peer messages and rows give a rule's stamp and state as an override, as the first release did for groups.
 * This gives that form, and leaves an instance alone. It takes no reference. */
struct record record_to_parts(const struct record *record);

/* The other way, in place. Takes over `rule`. */
void record_from_parts(struct record *parts, struct rule *rule);

/* ---- Rules ---- */

bool ruling_in_force(const struct ruling *ruling);

/* Takes a reference of its own to the rule. */
void ruling_assign(struct ruling *ruling, struct ruling next);

/* ---- Instances ---- */

/* Takes a reference of its own to the document. */
void record_set_registration(struct record *record, struct registration registration);

/* Also discards the parts that are older than the cancellation. */
void record_cancel(struct record *record, struct cancellation cancellation);

/* STATUS_UNKNOWN: there is none. */
enum status record_override(const struct record *record);
enum status record_reported(const struct record *record);
