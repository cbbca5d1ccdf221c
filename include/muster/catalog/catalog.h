/* catalog.h: the listed instances of this node and of its remote regions, in order, for every protocol to read.
 * To serve an application, take catalog_snapshot; to learn when that is outdated, give its sequence to feed.h.
 *
 * It follows the registries' change logs, does no I/O, and is handed the time. Every read first catches up, so it shows
 * each write that has returned. After ERR_NOMEM nothing is lost, and the next call carries on. Application names are in
 * upper case. It holds about 200 bytes for each instance, whatever the document says.
 *
 * Thread-safe. Its lock is taken before the registry's, and is never held while a visitor runs. The reads here can wait
 * while it starts again after falling behind a log, so an event loop uses selection.h. */
#pragma once
#include "muster/catalog/snapshot.h"
#include "muster/registry/registry.h"

#define CATALOG_MAX_REGIONS 32
#define CATALOG_MAX_VIPS 64 /* an instance is found under this many names of each of its two VIP fields */
#define CATALOG_MAINTENANCE_INTERVAL SECONDS(5)

struct catalog;

/* A read-only copy of another region. Of an instance that is in several places, the local one counts, then the first
 * region's. */
struct catalog_region {
    const char *name; /* matched without regard to ASCII case */
    struct registry *registry;
    const char *const *allowed; /* its only visible applications, ended by NULL; NULL: all of them */
};

struct catalog_options {
    struct registry *registry;
    struct budget *budget; /* for selections, and for outdated documents that only readers still hold; may be NULL */
    mono_ms retention;     /* of recent changes; 0: 180 s. A change stays until the first maintenance after that */
    /* A removal is forgotten early once between 3/4 and all of this many bytes of documents were removed after it.
     * 0: 64 MiB. */
    size_t max_removed_bytes;
    const struct catalog_region *regions;
    size_t region_count; /* at most CATALOG_MAX_REGIONS */
    bool fallback;       /* a read that names no regions sees them all */
};

/* Borrows all that `options` points to, until catalog_free. NULL means out of memory. */
struct catalog *catalog_new(const struct catalog_options *options);
void catalog_free(struct catalog *catalog); /* after its selections; accepts NULL; snapshots stay valid */

/* From now on each write brings the catalog up to date, as far as a bounded amount of work allows. Until then only
 * reads and maintenance do, which is the quicker way through a first copy. */
void catalog_subscribe(struct catalog *catalog, struct clock *clock);

/* Catches up, and forgets old changes. Call it every CATALOG_MAINTENANCE_INTERVAL. */
enum err catalog_maintain(struct catalog *catalog, struct moment now);

/* ---- Local instances. These fail only with ERR_NOMEM ---- */

/* Of one application, or with `app` NULL of all. The caller releases it. An unknown application gives an empty one. */
enum err catalog_snapshot(struct catalog *catalog, const char *app, struct moment now, struct snapshot *snapshot);

enum err catalog_count(struct catalog *catalog, struct moment now, struct status_counts *counts);

/* In order of name. The arguments are borrowed. */
typedef void catalog_application_fn(void *ctx, const char *app, const struct status_counts *counts);
enum err catalog_visit_applications(struct catalog *catalog, struct moment now, catalog_application_fn *visit,
                                    void *ctx);

/* In order, from the first after (`app`, `id`), until the visitor returns false. With `id` "" that is the start of
 * `app`, and with both "" the very start. `served` is borrowed. */
typedef bool catalog_instance_fn(void *ctx, const struct served *served);
enum err catalog_visit_instances(struct catalog *catalog, const char *app, const char *id, struct moment now,
                                 catalog_instance_fn *visit, void *ctx);

/* ---- Instances of any region ---- */

/* The key of some listed instance with this id, a local one if there is one; the caller's reference. Or ERR_NOT_FOUND.
 */
enum err catalog_find_key(struct catalog *catalog, const char *id, struct moment now, struct key **key);

/* Like registry_get, from the first remote region that shows the instance, whatever `fallback` says. */
enum err catalog_get_remote(struct catalog *catalog, const char *app, const char *id, struct moment now,
                            struct served *served);

/* Brings `renewed_at` up to date for those items that are local, as registry_refresh_renewals does. */
void catalog_refresh_renewals(struct catalog *catalog, struct served *items, size_t count);

/* A position that includes every write that has returned. It is never 0, and means nothing to another catalog. */
enum err catalog_position(struct catalog *catalog, struct moment now, uint64_t *position);

/* Times that it fell behind a change log. */
uint64_t catalog_resyncs(struct catalog *catalog);
