/* budget.h: the one account of the memory that is held for readers: cached listings, and replies and events not yet
 * sent. It knows no protocol.
 *
 * A charge never fails or blocks, so the total can pass the limit. The budget then trims: it has the caches drop
 * what they can, and then drops the readers that have stalled, longest first. Whoever is about to build something
 * large for a reader first waits for room, which bounds the excess. Shared blobs and ropes (blob.h) are charged once.
 *
 * Thread-safe. A NULL budget counts nothing and always has room. Only budget_trim, budget_wait and the calls that add
 * and remove a cache call back into caches or wait for them; make the others under any lock. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "muster/base/clock.h"

struct budget;

/* NULL means out of memory. */
struct budget *budget_new(size_t limit);
/* Starts a thread that trims whenever the total is over the limit. Without it, call budget_trim. */
bool budget_start(struct budget *budget);
/* After everything that is charged to it has been freed. */
void budget_free(struct budget *budget);

void budget_charge(struct budget *budget, size_t bytes);
void budget_release(struct budget *budget, size_t bytes);

/* ---- Caches ---- */

struct budget_cache {
    /* Drops one cached item, the least useful, and returns true; false if it has none to drop. It should keep an item
     * that a reader still holds, since dropping that frees nothing. Never runs on an event loop. */
    bool (*drop_one)(void *ctx);
    void *ctx;
    struct budget_cache *next; /* the budget's */
};

/* The cache that was added first is emptied first. Removing waits for a running drop_one. */
void budget_add_cache(struct budget *budget, struct budget_cache *cache);
void budget_remove_cache(struct budget *budget, struct budget_cache *cache);

/* ---- Readers ---- */

/* A reader has stalled when it needs longer than the stall time for this many bytes. It gets the longer time while
 * nobody is asking for room. */
#define BUDGET_PROGRESS_BYTES 65536
#define BUDGET_STALL_TIME SECONDS(1)
#define BUDGET_LONG_STALL_TIME SECONDS(10)

/* A client for which something is waiting to be sent. It belongs to one thread at a time. Start from {0}. */
struct budget_reader {
    /* Makes the reader's owner close it soon. False spares it: the delay was ours, and not the client's. Runs on any
     * thread under the budget's lock, so it must be quick, and must not call the budget. */
    bool (*drop)(void *ctx);
    void *ctx;

    /* The rest is the budget's. */
    bool added, dropped;
    size_t held, taken;
    mono_ms since;
    struct budget_reader *prev, *next;
};

/* `held` is the most that dropping it could free. It charges nothing. */
void budget_add_reader(struct budget *budget, struct budget_reader *reader, size_t held, mono_ms now);
/* The client has taken `bytes` more. */
void budget_note_progress(struct budget *budget, struct budget_reader *reader, size_t bytes, mono_ms now);
/* After releasing what it held, and before its `drop` becomes unsafe. Accepts a reader that is not added. */
void budget_remove_reader(struct budget *budget, struct budget_reader *reader);

/* ---- Making room ---- */

/* Whether something large may be built now. A lone reader keeps nobody waiting, however much it holds. After
 * false, keep asking: that is what has stalled readers dropped soon. */
bool budget_has_room(struct budget *budget);

/* Drops cached items, and then stalled readers, while the total is over the limit. Not on an event loop. */
void budget_trim(struct budget *budget, mono_ms now);

/* Trims, and waits a few milliseconds at most for room. Returns budget_has_room. Not on an event loop. */
bool budget_wait(struct budget *budget);

struct budget_stats {
    size_t limit, used;
    uint64_t cached_dropped, readers_dropped;
};

struct budget_stats budget_stats(const struct budget *budget);
