#include "page.h"

#include <gnutls/gnutls.h>

#include "query.h"

/* A page also ends with the item that takes it past this size. */
#define PAGE_MAX_BYTES ((size_t)4 << 20)

/* `next` is the last key in Base64, respelt so that it needs no escaping in a URL. */
#define BASE64_SIGNS "+/="
#define URL_SIGNS "-_."
#define PARTIAL_MARK "~"

static void add_respelt(struct buf *out, const char *text, size_t len, const char *from, const char *to)
{
    for (size_t i = 0; i < len; i++) {
        const char *sign = strchr(from, text[i]);
        buf_add(out, sign != NULL ? &to[sign - from] : &text[i], 1);
    }
}

static gnutls_datum_t datum_of(const struct buf *buf)
{
    return (gnutls_datum_t){(unsigned char *)buf->data, (unsigned)buf->len};
}

static void add_next(struct buf *out, const struct buf *last, bool partial)
{
    gnutls_datum_t key = datum_of(last), encoded;
    if (last->failed || gnutls_base64_encode2(&key, &encoded) < 0) {
        out->failed = true;
        return;
    }
    buf_add_text(out, partial ? "\"" PARTIAL_MARK : "\"");
    add_respelt(out, (const char *)encoded.data, encoded.size, BASE64_SIGNS, URL_SIGNS);
    buf_add_char(out, '"');
    gnutls_free(encoded.data);
}

static bool is_key(const struct buf *bytes)
{
    size_t id_at = strlen(buf_text(bytes)) + 1;
    return id_at < bytes->len && id_at + strlen(bytes->data + id_at) + 1 == bytes->len;
}

static enum err read_after(const char *after, struct buf *last)
{
    struct buf respelt = {0};
    add_respelt(&respelt, after, strlen(after), URL_SIGNS, BASE64_SIGNS);
    gnutls_datum_t encoded = datum_of(&respelt), key;
    int rc = respelt.failed ? GNUTLS_E_MEMORY_ERROR : gnutls_base64_decode2(&encoded, &key);
    buf_free(&respelt);
    if (rc < 0)
        return rc == GNUTLS_E_MEMORY_ERROR ? ERR_NOMEM : ERR_INVALID;
    buf_add(last, key.data, key.size);
    gnutls_free(key.data);
    return last->failed ? ERR_NOMEM : is_key(last) ? ERR_OK : ERR_INVALID;
}

bool page_open(struct page *page, struct http_request *request, const struct api *api, const char *name, size_t limit,
               size_t max_limit)
{
    *page = (struct page){.room = limit};
    if (!query_limit(request, max_limit, &page->room))
        return false;
    const char *after = query_text(request, "after");
    page->partial = after != NULL && text_starts_with(after, PARTIAL_MARK);
    enum err rc = after != NULL ? read_after(after + page->partial, &page->last) : ERR_OK;
    if (rc != ERR_OK) {
        api_reply_failure(request, rc, &(struct errmsg){"after: must be the `next` of the page before"});
        return false;
    }
    buf_add_text(&page->body, "{\"cursor\":\"");
    cursor_add(&page->body, api->options.node_id, registry_head(api->options.registry));
    buf_printf(&page->body, "\",\"%s\":[", name);
    return true;
}

void page_free(struct page *page)
{
    buf_free(&page->body);
    buf_free(&page->last);
}

const char *page_last_app(const struct page *page)
{
    return buf_text(&page->last);
}

const char *page_last_id(const struct page *page)
{
    return page->last.len > 0 ? page->last.data + strlen(page->last.data) + 1 : "";
}

bool page_begin_item(struct page *page, const char *app, const char *id)
{
    page->more = page->room == 0 || page->body.len > PAGE_MAX_BYTES || page->body.failed;
    if (page->more)
        return false;
    page->room--;
    if (page->body.data[page->body.len - 1] != '[')
        buf_add_char(&page->body, ',');
    buf_clear(&page->last);
    buf_add(&page->last, app, strlen(app) + 1);
    buf_add(&page->last, id, strlen(id) + 1);
    return true;
}

void page_reply(struct page *page, struct http_request *request, enum err rc)
{
    buf_add_text(&page->body, "],\"next\":");
    if (page->more)
        add_next(&page->body, &page->last, page->partial);
    else
        buf_add_text(&page->body, "null");
    buf_add_char(&page->body, '}');
    page->body.failed |= rc != ERR_OK;
    json_reply_text(request, 200, &page->body);
}
