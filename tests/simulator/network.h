/* network.h: HTTP calls between nodes, over links that fail. A link is one direction of calling, replies included. */
#pragma once
#include "world.h"

enum link_state {
    LINK_GOOD,
    LINK_REFUSING,
    LINK_SILENT, /* requests vanish */
    LINK_DEAF,   /* requests arrive, and replies vanish */
    LINK_LOSSY,
    LINK_SLOW,      /* messages take seconds, overtake each other and come twice */
    LINK_TRICKLING, /* a hello is answered, but other replies come a few bytes at a time, so that no read times out */
};
#define LINK_STATES 7

/* Which subjects a Java server's message speaks for, a bit for each. */
struct java_claims {
    unsigned revives;   /* by a registration, a heartbeat or a listing */
    unsigned overrules; /* by a cancellation or a change of the override */
};

/* One call at a time. It must outlast the run, since a reply can come long after the time-out. */
struct caller {
    struct server *from, *to;
    void (*done)(struct caller *caller);
    enum err rc; /* the outcome, for `done` */
    struct call *call;
    struct event timeout;
    mono_ms deadline; /* however many bytes come */
    uint64_t ticket;  /* of the call under way; 0 if none is */
};

void network_begin(void);
void network_set_link(const struct server *from, const struct server *to, enum link_state state, mono_ms until);
struct server *network_balance(void); /* where a balancer sends the next connection */
void network_call(struct caller *caller, struct call *call, mono_ms timeout, struct java_claims claims);
void network_hang_up(struct caller *caller);
