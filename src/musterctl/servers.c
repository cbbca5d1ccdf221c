#include "servers.h"

#include <stdlib.h>

#include "muster/config/flags.h"
#include "output.h"

static void tell_on_stderr(const char *trouble)
{
    ctl_note("%s", trouble);
}

static enum err open_each(struct servers *servers, const struct buf *urls, const struct login *login,
                          struct errmsg *why)
{
    size_t count = 1;
    for (size_t i = 0; i + 1 < urls->len; i++)
        count += urls->data[i] == '\0';
    servers->items = calloc(count, sizeof *servers->items);
    enum err rc = servers->items != NULL ? ERR_OK : err_nomem(why);
    for (const char *url = urls->data; rc == ERR_OK && servers->count < count; url += strlen(url) + 1)
        rc =
            ctl_server_open(&servers->items[servers->count++], url, buf_text(&login->userinfo), &login->transport, why);
    return rc;
}

enum err ctl_servers_open(struct servers *servers, const char *urls, const char *label, const struct login *login,
                          struct errmsg *why)
{
    struct buf list = {0};
    *servers = (struct servers){.tell = tell_on_stderr};
    enum err rc = flag_read_urls(urls, &list, why);
    if (rc == ERR_INVALID)
        err_write(why, "%s %s", label, why->text);
    if (rc == ERR_OK)
        rc = open_each(servers, &list, login, why);
    buf_free(&list);
    return rc;
}

void ctl_servers_close(struct servers *servers)
{
    for (size_t i = 0; i < servers->count; i++)
        ctl_server_close(&servers->items[i]);
    free(servers->items);
}

void ctl_servers_advance(struct servers *servers)
{
    servers->current = (servers->current + 1) % servers->count;
}

enum err ctl_ask(struct servers *servers, struct request *request, struct errmsg *why)
{
    bool may_pass = false;
    for (size_t left = request->pinned ? 0 : servers->count - 1;; left--) {
        bool known = ctl_current(servers)->failing;
        enum err rc = ctl_server_ask(ctl_current(servers), request, why);
        if (rc == ERR_OK || rc == ERR_CANCELLED || rc == ERR_NOMEM)
            return rc;
        may_pass |= rc == ERR_IO;
        if (left == 0)
            return may_pass ? ERR_IO : rc;
        if (!known)
            servers->tell(why->text);
        ctl_servers_advance(servers);
    }
}
