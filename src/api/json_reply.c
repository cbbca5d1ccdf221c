#include "json_reply.h"

#include "muster/base/text.h"
#include "muster/http/reply.h"

static int add_bytes(const char *bytes, size_t len, void *out)
{
    buf_add(out, bytes, len);
    return 0;
}

void json_reply_text(struct http_request *request, unsigned status, struct buf *body)
{
    http_reply_header(request, "Cache-Control", "no-store");
    http_reply_buf(request, status, HTTP_JSON, body);
}

void json_reply(struct http_request *request, unsigned status, json_t *document)
{
    struct buf body = {0};
    if (document == NULL || json_dump_callback(document, add_bytes, &body, JSON_COMPACT) != 0)
        body.failed = true;
    json_decref(document);
    json_reply_text(request, status, &body);
}

void json_list_add(json_t **list, json_t *item)
{
    if (json_array_append_new(*list, item) != 0) {
        json_decref(*list);
        *list = NULL;
    }
}

json_t *json_time_or_null(int64_t time)
{
    return time != 0 ? json_integer(time) : json_null();
}

json_t *json_text_or_null(const char *text)
{
    return text_is_empty(text) ? json_null() : json_string(text);
}
