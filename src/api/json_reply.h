/* json_reply.h: the answers of Muster's own routes. */
#pragma once
#include <jansson.h>

#include "muster/base/buf.h"
#include "muster/http/route.h"

/* For JSON that was written as text. Takes the buffer's memory, as http_reply_buf does. */
void json_reply_text(struct http_request *request, unsigned status, struct buf *body);

/* Takes over `document`. NULL, which json_pack gives when memory runs out, is answered with 503. */
void json_reply(struct http_request *request, unsigned status, json_t *document);

/* Takes over `item`. If it is NULL or does not fit, the list is released and becomes NULL too. */
void json_list_add(json_t **list, json_t *item);

/* Null for 0 and "". */
json_t *json_time_or_null(int64_t time);
json_t *json_text_or_null(const char *text);
