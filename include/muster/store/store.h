/* store.h: the state directory, which keeps the registry and the history across restarts.
 * A thread of its own does all the I/O: it follows the change log and commits in groups. A disk that fails or hangs
 * degrades the store, which then delays no write, and saves everything again once it can. Thread-safe. Only opening and
 * closing wait for the disk, and they give up on one that hangs. */
#pragma once
#include "muster/store/history.h"

/* A write that has waited this long for its commit degrades the store. Eureka's clients wait 8 s for an answer. */
#define STORE_COMMIT_TIMEOUT SECONDS(3)

/* Opening gives up after this long without progress, and closing after this long in all. */
#define STORE_HANG_TIME SECONDS(10)

struct store_options {
    const char *directory;
    struct registry *registry;
    struct history *history;
    struct clock *clock;
    mono_ms retention;
    bool has_peers;
    /* Writes up to `sequence` need wait no longer: they are saved, or the store is degraded. It runs on any thread,
     * with the store's lock held. */
    void (*settled)(void *ctx, uint64_t sequence);
    void *ctx;
    /* For the simulator: the owner calls store_save_if_due, and closing saves nothing, like a crash. */
    bool without_thread;
};

struct store;

/* Restores the history and the registry, and then follows the registry. Borrows what the options point to. It fails for
 * what the operator has to mend, such as a newer format or a directory that is in use; a bad disk or a damaged file is
 * no failure. */
enum err store_open(const struct store_options *options, struct store **store, struct errmsg *why);

/* Saves what is left. False means that the disk hangs: nothing is freed, and the thread may yet use what it borrowed.
 * Accepts NULL. */
bool store_close(struct store *store);

/* Only for a store without a thread. */
void store_save_if_due(struct store *store);

/* Whether what was restored is as good as a copy from a peer. */
bool store_gave_first_copy(const struct store *store);

/* Call it once, just before the node serves listings: with a copy from a peer, or without. */
void store_notice_opening(struct store *store, bool copied);

/* Call it after history_record, so that the event is saved at once. Does not wait. Accepts NULL. */
void store_notice_event(struct store *store);

/* Whether a write should wait until it is settled. Takes no lock; false for NULL. */
bool store_delays_writes(const struct store *store);

/* A write has waited for too long: degrades the store, unless `sequence` is settled by now. Does not wait. */
void store_time_out(struct store *store, uint64_t sequence);

struct store_status {
    bool degraded;        /* changes are not being saved */
    struct errmsg reason; /* "" unless degraded */
    uint64_t commits, failures;
};

/* NULL, for a node without a state directory, gives all zeroes. */
struct store_status store_status(struct store *store);
