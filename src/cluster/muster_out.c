/* Sends a batch to a Muster peer: whole records, and just the age for a renewal. */
#include "job.h"

struct changes_request {
    struct peer_builder builder;
    struct numbers renewals; /* the task behind each lease in the builder */
    mono_ms dated;
};

static void pack(const struct job *job, struct changes_request *request, const struct dispatch_batch *batch,
                 size_t *next)
{
    struct moment now = job_now(job);
    request->dated = now.mono;
    for (; *next < batch->count && peer_builder_size(&request->builder) < job_message_budget(job); ++*next) {
        const struct dispatch_task *task = &batch->tasks[*next];
        struct replica replica;
        if (job_export(job, task, now, &replica) != ERR_OK)
            continue;
        if (task->flags != SEND_RENEWAL) {
            if (job->knows_rules || !key_is_named_rule(replica.record.key))
                peer_builder_add_record(&request->builder, &replica);
        } else if (replica.ages.listed) {
            peer_builder_add_lease(&request->builder, replica.record.key, replica.ages);
            numbers_add(&request->renewals, *next);
        }
        record_release(&replica.record);
    }
}

/* The peer names the leases for which it has no registration. */
static void enqueue_missing(struct job *job, const struct changes_request *request, const struct dispatch_batch *batch,
                            const struct numbers *missing)
{
    for (size_t i = 0; i < numbers_count(missing); i++) {
        uint64_t lease = numbers_at(missing, i);
        struct replica replica;
        if (lease >= numbers_count(&request->renewals) ||
            job_export(job, &batch->tasks[numbers_at(&request->renewals, lease)], job_now(job), &replica) != ERR_OK)
            continue;
        job_enqueue(job, replica.record.key, SEND_REGISTER);
        record_release(&replica.record);
    }
}

enum err muster_send_request(struct job *job, const struct dispatch_batch *batch, size_t *next)
{
    struct changes_request request = {0};
    struct answer answer = {0};
    pack(job, &request, batch, next);
    request.builder.leases.failed |= request.renewals.bytes.failed;
    enum err rc = job_ask(job, PEER_PATH_CHANGES, &request.builder, request.dated, &answer);
    if (rc == ERR_OK)
        enqueue_missing(job, &request, batch, &answer.message.indexes);
    answer_close(&answer);
    numbers_free(&request.renewals);
    return rc;
}
