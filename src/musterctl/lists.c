/* The commands that print one of the lists of Muster's API. */
#include "commands.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "api.h"
#include "muster/base/text.h"
#include "muster/base/timestamp.h"
#include "muster/checks/checks.h"
#include "muster/registry/status.h"
#include "table.h"

#define METADATA_COLUMNS_MAX 4

static void cell_address(struct buf *out, const json_t *instance)
{
    int64_t plain = ctl_number_of(instance, "port"), secure = ctl_number_of(instance, "securePort");
    if (plain == 0 && secure != 0)
        buf_add_text(out, "https://");
    buf_add_host(out, ctl_text_of(instance, "host"));
    if (plain != 0 || secure != 0)
        buf_printf(out, ":%" PRId64, plain != 0 ? plain : secure);
}

struct printed_list {
    const char *member; /* also its name in --json */
    const char *none;   /* said when it is empty */
    struct ctl_table table;
    size_t limit;
    json_t *unreachable; /* as in struct pages */
    bool as_json;
    struct buf json;
};

static void list_add(void *ctx, const json_t *item)
{
    struct printed_list *list = ctx;
    if (!list->as_json) {
        ctl_table_add(&list->table, item);
        return;
    }
    if (list->json.len > 0 && list->json.data[list->json.len - 1] != '[')
        buf_add_char(&list->json, ',');
    ctl_add_json(&list->json, item);
}

static void list_begin(struct printed_list *list, const struct ctl *ctl)
{
    list->as_json = ctl->json;
    buf_printf(&list->json, "{\"%s\":[", list->member);
    ctl_table_add_titles(&list->table);
}

static enum err list_end(struct printed_list *list, enum err rc, size_t count, struct errmsg *why)
{
    buf_add_text(&list->json, list->unreachable != NULL ? "],\"unreachable\":" : "]");
    if (list->unreachable != NULL)
        ctl_add_json(&list->json, list->unreachable);
    buf_add_char(&list->json, '}');
    if (rc == ERR_OK && list->json.failed)
        rc = err_nomem(why);
    if (rc == ERR_OK && list->as_json)
        ctl_print_json_text(list->json.data, list->json.len);
    else if (rc == ERR_OK && count == 0)
        ctl_note("%s", list->none);
    else if (rc == ERR_OK)
        rc = ctl_table_print(&list->table, why);
    ctl_table_free(&list->table);
    buf_free(&list->json);
    return rc;
}

/* Frees `request`. */
static enum err print_paged(struct ctl *ctl, struct request *request, struct printed_list *list, struct errmsg *why)
{
    struct pages pages = {
        .member = list->member, .limit = list->limit, .visit = list_add, .ctx = list, .unreachable = list->unreachable};
    list_begin(list, ctl);
    enum err rc = ctl_read_pages(&ctl->servers, request, &pages, why);
    rc = list_end(list, rc, pages.count, why);
    if (rc == ERR_OK && pages.more)
        ctl_note("these are the newest %zu; --limit shows more", pages.count);
    ctl_request_free(request);
    return rc;
}

static enum err print_whole(struct ctl *ctl, const char *path, struct printed_list *list, struct errmsg *why)
{
    json_t *reply;
    enum err rc = ctl_get(&ctl->servers, path, list->member, &reply, why);
    const json_t *items = json_object_get(reply, list->member);
    list_begin(list, ctl);
    for (size_t i = 0; i < json_array_size(items); i++)
        list_add(list, json_array_get(items, i));
    rc = list_end(list, rc, json_array_size(items), why);
    json_decref(reply);
    return rc;
}

enum err ctl_apps(struct ctl *ctl, struct errmsg *why)
{
    static const struct column columns[] = {
        {"APP", "name", .write = ctl_cell_text},
        {"INSTANCES", "instances", .write = ctl_cell_text},
        {"UP", "statuses", "UP", .write = ctl_cell_text, .colour = COLOUR_BY_TITLE},
        {"DOWN", "statuses", "DOWN", .write = ctl_cell_text, .colour = COLOUR_BY_TITLE},
        {"STARTING", "statuses", "STARTING", .write = ctl_cell_text, .colour = COLOUR_BY_TITLE},
        {"OUT_OF_SERVICE", "statuses", "OUT_OF_SERVICE", .write = ctl_cell_text, .colour = COLOUR_BY_TITLE},
        {"UNKNOWN", "statuses", "UNKNOWN", .write = ctl_cell_text, .colour = COLOUR_BY_TITLE},
        {0}};
    struct request request = ctl_api_request("apps");
    struct printed_list list = {"apps", "nothing is registered; `musterctl announce` registers a service",
                                .table.columns = columns};
    return print_paged(ctl, &request, &list, why);
}

