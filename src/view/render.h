/* render.h: makes a reply from a snapshot. Each chunk becomes a piece of text, which the next rendering takes over if
 * the chunk is still the same. A compressed piece also depends on the one instance before it. Needs no lock. */
#pragma once
#include "gzip.h"
#include "muster/base/random.h"
#include "muster/catalog/catalog.h"
#include "muster/wire/render.h"

/* A form is any sum of these. */
enum { FORM_XML = 1, FORM_COMPACT = 2, FORM_GZIP = 4 };

struct piece;

/* Start from {0}. */
struct pieces {
    struct piece *items;
    size_t count;
};

void pieces_release(struct pieces *pieces, struct budget *budget);

struct rendering {
    struct snapshot snapshot;
    unsigned form;
    enum wire_root root;
    int64_t version;             /* versions__delta */
    struct status_counts hashed; /* what apps__hashcode covers */
    const char *own_id;
    struct catalog *catalog; /* has the lease times */
    struct budget *budget;
    struct random random;
    mono_ms now;

    /* Results. */
    mono_ms stale_at; /* when the reply's lease times are too old */
    size_t chunks_rendered;
};

/* Replaces `pieces`, which are those of the last rendering in this form. They and the reply are charged to the budget.
 * NULL means out of memory. */
struct rope *render_reply(struct rendering *rendering, struct pieces *pieces);
