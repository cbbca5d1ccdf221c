/* Items, the chunks that hold them, and the snapshots and lists that are made of chunks. */
#include "list.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "matching.h"
#include "muster/base/random.h"

/* A chunk whose documents are larger than this is halved, however few they are. */
#define CHUNK_MAX_BYTES ((size_t)256 << 10)

/* In snapshot_copy_after, one key in CUT_ONE_IN ends its chunk, unless that would have fewer than CUT_MIN_ITEMS.
 * A compressed chunk has about 100 bytes of overhead, so smaller ones make deltas larger. */
#define CUT_MIN_ITEMS 64
#define CUT_ONE_IN 32

/* ---- Items ---- */

struct catalog_item *item_new(const struct served *served, uint64_t position, mono_ms changed_at)
{
    struct catalog_item *item = malloc(sizeof *item);
    if (item == NULL)
        return NULL;
    *item = (struct catalog_item){
        .key = served->instance->key,
        .served = served_copy(served),
        .position = position,
        .refs = 1,
        .name_bits = instance_name_bits(served->instance),
        .changed_at = changed_at,
    };
    return item;
}

static size_t item_size(const struct catalog_item *item)
{
    return sizeof *item + item->served.instance->size;
}

struct catalog_item *item_ref(struct catalog_item *item)
{
    item->refs++;
    return item;
}

void item_unref(struct catalog_item *item)
{
    if (item == NULL || --item->refs > 0)
        return;
    budget_release(item->charged_to, item_size(item));
    served_release(&item->served);
    free(item);
}

/* A fingerprint is the sum of these. */
static uint64_t item_fingerprint(const struct catalog_item *item)
{
    return random_next(&(struct random){item->position});
}

/* ---- Chunks ---- */

static size_t chunk_size(size_t capacity)
{
    return sizeof(struct catalog_chunk) + capacity * sizeof(struct catalog_item *);
}

static struct catalog_chunk *chunk_new(size_t capacity)
{
    struct catalog_chunk *chunk = malloc(chunk_size(capacity));
    if (chunk != NULL)
        *chunk = (struct catalog_chunk){.refs = 1};
    return chunk;
}

static void chunk_unref(struct catalog_chunk *chunk)
{
    if (--chunk->refs > 0)
        return;
    for (size_t i = 0; i < chunk->count; i++)
        item_unref(chunk->items[i]);
    free(chunk);
}

static void chunk_insert(struct catalog_chunk *chunk, size_t at, struct catalog_item *item)
{
    memmove(&chunk->items[at + 1], &chunk->items[at], (chunk->count++ - at) * sizeof chunk->items[0]);
    chunk->items[at] = item_ref(item);
    chunk->bytes += item->served.instance->size;
    chunk->fingerprint += item_fingerprint(item);
    chunk->newest = MAX(chunk->newest, item->position);
    chunk->name_bits |= item->name_bits;
}

static void chunk_append(struct catalog_chunk *chunk, struct catalog_item *const *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        chunk_insert(chunk, chunk->count, items[i]);
}

static void chunk_delete(struct catalog_chunk *chunk, size_t at)
{
    struct catalog_item *item = chunk->items[at];
    memmove(&chunk->items[at], &chunk->items[at + 1], (--chunk->count - at) * sizeof chunk->items[0]);
    chunk->bytes -= item->served.instance->size;
    chunk->fingerprint -= item_fingerprint(item);
    item_unref(item);
}

/* Readies `*chunk` for a change: it is not shared, and has room for `extra` more items. */
static bool chunk_open(struct catalog_chunk **chunk, size_t extra)
{
    struct catalog_chunk *opened = *chunk;
    if (opened->refs > 1 && (opened = chunk_new(opened->count + extra)) != NULL) {
        chunk_append(opened, (*chunk)->items, (*chunk)->count);
        chunk_unref(*chunk);
    } else if (opened != NULL && extra > 0) {
        opened = realloc(opened, chunk_size(opened->count + extra));
    }
    if (opened != NULL)
        *chunk = opened;
    return opened != NULL;
}

