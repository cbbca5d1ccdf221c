/* compare: what two registries disagree on. Fields go by their names in Eureka's JSON. */
#include "commands.h"

#include "listing.h"
#include "muster/base/text.h"
#include "muster/wire/render.h"
#include "table.h"

#define RETRY_PAUSE SECONDS(1)

struct comparison {
    json_t *differences; /* NULL once memory has run out */
    size_t instances, differing, unreadable;
};

/* What each server sets for itself, and what is no data. */
static bool is_local(const char *field)
{
    static const char *const fields[] = {"leaseInfo.registrationTimestamp",
                                         "leaseInfo.lastRenewalTimestamp",
                                         "leaseInfo.evictionTimestamp",
                                         "leaseInfo.serviceUpTimestamp",
                                         "lastUpdatedTimestamp",
                                         "lastDirtyTimestamp",
                                         "actionType",
                                         "instanceId",
                                         "metadata.@class",
                                         "dataCenterInfo.@class"};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (strcmp(field, fields[i]) == 0)
            return true;
    return false;
}

static void add_difference(struct comparison *comparison, const struct key *key, const char *field, json_t *first,
                           json_t *second)
{
    json_t *row = json_pack("{ss ss ss sO? sO?}", "app", key->app, "id", key->id, "field", field, "first", first,
                            "second", second);
    if (json_array_append_new(comparison->differences, row) != 0) {
        json_decref(comparison->differences);
        comparison->differences = NULL;
    }
}

struct field_walk {
    struct comparison *comparison;
    const struct key *key;
    struct buf field;
};

static void compare_values(struct field_walk *walk, json_t *first, json_t *second);

static void compare_member(struct field_walk *walk, const char *name, json_t *first, json_t *second)
{
    size_t parent_len = walk->field.len;
    if (strcmp(name, "$") != 0 || !json_is_integer(first)) /* a port's number goes by the port's name */
        buf_printf(&walk->field, "%s%s", parent_len > 0 ? "." : "", name);
    compare_values(walk, first, second);
    ctl_cut(&walk->field, parent_len);
}

/* Either may be NULL. The depth is that of the documents that wire_render_instance writes. */
static void compare_values(struct field_walk *walk, json_t *first, json_t *second)
{
    if (!json_is_object(first) && !json_is_object(second)) {
        if (!json_equal(first, second) && !is_local(buf_text(&walk->field)))
            add_difference(walk->comparison, walk->key, buf_text(&walk->field), first, second);
        return;
    }
    const char *name;
    json_t *value;
    json_object_foreach(first, name, value)
        compare_member(walk, name, value, json_object_get(second, name));
    json_object_foreach(second, name, value)
        if (json_object_get(first, name) == NULL)
            compare_member(walk, name, NULL, value);
}

static json_t *as_tree(const struct served *served)
{
    struct buf text = {0};
    wire_render_instance(&text, &(struct wire_style){.format = WIRE_JSON}, WIRE_ROOT_LISTING, served);
    json_t *tree = text.failed ? NULL : json_loadb(text.data, text.len, 0, NULL);
    buf_free(&text);
    return tree;
}

static bool compare_both(struct comparison *comparison, const struct served *first, const struct served *second)
{
    if (first->status == second->status && first->override == second->override &&
        instance_equal(first->instance, second->instance))
        return true;
    struct field_walk walk = {comparison, .key = first->instance->key};
    json_t *first_tree = as_tree(first), *second_tree = as_tree(second);
    compare_values(&walk, first_tree, second_tree);
    bool compared = first_tree != NULL && second_tree != NULL && !walk.field.failed;
    json_decref(first_tree);
    json_decref(second_tree);
    buf_free(&walk.field);
    return compared;
}

/* One of the two may be NULL. False means out of memory. */
static bool compare_instance(struct comparison *comparison, const struct served *first, const struct served *second)
{
    size_t before = json_array_size(comparison->differences);
    bool compared = true;
    if (first != NULL && second != NULL)
        compared = compare_both(comparison, first, second);
    else
        add_difference(comparison, (first != NULL ? first : second)->instance->key, "listed",
                       json_boolean(first != NULL), json_boolean(second != NULL));
    comparison->instances++;
    comparison->differing += json_array_size(comparison->differences) > before;
    return compared;
}

