#include "roster.h"

#include <stdlib.h>

#include "muster/wire/listing.h"
#include "output.h"

struct reading {
    struct roster *roster;
    const char *source;
};

size_t ctl_roster_count(const struct roster *roster)
{
    return roster->items.len / sizeof(struct served);
}

const struct served *ctl_roster_at(const struct roster *roster, size_t index)
{
    return index < ctl_roster_count(roster) ? (const struct served *)roster->items.data + index : NULL;
}

int ctl_roster_order(const struct served *a, const struct served *b)
{
    int order = strcmp(a->instance->key->app, b->instance->key->app);
    return order != 0 ? order : strcmp(a->instance->key->id, b->instance->key->id);
}

static int order_items(const void *a, const void *b)
{
    return ctl_roster_order(a, b);
}

/* A saved delta reads as a listing, and holds the instances that have left as well. */
static enum err keep_instance(void *ctx, const struct served *served, struct errmsg *why)
{
    struct buf *items = &((struct reading *)ctx)->roster->items;
    if (served->action == ACTION_DELETED)
        return ERR_OK;
    if (!buf_reserve(items, sizeof *served))
        return err_nomem(why);
    struct served copy = served_copy(served);
    buf_add(items, &copy, sizeof copy);
    return ERR_OK;
}

static void tell_skipped(void *ctx, const char *reason)
{
    struct reading *reading = ctx;
    reading->roster->unreadable++;
    ctl_note("%s: cannot read %s", reading->source, reason);
}

enum err ctl_roster_read(struct roster *roster, const struct buf *text, const char *source, struct errmsg *why)
{
    struct wire_listing_reader reader = {keep_instance, tell_skipped, .context = &(struct reading){roster, source}};
    struct wire_listing listing;
    enum err rc = wire_read_listing(buf_text(text), text->len, &reader, &listing, why);
    if (rc == ERR_INVALID)
        return err_set(why, ERR_CONFLICT, "%s: %s", source, why->text);
    if (roster->items.len > 0)
        qsort(roster->items.data, ctl_roster_count(roster), sizeof(struct served), order_items);
    return rc;
}

enum err ctl_roster_fetch(struct roster *roster, struct servers *servers, struct errmsg *why)
{
    struct request request = ctl_listing_request();
    enum err rc = ctl_ask(servers, &request, why);
    if (rc == ERR_OK)
        rc = ctl_roster_read(roster, &request.call.reply, ctl_current(servers)->url, why);
    ctl_request_free(&request);
    return rc;
}

void ctl_roster_free(struct roster *roster)
{
    for (size_t i = 0; i < ctl_roster_count(roster); i++)
        served_release((struct served *)roster->items.data + i);
    buf_free(&roster->items);
}

struct request ctl_listing_request(void)
{
    struct request request = {.method = "GET"};
    ctl_request_path(&request, "apps/", NULL);
    return request;
}

struct request ctl_registration_request(const struct served *served)
{
    struct request request = {.method = "POST"};
    ctl_request_path(&request, "apps/", served->instance->key->app);
    wire_render_instance_document(&request.call.body, &(struct wire_style){.format = WIRE_JSON}, served);
    return request;
}
