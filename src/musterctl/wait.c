/* wait: counts an application's instances after each change, until enough are UP. */
#include "commands.h"

#include "api.h"
#include "muster/base/text.h"
#include "output.h"

#define RETRY_PAUSE 250
#define COUNT_INTERVAL SECONDS(1) /* a lease turns late, and recovers, without an event */

/* Of the instances that match. */
struct tally {
    size_t listed, up;
    size_t late, unproven; /* UP, but not counted: the lease is late, or --stable has not passed */
    mono_ms next_proof;    /* when the first of the unproven will count */
};

struct wait {
    struct ctl *ctl;
    struct deadline deadline;
    size_t wanted;
    mono_ms stable;

    struct tally tally;
    char cursor[CURSOR_SIZE]; /* "" if changes may have been missed */
    mono_ms followed_to;      /* every change before this has been seen */
    json_t *up_since;         /* by id: since when this command has seen it UP, unchanged and on time */
    json_t *was_up_since;     /* during a count, the same as of the last one */
    mono_ms none_since;       /* since when it has seen none UP; else MONO_NEVER */

    bool app_listed, id_listed; /* in any count, whatever the metadata */
    bool names_checked;
    struct errmsg state; /* the last that was shown */
};

/* ---- Counting ---- */

static bool has_wanted_id(const struct invocation *call, const json_t *instance)
{
    return call->text[OPTION_ID] == NULL || strcmp(ctl_text_of(instance, "id"), call->text[OPTION_ID]) == 0;
}

static bool matches(const struct invocation *call, const json_t *instance)
{
    struct pairs wanted = ctl_metadata(call);
    for (size_t i = 0; i < wanted.count; i++) {
        const char *value =
            json_string_value(json_object_get(json_object_get(instance, "metadata"), wanted.items[i].name));
        if (value == NULL || strcmp(value, wanted.items[i].value) != 0)
            return false;
    }
    return has_wanted_id(call, instance);
}

static bool is_up(const json_t *instance)
{
    return strcmp(ctl_text_of(instance, "status"), "UP") == 0;
}

/* The node's word for how long it has been UP will not do: that outlasts a crash and a restart of the instance. */
static bool has_proven_stable(struct wait *wait, const char *id)
{
    const json_t *known = json_object_get(wait->was_up_since, id);
    mono_ms since = known != NULL ? json_integer_value(known) : clock_now().mono;
    json_object_set_new(wait->up_since, id, json_integer(since));
    if (since + wait->stable <= wait->followed_to)
        return true;
    if (since + wait->stable < wait->tally.next_proof)
        wait->tally.next_proof = since + wait->stable;
    return false;
}

/* Callers still pick an instance whose lease is late, so it keeps `--up 0` waiting. */
static void count_instance(void *ctx, const json_t *instance)
{
    struct wait *wait = ctx;
    wait->app_listed = true;
    wait->id_listed |= has_wanted_id(wait->ctl->call, instance);
    if (!matches(wait->ctl->call, instance))
        return;
    wait->tally.listed++;
    if (!is_up(instance))
        return;
    if (wait->wanted > 0 && json_is_true(json_object_get(json_object_get(instance, "lease"), "late")))
        wait->tally.late++;
    else if (wait->wanted > 0 && wait->stable > 0 && !has_proven_stable(wait, ctl_text_of(instance, "id")))
        wait->tally.unproven++;
    else
        wait->tally.up++;
}

static void start_afresh(struct wait *wait)
{
    *wait->cursor = '\0';
    json_object_clear(wait->up_since);
    wait->none_since = MONO_NEVER;
}

static enum err count_instances(struct wait *wait, struct errmsg *why)
{
    struct servers *servers = &wait->ctl->servers;
    struct request request = ctl_api_request("instances");
    struct pages pages = {.member = "instances", .visit = count_instance, .ctx = wait};
    ctl_request_query(&request, "app", wait->ctl->call->operands[0]);
    request.pinned = wait->stable > 0 && *wait->cursor != '\0'; /* another node's changes were not followed */
    wait->tally = (struct tally){.next_proof = MONO_NEVER};
    wait->was_up_since = wait->up_since;
    wait->up_since = json_object();
    enum err rc = wait->up_since != NULL ? ctl_read_pages(servers, &request, &pages, why) : err_nomem(why);
    json_decref(wait->was_up_since);
    ctl_request_free(&request);

    if (rc != ERR_OK)
        start_afresh(wait);
    if (rc == ERR_OK && (*wait->cursor == '\0' || wait->stable == 0))
        text_copy(wait->cursor, CURSOR_SIZE, pages.cursor);
    if (rc != ERR_OK || wait->tally.up > 0)
        wait->none_since = MONO_NEVER;
    else if (wait->none_since == MONO_NEVER)
        wait->none_since = clock_now().mono;
    if (wait->wanted == 0 && wait->none_since != MONO_NEVER)
        wait->tally.next_proof = wait->none_since + wait->stable;
    return rc;
}

static bool is_met(const struct wait *wait)
{
    if (wait->wanted > 0)
        return wait->tally.up >= wait->wanted;
    return wait->tally.up == 0 && (wait->stable == 0 || wait->tally.next_proof <= wait->followed_to);
}

