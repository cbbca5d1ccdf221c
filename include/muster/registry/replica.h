/* replica.h: the registry as peers and the disk see it: whole records with their ages, unlisted ones included.
 * Locking, errors and ownership are as in registry.h. */
#pragma once
#include "muster/registry/record.h"
#include "muster/registry/registry.h"

struct replica {
    struct record record;
    struct ages ages;
};

/* ERR_NOT_FOUND if there is no record. Release `replica->record`. */
enum err registry_export(struct registry *registry, const char *app, const char *id, struct moment now,
                         struct replica *replica);

/* Merges a copy whose ages were true at `dated`. A copy past its retention is ignored. */
enum err registry_merge(struct registry *registry, const struct replica *replica, mono_ms dated, struct write *write,
                        struct errmsg *why);

/* Takes over a lease's age that was true at `dated`, which may list an evicted instance again.
 * ERR_NOT_FOUND if there is no registration to go with it. */
enum err registry_merge_lease(struct registry *registry, const char *app, const char *id, struct ages ages,
                              mono_ms dated, struct write *write);

/* Records fall into buckets by the top bits of their key's digest. Part of the peer protocol. */
#define REGISTRY_BUCKETS 256

struct digests {
    uint64_t buckets[REGISTRY_BUCKETS]; /* the XOR of record_digest over each bucket */
    uint64_t evicted;                   /* the XOR of the key digests of evicted instances */
};

void registry_digests(struct registry *registry, struct digests *digests);

/* Writes go on during a visit; a record that none touches is seen exactly once. The arguments are borrowed. */
typedef void replica_visit_fn(void *ctx, const struct replica *replica);
void registry_visit_bucket(struct registry *registry, unsigned bucket, struct moment now, replica_visit_fn *visit,
                           void *ctx);

/* Visits the records of whose lease a peer may know more: restored, or overdue for a renewal, and evicted if asked. */
void registry_visit_doubtful(struct registry *registry, bool evicted_too, struct moment now, replica_visit_fn *visit,
                             void *ctx);
