/* The state directory and the history. */
#include "node.h"

#include <stdlib.h>
#include <unistd.h>

#include "muster/http/wait.h"
#include "muster/store/store.h"

static void on_settled(void *committed, uint64_t sequence)
{
    watermark_raise(committed, sequence);
}

static enum err open_store(struct node *node, struct errmsg *why)
{
    struct store_options options = {
        .directory = node->settings->state_dir,
        .registry = node->registry,
        .history = node->history,
        .clock = &system_clock,
        .retention = node->settings->retention,
        .has_peers = peers_are_configured(node->settings),
        .settled = on_settled,
        .ctx = &node->committed,
    };
    enum err rc = store_open(&options, &node->store, why);
    node->restored = rc == ERR_OK && store_gave_first_copy(node->store);
    return rc;
}

enum err storage_open(struct node *node, struct errmsg *why)
{
    if ((node->history = history_new(node->registry, (size_t)node->settings->history_size)) == NULL)
        return err_nomem(why);
    return node->settings->state_dir != NULL ? open_store(node, why) : ERR_OK;
}

void storage_notice_opening(struct node *node, bool copied)
{
    if (node->store != NULL)
        store_notice_opening(node->store, copied);
}

void storage_close(struct node *node)
{
    /* The store's thread may wake at any time, so nothing that it uses can be freed. */
    if (!store_close(node->store)) {
        log_error("stopping without the state directory, whose disk does not answer; the last changes may be unsaved");
        _exit(EXIT_FAILURE);
    }
    history_free(node->history);
}
