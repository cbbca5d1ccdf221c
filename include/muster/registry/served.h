/* served.h: an instance as Eureka's protocol shows it: the document with its status and times.
 * A plain value that holds one reference to its document. */
#pragma once
#include "muster/base/clock.h"
#include "muster/registry/instance.h"
#include "muster/registry/status.h"

enum action { ACTION_ADDED, ACTION_MODIFIED, ACTION_DELETED };

struct served {
    struct instance *instance; /* with the metadata that rules set */
    enum status status;
    enum status override;      /* STATUS_UNKNOWN: none */
    enum status reported;      /* what the client itself last said; no part of Eureka's payloads */
    enum status_reason reason; /* for `status`; no part of Eureka's payloads */
    enum action action;        /* the last change */
    uint32_t registration;     /* tells this registration from the instance's others, on every node; never 0 */
    int64_t dirty;         /* lastDirtyTimestamp: the client's version of its document; DIRTY_ABSENT in input only */
    wall_ms registered_at; /* registrationTimestamp */
    wall_ms renewed_at;    /* lastRenewalTimestamp */
    wall_ms evicted_at;    /* evictionTimestamp; 0 while listed */
    wall_ms up_since;      /* serviceUpTimestamp; 0 if never UP */
    wall_ms status_since;  /* no part of Eureka's payloads */
    wall_ms updated_at;    /* lastUpdatedTimestamp */
};

/* Values lie between 0 and DIRTY_MAX. Decoders refuse any other, so the registry never counts past it. */
#define DIRTY_ABSENT (-1)
#define DIRTY_MAX (INT64_MAX - (INT64_C(1) << 40))

/* A copy with its own reference. */
static inline struct served served_copy(const struct served *served)
{
    if (served->instance != NULL)
        instance_ref(served->instance);
    return *served;
}

/* What the instance and its override have said, without rules and verdicts. Borrows the document. */
static inline struct served served_own(const struct served *served)
{
    struct served own = *served;
    own.instance = instance_own(served->instance);
    if (served->reason != STATUS_BY_OVERRIDE) {
        own.status = served->reported;
        own.reason = STATUS_BY_REPORT;
    }
    return own;
}

/* Accepts one with no instance. */
static inline void served_release(struct served *served)
{
    instance_unref(served->instance);
    served->instance = NULL;
}
