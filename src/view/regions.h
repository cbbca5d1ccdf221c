/* regions.h: which sources a query sees, and the blends that show several as one. Callers hold the view's lock.
 *
 * A listing, its delta and their hash all come from one index, so they always agree. A query sees the regions that it
 * names; if it names none, all of them with fallback and none without. A single application is never blended: it is the
 * first source's that has it. */
#pragma once
#include "catalog.h"

/* The index that answers `query`. NULL if that is a blend which does not exist and `hurried` is set, or which there is
 * no memory for. A new blend takes the place of the least recently used. */
struct index *regions_choose(struct catalog *catalog, const struct view_query *query, mono_ms now, bool hurried);

/* Brings a change, which the source's own index already shows, into the blends. One that runs out of memory is dropped.
 */
void regions_follow(struct catalog *catalog, const struct source *source, struct entry *change);

void regions_drop_blends(struct catalog *catalog, mono_ms unused_since);
