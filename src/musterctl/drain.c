/* drain, restore, remove and metadata: one change to an instance, and the wait until every reachable node serves it. */
#include "commands.h"

#include <stdlib.h>

#include "muster/base/text.h"
#include "reach.h"

#define FIRST_PAUSE 10
#define LONGEST_PAUSE SECONDS(1)

struct operation {
    const char *method, *path, *done;
    bool (*shows)(const struct served *served, struct pairs metadata); /* whose instance is NULL if it is not listed */
    const char *undone;    /* said if the node that took the change shows it no longer */
    const char *still_out; /* said, unless NULL, if the instance is OUT_OF_SERVICE afterwards */
    bool warns_of_none_up;
};

struct confirmation {
    const struct operation *operation;
    struct key *key;
    struct pairs metadata; /* to set */
    struct deadline deadline;
    struct checked_servers servers;
    const char *status; /* on the first node; NULL if it is not listed */
};

static enum err make_change(struct ctl *ctl, const struct confirmation *confirmation, struct errmsg *why)
{
    struct request request = {.method = confirmation->operation->method, .expected = {404}};
    ctl_request_instance(&request, confirmation->key->app, confirmation->key->id);
    ctl_request_path(&request, confirmation->operation->path, NULL);
    ctl_request_query(&request, "reason", ctl->call->text[OPTION_REASON]);
    for (size_t i = 0; i < confirmation->metadata.count; i++)
        ctl_request_query(&request, confirmation->metadata.items[i].name, confirmation->metadata.items[i].value);
    enum err rc = ctl_ask(&ctl->servers, &request, why);
    /* A node that has just started takes writes before it knows the instances. */
    for (size_t left = ctl->servers.count - 1; left > 0 && rc == ERR_OK && request.call.status == 404; left--) {
        ctl_servers_advance(&ctl->servers);
        rc = ctl_ask(&ctl->servers, &request, why);
    }
    if (rc == ERR_OK && request.call.status == 404)
        rc = ctl_refuse_unknown(ctl_current(&ctl->servers), confirmation->key->app, confirmation->key->id, why);
    ctl_request_free(&request);
    return rc;
}

static enum err check_server(struct confirmation *confirmation, struct checked_server *checked, struct errmsg *why)
{
    struct served served;
    bool first = checked == confirmation->servers.items;
    bool must_show = first && (checked->is_muster || checked->state == SERVER_SERVES);
    enum err rc = ctl_fetch_served(checked, confirmation->key, &served, why);
    if (rc == ERR_IO && !first) {
        ctl_note("not confirmed: %s", why->text);
        checked->state = SERVER_UNREACHABLE;
        rc = ERR_OK;
    } else if (rc == ERR_OK) {
        checked->state =
            confirmation->operation->shows(&served, confirmation->metadata) ? SERVER_SERVES : SERVER_BEHIND;
    }
    if (first)
        confirmation->status = served.instance != NULL ? status_name(served.status) : NULL;
    served_release(&served);
    if (rc == ERR_OK && must_show && checked->state == SERVER_BEHIND)
        return err_set(why, ERR_CONFLICT, "%s", confirmation->operation->undone);
    return rc;
}

/* The first node is asked each time, since the others will never show a change that has been undone. */
static enum err check_all(struct confirmation *confirmation, const struct checked_server **behind, struct errmsg *why)
{
    enum err rc = ERR_OK;
    *behind = NULL;
    for (size_t i = 0; rc == ERR_OK && i < confirmation->servers.count; i++) {
        struct checked_server *checked = &confirmation->servers.items[i];
        if (i == 0 || checked->state == SERVER_BEHIND)
            rc = check_server(confirmation, checked, why);
        if (checked->state == SERVER_BEHIND)
            *behind = checked;
    }
    return rc;
}

static enum err confirm(struct confirmation *confirmation, struct errmsg *why)
{
    const struct deadline *deadline = &confirmation->deadline;
    for (mono_ms pause = FIRST_PAUSE;; pause = pause < LONGEST_PAUSE / 2 ? pause * 2 : LONGEST_PAUSE) {
        const struct checked_server *behind;
        enum err rc = check_all(confirmation, &behind, why);
        if (rc != ERR_OK || behind == NULL)
            return rc;
        err_write(why, "%s does not serve it yet", behind->server.url);
        ctl_deadline_show(deadline, why->text);
        if (!ctl_deadline_pause(deadline, pause))
            return err_set(why, ERR_TIMEOUT, "after %s, %s; `musterctl peers` shows the replication",
                           ctl_duration(deadline->limit).text, why->text);
    }
}

static enum err print_json(const struct confirmation *confirmation, bool safe, struct errmsg *why)
{
    const struct checked_servers *servers = &confirmation->servers;
    const struct key *key = confirmation->key;
    return ctl_print_json(json_pack("{ss ss ss? so so so*}", "app", key->app, "id", key->id, "status",
                                    confirmation->status, "confirmed", ctl_checked_urls(servers, SERVER_SERVES),
                                    "unreachable", ctl_checked_urls(servers, SERVER_UNREACHABLE), "safe",
                                    safe ? json_true() : NULL),
                          why);
}

