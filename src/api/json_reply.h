/* json_reply.h: what the handlers share for reading a request and for answering it. No state. */
#pragma once
#include <jansson.h>

#include "muster/base/buf.h"
#include "muster/http/route.h"

struct api;

/* ---- Which instance a request's path means ---- */

struct instance_path {
    char *app;
    const char *id;
    struct buf respelt; /* holds `id` if the path's text had to be read another way */
};

/* False means that the request has been answered. Otherwise follow with instance_path_close. */
bool instance_path_open(struct instance_path *path, struct http_request *request, const struct api *api);
void instance_path_close(struct instance_path *path);

/* For a path that ends in "/status" or the like: if that ending is really the end of a listed id, takes that id. */
bool instance_path_absorb(struct instance_path *path, const struct api *api, const char *ending);

/* ---- The answers of Muster's own routes ---- */

/* For JSON that was written as text. Takes the buffer's memory, as http_reply_buf does. */
void json_reply_text(struct http_request *request, unsigned status, struct buf *body);

/* Takes over `document`. NULL, which json_pack gives when memory runs out, is answered with 503. */
void json_reply(struct http_request *request, unsigned status, json_t *document);

/* Takes over `item`. If it is NULL or does not fit, the list is released and becomes NULL too. */
void json_list_add(json_t **list, json_t *item);

/* Null for 0 and "". */
json_t *json_time_or_null(int64_t time);
json_t *json_text_or_null(const char *text);

/* One instance in full, or 404. In lists.c. */
void api_reply_instance(struct http_request *request, const struct api *api, const char *app, const char *id);
