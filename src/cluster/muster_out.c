/* Sends a batch to a Muster peer: whole records, and just the age for a renewal. */
#include "talk.h"

struct parcel {
    struct peer_draft draft;
    struct numbers renewals; /* the task behind each lease in the draft */
    mono_ms dated;
};

static void pack(const struct talk *talk, struct parcel *parcel, const struct dispatch_batch *batch, size_t *next)
{
    struct moment now = talk_now(talk);
    parcel->dated = now.mono;
    for (; *next < batch->count && peer_draft_size(&parcel->draft) < talk_message_budget(talk); ++*next) {
        const struct dispatch_task *task = &batch->tasks[*next];
        struct replica replica;
        if (talk_export(talk, task, now, &replica) != ERR_OK)
            continue;
        if (task->owed != OWED_RENEWAL) {
            peer_draft_add_record(&parcel->draft, &replica);
        } else if (replica.ages.listed) {
            peer_draft_add_lease(&parcel->draft, replica.record.key, replica.ages);
            numbers_add(&parcel->renewals, *next);
        }
        record_release(&replica.record);
    }
}

/* The peer names the leases for which it has no registration. */
static void owe_missing(struct talk *talk, const struct parcel *parcel, const struct dispatch_batch *batch,
                        const struct numbers *missing)
{
    for (size_t i = 0; i < numbers_count(missing); i++) {
        uint64_t lease = numbers_at(missing, i);
        struct replica replica;
        if (lease >= numbers_count(&parcel->renewals) ||
            talk_export(talk, &batch->tasks[numbers_at(&parcel->renewals, lease)], talk_now(talk), &replica) != ERR_OK)
            continue;
        talk_owe(talk, replica.record.key, OWED_REGISTER);
        record_release(&replica.record);
    }
}

enum err muster_send_parcel(struct talk *talk, const struct dispatch_batch *batch, size_t *next)
{
    struct parcel parcel = {0};
    struct answer answer = {0};
    pack(talk, &parcel, batch, next);
    parcel.draft.leases.failed |= parcel.renewals.bytes.failed;
    enum err rc = talk_ask(talk, PEER_PATH_CHANGES, &parcel.draft, parcel.dated, &answer);
    if (rc == ERR_OK)
        owe_missing(talk, &parcel, batch, &answer.message.indexes);
    answer_close(&answer);
    numbers_free(&parcel.renewals);
    return rc;
}
