/* rule set, list and remove. A change is confirmed on every node that can be reached, as a drain is. */
#include "commands.h"

#include "api.h"
#include "muster/wire/rule.h"
#include "reach.h"
#include "table.h"

#define CONFIRM_PAUSE 50
#define INSTANCES_AFTER_SET 20

/* A node answers a change once all instances follow it, and that is on its disk. */
#define APPLY_TIME SECONDS(10)

static const char *words_for_kind(const json_t *peer)
{
    return strcmp(ctl_text_of(peer, "kind"), "eureka") == 0 ? "a Java server" : "a Muster node that needs an upgrade";
}

static void warn_of_not_following(const json_t *reply)
{
    size_t index;
    const json_t *peer;
    json_array_foreach(json_object_get(reply, "notFollowing"), index, peer)
        ctl_note("warning: %s will not follow rules: it is %s", ctl_text_of(peer, "url"), words_for_kind(peer));
}

/* ---- list ---- */

static void add_pairs(struct buf *out, const char *prefix, const json_t *pairs)
{
    const char *name;
    const json_t *value;
    json_object_foreach((json_t *)pairs, name, value)
        if (json_is_string(value))
            buf_printf(out, "%s%s%s=%s", out->len > 0 ? " " : "", prefix, name, json_string_value(value));
}

static void cell_match(struct buf *out, const json_t *match)
{
    struct buf text = {0};
    add_pairs(&text, "", match);
    add_pairs(&text, "metadata.", json_object_get(match, "metadata"));
    buf_add_text(out, buf_text(&text));
    buf_free(&text);
}

static void cell_effect(struct buf *out, const json_t *rule)
{
    struct buf text = {0};
    buf_add_text(&text, *ctl_text_of(rule, "status") != '\0' ? "drain" : "");
    add_pairs(&text, "", json_object_get(rule, "metadata"));
    buf_add_text(out, buf_text(&text));
    buf_free(&text);
}

enum err ctl_print_rules(const json_t *rules, struct errmsg *why)
{
    static const struct column columns[] = {{"NAME", "name", .write = ctl_cell_text},
                                            {"MATCH", "match", .write = cell_match},
                                            {"EFFECT", .write = cell_effect},
                                            {"MATCHED", "matched", .write = ctl_cell_text},
                                            {"USER", "user", .write = ctl_cell_text, .spare = true},
                                            {"SINCE", "since", .write = ctl_cell_event_time, .spare = true},
                                            {"UNTIL", "until", .write = ctl_cell_event_time},
                                            {"REASON", "reason", .write = ctl_cell_text},
                                            {0}};
    return json_array_size(rules) > 0 ? ctl_print_table(columns, rules, why) : ERR_OK;
}

enum err ctl_rule_list(struct ctl *ctl, struct errmsg *why)
{
    json_t *reply;
    enum err rc = ctl_get(&ctl->servers, "rules", "rules", &reply, why);
    if (rc != ERR_OK)
        return rc;
    const json_t *rules = json_object_get(reply, "rules");
    warn_of_not_following(reply);
    if (ctl->json)
        return ctl_print_json(reply, why);
    if (json_array_size(rules) == 0)
        ctl_note("there are no rules");
    rc = ctl_print_rules(rules, why);
    json_decref(reply);
    return rc;
}

/* ---- Seeing a change through ---- */

struct rule_change {
    struct ctl *ctl;
    const char *name;
    json_t *outcome; /* the reply to its PUT; NULL for a removal */
    struct checked_servers servers;
    struct deadline deadline;
    bool ignored; /* by a server that knows no rules */
};

static bool shows_change(const struct rule_change *change, const json_t *rules)
{
    size_t index;
    const json_t *rule;
    json_array_foreach(rules, index, rule)
        if (strcmp(ctl_text_of(rule, "name"), change->name) == 0)
            return change->outcome != NULL && ctl_number_of(rule, "since") == ctl_number_of(change->outcome, "since");
    return change->outcome == NULL;
}

static bool is_warned_of(const struct rule_change *change, const struct server *server)
{
    size_t index;
    const json_t *peer;
    json_array_foreach(json_object_get(change->outcome, "notFollowing"), index, peer)
        if (strcmp(ctl_text_of(peer, "url"), server->url) == 0)
            return true;
    return false;
}

