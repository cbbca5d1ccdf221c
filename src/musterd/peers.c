/* Where the peer list comes from. */
#include "node.h"

bool peers_are_configured(const struct settings *settings)
{
    return settings_peer_urls(settings).count > 0;
}

static enum err set_peers(struct node *node, const struct settings *settings, struct errmsg *why)
{
    struct text_list listed = settings_peer_urls(settings);
    struct buf urls = {0};
    for (size_t i = 0; i < listed.count; i++)
        if (settings->my_url == NULL || strcmp(listed.items[i], settings->my_url) != 0)
            buf_add(&urls, &listed.items[i], sizeof listed.items[i]);
    enum err rc = urls.failed
                      ? err_nomem(why)
                      : cluster_set_peers(node->cluster, (const char **)urls.data, urls.len / sizeof(char *), why);
    buf_free(&urls);
    return rc;
}

enum err peers_refresh(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    (void)cancel;
    struct node *node = ctx;
    struct settings *fresh = NULL;
    enum err rc = settings_load(&node->input, &fresh, why);
    if (rc == ERR_OK)
        rc = set_peers(node, fresh, why);
    settings_free(fresh);
    return rc;
}
