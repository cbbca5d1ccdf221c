/* show: all that a node knows of one instance. */
#include "commands.h"

#include "api.h"
#include "table.h"

static void cell_because(struct buf *out, const json_t *instance)
{
    const char *reason = ctl_text_of(instance, "statusRule");
    if (strcmp(reason, "group") == 0)
        buf_add_text(out, "its auto-scaling group is disabled");
    else if (strcmp(reason, "rule") == 0)
        buf_add_text(out, "a rule drains it");
    else if (strcmp(reason, "check") == 0)
        buf_add_text(out, "it fails its health check");
}

static void cell_names(struct buf *out, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        buf_add_text(out, i > 0 ? ", " : "");
        ctl_cell_text(out, json_array_get(names, i));
    }
}

static void cell_setter(struct buf *out, const json_t *by)
{
    ctl_add_login(out, ctl_text_of(by, "author"), ctl_text_of(by, "authorAddress"));
    buf_printf(out, "%sat %s", out->len > 0 ? " " : "", ctl_text_of(by, "node"));
}

static void cell_check(struct buf *out, const json_t *check)
{
    const char *error = ctl_text_of(check, "error");
    buf_printf(out, "%s: %s since ", ctl_text_of(check, "name"), ctl_text_of(check, "state"));
    ctl_add_time(out, ctl_number_of(check, "since"));
    buf_printf(out, "%s%s", *error != '\0' ? ": " : "", error);
}

static const struct column facts[] = {{"App", "app", .write = ctl_cell_text},
                                      {"Id", "id", .write = ctl_cell_text},
                                      {"Status", "status", .write = ctl_cell_text},
                                      {"Because", .write = cell_because},
                                      {"Drained by", "drainingRules", .write = cell_names},
                                      {"Since", "statusSince", .write = ctl_cell_time},
                                      {"Set by", "statusBy", .write = cell_setter},
                                      {"Reason", "statusBy", "reason", .write = ctl_cell_text},
                                      {"Rules", "rules", .write = cell_names},
                                      {"Check", "check", .write = cell_check},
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

static void add_line(struct ctl_table *table, const char *name, struct buf *value)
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
    struct ctl_table table = {.columns = columns};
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
        rc = ctl_refuse_unknown(ctl_current(&ctl->servers), app, id, why);
    if (rc == ERR_OK)
        rc = ctl_parse_reply(ctl_current(&ctl->servers), &request, "id", instance, why);
    ctl_request_free(&request);
    return rc;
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
