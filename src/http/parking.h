/* parking.h: a loop's parked requests. Everything here runs on the loop; only raising a watermark comes from outside.
 */
#pragma once
#include "exchange.h"

struct parking {
    struct wait_list *lists;    /* one for each watermark that is waited on */
    struct http_request *woken; /* whose continuations have yet to run */
    mono_ms deadlines_due;      /* no deadline needs attention before this */
};

static inline bool wake_is_final(enum http_wake why)
{
    return why == HTTP_WAKE_CLIENT_GONE || why == HTTP_WAKE_STOPPING;
}

/* The connection is suspended. False means that the request has been answered with an error instead. */
bool parking_add(struct http_request *request);
void parking_on_client_gone(struct http_request *request);

struct loop;
/* Wakes the requests whose wait is over, and continues a batch of them. */
void parking_turn(struct loop *loop);
/* When parking_turn next has work, unless a watermark wakes the loop. */
mono_ms parking_due(const struct loop *loop);
