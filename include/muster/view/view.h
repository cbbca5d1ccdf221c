/* view.h: listings and deltas, ready to send. Follows the registry's change log into an index of its own.
 * Does no I/O; time is handed in. Thread-safe: one lock guards the index, is taken before the registry's, and is never
 * held while anything is rendered or a visitor runs. Every read first catches up, so it shows each write that has
 * returned. After ERR_NOMEM nothing is lost, and the next call carries on. Application names are in upper case.
 *
 * Memory grows linearly with the registry. Rendered text is kept only in the forms that were asked for lately, and that
 * of single applications and VIPs only up to VIEW_MAX_NAMED_BYTES. */
#pragma once
#include "muster/base/blob.h"
#include "muster/registry/registry.h"

#define VIEW_MAX_REGIONS 32
#define VIEW_MAX_VIPS 64 /* an instance is found under this many items of each of its two VIP fields */
#define VIEW_MAX_NAMED_BYTES ((size_t)32 << 20)
#define VIEW_MAX_LEASE_AGE SECONDS(180) /* of the lease times in a reply */
#define VIEW_MAINTENANCE_INTERVAL SECONDS(5)

struct view;

/* A read-only copy of another region. Of an instance that is in several places, the local one counts, then the first
 * region's. */
struct view_region {
    const char *name; /* matched without regard to ASCII case */
    struct registry *registry;
    const char *const *allowed; /* its only visible applications, ended by NULL; NULL: all of them */
};

struct view_options {
    struct registry *registry;
    uint64_t seed;           /* random, so that ETags and delta versions differ between nodes and runs */
    const char *own_id;      /* the instance id under which this node lists itself, or NULL */
    mono_ms delta_retention; /* 0: 180 s. A change stays until the first maintenance after that */
    /* The delta forgets a removal early once between 3/4 and all of this many bytes of documents were removed after it.
     * 0: 64 MiB. */
    size_t max_removed_bytes;
    const struct view_region *regions;
    size_t region_count; /* at most VIEW_MAX_REGIONS */
    bool fallback;       /* a read that names no regions sees them all */
};

/* Borrows the registries, and all that `options` points to, until view_free. NULL means out of memory. */
struct view *view_new(const struct view_options *options);
void view_free(struct view *view); /* accepts NULL; replies stay valid */

/* From now on each write brings the view up to date, as far as a bounded amount of work allows. Until then only reads
 * and maintenance do, which is the quicker way through a first copy. */
void view_subscribe(struct view *view, struct clock *clock);

/* Catches up, takes old changes out of the delta and frees unused text. Call it every VIEW_MAINTENANCE_INTERVAL. */
enum err view_maintain(struct view *view, struct moment now);

/* ---- Eureka's listings, in order of application and id ---- */

enum view_kind { VIEW_ALL, VIEW_DELTA, VIEW_APPLICATION, VIEW_VIP, VIEW_SECURE_VIP };

struct view_query {
    enum view_kind kind;
    bool xml, compact, gzip;
    const char *name;    /* the application or the VIP */
    const char *regions; /* the `regions` parameter, or NULL; only VIEW_ALL and VIEW_DELTA heed it */
};

struct view_reply {
    struct rope *body; /* the caller's reference; NULL for an application with no instances */
    char etag[48];     /* a whole header value. Weak: replies that share it differ in lease times at most */
};

/* For an event loop: never renders, and waits a millisecond at most. False means "ask view_read". */
bool view_read_quick(struct view *view, const struct view_query *query, struct moment now, struct view_reply *reply);

/* For a worker: renders what is missing, or waits for the thread that does. Fails only with ERR_NOMEM. */
enum err view_read(struct view *view, const struct view_query *query, struct moment now, struct view_reply *reply);

/* ---- Look-ups. They render nothing, but can wait while the index is rebuilt ---- */

/* The key of some listed instance with this id, a local one if there is one; the caller's reference. Or ERR_NOT_FOUND.
 */
enum err view_find_key(struct view *view, const char *id, struct moment now, struct key **key);

/* Like registry_get, from the first remote region that shows the instance, whatever `fallback` says. */
enum err view_get_remote(struct view *view, const char *app, const char *id, struct moment now, struct served *served);

struct view_counts {
    size_t by_status[STATUS_COUNT];
};

/* This and the next two cover local instances only. */
enum err view_count(struct view *view, struct moment now, struct view_counts *counts);

/* In order of name. The arguments are borrowed. Writes go on meanwhile. */
typedef void view_application_fn(void *ctx, const char *app, const struct view_counts *counts);
enum err view_visit_applications(struct view *view, struct moment now, view_application_fn *visit, void *ctx);

/* In strcmp order of application and id, from the first after (`app`, `id`), until the visitor returns false. With `id`
 * "" that is the start of `app`, and with both "" the very start. `served` is borrowed, and its `renewed_at` is as of
 * its last change. Writes go on meanwhile. */
typedef bool view_instance_fn(void *ctx, const struct served *served);
enum err view_visit_instances(struct view *view, const char *app, const char *id, struct moment now,
                              view_instance_fn *visit, void *ctx);

struct view_stats {
    uint64_t chunks_rendered;
    uint64_t rebuilds; /* times that it fell behind a change log */
    size_t bytes_cached;
    size_t delta_instances; /* local ones */
};

struct view_stats view_stats(struct view *view);
