/* page.h: one page of a list that is ordered by application and id. It belongs to one request. */
#pragma once
#include "handlers.h"

/* A page also ends with the item that takes it past this size. */
#define PAGE_MAX_BYTES ((size_t)4 << 20)

struct page {
    struct buf body; /* items are written here */
    size_t room;     /* how many more it takes */
    bool more;       /* an item was turned away */
    struct buf last; /* "APP\0id\0" of the last item, and at first of the one that `after` names */
};

/* Reads `limit` and `after`, and starts the list called `name`. False means that the request has been answered.
 * Follow with page_free, whatever the result. */
bool page_open(struct page *page, struct http_request *request, const struct api *api, const char *name, size_t limit,
               size_t max_limit);
void page_free(struct page *page);

/* Of `last`; both are "" before the first item of the first page. Valid until page_begin_item. */
const char *page_last_app(const struct page *page);
const char *page_last_id(const struct page *page);

/* False if the page is full. Otherwise the caller adds the item to `body`. */
bool page_begin_item(struct page *page, const char *app, const char *id);

/* `rc` is the result of filling it: ERR_OK or ERR_NOMEM. */
void page_reply(struct page *page, struct http_request *request, enum err rc);
