/* watch and wait: the commands that follow a node's changes, through outages and fail-overs. */
#include "commands.h"

#include <unistd.h>

#include "api.h"
#include "muster/base/text.h"
#include "table.h"

#define POLL_RETRY_PAUSE 250
#define WATCH_POLL SECONDS(5) /* so a node that has gone silent is left soon */

#define WAIT_POLL SECONDS(1) /* how often the progress line is drawn */

/* One long poll, for the command's APP if it has one. Moves `cursor` on; without one it gets the present. The caller
 * releases `*reply`. If the node does not know the cursor, `*reply` is NULL and the cursor becomes "". */
static enum err poll_changes(struct ctl *ctl, char cursor[CURSOR_SIZE], mono_ms wait, json_t **reply,
                             struct errmsg *why)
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

/* ---- watch: prints changes as they happen ---- */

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
    enum err rc = poll_changes(watch->ctl, watch->cursor, watch->lost ? 0 : WATCH_POLL, &reply, why);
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
    enum err rc = poll_changes(ctl, watch.cursor, 0, &reply, why);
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

/* ---- wait: counts instances after each change, until enough are UP ---- */

struct wait {
    struct ctl *ctl;
    struct deadline deadline;
    size_t wanted, up, listed;
    char cursor[CURSOR_SIZE]; /* of the count; "" when it is time to count again */
    struct errmsg state;      /* the last that was shown */
};

static void count_instance(void *ctx, const json_t *instance)
{
    ((struct wait *)ctx)->up += strcmp(ctl_text_of(instance, "status"), "UP") == 0;
}

static enum err count_instances(struct wait *wait, struct errmsg *why)
{
    struct request request = ctl_api_request("instances");
    struct pages pages = {.member = "instances", .visit = count_instance, .ctx = wait};
    ctl_request_query(&request, "app", wait->ctl->call->operands[0]);
    wait->up = 0;
    enum err rc = ctl_read_pages(&wait->ctl->servers, &request, &pages, why);
    wait->listed = pages.count;
    text_copy(wait->cursor, CURSOR_SIZE, rc == ERR_OK ? pages.cursor : "");
    ctl_request_free(&request);
    return rc;
}

static bool is_met(const struct wait *wait)
{
    return wait->wanted == 0 ? wait->up == 0 : wait->up >= wait->wanted;
}

static void describe_count(const struct wait *wait, struct errmsg *state)
{
    err_write(state, "'%.200s' has %zu UP of %zu registered", wait->ctl->call->operands[0], wait->up, wait->listed);
}

/* A log has no progress line, so it gets each new state once. */
static void show_state(struct wait *wait, const struct errmsg *state)
{
    if (!ctl_shows_progress() && strcmp(state->text, wait->state.text) != 0)
        ctl_note("waiting for %zu UP: %s", wait->wanted, state->text);
    wait->state = *state;
    ctl_deadline_show(&wait->deadline, state->text);
}

/* Returns when the count may be stale, or the time is up. A failure here shows again in the count. */
static void await_change(struct wait *wait)
{
    bool quiet = true;
    for (mono_ms left; quiet && (left = ctl_deadline_left(&wait->deadline, WAIT_POLL)) > 0;) {
        json_t *reply;
        struct errmsg ignored;
        ctl_deadline_show(&wait->deadline, wait->state.text);
        if (poll_changes(wait->ctl, wait->cursor, left, &reply, &ignored) != ERR_OK || reply == NULL)
            ctl_deadline_pause(&wait->deadline, POLL_RETRY_PAUSE);
        quiet = reply != NULL && json_array_size(json_object_get(reply, "events")) == 0;
        json_decref(reply);
    }
}

static enum err wait_until_met(struct wait *wait, struct errmsg *why)
{
    for (;;) {
        enum err rc = count_instances(wait, why);
        if (rc == ERR_OK)
            describe_count(wait, why);
        if (rc == ERR_OK ? is_met(wait) : rc != ERR_IO)
            return rc;
        if (ctl_deadline_left(&wait->deadline, 1) == 0)
            return err_set(why, rc == ERR_IO ? rc : ERR_TIMEOUT, "waited %s for %zu UP, but %s",
                           ctl_duration(wait->deadline.limit).text, wait->wanted, why->text);
        show_state(wait, why);
        if (rc == ERR_OK)
            await_change(wait);
        else
            ctl_deadline_pause(&wait->deadline, POLL_RETRY_PAUSE);
    }
}

enum err ctl_wait(struct ctl *ctl, struct errmsg *why)
{
    const struct invocation *call = ctl->call;
    struct wait wait = {ctl, ctl_deadline_after(call->number[OPTION_TIMEOUT]),
                        .wanted = (size_t)call->number[OPTION_UP]};
    enum err rc = wait_until_met(&wait, why);
    if (rc != ERR_OK)
        return rc;
    if (ctl->json)
        return ctl_print_json(json_pack("{ss sI sI}", "app", call->operands[0], "up", (json_int_t)wait.up, "instances",
                                        (json_int_t)wait.listed),
                              why);
    describe_count(&wait, &wait.state);
    ctl_say("%s.", wait.state.text);
    return ERR_OK;
}
