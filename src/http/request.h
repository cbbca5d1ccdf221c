/* request.h: the server's own side of muster/http/request.h. */
#pragma once
#include "state.h"

/* Fills `headers`. Returns NULL, or why a proxy and we might disagree on where this request ends. Lack of memory shows
 * as target.text.failed. */
const char *headers_read(struct http_request *request);
void headers_free(struct http_request *request);

/* What the route table passes to handlers. */
void *request_ctx(const struct http_request *request);
