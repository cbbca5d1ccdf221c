/* page.h: one page of a list that is ordered by application and id. One thread at a time. */
#pragma once
#include "handlers.h"

struct page {
    struct buf body; /* items are written here */
    size_t room;     /* how many more it takes */
    bool more;       /* an item was turned away */
    struct buf last; /* "APP\0id\0" of the last item, and at first of the one that `after` names */
    bool partial;    /* that item came after the whole matches of a search */
};

/* Reads `limit` and `after`, and starts the list called `name`. False means that the request has been answered.
 * Follow with page_free, whatever the result. */
bool page_open(struct page *page, struct http_request *request, const struct api *api, const char *name, size_t limit,
               size_t max_limit);
void page_free(struct page *page);

/* This and the id are "" before the first item of the first page. Valid until page_begin_item. */
const char *page_last_app(const struct page *page);
const char *page_last_id(const struct page *page);

/* False if the page is full. Otherwise the caller adds the item to `body`. */
bool page_begin_item(struct page *page, const char *app, const char *id);

/* `rc` is the result of filling it: ERR_OK or ERR_NOMEM. */
void page_reply(struct page *page, struct http_request *request, enum err rc);
