/* blob.h: immutable bytes that threads share by counting references, and ropes: lists of them that read as one body.
 * Every *_unref accepts NULL; constructors return NULL when memory runs out. */
#pragma once
#include <stdatomic.h>
#include <stddef.h>

#include "muster/base/budget.h"
#include "muster/base/buf.h"

struct blob {
    atomic_size_t refs;
    struct budget *_Atomic budget; /* NULL until it is charged */
    size_t len;
    char data[];
};

/* With `bytes` NULL the caller fills `data` before sharing the blob. */
struct blob *blob_new(const void *bytes, size_t len);
struct blob *blob_from_buf(const struct buf *buf); /* copies; NULL too if `buf` has failed */
struct blob *blob_ref(struct blob *blob);
void blob_unref(struct blob *blob);

struct rope {
    atomic_size_t refs;
    struct budget *_Atomic budget;
    size_t len; /* bytes in all parts */
    size_t count, capacity;
    struct blob *parts[];
};

struct rope *rope_new(size_t capacity);
/* Takes a reference of its own to `part`. Only before the rope is shared, and within its capacity. */
void rope_add(struct rope *rope, struct blob *part);
struct rope *rope_ref(struct rope *rope);
void rope_unref(struct rope *rope);

/* Builds a rope of one's own text and shared blobs. Adds `part` after the text that has gathered in `text`: a small
 * part is copied there; for a large one, or NULL at the end, the text moves into `*rope`, which starts as NULL and
 * grows. Lack of memory shows as text->failed. */
void rope_append(struct rope **rope, struct buf *text, struct blob *part);

/* Charge the budget until the last reference goes; a later call does nothing. A rope must be complete, and its parts
 * are charged with it. Thread-safe. */
void blob_charge(struct blob *blob, struct budget *budget);
void rope_charge(struct rope *rope, struct budget *budget);
