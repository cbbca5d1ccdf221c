/* snapshot.h: a list as it was at one instant, and the reply made from that.
 * Only one snapshot of a list is rendered in each form at a time, which is what lets it own the chunks' pieces. */
#pragma once
#include "list.h"
#include "muster/base/random.h"
#include "muster/wire/render.h"

struct snapshot {
    /* Given by the caller. */
    unsigned form;
    enum wire_root root;
    int64_t version;           /* versions__delta */
    struct view_counts hashed; /* what apps__hashcode covers */
    const char *own_id;
    struct registry *registry; /* has the lease times */
    struct random random;
    mono_ms now;

    struct chunk **chunks;
    size_t chunk_count;

    /* Results of snapshot_render. */
    mono_ms stale_at;
    size_t chunks_rendered;
    size_t bytes_kept; /* in the reply and the chunks */
};

/* These two need the view's lock. False means out of memory. */
bool snapshot_pin(struct snapshot *snapshot, const struct list *list);
void snapshot_unpin(struct snapshot *snapshot);

/* Without the view's lock. Renders the chunks that have no fresh text. NULL means out of memory. */
struct rope *snapshot_render(struct snapshot *snapshot);
