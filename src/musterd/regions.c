#include "node.h"

enum err regions_open(struct node *node, struct view_options *view, struct errmsg *why)
{
    (void)view, (void)why;
    node->regions_fetched = true;
    return ERR_OK;
}

enum err regions_start(struct node *node, struct errmsg *why)
{
    (void)node, (void)why;
    return ERR_OK;
}

void regions_close(struct node *node)
{
    (void)node;
}
