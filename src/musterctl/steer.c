/* drain, restore and remove: one change to an instance, and the wait until every reachable node serves it. */
#include "witnesses.h"

#include <stdlib.h>

#include "muster/base/text.h"
#include "output.h"
#include "patience.h"

#define FIRST_PAUSE 10
#define LONGEST_PAUSE SECONDS(1)

struct steering {
    const char *method, *path, *done;
    bool (*shows)(const struct served *served); /* whose instance is NULL if it is not listed */
    const char *undone;                         /* said if the node that took the change shows it no longer */
};

struct confirmation {
    const struct steering *steering;
    struct key *key;
    struct witnesses witnesses;
    const char *status; /* on the first node; NULL if it is not listed */
};

static enum err make_change(struct ctl *ctl, const struct confirmation *confirmation, struct errmsg *why)
{
    struct request request = {.method = confirmation->steering->method, .expected = {404}};
    ctl_request_instance(&request, confirmation->key->app, confirmation->key->id);
    ctl_request_path(&request, confirmation->steering->path, NULL);
    enum err rc = ctl_ask(&ctl->servers, &request, why);
    /* A node that has just started takes writes before it knows the instances. */
    for (size_t left = ctl->servers.count - 1; left > 0 && rc == ERR_OK && request.call.status == 404; left--) {
        ctl_servers_advance(&ctl->servers);
        rc = ctl_ask(&ctl->servers, &request, why);
    }
    if (rc == ERR_OK && request.call.status == 404)
        rc = ctl_refuse_unknown(ctl, why);
    ctl_request_free(&request);
    return rc;
}

static enum err hear(struct confirmation *confirmation, struct witness *witness, struct errmsg *why)
{
    struct served served;
    bool first = witness == confirmation->witnesses.items;
    bool must_show = first && (witness->is_muster || witness->state == WITNESS_SERVES);
    enum err rc = ctl_witness_look(witness, confirmation->key, &served, why);
    if (rc == ERR_IO && !first) {
        ctl_note("not confirmed: %s", why->text);
        witness->state = WITNESS_UNREACHABLE;
        rc = ERR_OK;
    } else if (rc == ERR_OK) {
        witness->state = confirmation->steering->shows(&served) ? WITNESS_SERVES : WITNESS_BEHIND;
    }
    if (first)
        confirmation->status = served.instance != NULL ? status_name(served.status) : NULL;
    served_release(&served);
    if (rc == ERR_OK && must_show && witness->state == WITNESS_BEHIND)
        return err_set(why, ERR_CONFLICT, "%s", confirmation->steering->undone);
    return rc;
}

/* The first node is asked each time, since the others will never show a change that has been undone. */
static enum err hear_all(struct confirmation *confirmation, const struct witness **behind, struct errmsg *why)
{
    enum err rc = ERR_OK;
    *behind = NULL;
    for (size_t i = 0; rc == ERR_OK && i < confirmation->witnesses.count; i++) {
        struct witness *witness = &confirmation->witnesses.items[i];
        if (i == 0 || witness->state == WITNESS_BEHIND)
            rc = hear(confirmation, witness, why);
        if (witness->state == WITNESS_BEHIND)
            *behind = witness;
    }
    return rc;
}

static enum err confirm(struct confirmation *confirmation, mono_ms timeout, struct errmsg *why)
{
    struct patience patience = ctl_patience(timeout);
    for (mono_ms pause = FIRST_PAUSE;; pause = pause < LONGEST_PAUSE / 2 ? pause * 2 : LONGEST_PAUSE) {
        const struct witness *behind;
        enum err rc = hear_all(confirmation, &behind, why);
        if (rc != ERR_OK || behind == NULL)
            return rc;
        err_write(why, "%s does not serve it yet", behind->server.url);
        ctl_patience_show(&patience, why->text);
        if (!ctl_patience_pause(&patience, pause))
            return err_set(why, ERR_TIMEOUT, "after %s, %s; `musterctl peers` shows the replication",
                           ctl_duration(timeout).text, why->text);
    }
}

