/* Copies of records that the limits kept out. Their digests count as held, so this node and its peers look alike and
 * repair leaves them alone. A refusal ends when there is room, when the record changes here, or after the retention
 * time without a sign of life. */
#include "table.h"

#include <stdlib.h>

#define MAX_REFUSALS 250000

struct refusal {
    uint64_t key_digest, digest;
    uint64_t mask; /* what it adds to its bucket's digest */
    struct tally wanted;
    mono_ms touched;
    UT_hash_handle hh;
};

static struct refusal *find(struct registry *registry, uint64_t key_digest)
{
    struct refusal *refusal;
    HASH_FIND(hh, registry->refusals.buckets[table_bucket_of(key_digest)], &key_digest, sizeof key_digest, refusal);
    return refusal;
}

static void account(struct registry *registry, const struct refusal *refusal, int sign)
{
    registry->digests.buckets[table_bucket_of(refusal->key_digest)] ^= refusal->mask;
    registry->refusals.count += (size_t)sign;
    registry->refusals.instances += (size_t)sign * (refusal->wanted.bytes > 0);
}

static void drop(struct registry *registry, struct refusal *refusal)
{
    account(registry, refusal, -1);
    HASH_DELETE(hh, registry->refusals.buckets[table_bucket_of(refusal->key_digest)], refusal);
    free(refusal);
}

void refusal_remove(struct registry *registry, const struct key *key)
{
    struct refusal *refusal = registry->refusals.count > 0 ? find(registry, key->digest) : NULL;
    if (refusal != NULL)
        drop(registry, refusal);
}

/* One that cannot be kept costs only another download. */
void refusal_add(struct registry *registry, const struct entry *entry, const struct record *offered,
                 struct tally wanted, mono_ms now)
{
    refusal_remove(registry, offered->key);
    struct refusal *refusal = registry->refusals.count < MAX_REFUSALS ? malloc(sizeof *refusal) : NULL;
    if (refusal == NULL)
        return;
    uint64_t digest = record_digest(offered);
    uint64_t held = entry != NULL && record_newest_time(&entry->record) != 0 ? record_digest(&entry->record) : 0;
    *refusal = (struct refusal){offered->key->digest, digest, digest ^ held, wanted, .touched = now};
    HASH_ADD(hh, registry->refusals.buckets[table_bucket_of(refusal->key_digest)], key_digest, sizeof(uint64_t),
             refusal);
    if (HASH_ADDED(hh, refusal))
        account(registry, refusal, 1);
    else
        free(refusal);
}

bool refusal_renew(struct registry *registry, const char *app, const char *id, mono_ms now)
{
    struct key *key = registry->refusals.instances > 0 ? key_new(app, id) : NULL;
    struct refusal *refusal = key != NULL ? find(registry, key->digest) : NULL;
    key_unref(key);
    if (refusal == NULL || refusal->wanted.bytes == 0)
        return false;
    refusal->touched = now;
    return true;
}

void registry_add_refused_digests(struct registry *registry, unsigned bucket, struct numbers *digests)
{
    table_lock(registry);
    for (const struct refusal *each = registry->refusals.buckets[bucket]; each != NULL; each = each->hh.next)
        numbers_add(digests, each->digest);
    table_unlock(registry);
}

/* `promised` is the room that this review has given away so far. */
static bool claim_room(const struct registry *registry, struct tally wanted, struct tally *promised)
{
    struct tally sum = {promised->count + wanted.count, promised->bytes + wanted.bytes};
    if (wanted.bytes == 0 || registry->listed.count + sum.count > registry->options.max_instances ||
        registry->listed.bytes + sum.bytes > registry->options.max_bytes)
        return false;
    *promised = sum;
    return true;
}

void refusals_review(struct registry *registry, mono_ms now)
{
    struct tally promised = {0};
    for (size_t bucket = 0, left = 1; left > 0 && bucket < REGISTRY_BUCKETS; bucket++) {
        table_lock(registry);
        for (struct refusal *each = registry->refusals.buckets[bucket], *next; each != NULL; each = next) {
            next = each->hh.next;
            if (now - each->touched > registry->options.retention || claim_room(registry, each->wanted, &promised))
                drop(registry, each);
        }
        left = registry->refusals.count;
        table_unlock(registry);
    }
}

void refusals_free(struct registry *registry)
{
    refusals_review(registry, MONO_NEVER / 2);
}