/* A server that knows no rules counts as unreachable. */
static enum err check_server(struct rule_change *change, struct checked_server *checked, struct errmsg *why)
{
    struct request request = ctl_api_request("rules");
    request.expected[0] = 404;
    json_t *reply = NULL;
    enum err rc = ctl_server_ask(&checked->server, &request, why);
    bool ignores = rc == ERR_OK && request.call.status == 404;
    if (ignores && change->outcome == NULL)
        ctl_note("not confirmed: %s has no route for rules", checked->server.url);
    else if (ignores && !is_warned_of(change, &checked->server))
        ctl_note("warning: %s will not follow rules: it has no route for them", checked->server.url);
    else if (rc == ERR_IO)
        ctl_note("%s", why->text);
    change->ignored |= ignores;
    if (ignores || rc == ERR_IO)
        checked->state = SERVER_UNREACHABLE;
    else if (rc == ERR_OK && (rc = ctl_parse_reply(&checked->server, &request, "rules", &reply, why)) == ERR_OK)
        checked->state = shows_change(change, json_object_get(reply, "rules")) ? SERVER_SERVES : SERVER_BEHIND;
    json_decref(reply);
    ctl_request_free(&request);
    return rc == ERR_IO ? ERR_OK : rc;
}

static enum err await_server(struct rule_change *change, struct checked_server *checked, struct errmsg *why)
{
    for (;;) {
        enum err rc = check_server(change, checked, why);
        if (rc != ERR_OK || checked->state != SERVER_BEHIND)
            return rc;
        if (checked == change->servers.items)
            return err_set(why, ERR_CONFLICT, "the rule has changed again or expired; see `musterctl rule list`");
        err_write(why, "%s does not have it yet", checked->server.url);
        ctl_deadline_show(&change->deadline, why->text);
        if (!ctl_deadline_pause(&change->deadline, CONFIRM_PAUSE))
            return err_set(why, ERR_TIMEOUT, "after %s, %s; `musterctl peers` shows the replication",
                           ctl_duration(change->deadline.limit).text, why->text);
    }
}

static enum err confirm(struct rule_change *change, struct errmsg *why)
{
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && i < change->servers.count; i++)
        rc = await_server(change, &change->servers.items[i], why);
    return rc;
}

/* The instances that stay UP under a draining rule, because of their own override. */
static size_t count_pinned(const json_t *outcome)
{
    return *ctl_text_of(outcome, "status") != '\0' ? (size_t)ctl_number_of(outcome, "up") : 0;
}

static enum err await_callers(struct rule_change *change, struct errmsg *why)
{
    const json_t *outcome = change->outcome;
    if (outcome != NULL && (change->ignored || json_array_size(json_object_get(outcome, "notFollowing")) > 0))
        return err_set(why, ERR_CONFLICT,
                       "it will never be safe: the callers of a server that knows no rules go on as "
                       "before. Use `musterctl drain` on each instance");
    if (count_pinned(outcome) > 0)
        return err_set(why, ERR_CONFLICT, "it will never be safe: an override keeps an instance UP");
    struct key *key = rule_key_new(change->name);
    if (key == NULL)
        return err_nomem(why);
    enum err rc =
        ctl_wait_until_safe(&change->servers, key, &change->deadline, change->ctl->login.transport.read_timeout, why);
    key_unref(key);
    /* A reach is about a rule's last change, which may by now be its end. */
    return rc == ERR_OK ? confirm(change, why) : rc;
}

static json_t *describe_change(const struct rule_change *change, bool safe)
{
    json_t *result = change->outcome != NULL ? json_incref(change->outcome) : json_pack("{ss}", "name", change->name);
    json_t *more =
        json_pack("{so so so*}", "confirmed", ctl_checked_urls(&change->servers, SERVER_SERVES), "unreachable",
                  ctl_checked_urls(&change->servers, SERVER_UNREACHABLE), "safe", safe ? json_true() : NULL);
    if (json_object_update_new(result, more) == 0)
        return result;
    json_decref(result);
    return NULL;
}

static void print_change(const struct rule_change *change)
{
    size_t serving = ctl_checked_count(&change->servers, SERVER_SERVES);
    size_t nodes = serving + ctl_checked_count(&change->servers, SERVER_UNREACHABLE);
    ctl_say("%s the rule %s on %zu of %zu node%s.", change->outcome != NULL ? "Set" : "Removed", change->name, serving,
            nodes, ctl_plural(nodes));
}

