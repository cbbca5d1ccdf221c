/* store.h: the state directory, which keeps the registry across restarts.
 * A thread of its own does all the I/O: it follows the change log and commits in groups. A disk that fails or hangs
 * degrades the store, which then delays no write, and saves everything again once it can. Thread-safe. Only opening and
 * closing wait for the disk, and they give up on one that hangs. */
#pragma once
#include "muster/registry/registry.h"

struct store;

struct store_status {
    bool degraded;        /* changes are not being saved */
    struct errmsg reason; /* "" unless degraded */
    uint64_t commits, failures;
};

/* NULL, for a node without a state directory, gives all zeroes. */
struct store_status store_status(struct store *store);
