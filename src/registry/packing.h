/* packing.h: copies texts behind a struct, within its allocation. Each call moves `*cursor` past what it wrote. */
#pragma once
#include <string.h>

#include "muster/registry/instance.h"

/* NULL takes no room, and stays NULL. */
static inline size_t text_size(const char *text)
{
    return text != NULL ? strlen(text) + 1 : 0;
}

static inline bool same_text(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static inline const char *pack_text(char **cursor, const char *text)
{
    if (text == NULL)
        return NULL;
    char *start = *cursor;
    *cursor = stpcpy(start, text) + 1;
    return start;
}

static inline struct pairs pack_pairs(struct pair *items, char **cursor, struct pairs pairs)
{
    for (size_t i = 0; i < pairs.count; i++) {
        items[i].name = pack_text(cursor, pairs.items[i].name);
        items[i].value = pack_text(cursor, pairs.items[i].value);
    }
    return (struct pairs){items, pairs.count};
}
