/* import: the rules of an export, if it has any, and then its instances with their overrides. */
#include "commands.h"

#include <stdlib.h>

#include "api.h"
#include "listing.h"
#include "muster/base/text.h"
#include "muster/wire/json.h"
#include "muster/wire/registration.h"
#include "output.h"

struct transfer {
    struct servers *servers;
    struct ctl_listing listing;
    json_t *rules;   /* NULL unless it is from `export --full` */
    bool into_rules; /* the server has some */
    size_t imported, skipped, rules_set;
    size_t lost; /* rules and overrides */
};

/* ---- Rules ---- */

static struct request request_for_rule(const json_t *rule)
{
    const char *group = ctl_text_of(json_object_get(rule, "match"), "group");
    struct request request = {.method = "PUT"};
    if (*group != '\0') {
        ctl_request_path(&request, "asg/", group);
        ctl_request_path(&request, "/status?value=DISABLED", NULL);
    } else {
        request = ctl_rule_request(ctl_text_of(rule, "name"), rule);
        ctl_request_query(&request, "force", "true");
    }
    return request;
}

static enum err import_rule(struct transfer *transfer, const json_t *rule, struct errmsg *why)
{
    wall_ms until = ctl_number_of(rule, "until");
    if (until != 0 && until <= clock_now().wall) {
        ctl_note("left out the rule '%s', which has expired", ctl_text_of(rule, "name"));
        return ERR_OK;
    }
    struct request request = request_for_rule(rule);
    enum err rc = ctl_ask(transfer->servers, &request, why);
    ctl_request_free(&request);
    transfer->rules_set += rc == ERR_OK;
    if (rc != ERR_CONFLICT && rc != ERR_FULL)
        return rc;
    transfer->lost++;
    ctl_note("could not keep the rule '%s': %s", ctl_text_of(rule, "name"), why->text);
    return ERR_OK;
}

static int earlier_first(const void *a, const void *b)
{
    int64_t x = ctl_number_of(*(const json_t *const *)a, "since"),
            y = ctl_number_of(*(const json_t *const *)b, "since");
    return (x > y) - (x < y);
}

/* In the order in which they were set, since the later one wins. */
static enum err import_rules(struct transfer *transfer, struct errmsg *why)
{
    size_t count = json_array_size(transfer->rules);
    const json_t **rules = calloc(count + 1, sizeof *rules);
    if (rules == NULL)
        return err_nomem(why);
    for (size_t i = 0; i < count; i++)
        rules[i] = json_array_get(transfer->rules, i);
    qsort(rules, count, sizeof *rules, earlier_first);
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && i < count; i++)
        rc = import_rule(transfer, rules[i], why);
    free(rules);
    return rc;
}

/* ---- Instances ---- */

/* Without a document. False if the server does not list it, or does not say. */
static bool look_up(struct transfer *transfer, const struct key *key, struct served *served)
{
    struct request request = {.method = "GET"};
    struct errmsg ignored;
    ctl_request_instance(&request, key->app, key->id);
    *served = (struct served){0};
    bool listed = ctl_server_ask(ctl_current(transfer->servers), &request, &ignored) == ERR_OK &&
                  wire_read_registration(&(struct wire_registration){buf_text(&request.call.reply),
                                                                     request.call.reply.len, .format = WIRE_JSON},
                                         served, &ignored) == ERR_OK;
    served_release(served);
    ctl_request_free(&request);
    return listed;
}

/* A registration's override does not replace one that the server has, or has just removed. */
static enum err keep_override(struct transfer *transfer, const struct served *wanted, struct errmsg *why)
{
    const struct key *key = wanted->instance->key;
    struct served served;
    if (look_up(transfer, key, &served) && served.override == wanted->override)
        return ERR_OK;
    struct request request = {.method = "PUT", .pinned = true};
    ctl_request_instance(&request, key->app, key->id);
    ctl_request_path(&request, "/status?value=", status_name(wanted->override));
    enum err rc = ctl_ask(transfer->servers, &request, why);
    ctl_request_free(&request);
    if (rc != ERR_CONFLICT)
        return rc;
    transfer->lost++;
    ctl_note("could not keep the override of '%s' of '%s': %s", key->id, key->app, why->text);
    return ERR_OK;
}

/* A plain listing does not say why an instance without an override is out of service. */
static void explain_drain(struct served *served)
{
    const struct key *key = served->instance->key;
    const char *group = served->instance->common->text[INSTANCE_ASG_NAME];
    if (text_is_empty(group)) {
        ctl_note("'%s' of '%s' is OUT_OF_SERVICE, as its own report; a rule that drained it is not kept", key->id,
                 key->app);
        return;
    }
    served->status = STATUS_UP;
    served->override = STATUS_OUT_OF_SERVICE;
    ctl_note("the group '%s' is not kept, so an override drains '%s' of '%s'", group, key->id, key->app);
}

/* 400 and 413 are the instance's own fault, so they are no reason to leave the server. */
static enum err register_instance(struct transfer *transfer, const struct served *served, struct errmsg *why)
{
    struct request request = ctl_registration_request(served);
    request.expected[0] = 400;
    request.expected[1] = 413;
    enum err rc = ctl_ask(transfer->servers, &request, why);
    if (rc == ERR_OK && request.call.status / 100 == 2) {
        transfer->imported++;
        rc = served->override != STATUS_UNKNOWN ? keep_override(transfer, served, why) : ERR_OK;
    } else if (rc == ERR_OK) {
        transfer->skipped++;
        ctl_server_refusal(ctl_current(transfer->servers), &request, why);
        ctl_note("skipped instance '%s' of '%s': %s", served->instance->key->id, served->instance->key->app, why->text);
    }
    ctl_request_free(&request);
    return rc;
}

