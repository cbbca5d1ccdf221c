#include "chunk.h"

#include <stdlib.h>

static size_t chunk_size(size_t capacity)
{
    return sizeof(struct chunk) + capacity * sizeof(struct entry *);
}

struct chunk *chunk_new(size_t capacity)
{
    struct chunk *chunk = malloc(chunk_size(capacity));
    if (chunk != NULL)
        *chunk = (struct chunk){.refs = 1};
    return chunk;
}

struct chunk *chunk_ref(struct chunk *chunk)
{
    chunk->refs++;
    return chunk;
}

void chunk_drop_piece(struct chunk *chunk, unsigned form)
{
    if (chunk->pieces[form] == NULL)
        return;
    blob_unref(chunk->pieces[form]->bytes);
    free(chunk->pieces[form]);
    chunk->pieces[form] = NULL;
}

static void chunk_drop_pieces(struct chunk *chunk)
{
    for (unsigned form = 0; form < FORM_COUNT; form++)
        chunk_drop_piece(chunk, form);
}

void chunk_unref(struct chunk *chunk)
{
    if (--chunk->refs > 0)
        return;
    chunk_drop_pieces(chunk);
    for (size_t i = 0; i < chunk->count; i++)
        entry_unref(chunk->entries[i]);
    free(chunk);
}

/* Leaves the original to the renderer that has pinned it. */
static struct chunk *chunk_detach(struct chunk *pinned, size_t extra)
{
    struct chunk *copy = chunk_new(pinned->count + extra);
    if (copy == NULL)
        return NULL;
    chunk_append(copy, pinned->entries, pinned->count);
    pinned->refs--;
    return copy;
}

bool chunk_open(struct chunk **chunk, size_t extra)
{
    struct chunk *opened = *chunk;
    if (opened->refs > 1)
        opened = chunk_detach(opened, extra);
    else if (extra > 0)
        opened = realloc(*chunk, chunk_size(opened->count + extra));
    if (opened == NULL)
        return false;
    chunk_drop_pieces(opened);
    *chunk = opened;
    return true;
}

void chunk_insert(struct chunk *chunk, size_t at, struct entry *entry)
{
    memmove(&chunk->entries[at + 1], &chunk->entries[at], (chunk->count - at) * sizeof chunk->entries[0]);
    chunk->entries[at] = entry_ref(entry);
    chunk->count++;
    chunk->bytes += entry->served.instance->size;
}

void chunk_append(struct chunk *chunk, struct entry *const *entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        chunk_insert(chunk, chunk->count, entries[i]);
}

void chunk_delete(struct chunk *chunk, size_t at)
{
    struct entry *entry = chunk->entries[at];
    chunk->count--;
    chunk->bytes -= entry->served.instance->size;
    memmove(&chunk->entries[at], &chunk->entries[at + 1], (chunk->count - at) * sizeof chunk->entries[0]);
    entry_unref(entry);
}