/* Returns when the count may be stale. The events show what came and went between two counts. */
static void follow_changes(struct wait *wait)
{
    mono_ms left = ctl_deadline_left(&wait->deadline, COUNT_INTERVAL), now = clock_now().mono;
    if (wait->tally.next_proof < now + left)
        left = wait->tally.next_proof > now ? wait->tally.next_proof - now : 0;
    json_t *reply;
    struct errmsg ignored; /* it shows again in the count */
    ctl_poll_changes(wait->ctl, wait->cursor, left, &reply, &ignored);
    wait->followed_to = clock_now().mono;
    if (reply == NULL) {
        start_afresh(wait);
        ctl_deadline_pause(&wait->deadline, RETRY_PAUSE);
    }
    const json_t *events = json_object_get(reply, "events");
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *instance = json_object_get(json_array_get(events, i), "instance");
        json_object_del(wait->up_since, ctl_text_of(instance, "id"));
        if (is_up(instance) && matches(wait->ctl->call, instance))
            wait->none_since = MONO_NEVER;
    }
    json_decref(reply);
}

/* ---- Names that may be misspelt ---- */

/* True also if the node cannot tell. */
static bool is_in_history(struct servers *servers, const char *app, const char *id)
{
    struct request request = ctl_api_request("history");
    struct pages pages = {.member = "events", .limit = 1};
    struct errmsg ignored;
    request.pinned = true;
    ctl_request_query(&request, "app", app);
    ctl_request_query(&request, "id", id);
    enum err rc = ctl_read_pages(servers, &request, &pages, &ignored);
    ctl_request_free(&request);
    return rc != ERR_OK || pages.count > 0;
}

static void warn_of_unknown_names(struct wait *wait)
{
    struct servers *servers = &wait->ctl->servers;
    const struct invocation *call = wait->ctl->call;
    const char *app = call->operands[0], *id = call->text[OPTION_ID], *url = ctl_current(servers)->url;
    wait->names_checked = true;
    if (wait->tally.listed > 0)
        return;
    if (!wait->app_listed && !is_in_history(servers, app, NULL))
        ctl_note("warning: %s has never seen an application '%s', as far as it remembers; check the name", url, app);
    else if (id != NULL && !wait->id_listed && !is_in_history(servers, app, id))
        ctl_note("warning: %s has never seen an instance '%s' of '%s', as far as it remembers; check the id", url, id,
                 app);
    else if (wait->app_listed && wait->wanted == 0 && id == NULL)
        ctl_note("warning: no instance of '%s' has that metadata; check it", app);
}

/* ---- The command ---- */

static void describe_count(const struct wait *wait, struct errmsg *state)
{
    const struct invocation *call = wait->ctl->call;
    const struct tally *tally = &wait->tally;
    bool filtered = call->text[OPTION_ID] != NULL || call->text[OPTION_METADATA] != NULL;
    err_write(state, "'%.200s' has %zu UP of %zu %s", call->operands[0], tally->up, tally->listed,
              filtered ? "matching" : "registered");
    if (tally->late > 0)
        err_write(state, "%s; %zu more missed a heartbeat", state->text, tally->late);
    if (tally->unproven > 0)
        err_write(state, "%s; %zu more not yet stable for %s", state->text, tally->unproven,
                  ctl_duration(wait->stable).text);
    if (wait->wanted == 0 && tally->up == 0 && !is_met(wait))
        err_write(state, "%s, not yet for %s", state->text, ctl_duration(wait->stable).text);
}

/* A log has no progress line, so it gets each new state once. */
static void show_state(struct wait *wait, const struct errmsg *state)
{
    if (!ctl_shows_progress() && strcmp(state->text, wait->state.text) != 0)
        ctl_note("waiting for %zu UP: %s", wait->wanted, state->text);
    wait->state = *state;
    ctl_deadline_show(&wait->deadline, state->text);
}

static enum err wait_until_met(struct wait *wait, struct errmsg *why)
{
    for (;;) {
        enum err rc = count_instances(wait, why);
        if (rc == ERR_OK && !wait->names_checked)
            warn_of_unknown_names(wait);
        if (rc == ERR_OK)
            describe_count(wait, why);
        if (rc == ERR_OK ? is_met(wait) : rc != ERR_IO)
            return rc;
        if (ctl_deadline_left(&wait->deadline, 1) == 0)
            return err_set(why, rc == ERR_IO ? rc : ERR_TIMEOUT, "waited %s for %zu UP, but %s",
                           ctl_duration(wait->deadline.limit).text, wait->wanted, why->text);
        show_state(wait, why);
        if (rc == ERR_OK)
            follow_changes(wait);
        else
            ctl_deadline_pause(&wait->deadline, RETRY_PAUSE);
    }
}

enum err ctl_wait(struct ctl *ctl, struct errmsg *why)
{
    const struct invocation *call = ctl->call;
    mono_ms timeout = call->number[OPTION_TIMEOUT], stable = call->number[OPTION_STABLE];
    if ((call->given & OPTION_BIT(OPTION_TIMEOUT)) == 0)
        timeout += stable;
    else if (stable > 0 && timeout <= stable)
        ctl_note("warning: --stable is watched from now, so it needs a longer --timeout");
    struct wait wait = {ctl, ctl_deadline_after(timeout), (size_t)call->number[OPTION_UP], stable,
                        .none_since = MONO_NEVER};
    enum err rc = wait_until_met(&wait, why);
    json_decref(wait.up_since);
    if (rc != ERR_OK)
        return rc;
    if (ctl->json)
        return ctl_print_json(json_pack("{ss sI sI}", "app", call->operands[0], "up", (json_int_t)wait.tally.up,
                                        "instances", (json_int_t)wait.tally.listed),
                              why);
    describe_count(&wait, &wait.state);
    ctl_say("%s.", wait.state.text);
    return ERR_OK;
}
