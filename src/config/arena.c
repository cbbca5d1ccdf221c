#include "arena.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct arena_block {
    struct arena_block *next;
    max_align_t data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
    if (arena->failure != ERR_OK)
        return NULL;
    size += sizeof(struct arena_block);
    bool fits = size <= ((size_t)ARENA_MAX_MIB << 20) - arena->size;
    struct arena_block *block = fits ? calloc(1, size) : NULL;
    if (block == NULL) {
        arena->failure = fits ? ERR_NOMEM : ERR_TOO_LARGE;
        return NULL;
    }
    arena->size += size;
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void arena_free(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block != NULL; block = next) {
        next = block->next;
        free(block);
    }
}

const char *arena_copy(struct arena *arena, const char *bytes, size_t len)
{
    char *copy = arena_alloc(arena, len + 1);
    return copy != NULL ? memcpy(copy, bytes, len) : "";
}

const char *arena_trim(struct arena *arena, const char *bytes, size_t len)
{
    for (; len > 0 && isspace((unsigned char)*bytes); len--)
        bytes++;
    while (len > 0 && isspace((unsigned char)bytes[len - 1]))
        len--;
    return arena_copy(arena, bytes, len);
}

const char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text;
    int len = vasprintf(&text, format, args);
    va_end(args);
    if (len < 0)
        return arena_take(arena, &(struct buf){.failed = true});
    return arena_take(arena, &(struct buf){.data = text, .len = (size_t)len});
}

const char *arena_take(struct arena *arena, struct buf *buf)
{
    if (buf->failed)
        arena->failure = ERR_NOMEM;
    const char *text = arena_copy(arena, buf_text(buf), buf->len);
    buf_free(buf);
    return text;
}

void list_add(struct arena *arena, struct text_list *list, const char *item)
{
    bool full = (list->count & (list->count - 1)) == 0; /* the capacity is a power of two */
    if (full) {
        const char **items = arena_alloc(arena, (list->count > 0 ? 2 * list->count : 1) * sizeof *items);
        if (items == NULL)
            return;
        if (list->count > 0)
            memcpy(items, list->items, list->count * sizeof *items);
        list->items = items;
    }
    list->items[list->count++] = item;
}

bool list_has(struct text_list list, const char *item)
{
    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.items[i], item) == 0)
            return true;
    return false;
}

struct text_list list_split(struct arena *arena, const char *text, const char *separators)
{
    struct text_list list = {0};
    while (*text != '\0') {
        size_t len = strcspn(text, separators);
        const char *item = arena_trim(arena, text, len);
        if (*item != '\0')
            list_add(arena, &list, item);
        text += len + (text[len] != '\0');
    }
    return list;
}

const char *list_join(struct arena *arena, struct text_list list)
{
    if (list.count == 1)
        return list.items[0];
    struct buf text = {0};
    for (size_t i = 0; i < list.count; i++)
        buf_printf(&text, "%s%s", i > 0 ? "," : "", list.items[i]);
    return arena_take(arena, &text);
}
