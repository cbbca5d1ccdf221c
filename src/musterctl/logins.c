/* logins: a row for each caller of each password on each node. */
#include "commands.h"

#include "api.h"
#include "table.h"

static void cell_last_use(struct buf *out, const json_t *row)
{
    const json_t *time = json_object_get(row, "lastUsed");
    buf_add_text(out, json_is_integer(time) ? "" : "not since ");
    ctl_cell_event_time(out, json_is_integer(time) ? time : json_object_get(row, "since"));
}

static void add_rows(struct ctl_table *table, json_t *login)
{
    const json_t *callers = json_object_get(login, "callers");
    if (json_array_size(callers) == 0)
        ctl_table_add(table, login);
    for (size_t i = 0; i < json_array_size(callers); i++) {
        json_t *row = json_copy(login);
        table->cells.failed |= json_object_update(row, json_array_get(callers, i)) != 0;
        ctl_table_add(table, row);
        json_decref(row);
    }
    if (json_is_true(json_object_get(login, "moreCallers")))
        ctl_note("%s has kept only the latest callers of the %s password of %s", ctl_text_of(login, "node"),
                 ctl_text_of(login, "password"), ctl_text_of(login, "user"));
}

static enum err print_table(const json_t *logins, struct errmsg *why)
{
    static const struct column columns[] = {
        {"USER", "user", .write = ctl_cell_text}, {"PASSWORD", "password", .write = ctl_cell_text},
        {"NODE", "node", .write = ctl_cell_text}, {"ADDRESS", "address", .write = ctl_cell_text},
        {"APP", "app", .write = ctl_cell_text},   {"AGENT", "agent", .write = ctl_cell_text, .spare = true},
        {"LAST_USED", .write = cell_last_use},    {0}};
    struct ctl_table table = {.columns = columns};
    ctl_table_add_titles(&table);
    for (size_t i = 0; i < json_array_size(logins); i++)
        add_rows(&table, json_array_get(logins, i));
    enum err rc = ctl_table_print(&table, why);
    ctl_table_free(&table);
    return rc;
}

static enum err print_logins(const struct ctl *ctl, json_t *reply, struct errmsg *why)
{
    const char *user = ctl->call->operands[0];
    json_t *logins = json_object_get(reply, "logins"), *unreachable = json_object_get(reply, "unreachable");
    for (size_t i = json_array_size(logins); user != NULL && i-- > 0;)
        if (strcmp(ctl_text_of(json_array_get(logins, i), "user"), user) != 0)
            json_array_remove(logins, i);
    for (size_t i = 0; i < json_array_size(unreachable); i++) {
        const char *url = json_string_value(json_array_get(unreachable, i));
        ctl_note("the logins at %s are missing: it could not be asked", url != NULL ? url : "a peer");
    }
    if (user != NULL && json_array_size(logins) == 0)
        return err_set(why, ERR_NOT_FOUND, "no node has the user %.200s", user);
    if (ctl->json)
        return ctl_print_json(json_incref(reply), why);
    if (json_array_size(logins) > 0)
        return print_table(logins, why);
    ctl_note("no user is configured");
    return ERR_OK;
}

enum err ctl_logins(struct ctl *ctl, struct errmsg *why)
{
    json_t *reply;
    enum err rc = ctl_get(&ctl->servers, "logins", "logins", &reply, why);
    if (rc == ERR_OK)
        rc = print_logins(ctl, reply, why);
    json_decref(reply);
    return rc;
}
