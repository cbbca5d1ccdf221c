/* reply.h: the server's own side of muster/http/reply.h. It may run on a worker, so it never calls libmicrohttpd. */
#pragma once
#include "state.h"

size_t reply_length(const struct reply *reply);
/* Charges the body to the budget, and makes the client one of its readers. A second call does nothing. */
void reply_charge(struct http_request *request);
void reply_free_body(struct http_request *request);
void reply_clear(struct http_request *request);

/* Counts the refusal, and replies with an error that names the limit and its `value`. */
void request_refuse(struct http_request *request, enum http_refusal refusal, size_t value);
