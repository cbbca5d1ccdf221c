/* selection.h: a part of the catalog that a reader asks for again and again, with the recent changes to that part.
 * A write does nothing for selections. An update looks only at what has changed since the last one, and leaves the
 * other chunks as they are. Its memory is charged to the catalog's budget. One thread at a time uses a selection. */
#pragma once
#include <sched.h>

#include "muster/base/watermark.h"
#include "muster/catalog/catalog.h"
#include "muster/catalog/scope.h"

/* Bit 0 stands for the local registry, and bit n for the nth remote region. */
typedef uint64_t region_set;

/* The local registry, and the regions in a list such as "east,west"; unknown names are ignored. With no list,
 * `fallback` decides. Takes no lock. */
region_set catalog_regions(const struct catalog *catalog, const char *names);

enum selector_kind { SELECT_SCOPE, SELECT_APPLICATION, SELECT_VIP, SELECT_SECURE_VIP };

struct selector {
    enum selector_kind kind;
    region_set regions;  /* an application is never merged: it is that of the first of these that has it */
    struct scope *scope; /* for SELECT_SCOPE; NULL selects everything */
    const char *name;    /* for the others; a VIP's letter case counts */
};

struct selection;

/* What a selection showed at its last update. */
struct selected {
    const struct snapshot *listed;
    /* For SELECT_SCOPE: the last change to each instance within the retention, with an application's removals after its
     * other changes. An instance that has left the scope stands here as a removal. */
    const struct snapshot *recent;
    uint64_t position;  /* both include every change up to this one */
    uint64_t forgotten; /* `recent` may lack changes up to this one */
    uint64_t expiries;  /* times that the catalog has forgotten changes */
};

/* Copies the selector. NULL means out of memory. */
struct selection *selection_new(struct catalog *catalog, const struct selector *selector);
void selection_free(struct selection *selection); /* accepts NULL */

/* Takes in every write that has returned. `selected` is valid until the next update, and only after ERR_OK.
 * With `quick` it suits an event loop: it gives ERR_TIMEOUT in place of much work, or of a long wait. */
enum err selection_update(struct selection *selection, struct moment now, bool quick, struct selected *selected);

struct catalog_wait {
    struct watermark *watermark; /* lives as long as the catalog */
    uint64_t after;
};

/* The watermark rises above `after` at the next change in the scope, and now and then for another. Call this before the
 * update which shows that nothing has changed yet. Only for a subscribed catalog. Takes no lock. */
struct catalog_wait catalog_await(struct catalog *catalog, const struct scope *scope);

/* How a quick read takes a lock: false after a millisecond. It polls, since pthread_mutex_timedlock goes by the wall
 * clock, and ThreadSanitizer does not know pthread_mutex_clocklock. */
static inline bool lock_soon(pthread_mutex_t *lock)
{
    for (int64_t deadline = 0; pthread_mutex_trylock(lock) != 0; sched_yield()) {
        if (deadline == 0)
            deadline = clock_micros() + 1000;
        else if (clock_micros() >= deadline)
            return false;
    }
    return true;
}
