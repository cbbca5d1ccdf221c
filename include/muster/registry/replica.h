/* replica.h: the registry as peers and the disk see it: whole records with their ages, unlisted ones included.
 * Locking, errors and ownership are as in registry.h. */
#pragma once
#include "muster/base/numbers.h"
#include "muster/registry/record.h"
#include "muster/registry/registry.h"

struct replica {
    struct record record;
    struct ages ages;
};

/* ERR_NOT_FOUND if there is no record. Release `replica->record`. */
enum err registry_export(struct registry *registry, const char *app, const char *id, struct moment now,
                         struct replica *replica);

/* Before a restore: the earlier run took no heartbeat after this time. A restored lease is then cut short if a peer has
 * heard nothing since either. Without this call, it never is. */
void registry_set_previous_stop(struct registry *registry, mono_ms stopped_at);

/* Merges a copy whose ages were true at `dated`. A copy past its retention is ignored. ERR_INVALID for a stamp that no
 * clock can have made. After ERR_FULL the digests count the copy as held, so that repair does not fetch it again until
 * there is room. */
enum err registry_merge(struct registry *registry, const struct replica *replica, mono_ms dated, struct write *write,
                        struct errmsg *why);

/* Takes over a lease's age that was true at `dated`, which may list an evicted instance again.
 * ERR_NOT_FOUND if the registration is lacking, and was not refused for want of room. */
enum err registry_merge_lease(struct registry *registry, const char *app, const char *id, struct ages ages,
                              mono_ms dated, struct write *write);

/* Records fall into buckets by the top bits of their key's digest. Part of the peer protocol. */
#define REGISTRY_BUCKETS 256

/* One more, with all rules but those of groups. Only peers that know rules compare it. */
#define REGISTRY_RULE_BUCKET REGISTRY_BUCKETS
#define REGISTRY_ALL_BUCKETS (REGISTRY_BUCKETS + 1)

struct digests {
    uint64_t buckets[REGISTRY_ALL_BUCKETS]; /* the XOR of record_digest over each bucket */
    uint64_t evicted;                       /* the XOR of the key digests of evicted instances */
};

void registry_digests(struct registry *registry, struct digests *digests);

/* Adds the digests of the bucket's records that are counted as held, though there was no room for them. */
void registry_add_refused_digests(struct registry *registry, unsigned bucket, struct numbers *digests);

/* Writes go on during a visit; a record that none touches is seen exactly once. The arguments are borrowed. */
typedef void replica_visit_fn(void *ctx, const struct replica *replica);
void registry_visit_bucket(struct registry *registry, unsigned bucket, struct moment now, replica_visit_fn *visit,
                           void *ctx);

/* Leases of which a peer may know more. */
enum doubt {
    DOUBT_ENDING,  /* ended, or about to */
    DOUBT_OVERDUE, /* those too that have missed a renewal, or are restored and may be cut short */
    DOUBT_EVICTED, /* those of evicted instances too */
};

void registry_visit_doubtful(struct registry *registry, enum doubt doubt, struct moment now, replica_visit_fn *visit,
                             void *ctx);
