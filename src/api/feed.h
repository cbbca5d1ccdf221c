/* feed.h: the change log as watchers need it. It knows which application each recent change belongs to, so a watcher of
 * one application neither wakes nor expires for the others, and it renders an event once for all watchers.
 * Thread-safe. Its lock is taken before the registry's, and is never held while an event is rendered or handed out. */
#pragma once
#include "muster/base/blob.h"
#include "muster/http/wait.h"
#include "muster/registry/registry.h"

/* Of rendered events. */
#define FEED_MAX_CACHED_BYTES ((size_t)8 << 20)

struct feed;

/* Borrows the registry, whose log holds at most API_LOG_CAPACITY changes. NULL means out of memory. */
struct feed *feed_new(struct registry *registry);
void feed_free(struct feed *feed); /* after the server; accepts NULL */

struct feed_reader {
    char *app;         /* in upper case; NULL: all of them */
    uint64_t position; /* it has had every event up to this sequence */
};

/* Moves the reader to its next event, whose JSON the caller releases; or, with `*event` NULL, to the head of the log.
 * ERR_NOT_FOUND if an event may have been lost, or the position lies ahead. An error skips no event. */
enum err feed_next(struct feed *feed, struct feed_reader *reader, struct blob **event);

/* Ends when there may be an event for the reader. */
struct http_wait feed_wait(struct feed *feed, const struct feed_reader *reader, mono_ms deadline);
