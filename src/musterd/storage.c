#include "node.h"

#include "muster/store/history.h"

enum err storage_open(struct node *node, struct errmsg *why)
{
    node->history = history_new(node->registry, (size_t)node->settings->history_size);
    return node->history != NULL ? ERR_OK : err_nomem(why);
}

void storage_notice_change(struct node *node)
{
    history_follow(node->history);
}

void storage_on_opening(void *node, bool copied)
{
    (void)node, (void)copied;
}

void storage_close(struct node *node)
{
    history_free(node->history);
}
