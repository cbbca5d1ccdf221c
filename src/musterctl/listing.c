#include "listing.h"

#include <stdlib.h>

#include "muster/wire/listing.h"
#include "output.h"

struct listing_builder {
    struct ctl_listing *listing;
    const char *name;
};

size_t ctl_listing_count(const struct ctl_listing *listing)
{
    return listing->items.len / sizeof(struct served);
}

const struct served *ctl_listing_at(const struct ctl_listing *listing, size_t index)
{
    return index < ctl_listing_count(listing) ? (const struct served *)listing->items.data + index : NULL;
}

int ctl_listing_order(const struct served *a, const struct served *b)
{
    int order = strcmp(a->instance->key->app, b->instance->key->app);
    return order != 0 ? order : strcmp(a->instance->key->id, b->instance->key->id);
}

static int order_items(const void *a, const void *b)
{
    return ctl_listing_order(a, b);
}

/* A saved delta reads as a listing, and holds the instances that have left as well. */
static enum err keep_instance(void *ctx, const struct served *served, struct errmsg *why)
{
    struct buf *items = &((struct listing_builder *)ctx)->listing->items;
    if (served->action == ACTION_DELETED)
        return ERR_OK;
    if (!buf_reserve(items, sizeof *served))
        return err_nomem(why);
    struct served copy = served_copy(served);
    buf_add(items, &copy, sizeof copy);
    return ERR_OK;
}

static void note_skipped(void *ctx, const char *reason)
{
    struct listing_builder *builder = ctx;
    builder->listing->unreadable++;
    ctl_note("%s: cannot read %s", builder->name, reason);
}

enum err ctl_listing_read(struct ctl_listing *listing, const struct buf *text, const char *name, struct errmsg *why)
{
    struct wire_listing_reader reader = {keep_instance, note_skipped,
                                         .context = &(struct listing_builder){listing, name}};
    struct wire_listing summary;
    enum err rc = wire_read_listing(buf_text(text), text->len, &reader, &summary, why);
    if (rc == ERR_INVALID)
        return err_set(why, ERR_CONFLICT, "%s: %s", name, why->text);
    if (listing->items.len > 0)
        qsort(listing->items.data, ctl_listing_count(listing), sizeof(struct served), order_items);
    return rc;
}

enum err ctl_listing_fetch(struct ctl_listing *listing, struct servers *servers, struct errmsg *why)
{
    struct request request = ctl_listing_request();
    enum err rc = ctl_ask(servers, &request, why);
    if (rc == ERR_OK)
        rc = ctl_listing_read(listing, &request.call.reply, ctl_current(servers)->url, why);
    ctl_request_free(&request);
    return rc;
}

void ctl_listing_free(struct ctl_listing *listing)
{
    for (size_t i = 0; i < ctl_listing_count(listing); i++)
        served_release((struct served *)listing->items.data + i);
    buf_free(&listing->items);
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
