#include "changes.h"

#include "muster/base/text.h"

enum err ctl_poll_changes(struct ctl *ctl, char cursor[CURSOR_SIZE], mono_ms wait, json_t **reply, struct errmsg *why)
{
    struct request request = {.method = "GET", .routes = ROUTES_MUSTER, .expected = {410}};
    request.call.read_timeout = wait + ctl->login.transport.read_timeout;
    ctl_request_path(&request, "watch", NULL);
    ctl_request_query(&request, "app", ctl->call->operands[0]);
    ctl_request_query(&request, "cursor", *cursor != '\0' ? cursor : NULL);
    ctl_request_number(&request, "wait", wait);
    *reply = NULL;
    enum err rc = ctl_ask(&ctl->servers, &request, why);
    if (rc == ERR_OK && request.call.status != 410)
        rc = ctl_parse_reply(ctl_current(&ctl->servers), &request, "cursor", reply, why);
    if (rc == ERR_OK)
        text_copy(cursor, CURSOR_SIZE, ctl_text_of(*reply, "cursor"));
    ctl_request_free(&request);
    return rc;
}
