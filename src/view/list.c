#include "list.h"

#include <stdlib.h>

/* A chunk whose documents are larger than this is halved, however few they are. */
#define CHUNK_MAX_BYTES ((size_t)256 << 10)

struct place place_of(const struct entry *entry)
{
    return (struct place){entry->key->app, entry->key->id, entry_is_removal(entry)};
}

struct place place_listed(const struct key *key)
{
    return (struct place){key->app, key->id, false};
}

static int list_compare(const struct list *list, const struct entry *entry, struct place place)
{
    struct place own = place_of(entry);
    int order = list->by_id ? strcmp(own.id, place.id) : 0;
    if (order == 0)
        order = strcmp(own.app, place.app);
    if (order == 0)
        order = own.removal - place.removal;
    return order != 0 ? order : strcmp(own.id, place.id);
}

void list_clear(struct list *list)
{
    for (size_t i = 0; i < list->chunk_count; i++)
        chunk_unref(list->chunks[i]);
    free(list->chunks);
    *list = (struct list){.chunk_limit = list->chunk_limit, .by_id = list->by_id};
}

size_t list_length(const struct list *list)
{
    size_t length = 0;
    for (int status = 0; status < STATUS_COUNT; status++)
        length += list->counts.by_status[status];
    return length;
}

/* The first chunk that ends at or after `place`, or else the last one. */
static size_t list_seek_chunk(const struct list *list, struct place place)
{
    size_t low = 0, high = list->chunk_count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct chunk *chunk = list->chunks[middle];
        if (list_compare(list, chunk->entries[chunk->count - 1], place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct position list_seek(const struct list *list, struct place place)
{
    if (list->chunk_count == 0)
        return (struct position){0};
    size_t index = list_seek_chunk(list, place);
    const struct chunk *chunk = list->chunks[index];
    size_t low = 0, high = chunk->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list_compare(list, chunk->entries[middle], place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct position){index, low};
}

struct entry *list_next(const struct list *list, struct position *position)
{
    if (position->chunk < list->chunk_count && position->offset == list->chunks[position->chunk]->count)
        *position = (struct position){position->chunk + 1, 0};
    return position->chunk < list->chunk_count ? list->chunks[position->chunk]->entries[position->offset++] : NULL;
}

static struct entry *list_match(const struct list *list, struct position position, struct place place)
{
    struct entry *entry = list_next(list, &position);
    return entry != NULL && list_compare(list, entry, place) == 0 ? entry : NULL;
}

struct entry *list_find(const struct list *list, struct place place)
{
    return list_match(list, list_seek(list, place), place);
}

/* The caller fills the new chunk at once. */
static struct chunk *list_add_chunk(struct list *list, size_t at, size_t capacity)
{
    struct chunk **chunks = realloc(list->chunks, (list->chunk_count + 1) * sizeof *chunks);
    if (chunks == NULL)
        return NULL;
    list->chunks = chunks;
    struct chunk *chunk = chunk_new(capacity);
    if (chunk == NULL)
        return NULL;
    memmove(&chunks[at + 1], &chunks[at], (list->chunk_count++ - at) * sizeof *chunks);
    chunks[at] = chunk;
    return chunk;
}

static void list_drop_chunk(struct list *list, size_t at)
{
    chunk_unref(list->chunks[at]);
    memmove(&list->chunks[at], &list->chunks[at + 1], (--list->chunk_count - at) * sizeof list->chunks[0]);
}

/* For an opened chunk. Without memory it stays large until its next change. */
static void list_split_if_large(struct list *list, size_t at)
{
    struct chunk *chunk = list->chunks[at];
    if (chunk->count <= list->chunk_limit && (chunk->bytes <= CHUNK_MAX_BYTES || chunk->count == 1))
        return;
    size_t kept = chunk->count / 2;
    struct chunk *upper = list_add_chunk(list, at + 1, chunk->count - kept);
    if (upper == NULL)
        return;
    chunk_append(upper, &chunk->entries[kept], chunk->count - kept);
    while (chunk->count > kept)
        chunk_delete(chunk, chunk->count - 1);
}

/* Joins a chunk and the next. The result is at most half full, so that it is not split again soon. */
static void list_join_if_small(struct list *list, size_t at)
{
    if (at + 1 >= list->chunk_count)
        return;
    const struct chunk *lower = list->chunks[at], *upper = list->chunks[at + 1];
    if (lower->count + upper->count > list->chunk_limit / 2 || lower->bytes + upper->bytes > CHUNK_MAX_BYTES / 2)
        return;
    if (!chunk_open(&list->chunks[at], upper->count))
        return;
    chunk_append(list->chunks[at], upper->entries, upper->count);
    list_drop_chunk(list, at + 1);
}

static void list_tidy(struct list *list, size_t shrunk)
{
    if (list->chunks[shrunk]->count == 0)
        list_drop_chunk(list, shrunk);
    else
        list_join_if_small(list, shrunk);
}

static void list_delete(struct list *list, struct position position)
{
    struct chunk *chunk = list->chunks[position.chunk];
    list->counts.by_status[chunk->entries[position.offset]->served.status]--;
    chunk_delete(chunk, position.offset);
}

bool list_put(struct list *list, struct entry *entry)
{
    struct position position = list_seek(list, place_of(entry));
    bool replaces = list_match(list, position, place_of(entry)) != NULL;
    if (list->chunk_count == 0 ? list_add_chunk(list, 0, 1) == NULL
                               : !chunk_open(&list->chunks[position.chunk], replaces ? 0 : 1))
        return false;
    if (replaces)
        list_delete(list, position);
    chunk_insert(list->chunks[position.chunk], position.offset, entry);
    list->counts.by_status[entry->served.status]++;
    list_split_if_large(list, position.chunk);
    return true;
}

bool list_remove(struct list *list, struct place place)
{
    struct position position = list_seek(list, place);
    if (list_match(list, position, place) == NULL)
        return true;
    if (!chunk_open(&list->chunks[position.chunk], 0))
        return false;
    list_delete(list, position);
    list_tidy(list, position.chunk);
    if (position.chunk > 0)
        list_join_if_small(list, position.chunk - 1);
    return true;
}

bool list_prune(struct list *list, list_doomed_fn *doomed, const void *ctx)
{
    size_t length = list_length(list);
    for (size_t at = list->chunk_count; at-- > 0;) {
        for (size_t offset = list->chunks[at]->count; offset-- > 0;) {
            if (doomed(ctx, list->chunks[at]->entries[offset]) && chunk_open(&list->chunks[at], 0))
                list_delete(list, (struct position){at, offset});
        }
        list_tidy(list, at);
    }
    return list_length(list) != length;
}