static void filter_by_metadata(struct request *request, struct pairs metadata)
{
    struct buf name = {0};
    for (size_t i = 0; i < metadata.count; i++) {
        buf_clear(&name);
        buf_printf(&name, "metadata.%s", metadata.items[i].name);
        request->path.failed |= name.failed;
        ctl_request_query(request, buf_text(&name), metadata.items[i].value);
    }
    buf_free(&name);
}

static bool is_status(const char *text)
{
    for (enum status status = 0; status < STATUS_COUNT; status++)
        if (strcasecmp(text, status_name(status)) == 0)
            return true;
    return false;
}

static const struct column instance_columns[] = {{"APP", "app", .write = ctl_cell_text},
                                                 {"ID", "id", .write = ctl_cell_text},
                                                 {"STATUS", "status", .write = ctl_cell_text, .colour = COLOUR_BY_TEXT},
                                                 {"ADDRESS", .write = cell_address, .spare = true},
                                                 {"ZONE", "zone", .write = ctl_cell_text, .spare = true},
                                                 {"HEARTBEAT", "lease", .write = ctl_cell_heartbeat},
                                                 {0}};

/* A column for each key. Free their titles whatever the result. */
static enum err add_metadata_columns(struct column *columns, struct pairs keys, struct errmsg *why)
{
    if (keys.count > METADATA_COLUMNS_MAX)
        return err_set(why, ERR_INVALID, "--column may be given %d times", METADATA_COLUMNS_MAX);
    for (size_t i = 0; i < keys.count; i++) {
        columns[i] =
            (struct column){text_upper(keys.items[i].name), "metadata", keys.items[i].name, .write = ctl_cell_text};
        if (columns[i].title == NULL)
            return err_nomem(why);
    }
    return ERR_OK;
}

static enum err print_instances(struct ctl *ctl, const struct column *columns, struct errmsg *why)
{
    const struct invocation *call = ctl->call;
    if (call->text[OPTION_STATUS] != NULL && !is_status(call->text[OPTION_STATUS]))
        return err_set(why, ERR_INVALID, "--status: '%.40s' is not " STATUS_NAMES, call->text[OPTION_STATUS]);
    struct request request = ctl_api_request("instances");
    ctl_request_query(&request, "app", call->operands[0]);
    ctl_request_query(&request, "status", call->text[OPTION_STATUS]);
    ctl_request_query(&request, "zone", call->text[OPTION_ZONE]);
    ctl_request_query(&request, "q", call->text[OPTION_SEARCH]);
    filter_by_metadata(&request, ctl_metadata(call));
    struct printed_list list = {"instances", "no instance matches; `musterctl apps` lists the applications",
                                .table.columns = columns};
    return print_paged(ctl, &request, &list, why);
}

enum err ctl_instances(struct ctl *ctl, struct errmsg *why)
{
    struct column columns[COUNT_OF(instance_columns) + METADATA_COLUMNS_MAX] = {0};
    struct column *added = &columns[COUNT_OF(instance_columns) - 1];
    _Static_assert(COUNT_OF(columns) - 1 <= TABLE_MAX_COLUMNS, "too many columns for a table");
    memcpy(columns, instance_columns, sizeof instance_columns);
    enum err rc = add_metadata_columns(added, ctl_pairs(ctl->call, OPTION_COLUMN), why);
    if (rc == ERR_OK)
        rc = print_instances(ctl, columns, why);
    for (; added->title != NULL; added++)
        free((char *)added->title);
    return rc;
}

/* Without an author, whoever sent it here. */
static void cell_author(struct buf *out, const json_t *event)
{
    const char *user = ctl_text_of(event, "user"), *address = ctl_text_of(event, "address");
    const char *origin = ctl_text_of(event, "origin"), *author_address = ctl_text_of(event, "authorAddress");
    if (*author_address != '\0') {
        ctl_add_login(out, ctl_text_of(event, "author"), author_address);
        return;
    }
    if (strcmp(origin, "client") != 0)
        buf_printf(out, "%s%s", origin, *user != '\0' || *address != '\0' ? " " : "");
    ctl_add_login(out, user, address);
}

