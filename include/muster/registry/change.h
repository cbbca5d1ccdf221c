/* change.h: one item of the registry's change log. A plain value that holds references. */
#pragma once
#include "muster/base/blob.h"
#include "muster/registry/attribution.h"
#include "muster/registry/rule.h"
#include "muster/registry/served.h"

enum origin { ORIGIN_CLIENT, ORIGIN_MUSTER_PEER, ORIGIN_JAVA_PEER, ORIGIN_DISK, ORIGIN_SWEEP };

enum change_type {
    CHANGE_REGISTERED, /* it entered the listing */
    CHANGE_UPDATED,    /* it was listed and still is */
    CHANGE_CANCELLED,  /* it left the listing */
    CHANGE_EVICTED,    /* it left the listing */
    CHANGE_UNLISTED,   /* the record changed or was dropped, and no listing shows a difference */
};

/* What a change did, for people to read. */
enum change_cause {
    CAUSE_REGISTRATION,
    CAUSE_OVERRIDE,
    CAUSE_OVERRIDE_REMOVAL,
    CAUSE_EDIT,
    CAUSE_CANCELLATION,
    CAUSE_LEASE, /* it ended, or a peer showed that it had not */
    CAUSE_RETENTION,
    CAUSE_GROUP, /* its auto-scaling group was disabled or enabled */
    CAUSE_CHECK, /* its health check began to fail, or stopped */
    CAUSE_RULE,  /* another rule that matches it began or ended */
    /* Of a rule's own record, a group's too, and so always CHANGE_UNLISTED. */
    CAUSE_RULE_SET,
    CAUSE_RULE_REMOVAL,
    CAUSE_RULE_EXPIRY,
};
#define CHANGE_CAUSES (CAUSE_RULE_EXPIRY + 1)

enum change_cause cause_of_request(enum request_kind kind);

/* Who sent a change to this node. Texts are empty when unknown, and cut to fit. */
struct author {
    enum origin origin;
    char address[46];
    char user[46];
};

/* The requests behind a change, wherever they were made. A copy from a peer can bring several. */
struct authorship {
    struct stamp stamp; /* of the request or rule that `cause` names; it does not exist if there is none */
    struct attributions *attributions; /* the instance's, after the change; may be NULL */
    unsigned news;                     /* a bit for each of their items that this node had not heard of */
};

struct change {
    uint64_t sequence; /* counts from 1 in each process, with no gaps */
    wall_ms time;
    enum change_type type;
    enum change_cause cause;
    struct author author;
    struct authorship authorship;
    struct key *key;
    struct rule *rule;    /* that has changed, or that the instance has followed; else NULL */
    struct blob *finding; /* a string: what the health check found, for CAUSE_CHECK; else NULL */
    struct served served; /* after the change; as last listed if it left; no instance for CHANGE_UNLISTED */
};

/* Who asked for it and why, borrowing from the change; a verdict has only the why. False, leaving `attribution` alone,
 * if nobody is known to have. */
bool change_attribution(const struct change *change, struct attribution *attribution);

void change_release(struct change *change);
