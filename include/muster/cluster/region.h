/* region.h: a read-only copy of another region's registry, kept up to date as a Eureka client keeps its own.
 * Time and transport are handed in. One thread at a time refreshes a region; any may read its registry. */
#pragma once
#include "muster/registry/registry.h"
#include "muster/schedule/cancel.h"
#include "muster/transport/call.h"
#include "muster/wire/format.h"

struct region_options {
    const char *name;
    struct registry *local; /* this node's own instances */
    size_t max_instances, max_bytes;
    size_t max_reply; /* bytes, after unzipping */
    struct wire_limits limits;
    bool use_delta;
    /* Makes the call as call.h describes. */
    enum err (*call)(void *ctx, struct call *call, struct cancel *cancel, struct errmsg *why);
    void *ctx;
};

struct region;

struct region *region_new(const struct region_options *options); /* borrows; NULL means out of memory */
void region_free(struct region *region);                         /* accepts NULL */

/* Only to be read, and to set hooks on. Its instances have no leases: they stay until the region drops them. */
struct registry *region_registry(const struct region *region);

/* Fetches once. `why` is not NULL. After a failure the copy is as it was, or has some of the differences, and the next
 * fetch is a full one. */
enum err region_refresh(struct region *region, struct moment now, struct cancel *cancel, struct errmsg *why);
