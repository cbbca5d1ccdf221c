#include "muster/base/json_memory.h"

#include <assert.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

#define BLOCK_BYTES 16384

struct block {
    struct block *older;
    size_t room;
    alignas(max_align_t) char bytes[];
};

static _Thread_local struct {
    bool open;
    struct block *newest;
    jmp_buf *out_of_memory; /* set during a parse */
} scratch;

static bool add_block(size_t room)
{
    struct block *block = malloc(sizeof *block + room);
    if (block == NULL)
        return false;
    *block = (struct block){scratch.newest, room};
    scratch.newest = block;
    return true;
}

static void *allocate(size_t size)
{
    if (!scratch.open)
        return malloc(size);
    size = roundup(size, alignof(max_align_t));
    if ((scratch.newest != NULL && size <= scratch.newest->room) || add_block(MAX(size, BLOCK_BYTES)))
        return scratch.newest->bytes + (scratch.newest->room -= size);
    if (scratch.out_of_memory != NULL)
        longjmp(*scratch.out_of_memory, 1);
    return NULL;
}

static void release(void *memory)
{
    if (!scratch.open)
        free(memory);
}

/* jansson wants this before any other call. */
__attribute__((constructor)) static void install(void)
{
    json_set_alloc_funcs(allocate, release);
}

void json_scratch_begin(void)
{
    assert(!scratch.open);
    scratch.open = true;
}

void json_scratch_end(void)
{
    for (struct block *block; (block = scratch.newest) != NULL; free(block))
        scratch.newest = block->older;
    scratch.open = false;
}

enum err json_scratch_load(const char *text, size_t len, size_t flags, json_t **tree, json_error_t *error)
{
    assert(scratch.open);
    jmp_buf escape;
    *tree = NULL;
    scratch.out_of_memory = &escape;
    if (setjmp(escape) != 0) {
        scratch.out_of_memory = NULL;
        return ERR_NOMEM;
    }
    *tree = json_loadb(text, len, flags, error);
    scratch.out_of_memory = NULL;
    return *tree != NULL ? ERR_OK : ERR_INVALID;
}
