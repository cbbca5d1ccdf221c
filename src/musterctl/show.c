/* show: all about one instance. */
#include "ctl.h"

#include "cells.h"
#include "pages.h"

static void cell_rule(struct buf *out, const json_t *rule)
{
    if (json_is_string(rule) && strcmp(json_string_value(rule), "group") == 0)
        buf_add_text(out, "its auto-scaling group is disabled");
}

static const struct column facts[] = {{"App", "app", .write = ctl_cell_text},
                                      {"Id", "id", .write = ctl_cell_text},
                                      {"Status", "status", .write = ctl_cell_text},
                                      {"Because", "statusRule", .write = cell_rule},
                                      {"Reported", "reportedStatus", .write = ctl_cell_text},
                                      {"Override", "override", .write = ctl_cell_text},
                                      {"Host", "host", .write = ctl_cell_text},
                                      {"IP", "ip", .write = ctl_cell_text},
                                      {"Port", "port", .write = ctl_cell_text},
                                      {"Secure port", "securePort", .write = ctl_cell_text},
                                      {"Zone", "zone", .write = ctl_cell_text},
                                      {"VIP", "vip", .write = ctl_cell_text},
                                      {"Secure VIP", "secureVip", .write = ctl_cell_text},
                                      {"Registered", "registered", .write = ctl_cell_time},
                                      {"Heartbeat", "lease", .write = ctl_cell_heartbeat},
                                      {"Lease", "lease", "durationMs", .write = ctl_cell_duration},
                                      {"Home page", "links", "home", .write = ctl_cell_text},
                                      {"Status page", "links", "status", .write = ctl_cell_text},
                                      {"Health check", "links", "health", .write = ctl_cell_text},
                                      {"Secure health check", "links", "secureHealth", .write = ctl_cell_text},
                                      {0}};

static void add_line(struct table *table, const char *name, struct buf *value)
{
    table->cells.failed |= value->failed;
    if (value->len > 0)
        ctl_table_add_texts(table, (const char *[]){name, value->data});
    buf_clear(value);
}

static enum err print_instance(const json_t *instance, struct errmsg *why)
{
    static const struct column columns[] = {
        {"FACT", .write = ctl_cell_text}, {"VALUE", .write = ctl_cell_text, .colour = COLOUR_BY_TEXT}, {0}};
    struct table table = {.columns = columns};
    struct buf text = {0};
    for (const struct column *fact = facts; fact->title != NULL; fact++) {
        ctl_column_write(&text, fact, instance);
        add_line(&table, fact->title, &text);
    }
    const char *name;
    json_t *metadata = json_object_get(instance, "metadata"), *value;
    json_object_foreach(metadata, name, value) {
        buf_printf(&text, "%s=", name);
        ctl_cell_text(&text, value);
        add_line(&table, "Metadata", &text);
    }
    enum err rc = ctl_table_print(&table, why);
    ctl_table_free(&table);
    buf_free(&text);
    return rc;
}

static enum err fetch_instance(struct ctl *ctl, json_t **instance, struct errmsg *why)
{
    const char *app = ctl->call->operands[0], *id = ctl->call->operands[1];
    struct request request = {.method = "GET", .routes = ROUTES_MUSTER, .expected = {404}, .pinned = true};
    ctl_request_path(&request, "instances/", app);
    ctl_request_path(&request, "/", id);
    enum err rc = ctl_ask(&ctl->servers, &request, why);
    if (rc == ERR_OK && request.call.status == 404)
        rc = ctl_refuse_unknown(ctl, why);
    if (rc == ERR_OK)
        rc = ctl_parse_reply(ctl_current(&ctl->servers), &request, "id", instance, why);
    ctl_request_free(&request);
    return rc;
}

enum err ctl_refuse_unknown(const struct ctl *ctl, struct errmsg *why)
{
    return err_set(why, ERR_NOT_FOUND,
                   "%s lists no instance '%.120s' of '%.80s'; `musterctl instances` gives the ids, and `musterctl "
                   "history` tells why one left",
                   ctl_current(&ctl->servers)->url, ctl->call->operands[1], ctl->call->operands[0]);
}

enum err ctl_show(struct ctl *ctl, struct errmsg *why)
{
    /* A Java server answers 404 to anything here, so a node that is ready is found first. */
    json_t *page, *instance = NULL;
    enum err rc = ctl_get(&ctl->servers, "apps?limit=1", "apps", &page, why);
    json_decref(page);
    if (rc == ERR_OK)
        rc = fetch_instance(ctl, &instance, why);
    if (rc == ERR_OK)
        rc = ctl->json ? ctl_print_json(json_incref(instance), why) : print_instance(instance, why);
    json_decref(instance);
    return rc;
}
