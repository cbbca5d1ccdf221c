/* watch: prints a node's changes as they happen, through outages and fail-overs. */
#include "commands.h"

#include <unistd.h>

#include "api.h"
#include "muster/base/text.h"
#include "table.h"

#define POLL_RETRY_PAUSE 250
#define WATCH_POLL SECONDS(5) /* so a node that has gone silent is left soon */

enum err ctl_poll_changes(struct ctl *ctl, char *cursor, mono_ms wait, json_t **reply, struct errmsg *why)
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

struct watch {
    struct ctl *ctl;
    struct ctl_table table;
    char cursor[CURSOR_SIZE];
    bool lost; /* no node answers, and the user knows */
};

static enum err print_events(struct watch *watch, const json_t *events, struct errmsg *why)
{
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && i < json_array_size(events); i++) {
        if (watch->ctl->json)
            rc = ctl_print_json(json_incref(json_array_get(events, i)), why);
        else
            ctl_table_add(&watch->table, json_array_get(events, i));
    }
    return rc == ERR_OK ? ctl_table_print(&watch->table, why) : rc;
}

/* The gap is reported once the watch works again, so that a script which lists anew at that point misses nothing. */
static enum err print_gap(const struct watch *watch, struct errmsg *why)
{
    ctl_note("changes may have been missed; now watching %s", ctl_current(&watch->ctl->servers)->url);
    if (!watch->ctl->json)
        return ERR_OK;
    return ctl_print_json(json_pack("{ss sI}", "type", "gap", "time", (json_int_t)clock_now().wall), why);
}

static enum err wait_out_outage(struct watch *watch, const struct errmsg *why)
{
    if (!watch->lost)
        ctl_note("%s; still trying", why->text);
    watch->lost = true;
    ctl_sleep(POLL_RETRY_PAUSE);
    return ERR_OK;
}

static enum err watch_step(struct watch *watch, struct errmsg *why)
{
    json_t *reply;
    bool after_gap = *watch->cursor == '\0';
    enum err rc = ctl_poll_changes(watch->ctl, watch->cursor, watch->lost ? 0 : WATCH_POLL, &reply, why);
    if (rc == ERR_IO)
        return wait_out_outage(watch, why);
    if (reply != NULL && watch->lost && !after_gap)
        ctl_note("watching again; no change was missed");
    watch->lost = false;
    if (reply != NULL)
        rc = after_gap ? print_gap(watch, why) : print_events(watch, json_object_get(reply, "events"), why);
    else if (rc == ERR_OK)
        ctl_sleep(POLL_RETRY_PAUSE); /* a balancer may send each poll to another node */
    json_decref(reply);
    return rc;
}

enum err ctl_watch(struct ctl *ctl, struct errmsg *why)
{
    const struct column columns[] = {
        {"TIME", "time", .write = ctl_cell_event_time, .min_width = isatty(STDOUT_FILENO) ? 8 : 19},
        {"EVENT", "type", .write = ctl_cell_text, .colour = COLOUR_BY_TEXT, .min_width = 10},
        {"STATUS", "instance", "status", ctl_cell_text, .colour = COLOUR_BY_TEXT, .min_width = 14},
        {"APP", "app", .write = ctl_cell_text, .min_width = 12},
        {"ID", "id", .write = ctl_cell_text},
        {0}};
    struct watch watch = {.ctl = ctl, .table.columns = columns};
    json_t *reply;
    enum err rc = ctl_poll_changes(ctl, watch.cursor, 0, &reply, why);
    json_decref(reply);
    if (rc == ERR_OK)
        ctl_note("watching %s", ctl_current(&ctl->servers)->url);
    if (!ctl->json)
        ctl_table_add_titles(&watch.table);
    if (rc == ERR_OK)
        rc = ctl_table_print(&watch.table, why);
    while (rc == ERR_OK && (rc = ctl_flush(why)) == ERR_OK)
        rc = watch_step(&watch, why);
    ctl_table_free(&watch.table);
    return rc;
}