/* ---- Snapshots ---- */

/* The caller fills the new chunk at once. */
static struct catalog_chunk *add_chunk(struct snapshot *snapshot, size_t at, size_t capacity)
{
    struct catalog_chunk **chunks = realloc(snapshot->chunks, (snapshot->chunk_count + 1) * sizeof *chunks);
    if (chunks == NULL)
        return NULL;
    snapshot->chunks = chunks;
    struct catalog_chunk *chunk = chunk_new(capacity);
    if (chunk == NULL)
        return NULL;
    memmove(&chunks[at + 1], &chunks[at], (snapshot->chunk_count++ - at) * sizeof *chunks);
    return chunks[at] = chunk;
}

static void drop_chunk(struct snapshot *snapshot, size_t at)
{
    struct catalog_chunk **chunks = snapshot->chunks;
    chunk_unref(chunks[at]);
    memmove(&chunks[at], &chunks[at + 1], (--snapshot->chunk_count - at) * sizeof *chunks);
}

static void insert_item(struct snapshot *snapshot, struct snapshot_cursor at, struct catalog_item *item)
{
    chunk_insert(snapshot->chunks[at.chunk], at.offset, item);
    snapshot->counts.by_status[item->served.status]++;
    snapshot->fingerprint += item_fingerprint(item);
    snapshot->newest = MAX(snapshot->newest, item->position);
}

bool snapshot_copy(struct snapshot *copy, const struct snapshot *snapshot)
{
    *copy = *snapshot;
    copy->chunks = malloc((snapshot->chunk_count + 1) * sizeof *copy->chunks);
    if (copy->chunks == NULL) {
        *copy = (struct snapshot){0};
        return false;
    }
    for (size_t i = 0; i < copy->chunk_count; i++)
        (copy->chunks[i] = snapshot->chunks[i])->refs++;
    return true;
}

static bool chunk_is_complete(const struct catalog_chunk *chunk)
{
    return chunk->count == LISTED_CHUNK_LIMIT || chunk->bytes > CHUNK_MAX_BYTES ||
           (chunk->count >= CUT_MIN_ITEMS && chunk->items[chunk->count - 1]->key->digest % CUT_ONE_IN == 0);
}

bool snapshot_copy_after(struct snapshot *copy, const struct snapshot *snapshot, uint64_t after)
{
    *copy = (struct snapshot){.sequence = snapshot->sequence};
    struct catalog_chunk *last = NULL;
    for (size_t i = 0; i < snapshot->chunk_count; i++) {
        const struct catalog_chunk *chunk = snapshot->chunks[i];
        for (size_t offset = 0; chunk->newest > after && offset < chunk->count; offset++) {
            if (chunk->items[offset]->position <= after)
                continue;
            if ((last == NULL || chunk_is_complete(last)) &&
                (last = add_chunk(copy, copy->chunk_count, LISTED_CHUNK_LIMIT)) == NULL) {
                snapshot_release(copy);
                return false;
            }
            insert_item(copy, (struct snapshot_cursor){copy->chunk_count - 1, last->count}, chunk->items[offset]);
        }
    }
    return true;
}

void snapshot_release(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->chunk_count; i++)
        chunk_unref(snapshot->chunks[i]);
    free(snapshot->chunks);
    *snapshot = (struct snapshot){0};
}

size_t snapshot_length(const struct snapshot *snapshot)
{
    size_t length = 0;
    for (int status = 0; status < STATUS_COUNT; status++)
        length += snapshot->counts.by_status[status];
    return length;
}

