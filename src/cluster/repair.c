/* Compares with a Muster peer: takes the records that differ, owes it those that it lacks, and asks after leases.
 * A first copy is a repair from empty. */
#include "talk.h"

/* Bounds the pages that one bucket can take, whatever a peer answers. */
#define MAX_PAGES_PER_BUCKET 1000

uint64_t digests_fold(const struct digests *digests)
{
    uint64_t all = 0;
    for (size_t i = 0; i < REGISTRY_BUCKETS; i++)
        all ^= digests->buckets[i];
    return all;
}

struct round {
    struct talk *talk;
    struct numbers buckets; /* those that differ */
    size_t next;            /* the first of them that is not done */
    struct numbers seen;    /* records received for that one: some may have lost, and must not come again */
    unsigned pages;
    struct answer answer;
};

static enum err find_buckets(struct round *round)
{
    struct talk *talk = round->talk;
    struct answer answer = {0};
    enum err rc = talk_ask(talk, PEER_PATH_DIGESTS, NULL, 0, &answer);
    if (rc == ERR_OK && numbers_count(&answer.message.digests) != REGISTRY_BUCKETS)
        rc = err_set(&talk->why, ERR_INVALID, "its reply does not have %d digests", REGISTRY_BUCKETS);
    struct digests own;
    registry_digests(talk->registry, &own);
    for (size_t i = 0; rc == ERR_OK && i < REGISTRY_BUCKETS; i++)
        if (own.buckets[i] != numbers_at(&answer.message.digests, i))
            numbers_add(&round->buckets, i);
    answer_close(&answer);
    return round->buckets.bytes.failed ? err_nomem(&talk->why) : rc;
}

static void add_digest(void *digests, const struct replica *replica)
{
    numbers_add(digests, record_digest(&replica->record));
}

/* Names buckets, with the digest of each record that this node has in them. Returns how many buckets. */
static size_t draft_page(const struct round *round, struct peer_draft *draft)
{
    size_t end = round->next, budget = talk_message_budget(round->talk) / PEER_ID_SIZE;
    buf_add(&draft->digests.bytes, round->seen.bytes.data, round->seen.bytes.len);
    do {
        uint64_t bucket = numbers_at(&round->buckets, end++);
        numbers_add(&draft->indexes, bucket);
        registry_visit_bucket(round->talk->registry, (unsigned)bucket, talk_now(round->talk), add_digest,
                              &draft->digests);
    } while (end < numbers_count(&round->buckets) && numbers_count(&draft->digests) < budget);
    return end - round->next;
}

static void owe_if_wanted(void *ctx, const struct replica *replica)
{
    struct round *round = ctx;
    if (numbers_contain(&round->answer.message.digests, record_digest(&replica->record)))
        talk_owe(round->talk, replica->record.key, OWED_REGISTER);
}

static enum err take_record(void *ctx, const struct replica *replica, struct errmsg *why)
{
    struct round *round = ctx;
    struct write write = talk_write(round->talk, ORIGIN_MUSTER_PEER);
    numbers_add(&round->seen, record_digest(&replica->record));
    return registry_merge(round->talk->registry, replica, round->answer.asked_at, &write, why);
}

static enum err take_page(struct round *round, size_t asked)
{
    struct talk *talk = round->talk;
    struct peer_message *message = &round->answer.message;
    numbers_sort(&message->digests);
    for (size_t i = 0; i < asked && numbers_count(&message->digests) > 0; i++)
        registry_visit_bucket(talk->registry, (unsigned)numbers_at(&round->buckets, round->next + i), talk_now(talk),
                              owe_if_wanted, round);

    enum err rc = peer_message_read_records(message, take_record, round, &talk->why);
    if (rc == ERR_NOMEM || round->seen.bytes.failed)
        return err_nomem(&talk->why);
    if (rc != ERR_OK)
        log_limited(&talk->peer->cluster->item_problems, LOG_LEVEL_WARN, "a record from %s was left out: %s",
                    talk->peer->shown_url, talk->why.text);

    int64_t done = message->header.done;
    if (done < 0 || (size_t)done > asked || (done == 0 && ++round->pages > MAX_PAGES_PER_BUCKET))
        return err_set(&talk->why, ERR_INVALID, "its pages of records do not come to an end");
    if (done > 0) {
        round->next += (size_t)done;
        round->pages = 0;
        buf_clear(&round->seen.bytes);
    }
    return ERR_OK;
}

static enum err exchange_records(struct talk *talk)
{
    struct round round = {.talk = talk};
    enum err rc = find_buckets(&round);
    while (rc == ERR_OK && round.next < numbers_count(&round.buckets)) {
        struct peer_draft draft = {0};
        size_t asked = draft_page(&round, &draft);
        rc = talk_ask(talk, PEER_PATH_RECORDS, &draft, talk_now(talk).mono, &round.answer);
        if (rc == ERR_OK)
            rc = take_page(&round, asked);
        answer_close(&round.answer);
    }
    numbers_free(&round.buckets);
    numbers_free(&round.seen);
    return rc;
}

struct inquiry {
    struct talk *talk;
    struct peer_draft draft;
    size_t count;
    mono_ms dated;
    enum err rc;
};

static void send_inquiry(struct inquiry *inquiry)
{
    struct talk *talk = inquiry->talk;
    struct answer answer = {0};
    inquiry->count = 0;
    inquiry->rc = talk_ask(talk, PEER_PATH_LEASES, &inquiry->draft, inquiry->dated, &answer);
    for (size_t i = 0; inquiry->rc == ERR_OK && i < peer_message_lease_count(&answer.message); i++) {
        struct peer_lease lease = peer_message_lease(&answer.message, i);
        struct write write = talk_write(talk, ORIGIN_MUSTER_PEER);
        registry_merge_lease(talk->registry, lease.app, lease.id, lease.ages, answer.asked_at, &write);
    }
    answer_close(&answer);
}

static void inquire(void *ctx, const struct replica *replica)
{
    struct inquiry *inquiry = ctx;
    if (inquiry->rc != ERR_OK)
        return;
    peer_draft_add_lease(&inquiry->draft, replica->record.key, replica->ages);
    if (++inquiry->count == PEER_MAX_LEASES || peer_draft_size(&inquiry->draft) >= talk_message_budget(inquiry->talk))
        send_inquiry(inquiry);
}

static enum err ask_after_leases(struct talk *talk, bool evicted_too)
{
    struct moment now = talk_now(talk);
    struct inquiry inquiry = {.talk = talk, .dated = now.mono};
    registry_visit_doubtful(talk->registry, evicted_too, now, inquire, &inquiry);
    if (inquiry.count > 0)
        send_inquiry(&inquiry);
    return inquiry.rc;
}

enum err repair(struct talk *talk, const struct peer_header *hello)
{
    struct digests own;
    registry_digests(talk->registry, &own);
    enum err rc = digests_fold(&own) != hello->digest ? exchange_records(talk) : ERR_OK;
    if (rc != ERR_OK)
        return rc;
    /* While both nodes have evicted the same instances, neither has anything to say about those. */
    registry_digests(talk->registry, &own);
    return ask_after_leases(talk, own.evicted != hello->evicted);
}
