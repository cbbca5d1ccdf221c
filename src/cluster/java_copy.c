/* A first copy from a Java peer's listing. */
#include "peer.h"

#include "muster/wire/listing.h"

#define MAX_LISTING ((size_t)1 << 30)
#define LISTING_PATIENCE SECONDS(30) /* Java renders all of it before the first byte */

/* The lowest stamps let every real change win, and the lease counts as restored, since its age is unknown. */
static enum err take_instance(void *ctx, const struct served *served, struct errmsg *why)
{
    struct talk *talk = ctx;
    struct stamp lowest = {STAMP_TIME_LOWEST, talk->peer->cluster->options.node_id};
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
    struct write write = talk_write(talk, ORIGIN_JAVA_PEER);
    return registry_merge(talk->registry, &replica, write.now.mono, &write, why);
}

static void note_skipped(void *ctx, const char *reason)
{
    const struct talk *talk = ctx;
    log_limited(&talk->peer->cluster->item_problems, LOG_LEVEL_WARN, "an instance from %s was left out: %s",
                talk->peer->shown_url, reason);
}

enum err java_first_copy(struct talk *talk, size_t *instances)
{
    struct call call = {.method = "GET", .path = "apps/", .max_reply = MAX_LISTING, .patience = LISTING_PATIENCE};
    struct wire_listing_reader reader = {take_instance, note_skipped, talk, &talk->peer->cluster->options.limits};
    struct wire_listing listing = {0};
    enum err rc = talk_call(talk, &call);
    if (rc == ERR_OK && (rc = wire_read_listing(buf_text(&call.reply), call.reply.len, &reader, &listing, &talk->why)))
        err_write(&talk->why, "its listing cannot be copied: %s", talk->why.text);
    *instances = listing.instances;
    call_free(&call);
    return rc;
}