struct catalog_item *snapshot_next(const struct snapshot *snapshot, struct snapshot_cursor *cursor)
{
    if (cursor->chunk < snapshot->chunk_count && cursor->offset == snapshot->chunks[cursor->chunk]->count)
        *cursor = (struct snapshot_cursor){cursor->chunk + 1, 0};
    return cursor->chunk < snapshot->chunk_count ? snapshot->chunks[cursor->chunk]->items[cursor->offset++] : NULL;
}

/* ---- Finding items in a list ---- */

static struct place place_of(const struct catalog_item *item)
{
    return (struct place){item->key->app, item->key->id, item_is_removal(item), item->position};
}

struct place place_listed(const struct key *key)
{
    return (struct place){.app = key->app, .id = key->id};
}

struct place place_removed(const struct key *key)
{
    return (struct place){.app = key->app, .id = key->id, .removal = true};
}

static int list_compare(const struct list *list, const struct catalog_item *item, struct place place)
{
    struct place own = place_of(item);
    if (list->order == BY_POSITION)
        return (own.position > place.position) - (own.position < place.position);
    int order = list->order == BY_ID ? strcmp(own.id, place.id) : 0;
    if (order == 0)
        order = strcmp(own.app, place.app);
    if (order == 0)
        order = own.removal - place.removal;
    return order != 0 ? order : strcmp(own.id, place.id);
}

