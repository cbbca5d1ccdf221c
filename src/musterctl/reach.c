#include "reach.h"

#include "api.h"
#include "muster/registry/rule.h"

#define REACH_POLL SECONDS(1) /* how often the progress line is drawn */
#define REACH_RETRY_PAUSE 250
#define NOTE_INTERVAL SECONDS(5)
#define CALLERS_IN_A_LINE 3
#define CALLERS_AT_THE_END 50

struct safety {
    struct checked_servers *servers;
    const struct key *key;
    const struct deadline *deadline;
    mono_ms read_timeout;
    size_t current;      /* the server to ask */
    json_t *reach;       /* the last answer; NULL before the first */
    struct errmsg noted; /* the last state that a log was given */
    mono_ms next_note_at;
};

/* A reach is about the instance's last change on that node, so it is "safe" for an instance that is UP too: after a
 * restore, or on a node that has not heard of the drain. ERR_IO if another node should be asked. */
static enum err check_not_up(const struct checked_server *checked, const json_t *reach, struct errmsg *why)
{
    if (strcmp(ctl_text_of(reach, "status"), status_name(STATUS_UP)) != 0)
        return ERR_OK;
    if (checked->state == SERVER_SERVES)
        return err_set(why, ERR_CONFLICT, "it is UP again on %s; `musterctl history` tells why", checked->server.url);
    return err_set(why, ERR_IO, "%s does not serve the drain yet", checked->server.url);
}

/* A 404 means that the node has no such route, unless it has the one for callers. */
static enum err explain_not_found(struct checked_server *checked, const struct key *key, struct errmsg *why)
{
    struct request request = ctl_api_request("callers?limit=1");
    enum err rc = ctl_server_ask(&checked->server, &request, why);
    ctl_request_free(&request);
    checked->knows_no_callers = request.call.status == 404;
    if (rc != ERR_OK && !checked->knows_no_callers)
        return rc;
    return err_set(why, ERR_IO, "%s %s", checked->server.url,
                   rc != ERR_OK               ? KNOWS_NO_CALLERS
                   : key->kind == RECORD_RULE ? "does not know the rule"
                                              : "does not know the instance");
}

static enum err fetch_reach(struct safety *safety, mono_ms wait, struct errmsg *why)
{
    const struct key *key = safety->key;
    struct checked_server *checked = &safety->servers->items[safety->current];
    struct request request = ctl_api_request(key->kind == RECORD_RULE ? "rules" : "instances/");
    if (key->kind == RECORD_INSTANCE)
        ctl_request_path(&request, "", key->app);
    ctl_request_path(&request, key_is_group(key) ? "/" RULE_GROUP_PREFIX : "/", key->id);
    ctl_request_path(&request, "/reach", NULL);
    ctl_request_number(&request, "wait", wait);
    request.call.read_timeout = wait + safety->read_timeout;
    json_t *reach;
    enum err rc = ctl_server_ask(&checked->server, &request, why);
    if (rc == ERR_OK && (rc = ctl_parse_reply(&checked->server, &request, "safe", &reach, why)) == ERR_OK) {
        json_decref(safety->reach);
        safety->reach = reach;
        rc = check_not_up(checked, reach, why);
    }
    ctl_request_free(&request);
    return request.call.status == 404 ? explain_not_found(checked, key, why) : rc;
}

static bool is_safe(const json_t *reach)
{
    return json_is_true(json_object_get(reach, "safe"));
}

/* Asks the servers in turn until one answers. */
static enum err poll_reach(struct safety *safety, mono_ms wait, struct errmsg *why)
{
    const struct checked_servers *servers = safety->servers;
    for (size_t left = servers->count;; safety->current = (safety->current + 1) % servers->count) {
        enum err rc = fetch_reach(safety, wait, why);
        if (rc != ERR_IO || --left == 0)
            return rc;
    }
}

static void add_caller(struct buf *out, const json_t *caller)
{
    const char *name = ctl_text_of(caller, "name"), *address = ctl_text_of(caller, "address");
    buf_printf(out, "%.60s%s%.60s", name, *name != '\0' ? " at " : "", address);
}