static enum err see_through(struct rule_change *change, struct errmsg *why)
{
    struct ctl *ctl = change->ctl;
    bool until_safe = ctl->call->text[OPTION_UNTIL_SAFE] != NULL;
    change->deadline = ctl_deadline_after(ctl->call->number[OPTION_TIMEOUT]);
    enum err rc = ctl_checked_open(&change->servers, &ctl->servers, &ctl->login, why);
    if (rc == ERR_OK)
        rc = confirm(change, why);
    if (rc == ERR_OK && !ctl->json)
        print_change(change);
    if (rc == ERR_OK && until_safe)
        rc = await_callers(change, why);
    if (rc != ERR_OK)
        rc = err_set(why, rc, "%s took the change, but %s", ctl_current(&ctl->servers)->url, why->text);
    else if (ctl->json)
        rc = ctl_print_json(describe_change(change, until_safe), why);
    else if (until_safe)
        ctl_say("It is safe: every known caller has had the change, and its cache has run out.");
    ctl_checked_close(&change->servers);
    return rc;
}

/* ---- set ---- */

/* NULL means out of memory. */
static json_t *rule_of(const struct invocation *call)
{
    const char *const *text = call->text;
    return json_pack("{s{ss* ss* ss* ss* ss* so} ss* so ss* so*}", "match", "app", text[OPTION_APP], "id",
                     text[OPTION_ID], "host", text[OPTION_HOST], "ip", text[OPTION_IP], "zone", text[OPTION_ZONE],
                     "metadata", wire_pairs_to_json(ctl_metadata(call)), "status",
                     text[OPTION_DRAIN] != NULL ? status_name(STATUS_OUT_OF_SERVICE) : NULL, "metadata",
                     wire_pairs_to_json(ctl_pairs(call, OPTION_SET)), "reason", text[OPTION_REASON], "until",
                     text[OPTION_FOR] != NULL ? json_integer(clock_now().wall + call->number[OPTION_FOR]) : NULL);
}

static enum err check_usage(const struct invocation *call, struct errmsg *why)
{
    uint64_t conditions = OPTION_BIT(OPTION_APP) | OPTION_BIT(OPTION_ID) | OPTION_BIT(OPTION_HOST) |
                          OPTION_BIT(OPTION_IP) | OPTION_BIT(OPTION_ZONE) | OPTION_BIT(OPTION_METADATA);
    if ((call->given & conditions) == 0)
        return err_set(why, ERR_INVALID, "rule set needs --app, --id, --host, --ip, --zone or --metadata");
    if ((call->given & (OPTION_BIT(OPTION_DRAIN) | OPTION_BIT(OPTION_SET))) == 0)
        return err_set(why, ERR_INVALID, "rule set needs --drain or --set");
    if (call->text[OPTION_DRY_RUN] != NULL && call->text[OPTION_UNTIL_SAFE] != NULL)
        return err_set(why, ERR_INVALID, "--dry-run changes nothing, so there is nothing for --until-safe to wait for");
    return ERR_OK;
}

/* A dry run is forced, so that it shows the instances even of a rule that would be refused. */
static enum err put_rule(struct ctl *ctl, json_t **outcome, struct errmsg *why)
{
    const struct invocation *call = ctl->call;
    bool dry_run = call->text[OPTION_DRY_RUN] != NULL;
    json_t *rule = rule_of(call);
    struct request request = ctl_rule_request(call->operands[0], rule);
    request.call.read_timeout = ctl->login.transport.read_timeout + APPLY_TIME;
    request.expected[0] = 400;
    request.expected[1] = 409;
    ctl_request_query(&request, "dry-run", dry_run ? "true" : NULL);
    ctl_request_query(&request, "force", dry_run || call->text[OPTION_FORCE] != NULL ? "true" : NULL);
    enum err rc = ctl_ask(&ctl->servers, &request, why);
    if (rc == ERR_OK && request.call.status != 200)
        rc = ctl_server_refusal(ctl_current(&ctl->servers), &request, why);
    if (request.call.status == 409)
        rc = err_set(why, ERR_CONFLICT, "%s (--force)", why->text);
    if (rc == ERR_OK)
        rc = ctl_parse_reply(ctl_current(&ctl->servers), &request, "matched", outcome, why);
    ctl_request_free(&request);
    json_decref(rule);
    return rc;
}

