/* longpoll.h: answers a request over HTTP with a shared reply (replies.h), and holds it while its client already has
 * that reply. The client counts as a caller, and a held request as a watcher. Thread-safe. */
#pragma once
#include "muster/callers/callers.h"
#include "muster/http/route.h"
#include "muster/replies/replies.h"

/* One for each protocol. The owner sets the pointers, which are borrowed. */
struct longpolls {
    struct replies *replies;
    struct feed *feed;
    struct callers *callers;

    _Atomic uint64_t held;               /* requests, now */
    _Atomic uint64_t changed, unchanged; /* answers ever, by whether the client already had the reply */
};

/* `version` is the request's. */
struct longpoll_protocol {
    enum protocol name;
    bool live;            /* its clients keep no cache */
    bool polls_when_full; /* past the limit on watchers it is answered at once, in place of 503 */
    bool (*is_unchanged)(const struct rendered_reply *reply, uint64_t version);
    void (*answer)(struct http_request *request, const struct rendered_reply *reply, bool unchanged, void *ctx);
};

struct longpoll_request {
    const struct longpoll_protocol *protocol;
    void *ctx;
    struct reply_query query; /* its application may be in any letter case */
    uint64_t version;         /* of the reply that the client has */
    mono_ms hold;             /* the longest that it waits */
    const char *name, *agent; /* of the caller; may be NULL */
};

/* Takes over a handler's duties, and the request's state. Copies the texts. */
void longpoll_serve(struct longpolls *longpolls, struct http_request *request, const struct longpoll_request *asked);
