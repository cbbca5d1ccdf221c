/* call.h: one HTTP request to another registry, and its reply. Plain data.
 * Whoever makes the call returns ERR_OK for a whole reply of any status; else ERR_TIMEOUT for a server that went
 * silent, trickled or passed the time limit; ERR_TOO_LARGE, ERR_CANCELLED, ERR_NOMEM or ERR_IO. */
#pragma once
#include "muster/base/buf.h"
#include "muster/base/clock.h"

struct call {
    const char *method;
    const char *path;         /* after the service URL; escaped */
    const char *extra_header; /* "Name: value", or NULL */
    struct buf body;          /* JSON; none if empty */
    size_t max_reply;         /* bytes, after unzipping */
    mono_ms read_timeout;     /* the silence to allow, if that is more than the read time-out */
    mono_ms time_limit;       /* for the whole call, look-up and connecting included; 0 means 5 minutes */
    bool new_connection;      /* close the kept connection first, so that a balancer chooses again */

    long status;
    struct buf reply;
};

static inline void call_free(struct call *call)
{
    buf_free(&call->body);
    buf_free(&call->reply);
}
