/* export: Eureka's own JSON listing. With --full, the instances as they registered, and beside them the rules. */
#include "commands.h"

#include <stdlib.h>

#include "api.h"
#include "listing.h"
#include "muster/wire/render.h"
#include "output.h"

#define RULES_IN_A_NOTE 10

static enum err fetch_listing(struct ctl *ctl, struct request *request, struct ctl_listing *listing, struct errmsg *why)
{
    enum err rc = ctl_ask(&ctl->servers, request, why);
    /* A proxy's login page must not pass for a backup. */
    return rc == ERR_OK ? ctl_listing_read(listing, &request->call.reply, ctl_current(&ctl->servers)->url, why) : rc;
}

static void warn_of_rules(struct server *server)
{
    json_t *rules = ctl_rules_of(server);
    struct buf names = {0};
    for (size_t i = 0; i < json_array_size(rules) && i < RULES_IN_A_NOTE; i++)
        buf_printf(&names, "%s%s", i > 0 ? ", " : "", ctl_text_of(json_array_get(rules, i), "name"));
    if (names.len > 0)
        ctl_note("warning: a listing does not keep the rules %s%s, and shows what they do as the instances' own status "
                 "and metadata; `export --full` keeps them",
                 buf_text(&names), json_array_size(rules) > RULES_IN_A_NOTE ? " and others" : "");
    buf_free(&names);
    json_decref(rules);
}

/* ---- --full ---- */

struct full_export {
    const struct ctl_listing *listing;
    size_t next; /* the API's pages come in the listing's order */
    struct buf text;
    const char *app; /* whose list is open */
};

/* NULL means out of memory. */
static struct instance *with_metadata(const struct instance *instance, const json_t *metadata)
{
    struct instance_unpacked unpacked;
    struct instance_fields fields = *instance_unpack(instance, &unpacked);
    struct pair *items = calloc(json_object_size(metadata) + 1, sizeof *items);
    size_t count = 0;
    const char *name;
    const json_t *value;
    json_object_foreach((json_t *)metadata, name, value)
        if (items != NULL && json_is_string(value))
            items[count++] = (struct pair){name, json_string_value(value)};
    fields.metadata = (struct pairs){items, count};
    struct instance *copy = items != NULL ? instance_new(instance->key, &fields) : NULL;
    free(items);
    return copy;
}

static void add_instance(struct full_export *full, const struct served *own)
{
    struct buf *text = &full->text;
    const char *app = own->instance->key->app;
    if (full->app != NULL && strcmp(full->app, app) == 0) {
        buf_add_char(text, ',');
    } else {
        buf_add_text(text, full->app != NULL ? "]},{\"name\":" : "{\"name\":");
        buf_add_json_string(text, app);
        buf_add_text(text, ",\"instance\":[");
    }
    wire_render_instance(text, &(struct wire_style){.format = WIRE_JSON}, WIRE_ROOT_LISTING, own);
}

static int order_to_item(const struct served *served, const json_t *item)
{
    int order = strcmp(served->instance->key->app, ctl_text_of(item, "app"));
    return order != 0 ? order : strcmp(served->instance->key->id, ctl_text_of(item, "id"));
}

/* The listing has the whole document, and `item` what the instance itself has said. One that only either of them has
 * came or went meanwhile, or is of a remote region. */
static void take_item(void *ctx, const json_t *item)
{
    struct full_export *full = ctx;
    const struct served *listed;
    while ((listed = ctl_listing_at(full->listing, full->next)) != NULL && order_to_item(listed, item) < 0)
        full->next++;
    if (listed == NULL || order_to_item(listed, item) != 0)
        return;
    const json_t *metadata = json_object_get(item, "ownMetadata");
    struct served own = *listed;
    own.instance = with_metadata(listed->instance, metadata != NULL ? metadata : json_object_get(item, "metadata"));
    if (status_parse(ctl_text_of(item, "reportedStatus"), &own.status) && own.status == STATUS_UNKNOWN)
        own.status = listed->status;
    if (own.instance == NULL) {
        full->text.failed = true;
        return;
    }
    add_instance(full, &own);
    full->app = listed->instance->key->app;
    served_release(&own);
}

static enum err print_in_full(struct ctl *ctl, const struct ctl_listing *listing, const json_t *rules,
                              struct errmsg *why)
{
    struct full_export full = {.listing = listing};
    struct request request = ctl_api_request("instances");
    request.pinned = true;
    buf_add_text(&full.text, "{\"applications\":{\"application\":[");
    enum err rc =
        ctl_read_pages(&ctl->servers, &request, &(struct pages){"instances", .visit = take_item, .ctx = &full}, why);
    buf_add_text(&full.text, full.app != NULL ? "]}]},\"rules\":" : "]},\"rules\":");
    ctl_add_json(&full.text, rules);
    buf_add_char(&full.text, '}');
    if (rc == ERR_OK && full.text.failed)
        rc = err_nomem(why);
    if (rc == ERR_OK)
        ctl_print_json_text(full.text.data, full.text.len);
    ctl_request_free(&request);
    buf_free(&full.text);
    return rc;
}

enum err ctl_export(struct ctl *ctl, struct errmsg *why)
{
    struct request request = ctl_listing_request();
    struct ctl_listing listing = {0};
    json_t *reply = NULL;
    request.pinned = ctl->call->text[OPTION_FULL] != NULL;
    enum err rc = request.pinned ? ctl_get(&ctl->servers, "rules", "rules", &reply, why) : ERR_OK;
    if (rc == ERR_OK)
        rc = fetch_listing(ctl, &request, &listing, why);
    if (rc == ERR_OK && reply != NULL) {
        rc = print_in_full(ctl, &listing, json_object_get(reply, "rules"), why);
    } else if (rc == ERR_OK) {
        ctl_print_json_text(request.call.reply.data, request.call.reply.len);
        warn_of_rules(ctl_current(&ctl->servers));
    }
    json_decref(reply);
    ctl_listing_free(&listing);
    ctl_request_free(&request);
    return rc;
}
