/* catalog.h: an index for each registry, kept level with its change log, and the blends of those indexes.
 * Callers hold the view's lock. */
#pragma once
#include "index.h"
#include "muster/registry/follower.h"

#define MAX_BLENDS 8

/* The local registry, or a remote region's. */
struct source {
    struct view_region region; /* the local one has no name */
    struct index index;
    struct follower follower;
    struct catalog *catalog;
    unsigned round;        /* counts attempts to rebuild */
    struct entry *pending; /* a change that ran out of memory halfway */
};

/* Bit n stands for source n. */
typedef uint64_t source_set;
#define LOCAL_ONLY ((source_set)1)

/* The index over several sources, made when it is first asked for. */
struct blend {
    source_set sources; /* 0: not in use */
    mono_ms used_at;
    struct index index;
};

struct catalog {
    struct cache cache;
    struct source *sources; /* the local one first; the earlier one wins an instance that two of them have */
    size_t source_count;
    struct blend blends[MAX_BLENDS];
    bool fallback;
    mono_ms retention;
    size_t max_removed_bytes;
    uint64_t removed_bytes, forgotten_bytes; /* ever; see `removal_mark` */
    uint64_t rebuilds;
    struct moment now; /* of the catching up that is under way */
};

bool catalog_init(struct catalog *catalog, const struct view_options *options); /* false means out of memory */
void catalog_release(struct catalog *catalog);

/* Takes in every change made before the call. The indexes are fit to read only after ERR_OK.
 * If `hurried` it does little work, and answers ERR_TIMEOUT if that was not enough. */
enum err catalog_follow(struct catalog *catalog, struct moment now, bool hurried);

/* Takes old changes out of the deltas. */
void catalog_expire(struct catalog *catalog, mono_ms now);

bool source_allows(const struct source *source, const char *app);