static enum err compare_listings(struct comparison *comparison, const struct ctl_listing listings[2],
                                 struct errmsg *why)
{
    json_decref(comparison->differences);
    *comparison = (struct comparison){json_array(), .unreadable = listings[0].unreadable + listings[1].unreadable};
    for (size_t i = 0, j = 0;;) {
        const struct served *first = ctl_listing_at(&listings[0], i), *second = ctl_listing_at(&listings[1], j);
        if (first == NULL && second == NULL)
            return comparison->differences != NULL ? ERR_OK : err_nomem(why);
        int order = first == NULL ? 1 : second == NULL ? -1 : ctl_listing_order(first, second);
        if (!compare_instance(comparison, order <= 0 ? first : NULL, order >= 0 ? second : NULL))
            return err_nomem(why);
        i += order <= 0;
        j += order >= 0;
    }
}

static enum err compare_once(struct comparison *comparison, struct servers sides[2], struct errmsg *why)
{
    struct ctl_listing listings[2] = {0};
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && i < 2; i++)
        rc = ctl_listing_fetch(&listings[i], &sides[i], why);
    if (rc == ERR_OK)
        rc = compare_listings(comparison, listings, why);
    ctl_listing_free(&listings[0]);
    ctl_listing_free(&listings[1]);
    return rc;
}

static enum err compare_until_agreed(struct comparison *comparison, struct servers sides[2], mono_ms limit,
                                     struct errmsg *why)
{
    struct deadline deadline = ctl_deadline_after(limit);
    for (;;) {
        enum err rc = compare_once(comparison, sides, why);
        if (rc == ERR_OK ? comparison->differing == 0 : rc != ERR_IO)
            return rc;
        if (rc == ERR_OK)
            err_write(why, "the registries disagree on %zu of %zu instance%s", comparison->differing,
                      comparison->instances, ctl_plural(comparison->instances));
        ctl_deadline_show(&deadline, why->text);
        if (!ctl_deadline_pause(&deadline, RETRY_PAUSE))
            return rc;
    }
}

static void cell_side(struct buf *out, const json_t *value)
{
    if (json_is_boolean(value))
        buf_add_text(out, json_is_true(value) ? "yes" : "no");
    else if (json_is_string(value) && json_string_length(value) == 0)
        buf_add_text(out, "\"\"");
    else
        ctl_cell_text(out, value);
}

static enum err print_differences(const json_t *differences, struct errmsg *why)
{
    static const struct column columns[] = {
        {"APP", "app", .write = ctl_cell_text},     {"ID", "id", .write = ctl_cell_text},
        {"FIELD", "field", .write = ctl_cell_text}, {"FIRST", "first", .write = cell_side},
        {"SECOND", "second", .write = cell_side},   {0}};
    return ctl_print_table(columns, differences, why);
}

/* If they disagree, `why` says so already. */
static enum err report(const struct ctl *ctl, const struct comparison *comparison, struct errmsg *why)
{
    enum err rc = ERR_OK;
    if (ctl->json)
        rc = ctl_print_json(json_pack("{sI sO}", "instances", (json_int_t)comparison->instances, "differences",
                                      comparison->differences),
                            why);
    else if (comparison->differing > 0)
        rc = print_differences(comparison->differences, why);
    else if (comparison->unreadable == 0)
        ctl_say("The registries agree on %zu instance%s.", comparison->instances, ctl_plural(comparison->instances));
    if (rc != ERR_OK || comparison->differing > 0)
        return rc != ERR_OK ? rc : ERR_CONFLICT;
    return comparison->unreadable > 0 ? err_set(why, ERR_CONFLICT, "not every instance could be compared") : ERR_OK;
}

enum err ctl_compare(struct ctl *ctl, struct errmsg *why)
{
    static const char *const labels[] = {"the first argument", "the second argument"};
    struct servers sides[2] = {0};
    struct comparison comparison = {0};
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && i < 2; i++)
        rc = ctl_servers_open(&sides[i], ctl->call->operands[i], labels[i], &ctl->login, why);
    if (rc == ERR_OK)
        rc = compare_until_agreed(&comparison, sides, ctl->call->number[OPTION_RETRY_FOR], why);
    if (rc == ERR_OK)
        rc = report(ctl, &comparison, why);
    json_decref(comparison.differences);
    ctl_servers_close(&sides[0]);
    ctl_servers_close(&sides[1]);
    return rc;
}
