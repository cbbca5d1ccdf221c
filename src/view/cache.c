#include "cache.h"

#include <stdlib.h>

#include "muster/base/hash.h"

static struct shelf *cache_shelf(struct cache *cache, const struct slot *slot)
{
    return slot->named ? &cache->named : &cache->whole;
}

struct slot *cache_find(struct cache *cache, struct list *list, unsigned form, mono_ms now)
{
    struct slot *slot;
    LL_SEARCH_SCALAR2(list->slots, slot, form, form, sibling);
    if (slot == NULL)
        return NULL;
    struct shelf *shelf = cache_shelf(cache, slot);
    if (slot->next != NULL) {
        DL_DELETE(shelf->slots, slot);
        DL_APPEND(shelf->slots, slot);
    }
    slot->used_at = now;
    return slot;
}

struct slot *cache_add(struct cache *cache, struct list *list, unsigned form, bool named, mono_ms now)
{
    struct slot *slot = malloc(sizeof *slot);
    if (slot == NULL)
        return NULL;
    *slot = (struct slot){.list = list, .form = form, .named = named, .used_at = now, .sibling = list->slots};
    list->slots = slot;
    struct shelf *shelf = cache_shelf(cache, slot);
    DL_APPEND(shelf->slots, slot);
    return slot;
}

static void slot_leave_list(struct slot *slot)
{
    struct list *list = slot->list;
    for (size_t i = 0; i < list->chunk_count; i++)
        chunk_drop_piece(list->chunks[i], slot->form);
    struct slot **link = &list->slots;
    while (*link != slot)
        link = &(*link)->sibling;
    *link = slot->sibling;
}

static void shelf_drop(struct shelf *shelf, struct slot *slot)
{
    if (slot->list != NULL)
        slot_leave_list(slot);
    DL_DELETE(shelf->slots, slot);
    shelf->bytes -= slot->bytes;
    rope_unref(slot->reply.body);
    free(slot);
}

/* Spares the slot that was just filled, even if it is past the bound by itself: those who waited for it come next. */
static void shelf_trim(struct shelf *shelf, size_t max_bytes, const struct slot *spared)
{
    for (struct slot *slot = shelf->slots, *next; slot != NULL && shelf->bytes > max_bytes; slot = next) {
        next = slot->next;
        if (slot != spared && !slot->rendering)
            shelf_drop(shelf, slot);
    }
}

void cache_settle(struct cache *cache, struct slot *slot, size_t bytes)
{
    struct shelf *shelf = cache_shelf(cache, slot);
    shelf->bytes = shelf->bytes - slot->bytes + bytes;
    slot->bytes = bytes;
    slot->rendering = false;
    if (slot->list == NULL || slot->reply.body == NULL)
        shelf_drop(shelf, slot);
    else if (slot->named)
        shelf_trim(shelf, VIEW_MAX_NAMED_BYTES, slot);
}

void cache_forget(struct cache *cache, struct list *list)
{
    for (struct slot *slot = list->slots, *next; slot != NULL; slot = next) {
        next = slot->sibling;
        slot->list = NULL;
        if (!slot->rendering)
            shelf_drop(cache_shelf(cache, slot), slot);
    }
    list->slots = NULL;
}

/* Text that nobody has read for so long would have to be rendered again anyway. */
static void shelf_drop_unused(struct shelf *shelf, mono_ms now)
{
    for (struct slot *slot = shelf->slots, *next; slot != NULL; slot = next) {
        next = slot->next;
        if (now - slot->used_at >= VIEW_MAX_LEASE_AGE && !slot->rendering)
            shelf_drop(shelf, slot);
    }
}

void cache_drop_unused(struct cache *cache, mono_ms now)
{
    shelf_drop_unused(&cache->whole, now);
    shelf_drop_unused(&cache->named, now);
}
