/* wait: counts an application's instances, and again after each change, until enough are UP. */
#include "changes.h"

#include "muster/base/text.h"
#include "output.h"
#include "patience.h"

#define WAIT_POLL SECONDS(1) /* the beat of the progress line */

struct wait {
    struct ctl *ctl;
    struct patience patience;
    size_t wanted, up, listed;
    char cursor[CURSOR_SIZE]; /* of the count; "" when it is time to count again */
    struct errmsg state;      /* the last that was told */
};

static void count_instance(void *ctx, const json_t *instance)
{
    ((struct wait *)ctx)->up += strcmp(ctl_text_of(instance, "status"), "UP") == 0;
}

static enum err count_instances(struct wait *wait, struct errmsg *why)
{
    struct request request = {.method = "GET", .routes = ROUTES_MUSTER};
    struct pages pages = {.member = "instances", .visit = count_instance, .ctx = wait};
    ctl_request_path(&request, "instances", NULL);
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
static void tell_state(struct wait *wait, const struct errmsg *state)
{
    if (!ctl_shows_progress() && strcmp(state->text, wait->state.text) != 0)
        ctl_note("waiting for %zu UP: %s", wait->wanted, state->text);
    wait->state = *state;
    ctl_patience_show(&wait->patience, state->text);
}

/* Returns when the count may be stale, or patience has run out. A failure here shows again in the count. */
static void await_change(struct wait *wait)
{
    bool quiet = true;
    for (mono_ms left; quiet && (left = ctl_patience_left(&wait->patience, WAIT_POLL)) > 0;) {
        json_t *reply;
        struct errmsg ignored;
        ctl_patience_show(&wait->patience, wait->state.text);
        if (ctl_poll_changes(wait->ctl, wait->cursor, left, &reply, &ignored) != ERR_OK || reply == NULL)
            ctl_patience_pause(&wait->patience, POLL_RETRY_PAUSE);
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
        if (ctl_patience_left(&wait->patience, 1) == 0)
            return err_set(why, ERR_TIMEOUT, "waited %s for %zu UP, but %s", ctl_duration(wait->patience.limit).text,
                           wait->wanted, why->text);
        tell_state(wait, why);
        if (rc == ERR_OK)
            await_change(wait);
        else
            ctl_patience_pause(&wait->patience, POLL_RETRY_PAUSE);
    }
}

enum err ctl_wait(struct ctl *ctl, struct errmsg *why)
{
    const struct invocation *call = ctl->call;
    struct wait wait = {ctl, ctl_patience(call->number[OPTION_TIMEOUT]), .wanted = (size_t)call->number[OPTION_UP]};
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