static void cell_cause(struct buf *out, const json_t *event)
{
    const char *cause = ctl_text_of(event, "cause");
    wall_ms heartbeat = ctl_number_of(event, "lastHeartbeat");
    if (strcmp(cause, "lease") == 0 && heartbeat > 0) {
        buf_printf(out, "no heartbeat for %s", ctl_duration(ctl_number_of(event, "time") - heartbeat).text);
    } else if (text_starts_with(cause, "rule") && *ctl_text_of(event, "rule") != '\0') {
        buf_printf(out, "%s %s", cause, ctl_text_of(event, "rule"));
    } else {
        buf_add_text(out, cause);
    }
}

/* As a number, so that a time without a zone is this machine's, and an age means the same on every page. */
static enum err filter_by_time(struct request *request, const struct invocation *call, enum option_id id,
                               struct errmsg *why)
{
    wall_ms time;
    if (call->text[id] == NULL)
        return ERR_OK;
    if (!timestamp_from_text(call->text[id], clock_now().wall, &time))
        return err_set(why, ERR_INVALID, "--%s: '%.40s' is not " TIMESTAMP_FORMS, ctl_options[id].name, call->text[id]);
    ctl_request_number(request, ctl_options[id].name, time > TIMESTAMP_LEAST ? time : TIMESTAMP_LEAST);
    return ERR_OK;
}

enum err ctl_history(struct ctl *ctl, struct errmsg *why)
{
    static const struct column columns[] = {
        {"TIME", "time", .write = ctl_cell_event_time},
        {"EVENT", "type", .write = ctl_cell_text, .colour = COLOUR_BY_TEXT},
        {"APP", "app", .write = ctl_cell_text, .spare = true},
        {"ID", "id", .write = ctl_cell_text},
        {"STATUS", "status", .write = ctl_cell_text, .colour = COLOUR_BY_TEXT, .spare = true},
        {"BY", .write = cell_author},
        {"CAUSE", .write = cell_cause},
        {"REQUESTED", "requested", .write = ctl_cell_event_time, .spare = true, .minor = true},
        {"NODE", "node", .write = ctl_cell_text, .spare = true, .minor = true},
        {"REASON", "reason", .write = ctl_cell_text},
        {0}};
    struct request request = ctl_api_request("history");
    ctl_request_query(&request, "app", ctl->call->operands[0]);
    ctl_request_query(&request, "id", ctl->call->operands[1]);
    ctl_request_query(&request, "host", ctl->call->text[OPTION_HOST]);
    ctl_request_query(&request, "address", ctl->call->text[OPTION_ADDRESS]);
    ctl_request_query(&request, "user", ctl->call->text[OPTION_BY]);
    if (filter_by_time(&request, ctl->call, OPTION_SINCE, why) != ERR_OK ||
        filter_by_time(&request, ctl->call, OPTION_UNTIL, why) != ERR_OK) {
        ctl_request_free(&request);
        return ERR_INVALID;
    }
    struct printed_list list = {"events", "the node remembers no such event", .table.columns = columns,
                                .limit = (size_t)ctl->call->number[OPTION_LIMIT]};
    return print_paged(ctl, &request, &list, why);
}

static void cell_yes_no(struct buf *out, const json_t *flag)
{
    buf_add_text(out, json_is_true(flag) ? "yes" : "no");
}

