/* history.h: who changed what, and why instances left. The newest events, in memory, so that no reader waits for a
 * disk. Thread-safe. Its lock is taken before the registry's, and is held for a slice of a search at most. */
#pragma once
#include "muster/registry/registry.h"

/* Where names are so long that events average more than this, fewer are kept. */
#define HISTORY_BYTES_PER_EVENT 512

/* Immutable; threads share it by counting references. */
struct history_event {
    uint64_t number; /* counts from 1, with no gaps */
    wall_ms time, last_heartbeat;
    const char *app, *id;
    const char *address, *user; /* "" when unknown */
    enum change_type type;      /* never CHANGE_UNLISTED */
    enum change_cause cause;
    enum status status;
    enum origin origin;
    atomic_uint refs;
    uint32_t size;
};

void history_events_release(struct history_event **events, size_t count);

/* As the API spells them. */
const char *history_type_name(enum change_type type);
const char *history_cause_name(enum change_cause cause);
const char *history_origin_name(enum origin origin);
bool history_parse_names(struct history_event *event, const char *type, const char *cause, const char *origin);

struct history;

/* Borrows and follows the registry. An event for which there is no memory is left out. NULL means out of memory. */
struct history *history_new(struct registry *registry, size_t capacity);
void history_free(struct history *history); /* accepts NULL */

struct history_query {
    const char *app, *id; /* NULL: any */
    uint64_t before;      /* only events with a lower number */
};

/* Gives up to `max` events, newest first, for the caller to release. */
size_t history_search(struct history *history, struct history_query query, struct history_event **events, size_t max);

/* ---- For the store ---- */

/* Gives up to `max` events with a number above `after`, oldest first, for the caller to release. */
size_t history_read(struct history *history, uint64_t after, struct history_event **events, size_t max);

/* The numbers that are kept, without `end`. They cover every change made before the call. */
struct history_span {
    uint64_t first, end;
};

struct history_span history_span(struct history *history);

/* Copies an event of an earlier run, before any of this run. They come oldest first; a gap drops those before it. */
void history_restore(struct history *history, const struct history_event *event);
