/* callers.h: who reads instances from this node, in any protocol, and how far each has got. Nothing here is replicated.
 *
 * A caller that returns cookies is followed by itself. All others that share an address, user, agent and URL segments
 * count as one caller, behind which there may be several processes.
 *
 * Does no I/O; the clock is handed in. Thread-safe: one lock, held for a 256th of the table at most, and never together
 * with another. The table has at most `max_callers` entries, and CALLER_BYTES for each of them in all. */
#pragma once
#include "muster/catalog/scope.h"
#include "muster/cluster/cluster.h"

#define CALLER_BYTES 512
#define CALLER_COOKIE "muster-caller"
#define CALLER_COOKIE_SIZE 128

struct callers_options {
    struct registry *registry;
    struct cluster *cluster;
    struct clock *clock;
    uint64_t node_id;
    uint64_t seed;           /* random and secret, for the cookies */
    mono_ms interval;        /* at which a caller is taken to poll, unless it shows a longer one */
    mono_ms cache_allowance; /* for which one that is not live may go on using what it had before */
    size_t max_callers;
    bool cookies;
    bool dns;        /* is served, and so there are callers behind resolvers */
    mono_ms dns_ttl; /* of its answers */
};

struct callers;

struct callers *callers_new(const struct callers_options *options); /* NULL means out of memory */
void callers_free(struct callers *callers);                         /* accepts NULL */

const struct callers_options *callers_options_of(const struct callers *callers);

/* Forgets the callers that have been silent for too long. Call it every few seconds, from one thread at a time.
 * A large table takes several calls. */
void callers_maintain(struct callers *callers);

/* ---- One fetch: begin, read, reply, end. These suit an event loop, and cannot fail ---- */

/* All but Eureka's have no cookies, and find an instance by its application alone. */
enum protocol { PROTOCOL_EUREKA, PROTOCOL_DNS, PROTOCOL_CONSUL, PROTOCOL_ENVOY, PROTOCOLS };

const char *protocol_name(enum protocol protocol); /* such as "consul" */

enum fetch_kind { FETCH_LISTING, FETCH_DELTA, FETCH_NAMED /* of one application or VIP */ };

/* Texts are borrowed for the call, and NULL when absent. */
struct fetch_request {
    enum fetch_kind kind;
    const char *address, *user, *agent;
    const char *name;    /* from `for/` */
    struct scope *scope; /* from `only/` */
    bool live;
    const char *named; /* of a FETCH_NAMED */
    const char *regions, *cookie;
    enum protocol protocol;
};

/* What a cookie holds. It is no credential: it changes only which delta its own bearer gets. */
struct cookie {
    uint64_t token, count;  /* kept from node to node: which caller it is, and how many replies it has had */
    uint64_t older, newer;  /* the positions of its last two replies; 0: unknown */
    uint64_t sequence, age; /* of the last reply: the change log's head, and the time since this node started */
};

struct fetch {
    uint64_t since;     /* for the view; 0 asks for the usual delta */
    uint64_t hold_from; /* if not 0, the request may be held while nothing changes after this position */

    /* Private. */
    uint64_t id, context;
    struct cookie cookie;
    size_t bytes;
    bool counted, held, replied;
};

void callers_begin(struct callers *callers, const struct fetch_request *request, struct fetch *fetch);

/* The request is being held. */
void callers_hold(struct callers *callers, struct fetch *fetch);

/* Call it just before each attempt to read the view. */
void callers_read(struct callers *callers, struct fetch *fetch);

/* The request shows that its caller already has all that the last read found. Envoy can reject a reply, so for it
 * nothing else counts as having had a change. */
void callers_confirm(struct callers *callers, const struct fetch *fetch);

/* The reply has `position` and `bytes`. Writes the cookie's value, or "" if none is to be set. */
void callers_reply(struct callers *callers, struct fetch *fetch, uint64_t position, size_t bytes,
                   char cookie[CALLER_COOKIE_SIZE]);

/* Once for each begin. `sent` tells whether the whole reply has left. */
void callers_end(struct callers *callers, const struct fetch *fetch, bool sent);

/* A whole fetch in one call, whose reply has left. `sequence` is what callers_head gave before the reply was read. */
uint64_t callers_head(const struct callers *callers);
void callers_note(struct callers *callers, const struct fetch_request *request, uint64_t sequence);

struct callers_stats {
    size_t with_cookie, without_cookie, live; /* known callers; the live ones are among the others */
    size_t held;                              /* requests, now */
    uint64_t own_deltas, usual_deltas;        /* replies, ever */
    uint64_t untracked;                       /* fetches for whose caller the table had no room */
};

struct callers_stats callers_stats(struct callers *callers);