static void print_change(const struct confirmation *confirmation)
{
    const struct checked_servers *servers = &confirmation->servers;
    const struct key *key = confirmation->key;
    const char *status = confirmation->status;
    size_t serving = ctl_checked_count(servers, SERVER_SERVES);
    size_t nodes = serving + ctl_checked_count(servers, SERVER_UNREACHABLE);
    ctl_say("%s %s of %s on %zu of %zu node%s%s%s.", confirmation->operation->done, key->id, key->app, serving, nodes,
            ctl_plural(nodes), status != NULL ? "; it is " : "", status != NULL ? status : "");
}

static enum err change_and_confirm(struct ctl *ctl, struct confirmation *confirmation, struct errmsg *why)
{
    enum err rc = make_change(ctl, confirmation, why);
    if (rc != ERR_OK)
        return rc;
    confirmation->deadline = ctl_deadline_after(ctl->call->number[OPTION_TIMEOUT]);
    rc = ctl_checked_open(&confirmation->servers, &ctl->servers, &ctl->login, why);
    if (rc == ERR_OK)
        rc = confirm(confirmation, why);
    struct checked_server *first = confirmation->servers.items;
    if (confirmation->operation->warns_of_none_up && first->state == SERVER_SERVES &&
        ctl_has_none_up(first, confirmation->key->app))
        ctl_note("warning: with its last UP instance drained, calls to %s have nowhere to go", confirmation->key->app);
    const char *status = confirmation->status, *stuck = confirmation->operation->still_out;
    if (rc == ERR_OK && stuck != NULL && status != NULL && strcmp(status, status_name(STATUS_OUT_OF_SERVICE)) == 0)
        rc = err_set(why, ERR_CONFLICT, "%s", stuck);
    if (rc != ERR_OK)
        return err_set(why, rc, "%s took the change, but %s", ctl_current(&ctl->servers)->url, why->text);
    if (!ctl->json)
        print_change(confirmation);
    bool until_safe = ctl->call->text[OPTION_UNTIL_SAFE] != NULL;
    if (until_safe)
        rc = ctl_wait_until_safe(&confirmation->servers, confirmation->key, &confirmation->deadline,
                                 ctl->login.transport.read_timeout, why);
    if (rc != ERR_OK)
        return rc;
    if (ctl->json)
        return print_json(confirmation, until_safe, why);
    if (until_safe)
        ctl_say("It is safe to stop: no known caller can still pick it.");
    return ERR_OK;
}

static enum err run_operation(struct ctl *ctl, const struct operation *operation, struct errmsg *why)
{
    char *app = text_upper(ctl->call->operands[0]);
    struct confirmation confirmation = {operation, app != NULL ? key_new(app, ctl->call->operands[1]) : NULL,
                                        .metadata = ctl_metadata(ctl->call)};
    enum err rc = confirmation.key != NULL ? change_and_confirm(ctl, &confirmation, why) : err_nomem(why);
    ctl_checked_close(&confirmation.servers);
    key_unref(confirmation.key);
    free(app);
    return rc;
}

/* Java stores no override that equals the status. */
static bool is_drained(const struct served *served, struct pairs metadata)
{
    (void)metadata;
    return served->instance == NULL || served->override == STATUS_OUT_OF_SERVICE ||
           served->status == STATUS_OUT_OF_SERVICE;
}

static bool is_restored(const struct served *served, struct pairs metadata)
{
    (void)metadata;
    return served->instance != NULL && served->override == STATUS_UNKNOWN;
}

static bool is_removed(const struct served *served, struct pairs metadata)
{
    (void)metadata;
    return served->instance == NULL;
}

static bool has_metadata(const struct served *served, struct pairs metadata)
{
    bool has = served->instance != NULL;
    for (size_t i = 0; has && i < metadata.count; i++) {
        const char *value = pairs_find(served->instance->common->metadata, metadata.items[i].name);
        has = value != NULL && strcmp(value, metadata.items[i].value) == 0;
    }
    return has;
}

enum err ctl_drain(struct ctl *ctl, struct errmsg *why)
{
    static const struct operation drain = {"PUT",
                                           "/status?value=OUT_OF_SERVICE",
                                           "Drained",
                                           is_drained,
                                           .undone =
                                               "the override has changed again; `musterctl history` tells by whom",
                                           .warns_of_none_up = true};
    return run_operation(ctl, &drain, why);
}

enum err ctl_restore(struct ctl *ctl, struct errmsg *why)
{
    static const struct operation restore = {
        "DELETE",
        "/status",
        "Restored",
        is_restored,
        .undone = "the instance has changed again; `musterctl history` tells how",
        .still_out =
            "the instance is still OUT_OF_SERVICE. If a rule or its group drains it, see `musterctl rule list`. "
            "Else that is on record as its own report: after `musterctl remove`, a running instance registers "
            "again with the status that it really has"};
    return run_operation(ctl, &restore, why);
}

enum err ctl_remove(struct ctl *ctl, struct errmsg *why)
{
    static const struct operation removal = {
        "DELETE", "", "Removed", is_removed,
        .undone = "the instance still runs and has registered again; drain it or stop it"};
    return run_operation(ctl, &removal, why);
}

enum err ctl_set_metadata(struct ctl *ctl, struct errmsg *why)
{
    static const struct operation edit = {
        "PUT", "/metadata", "Changed the metadata of", has_metadata,
        .undone = "it serves other values: a rule sets them, or the instance has changed again"};
    return run_operation(ctl, &edit, why);
}
