/* json_memory.h: where jansson's memory comes from while input is read. All state is the calling thread's own.
 *
 * jansson 2.14 overruns its buffers when an allocation fails during a parse, and a registration's tree is some 150
 * allocations, which are slow in a heap that holds a large registry. So such trees live in blocks that are freed at
 * once. */
#pragma once
#include <jansson.h>

#include "muster/base/err.h"

/* Every tree that this thread makes between the two is gone after the second. No other tree may be changed or released
 * in between. They do not nest. */
void json_scratch_begin(void);
void json_scratch_end(void);

/* json_loadb, within a scratch. ERR_INVALID fills in `error`; or ERR_NOMEM. */
enum err json_scratch_load(const char *text, size_t len, size_t flags, json_t **tree, json_error_t *error);