static void describe_reach(const json_t *reach, struct errmsg *state)
{
    const json_t *waiting = json_object_get(reach, "waiting");
    const char *reason = ctl_text_of(reach, "reason");
    size_t count = (size_t)ctl_number_of(reach, "waitingCount");
    struct buf text = {0};
    if (count > 0)
        buf_printf(&text, "waiting for %zu caller%s", count, ctl_plural(count));
    else
        buf_add_text(&text, *reason != '\0' ? "waiting for the worst case" : "waiting for caches to run out");
    for (size_t i = 0; i < count && i < CALLERS_IN_A_LINE; i++) {
        buf_add_text(&text, i == 0 ? ": " : ", ");
        add_caller(&text, json_array_get(waiting, i));
    }
    err_write(state, "%s%s%s%s", buf_text(&text), count > CALLERS_IN_A_LINE ? ", ..." : "", *reason != '\0' ? "; " : "",
              reason);
    buf_free(&text);
}

/* A log has no progress line. It gets a state that is new, but only so often. */
static void show_state(struct safety *safety, const struct errmsg *state)
{
    mono_ms now = clock_now().mono;
    ctl_deadline_show(safety->deadline, state->text);
    if (ctl_shows_progress() || now < safety->next_note_at || strcmp(state->text, safety->noted.text) == 0)
        return;
    ctl_note("%s", state->text);
    safety->noted = *state;
    safety->next_note_at = now + NOTE_INTERVAL;
}

static void name_waiting_callers(const json_t *reach)
{
    const json_t *waiting = json_object_get(reach, "waiting");
    struct buf text = {0};
    for (size_t i = 0; i < json_array_size(waiting) && i < CALLERS_AT_THE_END; i++, buf_clear(&text)) {
        add_caller(&text, json_array_get(waiting, i));
        ctl_note("%s may still pick it", buf_text(&text));
    }
    buf_free(&text);
}

/* A node that has never answered is not waited for when another says that it cannot tell. */
static const struct checked_server *find_unable_server(const struct safety *safety)
{
    const struct checked_servers *servers = safety->servers;
    for (size_t i = 0; safety->reach == NULL && i < servers->count; i++)
        if (servers->items[i].knows_no_callers)
            return &servers->items[i];
    return NULL;
}

static enum err poll_until_safe(struct safety *safety, struct errmsg *why)
{
    const struct deadline *deadline = safety->deadline;
    for (mono_ms wait = 0;; wait = ctl_deadline_left(deadline, REACH_POLL)) {
        mono_ms asked_at = clock_now().mono;
        enum err rc = poll_reach(safety, wait, why);
        if (rc == ERR_OK ? is_safe(safety->reach) : rc != ERR_IO)
            return rc;
        const struct checked_server *unable = find_unable_server(safety);
        if (unable != NULL)
            return err_set(why, ERR_CONFLICT, "%s " KNOWS_NO_CALLERS, unable->server.url);
        if (rc == ERR_OK)
            describe_reach(safety->reach, why);
        if (ctl_deadline_left(deadline, 1) == 0) {
            name_waiting_callers(safety->reach);
            return err_set(why, ERR_TIMEOUT, "after %s, %s%s", ctl_duration(deadline->limit).text,
                           rc == ERR_OK ? "still " : "", why->text);
        }
        show_state(safety, why);
        if (clock_now().mono - asked_at < REACH_RETRY_PAUSE &&
            (wait > 0 || rc != ERR_OK)) /* a busy node answers at once */
            ctl_deadline_pause(deadline, REACH_RETRY_PAUSE);
    }
}

enum err ctl_wait_until_safe(struct checked_servers *servers, const struct key *key, const struct deadline *deadline,
                             mono_ms read_timeout, struct errmsg *why)
{
    struct safety safety = {servers, key, deadline, .read_timeout = read_timeout};
    enum err rc = ctl_flush(why);
    if (rc == ERR_OK)
        rc = poll_until_safe(&safety, why);
    json_decref(safety.reach);
    return rc == ERR_OK ? rc : err_set(why, rc, "it is not known to be safe to stop: %s", why->text);
}
