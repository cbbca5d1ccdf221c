#include "restore.h"

#include <sys/param.h>

#include "muster/base/log.h"

struct saved_record {
    struct replica replica;
    wall_ms saved_at;
};

static struct moment restore_now(const struct restore *restore)
{
    return clock_read(restore->options->clock);
}

bool restore_begin(struct restore *restore, wall_ms served_at)
{
    wall_ms horizon = restore_now(restore).wall - restore->options->retention;
    bool recent = served_at > 0 && served_at >= horizon;
    restore->hold_before = !recent && restore->options->has_peers ? horizon : HOLDS_NOTHING;
    return served_at > 0 && restore->hold_before == HOLDS_NOTHING;
}

/* Heartbeats are not stored, so a listed instance gets a fresh term. Any other record has aged meanwhile.
 * `restored` keeps an evicted one hidden, even if the clock or the lease settings have changed. */
static struct ages ages_now(const struct saved_record *saved, wall_ms now)
{
    struct ages ages = saved->replica.ages;
    if (ages.listed)
        return (struct ages){.restored = true, .listed = true};
    mono_ms away = MAX(0, now - saved->saved_at);
    return (struct ages){.lease = ages.lease + away, .idle = ages.idle + away, .restored = true};
}

static enum err merge(struct restore *restore, const struct saved_record *saved)
{
    struct write write = {.now = restore_now(restore), .author.origin = ORIGIN_DISK};
    struct replica replica = {saved->replica.record, ages_now(saved, write.now.wall)};
    uint64_t head = registry_head(restore->options->registry);
    enum err rc = registry_merge(restore->options->registry, &replica, write.now.mono, &write, &restore->refusal);
    restore->refused += rc != ERR_OK;
    return rc == ERR_OK && write.sequence == head ? ERR_NOT_FOUND : rc;
}

static enum err note_expired(struct restore *restore, struct key *key)
{
    if (!buf_reserve(&restore->expired, sizeof key))
        return ERR_NOMEM;
    buf_add(&restore->expired, &(struct key *){key_ref(key)}, sizeof key);
    return ERR_OK;
}

static enum err hold(struct restore *restore, struct saved_record saved)
{
    if (!buf_reserve(&restore->held, sizeof saved))
        return ERR_NOMEM;
    saved.replica.record = record_copy(&saved.replica.record);
    buf_add(&restore->held, &saved, sizeof saved);
    return ERR_OK;
}

enum err restore_row(struct restore *restore, const struct row *row)
{
    struct saved_record saved = {.saved_at = row->saved_at};
    enum err rc = row_decode(row, &saved.replica);
    if (rc != ERR_OK)
        return rc;
    rc = saved.saved_at < restore->hold_before ? hold(restore, saved) : merge(restore, &saved);
    if (rc == ERR_NOT_FOUND)
        rc = note_expired(restore, saved.replica.record.key);
    record_release(&saved.replica.record);
    return rc == ERR_FULL ? ERR_OK : rc;
}

void restore_report(struct restore *restore)
{
    if (restore->refused > 0)
        log_warn("%zu records of the state directory were left out: %s", restore->refused, restore->refusal.text);
    restore->refused = 0;
}

static void release_held(struct restore *restore, bool merging)
{
    struct saved_record *held = (struct saved_record *)restore->held.data;
    for (size_t i = 0; i < restore->held.len / sizeof *held; i++) {
        if (merging)
            merge(restore, &held[i]);
        record_release(&held[i].replica.record);
    }
    buf_free(&restore->held);
}

void restore_finish(struct restore *restore, bool copied)
{
    if (restore->held.len > 0)
        log_info("%zu records of the state directory are older than muster.retention, and are %s",
                 restore->held.len / sizeof(struct saved_record),
                 copied ? "discarded for a peer's copy" : "used, as no peer gave a copy");
    release_held(restore, !copied);
    restore_report(restore);
}

void restore_keys_free(struct buf *keys)
{
    for (size_t i = 0; i < keys->len / sizeof(struct key *); i++)
        key_unref(((struct key **)keys->data)[i]);
    buf_free(keys);
}

void restore_free(struct restore *restore)
{
    release_held(restore, false);
    restore_keys_free(&restore->expired);
}
