/* arena.h: the memory of one load, freed at once. It remembers its first failure, so that a load checks once, at the
 * end: after a failure the text functions give "" and lists stop growing. Start from {0}. Not thread-safe. */
#pragma once
#include "muster/base/buf.h"
#include "muster/base/err.h"
#include "muster/config/types.h"

#define ARENA_MAX_MIB 64

struct arena {
    struct arena_block *blocks;
    size_t size;
    enum err failure; /* ERR_NOMEM, or ERR_TOO_LARGE past ARENA_MAX_MIB */
};

void *arena_alloc(struct arena *arena, size_t size); /* zeroed, or NULL */
void arena_free(struct arena *arena);

const char *arena_copy(struct arena *arena, const char *bytes, size_t len);
const char *arena_trim(struct arena *arena, const char *bytes, size_t len);
const char *arena_printf(struct arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *arena_take(struct arena *arena, struct buf *buf); /* frees `buf` */

void list_add(struct arena *arena, struct text_list *list, const char *item);
bool list_has(struct text_list list, const char *item);
/* The items are trimmed, and empty ones left out. */
struct text_list list_split(struct arena *arena, const char *text, const char *separators);
const char *list_join(struct arena *arena, struct text_list list);
