#include "muster/base/blob.h"

#include <assert.h>
#include <stdlib.h>

struct blob *blob_new(const void *bytes, size_t len)
{
    struct blob *blob = malloc(sizeof *blob + len);
    if (blob == NULL)
        return NULL;
    atomic_init(&blob->refs, 1);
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
    if (blob != NULL && atomic_fetch_sub(&blob->refs, 1) == 1)
        free(blob);
}

struct rope *rope_new(size_t capacity)
{
    struct rope *rope = malloc(sizeof *rope + capacity * sizeof rope->parts[0]);
    if (rope == NULL)
        return NULL;
    atomic_init(&rope->refs, 1);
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
    free(rope);
}
