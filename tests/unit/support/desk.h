/* desk.h: the real router and handlers over a registry with its view, with no socket and no thread: a deferred step
 * runs at once, on the caller's thread, and time stands still. Link with DESK_WRAPS (scripts/make/fuzz.mk). One at a
 * time. */
#pragma once
#include "check.h"
#include "muster/api/api.h"

struct desk_request {
    const char *method, *target;
    const char *body;   /* XML if it starts with '<', else JSON; may be NULL */
    const char *accept; /* NULL: JSON */
    bool replicated;    /* with Eureka's replication header */
};

struct desk_reply {
    unsigned status; /* 0: the route needs a whole node, and was not called */
    const char *type;
    struct buf body; /* the caller's */
};

/* Room for few instances and changes, so that short sequences reach the ends. */
struct registry *desk_open(void);
void desk_close(void);
const struct http_table *desk_table(void);

/* Unless `failing` is 0, the handler's allocation of that number fails; `*struck` tells whether it got so far. */
struct desk_reply desk_ask_failing(struct desk_request asked, unsigned failing, bool *struck);
struct desk_reply desk_ask(struct desk_request request);

/* Lets time pass, with the sweeps and the view's upkeep. */
void desk_wait(mono_ms time);
struct moment desk_now(void);
