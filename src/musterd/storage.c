#include "node.h"

enum err storage_open(struct node *node, struct errmsg *why)
{
    (void)node, (void)why;
    return ERR_OK;
}

void storage_notice_change(struct node *node)
{
    (void)node;
}

void storage_on_opening(void *node, bool copied)
{
    (void)node, (void)copied;
}

void storage_close(struct node *node)
{
    (void)node;
}
