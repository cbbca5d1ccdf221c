#include "muster/base/blob.h"

#include <assert.h>
#include <stdlib.h>

/* Copying this much is cheaper than the two more parts that sharing it takes. */
#define COPIED_BYTES 4096

struct blob *blob_new(const void *bytes, size_t len)
{
    struct blob *blob = malloc(sizeof *blob + len);
    if (blob == NULL)
        return NULL;
    atomic_init(&blob->refs, 1);
    atomic_init(&blob->budget, NULL);
    blob->len = len;
    if (bytes != NULL)
        memcpy(blob->data, bytes, len);
    return blob;
}

struct blob *blob_from_buf(const struct buf *buf)
{
    return buf->failed ? NULL : blob_new(buf->data, buf->len);
}

struct blob *blob_ref(struct blob *blob)
{
    atomic_fetch_add(&blob->refs, 1);
    return blob;
}

void blob_unref(struct blob *blob)
{
    if (blob == NULL || atomic_fetch_sub(&blob->refs, 1) != 1)
        return;
    budget_release(blob->budget, sizeof *blob + blob->len);
    free(blob);
}

static size_t rope_size(size_t capacity)
{
    return sizeof(struct rope) + capacity * sizeof(struct blob *);
}

struct rope *rope_new(size_t capacity)
{
    struct rope *rope = malloc(rope_size(capacity));
    if (rope == NULL)
        return NULL;
    atomic_init(&rope->refs, 1);
    atomic_init(&rope->budget, NULL);
    rope->len = rope->count = 0;
    rope->capacity = capacity;
    return rope;
}

void rope_add(struct rope *rope, struct blob *part)
{
    assert(rope->count < rope->capacity);
    rope->parts[rope->count++] = blob_ref(part);
    rope->len += part->len;
}

struct rope *rope_ref(struct rope *rope)
{
    atomic_fetch_add(&rope->refs, 1);
    return rope;
}

void rope_unref(struct rope *rope)
{
    if (rope == NULL || atomic_fetch_sub(&rope->refs, 1) != 1)
        return;
    for (size_t i = 0; i < rope->count; i++)
        blob_unref(rope->parts[i]);
    budget_release(rope->budget, rope_size(rope->capacity));
    free(rope);
}

static bool rope_make_room(struct rope **rope, size_t parts)
{
    if (*rope == NULL)
        return (*rope = rope_new(parts)) != NULL;
    if ((*rope)->count + parts <= (*rope)->capacity)
        return true;
    size_t capacity = 2 * ((*rope)->count + parts);
    struct rope *grown = realloc(*rope, rope_size(capacity));
    if (grown == NULL)
        return false;
    grown->capacity = capacity;
    *rope = grown;
    return true;
}

void rope_append(struct rope **rope, struct buf *text, struct blob *part)
{
    if (part != NULL && part->len <= COPIED_BYTES) {
        buf_add(text, part->data, part->len);
        return;
    }
    struct blob *gathered = blob_from_buf(text);
    if (gathered != NULL && rope_make_room(rope, 2)) {
        buf_clear(text);
        rope_add(*rope, gathered);
        if (part != NULL)
            rope_add(*rope, part);
    } else {
        text->failed = true;
    }
    blob_unref(gathered);
}

static bool charge_once(struct budget *_Atomic *charged_to, struct budget *budget, size_t bytes)
{
    if (budget == NULL || *charged_to != NULL || atomic_exchange(charged_to, budget) != NULL)
        return false;
    budget_charge(budget, bytes);
    return true;
}

void blob_charge(struct blob *blob, struct budget *budget)
{
    charge_once(&blob->budget, budget, sizeof *blob + blob->len);
}

void rope_charge(struct rope *rope, struct budget *budget)
{
    if (charge_once(&rope->budget, budget, rope_size(rope->capacity)))
        for (size_t i = 0; i < rope->count; i++)
            blob_charge(rope->parts[i], budget);
}
