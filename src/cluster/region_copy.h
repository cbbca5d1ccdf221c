/* region_copy.h: a registry that serves exactly what it is given, in whatever order. For one writer at a time. */
#pragma once
#include "muster/base/numbers.h"
#include "muster/registry/replica.h"
#include "muster/wire/render.h"

struct region_copy {
    struct registry *registry;
    struct stamp stamp; /* the newest */
    bool removed;       /* something was, since the last region_copy_tidy */
};

/* False means out of memory. Free the registry afterwards. */
bool region_copy_init(struct region_copy *copy, size_t max_instances, size_t max_bytes);

/* These change nothing unless a reader would see a difference. They fail with ERR_FULL or ERR_NOMEM. */
enum err region_copy_put(struct region_copy *copy, const struct served *served, wall_ms now, struct errmsg *why);
enum err region_copy_remove(struct region_copy *copy, const struct key *key, wall_ms now, struct errmsg *why);

/* Removes every instance whose key's digest is not among `kept`, which is sorted. */
enum err region_copy_keep_only(struct region_copy *copy, const struct numbers *kept, wall_ms now, struct errmsg *why);

/* Drops the records that removals leave behind. */
void region_copy_tidy(struct region_copy *copy, wall_ms now);

void region_copy_hash(const struct region_copy *copy, char hash[WIRE_HASH_SIZE]);