enum err ctl_callers(struct ctl *ctl, struct errmsg *why)
{
    static const struct column columns[] = {{"CALLER", "name", .write = ctl_cell_text},
                                            {"ADDRESS", "address", .write = ctl_cell_text},
                                            {"USER", "user", .write = ctl_cell_text},
                                            {"AGENT", "agent", .write = ctl_cell_text, .spare = true},
                                            {"NODE", "node", .write = ctl_cell_text, .spare = true},
                                            {"ONLY", "only", .write = ctl_cell_text, .spare = true},
                                            {"LIVE", "live", .write = cell_yes_no},
                                            {"EVERY", "intervalMs", .write = ctl_cell_duration},
                                            {"LAST_FETCH", "lastFetch", .write = ctl_cell_event_time},
                                            {"BEHIND", "behind", .write = ctl_cell_text},
                                            {"PROTOCOL", "protocol", .write = ctl_cell_text},
                                            {0}};
    struct printed_list list = {"callers", "no such caller has fetched the registry lately", .table.columns = columns,
                                .unreachable = json_array()};
    if (list.unreachable == NULL)
        return err_nomem(why);
    struct request request = ctl_api_request("callers");
    ctl_request_query(&request, "app", ctl->call->operands[0]);
    enum err rc = print_paged(ctl, &request, &list, why);
    for (size_t i = 0; rc == ERR_OK && i < json_array_size(list.unreachable); i++) {
        const char *url = json_string_value(json_array_get(list.unreachable, i));
        ctl_note("the callers of %s are missing: it could not be asked", url != NULL ? url : "a peer");
    }
    json_decref(list.unreachable);
    if (rc == ERR_CONFLICT && request.call.status == 404)
        err_write(why, "%s " KNOWS_NO_CALLERS ", or this is not its service URL", ctl_current(&ctl->servers)->url);
    return rc;
}

static bool is_check_state(const char *text)
{
    for (enum check_state state = 0; state < CHECK_STATES; state++)
        if (strcasecmp(text, check_state_name(state)) == 0)
            return true;
    return false;
}

enum err ctl_checks(struct ctl *ctl, struct errmsg *why)
{
    static const struct column columns[] = {{"APP", "app", .write = ctl_cell_text},
                                            {"ID", "id", .write = ctl_cell_text},
                                            {"CHECK", "name", .write = ctl_cell_text, .spare = true},
                                            {"STATE", "state", .write = ctl_cell_text, .colour = COLOUR_BY_TEXT},
                                            {"SINCE", "since", .write = ctl_cell_event_time},
                                            {"NODE", "node", .write = ctl_cell_text, .spare = true},
                                            {"WHY", "error", .write = ctl_cell_text},
                                            {0}};
    const char *state = ctl->call->text[OPTION_STATE];
    if (state != NULL && !is_check_state(state))
        return err_set(why, ERR_INVALID, "--state: '%.40s' is not passing, failing, doubted or skipped", state);
    struct request request = ctl_api_request("checks");
    ctl_request_query(&request, "app", ctl->call->operands[0]);
    ctl_request_query(&request, "state", state);
    struct printed_list list = {"checks", "no such instance has a check; muster.health.checks sets them",
                                .table.columns = columns};
    return print_paged(ctl, &request, &list, why);
}

enum err ctl_peers(struct ctl *ctl, struct errmsg *why)
{
    static const struct column columns[] = {{"PEER", "url", .write = ctl_cell_text},
                                            {"KIND", "kind", .write = ctl_cell_text},
                                            {"STATE", "state", .write = ctl_cell_text, .colour = COLOUR_BY_TEXT},
                                            {"QUEUED", "queued", .write = ctl_cell_text},
                                            {"LAG", "lagMs", .write = ctl_cell_duration},
                                            {"LAST_SUCCESS", "lastSuccess", .write = ctl_cell_time, .spare = true},
                                            {"LAST_ERROR", "lastError", .write = ctl_cell_text},
                                            {"LAST_ERROR_AT", "lastErrorAt", .write = ctl_cell_time},
                                            {0}};
    return print_whole(ctl, "cluster",
                       &(struct printed_list){"peers", "the node has no peers", .table.columns = columns}, why);
}

enum err ctl_tasks(struct ctl *ctl, struct errmsg *why)
{
    static const struct column columns[] = {{"TASK", "name", .write = ctl_cell_text},
                                            {"EVERY", "intervalMs", .write = ctl_cell_duration},
                                            {"DELAY", "delayMs", .write = ctl_cell_duration},
                                            {"OK", "successes", .write = ctl_cell_text},
                                            {"TIMED_OUT", "timeouts", .write = ctl_cell_text},
                                            {"REJECTED", "rejections", .write = ctl_cell_text},
                                            {"FAILED", "failures", .write = ctl_cell_text},
                                            {"LAST_ERROR", "lastError", .write = ctl_cell_text},
                                            {0}};
    return print_whole(ctl, "tasks", &(struct printed_list){"tasks", "the node has no tasks", .table.columns = columns},
                       why);
}
