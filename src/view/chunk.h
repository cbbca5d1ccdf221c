/* chunk.h: a run of entries, and their rendered text.
 * The view's lock guards a chunk. A renderer pins it with a reference; while pinned its entries stay as they are, and
 * `pieces[form]` belongs to the one thread that renders that form. */
#pragma once
#include "entry.h"
#include "gzip.h"

/* A form is any sum of these. */
enum { FORM_XML = 1, FORM_COMPACT = 2, FORM_GZIP = 4, FORM_COUNT = 8 };

/* What comes before an instance in a reply, and so which punctuation it needs. */
enum seam { SEAM_START, SEAM_SAME_APPLICATION, SEAM_NEW_APPLICATION };

struct piece {
    struct blob *bytes;
    struct gzip_sum sum; /* only if compressed */
    enum seam seam;      /* before the first instance */
    mono_ms stale_at;
};

struct chunk {
    unsigned refs;
    size_t count;
    size_t bytes; /* in the entries' documents */
    struct piece *pieces[FORM_COUNT];
    struct entry *entries[];
};

/* An empty chunk. NULL means out of memory. */
struct chunk *chunk_new(size_t capacity);
struct chunk *chunk_ref(struct chunk *chunk);
void chunk_unref(struct chunk *chunk);

/* Readies `*chunk` for a change: not pinned, no text, and room for `extra` more entries. False means out of memory. */
bool chunk_open(struct chunk **chunk, size_t extra);

/* These three are for a new or opened chunk. The chunk takes its own references. */
void chunk_insert(struct chunk *chunk, size_t at, struct entry *entry);
void chunk_append(struct chunk *chunk, struct entry *const *entries, size_t count);
void chunk_delete(struct chunk *chunk, size_t at);

void chunk_drop_piece(struct chunk *chunk, unsigned form);