static enum err import_instance(struct transfer *transfer, struct served served, struct errmsg *why)
{
    struct served held;
    bool plain = transfer->rules == NULL;
    /* The listing may be this server's own, with the work of its rules in it. */
    if (plain && transfer->into_rules && look_up(transfer, served.instance->key, &held) && held.dirty == served.dirty) {
        transfer->imported++;
        return served.override != STATUS_UNKNOWN ? keep_override(transfer, &served, why) : ERR_OK;
    }
    if (plain && served.status == STATUS_OUT_OF_SERVICE && served.override == STATUS_UNKNOWN)
        explain_drain(&served);
    if (served.dirty == DIRTY_ABSENT)
        served.dirty = clock_now().wall;
    return register_instance(transfer, &served, why);
}

static enum err import_instances(struct transfer *transfer, struct errmsg *why)
{
    size_t count = ctl_listing_count(&transfer->listing);
    json_t *rules = transfer->rules == NULL ? ctl_rules_of(ctl_current(transfer->servers)) : NULL;
    transfer->into_rules = json_array_size(rules) > 0;
    json_decref(rules);
    for (size_t i = 0; i < count; i++) {
        ctl_progress("[%zu%%] imported %zu of %zu", 100 * i / count, transfer->imported, count);
        enum err rc = import_instance(transfer, *ctl_listing_at(&transfer->listing, i), why);
        if (rc != ERR_OK)
            return err_set(why, rc, "stopped after %zu of %zu (it is safe to import again): %s", transfer->imported,
                           count, why->text);
    }
    return ERR_OK;
}

/* ---- The file ---- */

static enum err read_rules(const struct buf *text, json_t **rules, struct errmsg *why)
{
    const struct wire_limits limits = {.piece_bytes = REPLY_MAX, .piece_values = SIZE_MAX};
    struct wire_json root, list;
    enum err rc = wire_json_open(text->data, text->len, &limits, &root, why);
    if (rc == ERR_OK && wire_json_member(root, "rules", &list))
        rc = wire_json_is_array(list) ? wire_json_load(list, &limits, rules, why)
                                      : err_set(why, ERR_INVALID, "its rules are no list");
    return rc == ERR_INVALID ? ERR_CONFLICT : rc;
}

static enum err read_export(const char *path, struct transfer *transfer, struct errmsg *why)
{
    struct buf text = {0};
    enum err rc = ctl_read_file(path, REPLY_MAX, &text, why);
    if (rc == ERR_OK && text.len == 0)
        rc = err_set(why, ERR_CONFLICT, "%s is empty", ctl_file_name(path));
    else if (rc == ERR_OK && *text.data == '<')
        rc = err_set(why, ERR_CONFLICT, "%s is XML or HTML, not JSON", ctl_file_name(path));
    else if (rc == ERR_OK)
        rc = ctl_listing_read(&transfer->listing, &text, ctl_file_name(path), why);
    if (rc == ERR_OK)
        rc = read_rules(&text, &transfer->rules, why);
    buf_free(&text);
    return rc == ERR_CONFLICT ? err_set(why, rc, "%s (import takes what `musterctl export` writes)", why->text) : rc;
}

static enum err report_import(const struct ctl *ctl, const struct transfer *transfer, struct errmsg *why)
{
    enum err rc = ERR_OK;
    const char *url = ctl_current(&ctl->servers)->url;
    if (ctl->json)
        rc = ctl_print_json(json_pack("{sI sI so* so*}", "imported", (json_int_t)transfer->imported, "skipped",
                                      (json_int_t)transfer->skipped, "rules",
                                      transfer->rules != NULL ? json_integer((json_int_t)transfer->rules_set) : NULL,
                                      "lost", transfer->lost > 0 ? json_integer((json_int_t)transfer->lost) : NULL),
                            why);
    else if (transfer->rules_set > 0)
        ctl_say("Imported %zu instance%s and %zu rule%s into %s.", transfer->imported, ctl_plural(transfer->imported),
                transfer->rules_set, ctl_plural(transfer->rules_set), url);
    else
        ctl_say("Imported %zu instance%s into %s.", transfer->imported, ctl_plural(transfer->imported), url);
    if (rc == ERR_OK && transfer->skipped > 0)
        return err_set(why, ERR_CONFLICT, "skipped %zu instance%s", transfer->skipped, ctl_plural(transfer->skipped));
    if (rc == ERR_OK && transfer->lost > 0)
        return err_set(why, ERR_CONFLICT, "could not keep %zu of the rules and overrides", transfer->lost);
    return rc;
}

enum err ctl_import(struct ctl *ctl, struct errmsg *why)
{
    struct transfer transfer = {.servers = &ctl->servers};
    enum err rc = read_export(ctl->call->operands[0], &transfer, why);
    transfer.skipped = transfer.listing.unreadable;
    if (rc == ERR_OK)
        rc = import_rules(&transfer, why);
    if (rc == ERR_OK)
        rc = import_instances(&transfer, why);
    if (rc == ERR_OK)
        rc = report_import(ctl, &transfer, why);
    json_decref(transfer.rules);
    ctl_listing_free(&transfer.listing);
    return rc;
}