/* The first chunk that ends at or after `place`, or else the last one. */
static size_t list_seek_chunk(const struct list *list, struct place place)
{
    size_t low = 0, high = list->items.chunk_count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct catalog_chunk *chunk = list->items.chunks[middle];
        if (list_compare(list, chunk->items[chunk->count - 1], place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct snapshot_cursor list_seek(const struct list *list, struct place place)
{
    if (list->items.chunk_count == 0)
        return (struct snapshot_cursor){0};
    size_t at = list_seek_chunk(list, place);
    const struct catalog_chunk *chunk = list->items.chunks[at];
    size_t low = 0, high = chunk->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list_compare(list, chunk->items[middle], place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct snapshot_cursor){at, low};
}

static struct catalog_item *list_match(const struct list *list, struct snapshot_cursor at, struct place place)
{
    struct catalog_item *item = snapshot_next(&list->items, &at);
    return item != NULL && list_compare(list, item, place) == 0 ? item : NULL;
}

struct catalog_item *list_find(const struct list *list, struct place place)
{
    return list_match(list, list_seek(list, place), place);
}

/* ---- Changing a list ---- */

/* Before the list gives up its reference. */
static void list_let_go(const struct list *list, struct catalog_item *item, bool chunk_is_shared)
{
    if (list->budget == NULL || --item->lists > 0 || item->charged_to != NULL || (item->refs == 1 && !chunk_is_shared))
        return;
    item->charged_to = list->budget;
    budget_charge(list->budget, item_size(item));
}

void list_clear(struct list *list)
{
    struct snapshot_cursor at = {0};
    for (struct catalog_item *item; list->budget != NULL && (item = snapshot_next(&list->items, &at)) != NULL;)
        list_let_go(list, item, list->items.chunks[at.chunk]->refs > 1);
    snapshot_release(&list->items);
}

bool list_copy(struct list *copy, const struct list *list)
{
    struct list made = {.order = list->order, .chunk_limit = list->chunk_limit};
    if (!snapshot_copy(&made.items, &list->items))
        return false;
    list_clear(copy);
    *copy = made;
    return true;
}

/* For an opened chunk. Without memory it stays large until its next change. */
static void list_split_if_large(struct list *list, size_t at)
{
    struct catalog_chunk *chunk = list->items.chunks[at];
    if (chunk->count <= list->chunk_limit && (chunk->bytes <= CHUNK_MAX_BYTES || chunk->count == 1))
        return;
    size_t kept = chunk->count / 2;
    struct catalog_chunk *upper = add_chunk(&list->items, at + 1, chunk->count - kept);
    if (upper == NULL)
        return;
    chunk_append(upper, &chunk->items[kept], chunk->count - kept);
    while (chunk->count > kept)
        chunk_delete(chunk, chunk->count - 1);
    chunk->name_bits = 0;
    for (size_t i = 0; i < kept; i++)
        chunk->name_bits |= chunk->items[i]->name_bits;
}

/* Joins a chunk and the next. The result is at most half full, so that it is not split again soon. */
static void list_join_if_small(struct list *list, size_t at)
{
    struct catalog_chunk **chunks = list->items.chunks;
    if (at + 1 >= list->items.chunk_count)
        return;
    const struct catalog_chunk *lower = chunks[at], *upper = chunks[at + 1];
    if (lower->count + upper->count > list->chunk_limit / 2 || lower->bytes + upper->bytes > CHUNK_MAX_BYTES / 2 ||
        !chunk_open(&chunks[at], upper->count))
        return;
    chunk_append(chunks[at], upper->items, upper->count);
    drop_chunk(&list->items, at + 1);
}

static void list_tidy(struct list *list, size_t shrunk)
{
    if (list->items.chunks[shrunk]->count == 0)
        drop_chunk(&list->items, shrunk);
    else
        list_join_if_small(list, shrunk);
}

/* From an opened chunk. */
static void list_delete(struct list *list, struct snapshot_cursor at)
{
    struct catalog_chunk *chunk = list->items.chunks[at.chunk];
    struct catalog_item *item = chunk->items[at.offset];
    list->items.counts.by_status[item->served.status]--;
    list->items.fingerprint -= item_fingerprint(item);
    list_let_go(list, item, false);
    chunk_delete(chunk, at.offset);
}

bool list_put(struct list *list, struct catalog_item *item)
{
    struct snapshot_cursor at = list_seek(list, place_of(item));
    const struct catalog_item *old = list_match(list, at, place_of(item));
    if (old == item)
        return true;
    if (list->items.chunk_count == 0 ? add_chunk(&list->items, 0, 1) == NULL
                                     : !chunk_open(&list->items.chunks[at.chunk], old == NULL))
        return false;
    if (old != NULL)
        list_delete(list, at);
    insert_item(&list->items, at, item);
    if (list->budget != NULL)
        item->lists++;
    list_split_if_large(list, at.chunk);
    return true;
}

/* Does nothing if the place is vacant. */
static bool list_remove(struct list *list, struct place place)
{
    struct snapshot_cursor at = list_seek(list, place);
    if (list_match(list, at, place) == NULL)
        return true;
    if (!chunk_open(&list->items.chunks[at.chunk], 0))
        return false;
    list_delete(list, at);
    list_tidy(list, at.chunk);
    if (at.chunk > 0)
        list_join_if_small(list, at.chunk - 1);
    return true;
}

bool list_apply(struct list *list, struct catalog_item *item)
{
    return item_is_removal(item) ? list_remove(list, place_listed(item->key)) : list_put(list, item);
}

bool list_record(struct list *list, struct catalog_item *item)
{
    return list_put(list, item) &&
           list_remove(list, item_is_removal(item) ? place_listed(item->key) : place_removed(item->key));
}

static bool item_is_past(const struct catalog_item *item, struct horizon horizon)
{
    return item->changed_at <= horizon.changed_at ||
           (item_is_removal(item) && item->removal_mark <= horizon.removal_mark);
}

uint64_t list_expire(struct list *list, struct horizon horizon)
{
    uint64_t newest = 0;
    for (size_t at = list->items.chunk_count; at-- > 0;) {
        for (size_t offset = list->items.chunks[at]->count; offset-- > 0;) {
            const struct catalog_item *item = list->items.chunks[at]->items[offset];
            if (!item_is_past(item, horizon) || !chunk_open(&list->items.chunks[at], 0))
                continue;
            newest = MAX(newest, item->position);
            list_delete(list, (struct snapshot_cursor){at, offset});
        }
        list_tidy(list, at);
    }
    return newest;
}
