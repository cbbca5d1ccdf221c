#include "muster/base/heap.h"

#include <stdbool.h>

static bool comes_before(const struct heap_node *a, const struct heap_node *b)
{
    return a->key != b->key ? a->key < b->key : a->tie < b->tie;
}

/* Joins two trees, of which only `a` may be NULL, and returns the root. */
static struct heap_node *meld(struct heap_node *a, struct heap_node *b)
{
    struct heap_node *root = a == NULL || comes_before(b, a) ? b : a;
    struct heap_node *other = root == a ? b : a;
    root->next = root->prev = NULL;
    if (other == NULL)
        return root;
    other->prev = root;
    other->next = root->child;
    if (root->child != NULL)
        root->child->prev = other;
    root->child = other;
    return root;
}

/* In pairs from the left, then the pairs from the right: the two passes are what keeps the trees shallow. */
static struct heap_node *meld_siblings(struct heap_node *sibling)
{
    struct heap_node *pairs = NULL;
    while (sibling != NULL) {
        struct heap_node *partner = sibling->next;
        struct heap_node *rest = partner != NULL ? partner->next : NULL;
        struct heap_node *pair = meld(partner, sibling);
        pair->next = pairs;
        pairs = pair;
        sibling = rest;
    }
    struct heap_node *root = NULL;
    while (pairs != NULL) {
        struct heap_node *rest = pairs->next;
        root = meld(root, pairs);
        pairs = rest;
    }
    return root;
}

static void cut_from_parent(struct heap_node *node)
{
    if (node->prev->child == node)
        node->prev->child = node->next;
    else
        node->prev->next = node->next;
    if (node->next != NULL)
        node->next->prev = node->prev;
}

void heap_add(struct heap *heap, struct heap_node *node, int64_t key, int64_t tie)
{
    *node = (struct heap_node){.key = key, .tie = tie};
    heap->first = meld(heap->first, node);
}

void heap_remove(struct heap *heap, struct heap_node *node)
{
    if (heap->first == node)
        heap->first = NULL;
    else if (node->prev != NULL)
        cut_from_parent(node);
    if (node->child != NULL)
        heap->first = meld(heap->first, meld_siblings(node->child));
    node->child = node->next = node->prev = NULL;
}
