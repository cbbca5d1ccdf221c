/* view.h: Eureka's listings and deltas, rendered from the catalog and ready to send.
 * Does no I/O; time is handed in. Thread-safe: its lock is taken before the catalog's, and is never held while anything
 * is rendered. Every read shows each write that has returned.
 *
 * A reply is kept for as long as it is asked for. All that is kept is charged to the budget, and is dropped when that
 * is short, least recently used first. */
#pragma once
#include "muster/base/blob.h"
#include "muster/catalog/selection.h"

#define VIEW_MAX_LEASE_AGE SECONDS(180) /* of the lease times in a reply */

struct view;

struct view_options {
    struct catalog *catalog;
    struct budget *budget; /* may be NULL */
    uint64_t seed;         /* random, so that ETags and delta versions differ between nodes and runs */
    const char *own_id;    /* the instance id under which this node lists itself, or NULL */
};

/* Borrows all that `options` points to, until view_free. NULL means out of memory. */
struct view *view_new(const struct view_options *options);
void view_free(struct view *view); /* accepts NULL; replies stay valid */

/* Maintains the catalog, and frees replies that nobody asks for. Call it every CATALOG_MAINTENANCE_INTERVAL. */
enum err view_maintain(struct view *view, struct moment now);

enum view_kind { VIEW_ALL, VIEW_DELTA, VIEW_APPLICATION, VIEW_VIP, VIEW_SECURE_VIP };

struct view_query {
    enum view_kind kind;
    bool xml, compact, gzip;
    const char *name; /* the application, in upper case, or the VIP */

    /* Only VIEW_ALL and VIEW_DELTA heed these two. */
    const char *regions; /* the `regions` parameter, or NULL */
    struct scope *scope; /* borrowed. The reply and its hash cover only this; NULL: everything */

    /* For VIEW_DELTA: the position of an earlier reply with the same regions and scope. The delta then has every change
     * after it, and about a sixteenth more at most. With 0, or one that is too old or lies ahead, it is the usual one.
     */
    uint64_t since;
};

struct view_reply {
    struct rope *body; /* the caller's reference; NULL for an application with no instances */
    char etag[48];     /* a whole header value. Weak: replies that share it differ in lease times at most */
    uint64_t position; /* the catalog's, never 0: the reply includes every change up to this one */
};

/* For an event loop: never renders, and waits for a lock only briefly. False means "ask view_read". */
bool view_read_quick(struct view *view, const struct view_query *query, struct moment now, struct view_reply *reply);

/* For a worker: renders what is missing, or waits for the thread that does. Fails only with ERR_NOMEM. */
enum err view_read(struct view *view, const struct view_query *query, struct moment now, struct view_reply *reply);

/* For an event loop that would hold a delta request. True: nothing in the query's scope and regions has changed after
 * `query->since`; park on `wait`, and then ask again. False means "answer now": something has changed, or `since` is of
 * no use, or, rarely, it would take too long to tell. */
bool view_is_unchanged(struct view *view, const struct view_query *query, struct moment now, struct catalog_wait *wait);

struct view_stats {
    uint64_t chunks_rendered;
};

struct view_stats view_stats(struct view *view);
