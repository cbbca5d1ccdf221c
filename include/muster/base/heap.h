/* heap.h: a min-heap whose nodes live inside their owners, so that nothing allocates or fails. A pairing heap: adding
 * is O(1), removing any node amortised O(log n). Start heaps and nodes from {0}. Not thread-safe. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct heap_node {
    int64_t key, tie;                      /* the lower key comes first, then the lower tie */
    struct heap_node *child, *next, *prev; /* a first child's `prev` is its parent */
};

struct heap {
    struct heap_node *first;
};

/* The struct whose `member` is at this address. */
#define OWNER_OF(node, type, member) ((type *)((char *)(node) - offsetof(type, member)))

/* `node` is in no heap. */
void heap_add(struct heap *heap, struct heap_node *node, int64_t key, int64_t tie);

/* `node` is in this heap, or in none, and then nothing happens. */
void heap_remove(struct heap *heap, struct heap_node *node);

/* INT64_MAX for an empty heap. */
static inline int64_t heap_first_key(const struct heap *heap)
{
    return heap->first != NULL ? heap->first->key : INT64_MAX;
}
