/* feed.h: waiting for an application to change, and reading its changes as events. It knows no protocol.
 * It knows which application each recent change of the local registry belongs to, so a reader of one application
 * neither wakes nor expires for the others. An event is rendered once for all readers. Thread-safe. Its lock is taken
 * before the registry's, and is never held while an event is rendered. */
#pragma once
#include "muster/base/blob.h"
#include "muster/base/watermark.h"
#include "muster/registry/registry.h"

/* The most changes that the registry's log may hold. A reader may fall this far behind. */
#define FEED_LOG_CAPACITY 16384

struct feed;

struct feed_options {
    struct registry *registry;
    struct budget *budget; /* for rendered events; may be NULL */
    /* Writes the event for any change but CHANGE_UNLISTED. Only feed_next needs it. */
    void (*render)(struct buf *out, const struct change *change, struct lease lease);
};

/* Borrows what the options point to. NULL means out of memory. */
struct feed *feed_new(const struct feed_options *options);
void feed_free(struct feed *feed); /* after all who wait on it; accepts NULL */

struct feed_reader {
    const char *app;   /* in upper case; NULL: all of them */
    uint64_t sequence; /* of the log, up to which it has had every change, such as a snapshot's */
};

/* It rises above the reader's sequence when the application has changed after that, and now and then for another. */
struct watermark *feed_watermark(struct feed *feed, const struct feed_reader *reader);

/* False if the application has not changed after the reader's sequence, which then moves to the head of the log. Rarely
 * true for another's change. */
bool feed_has_changed(struct feed *feed, struct feed_reader *reader);

/* The sequence of the last change to the application, or with NULL to any; or where the feed began, if that is later.
 * It never falls, and rarely rises for another's change. */
uint64_t feed_last_change(struct feed *feed, const char *app);

/* Moves the reader to its next event, which the caller releases; or, with `*event` NULL, to the head of the log.
 * ERR_NOT_FOUND if an event may have been lost, or the sequence lies ahead. An error skips no event. */
enum err feed_next(struct feed *feed, struct feed_reader *reader, struct blob **event);
