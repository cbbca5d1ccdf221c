/* matching.h: the names that an instance is found under, which are its application and its VIPs, and quick ways to
 * tell that none of them can match. */
#pragma once
#include "muster/catalog/selection.h"

/* Three bits chosen by the name, whatever its letter case. An item has those of all its names, and a chunk those of all
 * its items, so a search for a name passes over most chunks. */
uint64_t name_bits(const char *name);
uint64_t instance_name_bits(const struct instance *instance);

/* False if nothing with these bits is in the scope. */
bool scope_may_cover(const struct scope *scope, uint64_t bits);

/* About how many bytes scope_covers compares at most. */
size_t scope_cost(const struct scope *scope, const struct instance *instance);

/* `vips` is a VIP field, or NULL. */
bool vips_contain(const char *vips, const char *name);

/* ---- Finding a scope's changes without a search ---- */

#define NAME_BUCKETS 65536

/* By the hash of a name, the position of the last item that had it. Starts as all zero. */
struct name_positions {
    _Atomic uint64_t any[NAME_BUCKETS];
    _Atomic uint64_t as_alias[NAME_BUCKETS]; /* while its application had another name */
};

/* One thread at a time, with rising positions. The two below may run meanwhile. */
void name_positions_note(struct name_positions *positions, const struct instance *instance, uint64_t position);

/* True if each item above `after` that the scope covers is in an application that the scope spells out. */
bool scope_names_applications(const struct scope *scope, const struct name_positions *positions, uint64_t after);

/* Steps through those of such a scope's names that may have items above `after`. `*cursor` starts at 0. */
const char *scope_next_changed(const struct scope *scope, const struct name_positions *positions, uint64_t after,
                               size_t *cursor);

/* ---- Waking those who wait for a scope ---- */

/* Scopes share these, since an event loop looks at each watermark that it waits on in every turn. */
#define SCOPE_WATERMARKS 64

struct waiters {
    struct watermark watermarks[SCOPE_WATERMARKS + 1]; /* the last is for those with no scope */
    uint64_t wakings;                                  /* the value to raise them to */
    /* By the hash of an awaited name, or of the text before a glob's first wildcard: a bit for each watermark to raise.
     */
    _Atomic uint64_t buckets[NAME_BUCKETS];
    _Atomic uint64_t prefix_lengths; /* a bit for each length of such a text that was ever awaited */
};

/* `waiters` starts as all zero. */
void waiters_init(struct waiters *waiters);

/* Thread-safe. */
struct catalog_wait waiters_add(struct waiters *waiters, const struct scope *scope);

/* Wakes at least those whose scope covers the instance; with NULL, everyone. One thread at a time. */
void waiters_wake(struct waiters *waiters, const struct instance *instance);
