/* servers.h: the nodes of one registry, tried in turn. The one that answered is asked first next time.
 * For one thread at a time. */
#pragma once
#include "server.h"

struct servers {
    struct server *items;
    size_t count, current;
    void (*tell)(const char *trouble); /* when a node that was not known to fail is passed over */
};

/* `urls` is a comma list, and `label` is what messages call it. Close `servers` whatever the result. */
enum err ctl_servers_open(struct servers *servers, const char *urls, const char *label, const struct login *login,
                          struct errmsg *why);
void ctl_servers_close(struct servers *servers);

/* As ctl_server_ask. If all fail, the message is the last one's, and the result is ERR_IO if any may yet answer. */
enum err ctl_ask(struct servers *servers, struct request *request, struct errmsg *why);

void ctl_servers_advance(struct servers *servers); /* so that the next node is asked first */

/* The node that answered last. */
static inline struct server *ctl_current(const struct servers *servers)
{
    return &servers->items[servers->current];
}
