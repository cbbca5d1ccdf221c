/* What is fetched from a remote region, and when. */
#include "muster/cluster/region.h"

#include <stdlib.h>

#include "muster/base/log.h"
#include "muster/registry/replica.h"
#include "muster/wire/listing.h"
#include "region_copy.h"

/* A plain fetch would include the region's copy of this one, and the two would hand dead instances back and forth for
 * good. Naming a region that it does not know gets its own instances alone, from Java too. */
#define OWN_ONLY "?regions=muster-local-only"

/* A delta reaches back three minutes by default, less Java's caching. The hash cannot be relied on to show a gap,
 * since it only counts statuses. */
#define DELTA_REACH MINUTES(2)

/* For the same reason a server with a shorter reach, or one that restarted, could leave the copy wrong for good. */
#define FULL_FETCH_INTERVAL MINUTES(10)

struct region {
    struct region_options options;
    struct region_copy copy;
    bool follows;       /* the last fetch left a copy that a delta can be applied to */
    mono_ms fetched_at; /* when that began */
    mono_ms listed_at;  /* when the last full fetch did */
    struct log_limit problems;
};

struct region_fetch {
    struct region *region;
    struct moment now;
    struct cancel *cancel;
    struct errmsg *why;
    long status;
    bool mixed; /* the listing includes the region's copies of other regions */
    struct wire_listing listing;
    struct numbers listed; /* the digests of the keys in a full listing */
    struct errmsg no_room;
};

struct region *region_new(const struct region_options *options)
{
    struct region *region = calloc(1, sizeof *region);
    if (region == NULL || !region_copy_init(&region->copy, options->max_instances, options->max_bytes)) {
        free(region);
        return NULL;
    }
    region->options = *options;
    return region;
}

void region_free(struct region *region)
{
    if (region != NULL)
        registry_free(region->copy.registry);
    free(region);
}

struct registry *region_registry(const struct region *region)
{
    return region->copy.registry;
}

static enum err take_change(void *ctx, const struct served *served, struct errmsg *why)
{
    struct region_fetch *fetch = ctx;
    struct region_copy *copy = &fetch->region->copy;
    return served->action == ACTION_DELETED ? region_copy_remove(copy, served->instance->key, fetch->now.wall, why)
                                            : region_copy_put(copy, served, fetch->now.wall, why);
}

/* Cancelled and evicted instances count, for as long as they are remembered. */
static bool is_ours(const struct region_fetch *fetch, const struct key *key)
{
    struct replica replica;
    if (registry_export(fetch->region->options.local, key->app, key->id, fetch->now, &replica) != ERR_OK)
        return false;
    record_release(&replica.record);
    return true;
}

/* Reading goes on when the copy is full, since the removals at the end may make room. */
static enum err take_listed(void *ctx, const struct served *served, struct errmsg *why)
{
    struct region_fetch *fetch = ctx;
    if (fetch->mixed && is_ours(fetch, served->instance->key))
        return ERR_OK;
    numbers_add(&fetch->listed, served->instance->key->digest);
    struct served listed = *served;
    listed.action = ACTION_ADDED;
    enum err rc = take_change(fetch, &listed, why);
    if (rc == ERR_FULL)
        fetch->no_room = *why;
    return rc == ERR_FULL ? ERR_OK : rc;
}

static void note_skipped(void *ctx, const char *reason)
{
    struct region *region = ((struct region_fetch *)ctx)->region;
    log_limited(&region->problems, LOG_LEVEL_WARN, "an instance from region %s was left out: %s", region->options.name,
                reason);
}

static enum err fetch_listing(struct region_fetch *fetch, const char *path, bool delta)
{
    const struct region_options *options = &fetch->region->options;
    struct call call = {.method = "GET", .path = path, .max_reply = options->max_reply};
    struct wire_listing_reader reader = {delta ? take_change : take_listed, note_skipped, fetch, &options->limits,
                                         fetch->cancel};
    enum err rc = options->call(options->ctx, &call, fetch->cancel, fetch->why);
    fetch->status = rc == ERR_OK ? call.status : 0;
    if (rc == ERR_TOO_LARGE)
        err_write(fetch->why, "%s (muster.limits.region-reply)", fetch->why->text);
    if (rc == ERR_OK && call.status != 200)
        rc = err_set(fetch->why, ERR_IO, "GET %.*s answered %ld%s", (int)strcspn(path, "?"), path, call.status,
                     call.status == 401 ? ": the URL needs the name and password of a user who may read" : "");
    if (rc == ERR_OK)
        rc = wire_read_listing(buf_text(&call.reply), call.reply.len, &reader, &fetch->listing, fetch->why);
    call_free(&call);
    return rc;
}

/* A server refuses `regions` until it has fetched all of its own, and may be waiting for this one to answer. */
static enum err fetch_all(struct region_fetch *fetch)
{
    fetch->region->listed_at = fetch->now.mono;
    enum err rc = fetch_listing(fetch, "apps/" OWN_ONLY, false);
    if ((fetch->mixed = fetch->status == 403))
        rc = fetch_listing(fetch, "apps/", false);
    if (rc != ERR_OK)
        return rc;
    if (fetch->listed.bytes.failed)
        return err_nomem(fetch->why);
    numbers_sort(&fetch->listed);
    rc = region_copy_keep_only(&fetch->region->copy, &fetch->listed, fetch->now.wall, fetch->why);
    if (rc == ERR_OK && fetch->no_room.text[0] != '\0')
        return err_set(fetch->why, ERR_FULL, "%s", fetch->no_room.text);
    return rc;
}

static bool hash_agrees(const struct region_fetch *fetch)
{
    char hash[WIRE_HASH_SIZE];
    region_copy_hash(&fetch->region->copy, hash);
    return strcmp(hash, fetch->listing.hash) == 0;
}

/* A server that answers at all may still give the full listing, as one with deltas disabled does. */
static enum err fetch_changes(struct region_fetch *fetch)
{
    enum err rc = fetch_listing(fetch, "apps/delta" OWN_ONLY, true);
    bool answered = fetch->status != 0 || rc == ERR_TOO_LARGE;
    if (!answered || rc == ERR_CANCELLED || (rc == ERR_OK && hash_agrees(fetch)))
        return rc;
    log_debug("region %s needs a full fetch: %s", fetch->region->options.name,
              rc == ERR_OK ? "the hash differs after its delta" : fetch->why->text);
    return fetch_all(fetch);
}

static bool delta_suffices(const struct region *region, mono_ms now)
{
    return region->options.use_delta && region->follows && now - region->fetched_at < DELTA_REACH &&
           now - region->listed_at < FULL_FETCH_INTERVAL;
}

enum err region_refresh(struct region *region, struct moment now, struct cancel *cancel, struct errmsg *why)
{
    struct region_fetch fetch = {.region = region, .now = now, .cancel = cancel, .why = why};
    enum err rc = delta_suffices(region, now.mono) ? fetch_changes(&fetch) : fetch_all(&fetch);
    region->follows = rc == ERR_OK && !fetch.mixed;
    region->fetched_at = now.mono;
    region_copy_tidy(&region->copy, now.wall);
    numbers_free(&fetch.listed);
    return rc;
}