static void warn_of_outcome(const json_t *outcome)
{
    size_t index, pinned = count_pinned(outcome);
    const json_t *app;
    warn_of_not_following(outcome);
    if (ctl_number_of(outcome, "matched") == 0)
        ctl_note("warning: it matches no instance that is listed now");
    if (pinned > 0)
        ctl_note("warning: an override keeps %zu instance%s UP; `musterctl restore` ends that", pinned,
                 ctl_plural(pinned));
    json_array_foreach(json_object_get(outcome, "emptied"), index, app)
        ctl_note("warning: it leaves %s with no instance UP", json_is_string(app) ? json_string_value(app) : "");
}

static enum err print_matched(const json_t *outcome, size_t most, struct errmsg *why)
{
    static const struct column columns[] = {{"APP", "app", .write = ctl_cell_text},
                                            {"ID", "id", .write = ctl_cell_text},
                                            {"HOST", "host", .write = ctl_cell_text, .spare = true},
                                            {"STATUS", "status", .write = ctl_cell_text, .colour = COLOUR_BY_TEXT},
                                            {0}};
    json_t *instances = json_copy(json_object_get(outcome, "instances"));
    while (json_array_size(instances) > most)
        json_array_remove(instances, json_array_size(instances) - 1);
    size_t matched = (size_t)ctl_number_of(outcome, "matched"), shown = json_array_size(instances);
    enum err rc = shown > 0 ? ctl_print_table(columns, instances, why) : ERR_OK;
    json_decref(instances);
    if (rc == ERR_OK && shown < matched)
        ctl_say("... and %zu more, %zu in all", matched - shown, matched);
    return rc;
}

static enum err end_dry_run(const struct ctl *ctl, json_t *outcome, struct errmsg *why)
{
    enum err rc = ctl->json ? ctl_print_json(json_incref(outcome), why) : print_matched(outcome, SIZE_MAX, why);
    if (rc == ERR_OK && ctl->call->text[OPTION_FORCE] == NULL &&
        json_array_size(json_object_get(outcome, "emptied")) > 0)
        return err_set(why, ERR_CONFLICT, "nothing was changed, and without --force the rule would be refused");
    ctl_note("nothing was changed");
    return rc;
}

enum err ctl_rule_set(struct ctl *ctl, struct errmsg *why)
{
    struct rule_change change = {ctl, .name = ctl->call->operands[0]};
    enum err rc = check_usage(ctl->call, why);
    if (rc != ERR_OK || (rc = put_rule(ctl, &change.outcome, why)) != ERR_OK)
        return rc;
    warn_of_outcome(change.outcome);
    if (ctl->call->text[OPTION_DRY_RUN] != NULL)
        rc = end_dry_run(ctl, change.outcome, why);
    else if (ctl->json || (rc = print_matched(change.outcome, INSTANCES_AFTER_SET, why)) == ERR_OK)
        rc = see_through(&change, why);
    json_decref(change.outcome);
    return rc;
}

/* ---- remove ---- */

enum err ctl_rule_remove(struct ctl *ctl, struct errmsg *why)
{
    struct rule_change change = {ctl, .name = ctl->call->operands[0]};
    json_t *rules;
    /* So that the 404 below comes from a server that has the route. */
    enum err rc = ctl_get(&ctl->servers, "rules", "rules", &rules, why);
    json_decref(rules);
    struct request request = {.method = "DELETE", .routes = ROUTES_MUSTER, .expected = {404}, .pinned = true};
    request.call.read_timeout = ctl->login.transport.read_timeout + APPLY_TIME;
    ctl_request_path(&request, "rules/", change.name);
    ctl_request_query(&request, "reason", ctl->call->text[OPTION_REASON]);
    if (rc == ERR_OK && (rc = ctl_ask(&ctl->servers, &request, why)) == ERR_OK && request.call.status == 404)
        rc = err_set(why, ERR_NOT_FOUND, "%s has no rule '%s'", ctl_current(&ctl->servers)->url, change.name);
    ctl_request_free(&request);
    return rc == ERR_OK ? see_through(&change, why) : rc;
}