static json_t *urls_in(const struct witnesses *witnesses, enum witness_state state)
{
    json_t *urls = json_array();
    for (size_t i = 0; i < witnesses->count; i++)
        if (witnesses->items[i].state == state)
            json_array_append_new(urls, json_string(witnesses->items[i].server.url));
    return urls;
}

static enum err report(const struct ctl *ctl, const struct confirmation *confirmation, struct errmsg *why)
{
    const struct witnesses *witnesses = &confirmation->witnesses;
    const struct key *key = confirmation->key;
    const char *status = confirmation->status;
    if (ctl->json)
        return ctl_print_json(json_pack("{ss ss ss? so so}", "app", key->app, "id", key->id, "status", status,
                                        "confirmed", urls_in(witnesses, WITNESS_SERVES), "unreachable",
                                        urls_in(witnesses, WITNESS_UNREACHABLE)),
                              why);
    size_t serving = ctl_witnesses_count(witnesses, WITNESS_SERVES);
    size_t nodes = serving + ctl_witnesses_count(witnesses, WITNESS_UNREACHABLE);
    ctl_say("%s %s of %s on %zu of %zu node%s%s%s.", confirmation->steering->done, key->id, key->app, serving, nodes,
            ctl_plural(nodes), status != NULL ? "; it is " : "", status != NULL ? status : "");
    return ERR_OK;
}

static enum err change_and_confirm(struct ctl *ctl, struct confirmation *confirmation, struct errmsg *why)
{
    enum err rc = make_change(ctl, confirmation, why);
    if (rc != ERR_OK)
        return rc;
    rc = ctl_witnesses_open(&confirmation->witnesses, ctl, why);
    if (rc == ERR_OK)
        rc = confirm(confirmation, ctl->call->number[OPTION_TIMEOUT], why);
    if (rc != ERR_OK)
        return err_set(why, rc, "%s took the change, but %s", ctl_current(&ctl->servers)->url, why->text);
    return report(ctl, confirmation, why);
}

static enum err steer(struct ctl *ctl, const struct steering *steering, struct errmsg *why)
{
    char *app = text_upper(ctl->call->operands[0]);
    struct confirmation confirmation = {steering, .key = app != NULL ? key_new(app, ctl->call->operands[1]) : NULL};
    enum err rc = confirmation.key != NULL ? change_and_confirm(ctl, &confirmation, why) : err_nomem(why);
    ctl_witnesses_close(&confirmation.witnesses);
    key_unref(confirmation.key);
    free(app);
    return rc;
}

/* Java stores no override that equals the status. */
static bool is_drained(const struct served *served)
{
    return served->instance == NULL || served->override == STATUS_OUT_OF_SERVICE ||
           served->status == STATUS_OUT_OF_SERVICE;
}

static bool is_restored(const struct served *served)
{
    return served->instance != NULL && served->override == STATUS_UNKNOWN;
}

static bool is_removed(const struct served *served)
{
    return served->instance == NULL;
}

enum err ctl_drain(struct ctl *ctl, struct errmsg *why)
{
    static const struct steering drain = {"PUT", "/status?value=OUT_OF_SERVICE", "Drained", is_drained,
                                          "the override has changed again; `musterctl history` tells by whom"};
    return steer(ctl, &drain, why);
}

enum err ctl_restore(struct ctl *ctl, struct errmsg *why)
{
    static const struct steering restore = {"DELETE", "/status", "Restored", is_restored,
                                            "the instance has changed again; `musterctl history` tells how"};
    return steer(ctl, &restore, why);
}

enum err ctl_remove(struct ctl *ctl, struct errmsg *why)
{
    static const struct steering removal = {"DELETE", "", "Removed", is_removed,
                                            "the instance still runs and has registered again; drain it or stop it"};
    return steer(ctl, &removal, why);
}
