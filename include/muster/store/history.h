/* history.h: who changed what, and why instances left. The newest events, compressed in memory, so that no reader
 * waits for a disk. Thread-safe. Its lock is taken before the registry's; a reader holds it to catch up, and to
 * copy one block. */
#pragma once
#include "muster/registry/registry.h"

/* Where names are so long that events average more than this, fewer are kept. */
#define HISTORY_BYTES_PER_EVENT 512

/* In the order of the state directory's columns. */
enum history_text {
    HISTORY_APP, /* none for a rule or the guard */
    HISTORY_ID,
    HISTORY_ADDRESS, /* who sent the request to this node: the author, or a peer */
    HISTORY_USER,
    HISTORY_TYPE,
    HISTORY_CAUSE,
    HISTORY_STATUS,
    HISTORY_ORIGIN,
    HISTORY_HOST, /* of the instance */
    HISTORY_IP,
    HISTORY_AUTHOR, /* who asked for the change, from where, at which node, and why */
    HISTORY_AUTHOR_ADDRESS,
    HISTORY_NODE,
    HISTORY_REASON,
    HISTORY_RULE,
    HISTORY_TEXTS
};

/* A plain value that borrows its texts, which are in the API's words. */
struct history_event {
    uint64_t number;      /* counts from 1, with no gaps */
    wall_ms time;         /* when this node learnt of it */
    wall_ms requested_at; /* when the author asked, by that node's clock; or 0 */
    wall_ms last_heartbeat;
    const char *text[HISTORY_TEXTS]; /* "" when unknown; NULL too, in one that is handed in */
};

/* As the API spells them. */
#define HISTORY_TYPE_RULE "rule"
#define HISTORY_TYPE_GUARD "guard"
#define HISTORY_CAUSE_RELEASE "release"
const char *history_type_name(enum change_type type);
const char *history_cause_name(enum change_cause cause);
const char *history_origin_name(enum origin origin);

struct history;

/* Borrows and follows the registry. An event for which there is no memory is left out. NULL means out of memory. */
struct history *history_new(struct registry *registry, size_t capacity);
void history_free(struct history *history); /* accepts NULL */

/* Adds an event that is no change to the registry. Its number is ignored. */
void history_record(struct history *history, const struct history_event *event);

/* A text that is NULL, or a time that is 0, matches any. */
struct history_query {
    const char *app, *id;
    uint64_t before;      /* only events with a lower number */
    const char *host;     /* in any letter case */
    const char *address;  /* the instance's or the author's */
    const char *user;     /* the author */
    wall_ms since, until; /* of the request, if that is known; without `until` itself */
};

/* Runs without the lock, and borrows the event. False ends the visits. */
typedef bool history_visit_fn(void *ctx, const struct history_event *event);

/* Newest first. Fails only with ERR_NOMEM. */
enum err history_search(struct history *history, struct history_query query, history_visit_fn *visit, void *ctx);

/* ---- For the store ---- */

/* The numbers that are kept, without `end`. They cover every change made before the call. */
struct history_span {
    uint64_t first, end;
};

struct history_span history_span(struct history *history);

/* Visits those events of `span` that are still kept, oldest first. Fails only with ERR_NOMEM. */
enum err history_read(struct history *history, struct history_span span, history_visit_fn *visit, void *ctx);

/* Copies an event of an earlier run, before any of this run. They come oldest first; a gap drops those before it. */
void history_restore(struct history *history, const struct history_event *event);
