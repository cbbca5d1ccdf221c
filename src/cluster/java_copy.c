/* A first copy from a Java peer's delta and listing. */
#include "job.h"

#include <stdio.h>

#include "muster/base/numbers.h"
#include "muster/wire/listing.h"

#define MAX_LISTING ((size_t)1 << 30)
#define LISTING_TIMEOUT SECONDS(30) /* Java renders all of it before the first byte */

#define FRESH_DELTA_PATH "apps/delta?regions=muster-"

struct copy {
    struct job *job;
    struct numbers changed; /* key digests of the instances that the delta named */
    size_t instances;
};

static void note_skipped(void *ctx, const char *reason)
{
    const struct job *job = ((const struct copy *)ctx)->job;
    log_limited(&job->peer->cluster->item_problems, LOG_LEVEL_WARN, "an instance from %s was left out: %s",
                job->peer->shown_url, reason);
}

/* A listing has no stamps, so the record gets the lowest and loses to any real change. Its lease counts as restored,
 * since the age is unknown. */
static enum err take_instance(struct copy *copy, const struct served *served, struct errmsg *why)
{
    struct job *job = copy->job;
    struct stamp lowest = {STAMP_TIME_LOWEST, job->peer->cluster->options.node_id};
    int64_t dirty = served->dirty != DIRTY_ABSENT ? served->dirty : 0;
    bool report_missing = served->status == STATUS_UNKNOWN || served->status == served->override;
    struct replica replica = {
        .record.key = served->instance->key,
        .record.registration = {.stamp = lowest,
                                .instance = served->instance,
                                .dirty = dirty,
                                .reported = report_missing ? STATUS_UNKNOWN : served->status,
                                .report_missing = report_missing},
        .ages = {.restored = true, .listed = true},
    };
    /* Where Java serves another status than the override, the registration is the newer of the two. */
    if (served->override != STATUS_UNKNOWN)
        replica.record.override =
            (struct override){lowest, served->override, report_missing || dirty == 0 ? dirty : dirty - 1};
    struct write write = job_write(job, ORIGIN_JAVA_PEER);
    copy->instances++;
    enum err rc = registry_merge(job->registry, &replica, write.now.mono, &write, why);
    /* Fetching the listing again would make no room. */
    if (rc == ERR_FULL)
        note_skipped(copy, why->text);
    return rc == ERR_FULL ? ERR_OK : rc;
}

static enum err take_changed(void *ctx, const struct served *served, struct errmsg *why)
{
    struct copy *copy = ctx;
    numbers_add(&copy->changed, served->instance->key->digest);
    if (copy->changed.bytes.failed)
        return err_nomem(why);
    return served->action == ACTION_DELETED ? ERR_OK : take_instance(copy, served, why);
}

static enum err take_unchanged(void *ctx, const struct served *served, struct errmsg *why)
{
    struct copy *copy = ctx;
    return numbers_contain(&copy->changed, served->instance->key->digest) ? ERR_OK : take_instance(copy, served, why);
}

static enum err fetch(struct copy *copy, const char *path, struct wire_listing_reader reader, long *status)
{
    struct job *job = copy->job;
    struct call call = {.method = "GET", .path = path, .max_reply = MAX_LISTING, .read_timeout = LISTING_TIMEOUT};
    struct wire_listing listing;
    reader.skipped = note_skipped;
    reader.context = copy;
    reader.cancel = &job->peer->removal;
    reader.limits = &job->peer->cluster->options.limits;
    enum err rc = job_call(job, &call);
    if (rc == ERR_OK && (rc = wire_read_listing(buf_text(&call.reply), call.reply.len, &reader, &listing, &job->why)))
        err_write(&job->why, "its listing cannot be copied: %s", job->why.text);
    *status = call.status;
    call_free(&call);
    return rc;
}

/* Java's listing may be 30 s old, and an override removed in that time would stay here for good. So the delta is read
 * first, under a made-up region name that bypasses Java's cache. Java keeps the answer for each such name for ever, so
 * there is one name for this whole run, and it is not used for the large listing. */
static enum err copy_changes(struct copy *copy)
{
    char id[PEER_ID_SIZE], path[sizeof FRESH_DELTA_PATH + PEER_ID_SIZE];
    peer_format_id(id, copy->job->peer->cluster->options.node_id);
    snprintf(path, sizeof path, FRESH_DELTA_PATH "%s", id);
    long status;
    enum err rc = fetch(copy, path, (struct wire_listing_reader){.instance = take_changed}, &status);
    numbers_sort(&copy->changed);
    return status / 100 == 4 ? ERR_OK : rc; /* deltas can be switched off */
}

enum err java_first_copy(struct job *job, size_t *instances)
{
    struct copy copy = {.job = job};
    long status;
    enum err rc = copy_changes(&copy);
    if (rc == ERR_OK)
        rc = fetch(&copy, "apps/", (struct wire_listing_reader){.instance = take_unchanged}, &status);
    *instances = copy.instances;
    numbers_free(&copy.changed);
    return rc;
}
