/* Compares with a Muster peer: takes the records that differ, queues those that it lacks, and asks about leases.
 * A first copy is a repair from empty. */
#include "job.h"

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
    struct job *job;
    struct numbers buckets; /* those that differ */
    size_t next;            /* the first of them that is not done */
    struct numbers seen;    /* digests received for that one: a record that lost the merge must not be sent again */
    unsigned pages;
    struct answer answer;
};

static enum err find_buckets(struct round *round)
{
    struct job *job = round->job;
    struct answer answer = {0};
    enum err rc = job_ask(job, PEER_PATH_DIGESTS, NULL, 0, &answer);
    if (rc == ERR_OK && numbers_count(&answer.message.digests) != REGISTRY_BUCKETS)
        rc = err_set(&job->why, ERR_INVALID, "its reply does not have %d digests", REGISTRY_BUCKETS);
    struct digests own;
    registry_digests(job->registry, &own);
    for (size_t i = 0; rc == ERR_OK && i < REGISTRY_BUCKETS; i++)
        if (own.buckets[i] != numbers_at(&answer.message.digests, i))
            numbers_add(&round->buckets, i);
    answer_close(&answer);
    return round->buckets.bytes.failed ? err_nomem(&job->why) : rc;
}

static void add_digest(void *digests, const struct replica *replica)
{
    numbers_add(digests, record_digest(&replica->record));
}

/* Names buckets, with the digest of each record that this node has in them. Returns how many buckets. */
static size_t build_page(const struct round *round, struct peer_builder *builder)
{
    size_t end = round->next, budget = job_message_budget(round->job) / PEER_ID_SIZE;
    buf_add(&builder->digests.bytes, round->seen.bytes.data, round->seen.bytes.len);
    do {
        uint64_t bucket = numbers_at(&round->buckets, end++);
        numbers_add(&builder->indexes, bucket);
        registry_visit_bucket(round->job->registry, (unsigned)bucket, job_now(round->job), add_digest,
                              &builder->digests);
        registry_add_refused_digests(round->job->registry, (unsigned)bucket, &builder->digests);
    } while (end < numbers_count(&round->buckets) && numbers_count(&builder->digests) < budget);
    return end - round->next;
}

static void enqueue_if_wanted(void *ctx, const struct replica *replica)
{
    struct round *round = ctx;
    if (numbers_contain(&round->answer.message.digests, record_digest(&replica->record)))
        job_enqueue(round->job, replica->record.key, SEND_REGISTER);
}

static enum err take_record(void *ctx, const struct replica *replica, struct errmsg *why)
{
    struct round *round = ctx;
    struct write write = job_write(round->job, ORIGIN_MUSTER_PEER);
    write.from_first_protocol = !round->job->knows_rules;
    if (cancel_requested(&round->job->peer->removal))
        return err_set(why, ERR_CANCELLED, "the peer was removed");
    numbers_add(&round->seen, record_digest(&replica->record));
    return registry_merge(round->job->registry, replica, round->answer.asked_at, &write, why);
}

static enum err take_page(struct round *round, size_t asked)
{
    struct job *job = round->job;
    struct peer_message *message = &round->answer.message;
    numbers_sort(&message->digests);
    for (size_t i = 0; i < asked && numbers_count(&message->digests) > 0; i++)
        registry_visit_bucket(job->registry, (unsigned)numbers_at(&round->buckets, round->next + i), job_now(job),
                              enqueue_if_wanted, round);

    enum err rc = peer_message_read_records(message, take_record, round, &job->why);
    if (rc == ERR_NOMEM || round->seen.bytes.failed)
        return err_nomem(&job->why);
    if (rc == ERR_TOO_LARGE || rc == ERR_CANCELLED)
        return rc;
    if (rc != ERR_OK)
        log_limited(&job->peer->cluster->item_problems, LOG_LEVEL_WARN, "a record from %s was left out: %s",
                    job->peer->shown_url, job->why.text);

    int64_t done = message->header.done;
    if (done < 0 || (size_t)done > asked || (done == 0 && ++round->pages > MAX_PAGES_PER_BUCKET))
        return err_set(&job->why, ERR_INVALID, "its pages of records do not come to an end");
    if (done > 0) {
        round->next += (size_t)done;
        round->pages = 0;
        buf_clear(&round->seen.bytes);
    }
    return ERR_OK;
}

static enum err choose_rules(struct round *round)
{
    numbers_add(&round->buckets, REGISTRY_RULE_BUCKET);
    return round->buckets.bytes.failed ? err_nomem(&round->job->why) : ERR_OK;
}

static enum err exchange_records(struct job *job, enum err (*choose_buckets)(struct round *round))
{
    struct round round = {.job = job};
    enum err rc = choose_buckets(&round);
    while (rc == ERR_OK && round.next < numbers_count(&round.buckets)) {
        struct peer_builder builder = {0};
        size_t asked = build_page(&round, &builder);
        rc = job_ask(job, PEER_PATH_RECORDS, &builder, job_now(job).mono, &round.answer);
        if (rc == ERR_OK)
            rc = take_page(&round, asked);
        answer_close(&round.answer);
    }
    numbers_free(&round.buckets);
    numbers_free(&round.seen);
    return rc;
}

enum err repair(struct job *job, const struct peer_header *hello)
{
    struct digests own;
    registry_digests(job->registry, &own);
    /* Rules come first, so that no instance is listed without them. */
    bool rules_differ = job->knows_rules && own.buckets[REGISTRY_RULE_BUCKET] != hello->rules;
    enum err rc = rules_differ ? exchange_records(job, choose_rules) : ERR_OK;
    if (rc == ERR_OK && digests_fold(&own) != hello->digest)
        rc = exchange_records(job, find_buckets);
    if (rc != ERR_OK)
        return rc;
    /* Evicted instances are asked about only if the two nodes have evicted different ones. */
    registry_digests(job->registry, &own);
    return leases_ask(job, own.evicted != hello->evicted ? DOUBT_EVICTED : DOUBT_OVERDUE);
}
