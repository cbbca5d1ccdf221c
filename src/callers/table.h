/* table.h: the table of callers, for the files of this area. */
#pragma once
#include <sys/param.h>

#include "muster/base/hash.h"
#include "muster/base/random.h"
#include "muster/base/text.h"
#include "muster/callers/callers.h"

#define SHARDS 256
#define EARLIER_DELIVERIES 8

/* A reply that has left. */
struct delivery {
    uint64_t sequence;  /* it had every change up to this one */
    mono_ms applied_at; /* by then the caller has taken it in; 0: there is no such reply */
};

struct caller {
    uint64_t id;       /* the same on every node for one cookie; its top byte is the shard */
    uint64_t identity; /* a digest of its address, user, agent and segments; the same on every node */
    uint64_t only_app; /* a digest of the one application that a consumer names; else 0 */
    enum protocol protocol;
    bool has_cookie, live;
    bool moved;            /* it came with another node's cookie */
    bool forgotten;        /* as of when it was last aged; it is then kept only to recognise its successor */
    bool broken;           /* its last reply did not leave whole */
    uint32_t active, held; /* its requests under way */
    uint32_t size;
    uint64_t count;       /* of its last cookie */
    uint64_t first_count; /* of the first cookie since it moved here, even if that has yet to be sent */
    uint64_t unreturned;  /* without a cookie: how many of those that it was given have not come back */

    mono_ms first_seen, silent_since;
    mono_ms gap;        /* its last silence between two requests; -1: unknown */
    mono_ms longest[2]; /* gap, in this period and the one before; 0: unknown */
    mono_ms period;
    mono_ms no_hold_until;
    wall_ms last_fetch;
    struct delivery first, last;
    struct delivery earlier[EARLIER_DELIVERIES]; /* newest first, and spaced out to reach back beyond its cache */

    struct scope *scope;                       /* borrowed from the table */
    const char *address, *user, *agent, *name; /* "" when absent */
    UT_hash_handle hh;
    char texts[];
};

struct callers {
    struct callers_options options;
    mono_ms started;
    unsigned next_aged; /* the shard at which maintenance goes on */

    pthread_mutex_t lock; /* guards the rest */
    struct caller *shards[SHARDS];
    struct shared_scope *scopes;
    size_t count, bytes;
    struct random random;
    mono_ms full_at; /* when a caller last found no room; or LONG_BEFORE */
    struct callers_stats stats;
};

#define LONG_BEFORE (INT64_MIN / 4)

/* The time that a caller needs to take in a small reply. */
#define APPLY_TIME 500

static inline struct moment callers_now(const struct callers *callers)
{
    return clock_read(callers->options.clock);
}

/* A caller that has been silent for this long has gone. It rides out one lost poll. */
static inline mono_ms silence_limit(mono_ms interval)
{
    return interval * 5 / 2;
}

/* How long after a reply the caller may go on using what it had before. */
static inline mono_ms caller_allowance(const struct callers *callers, const struct caller *caller)
{
    mono_ms ttl = caller->protocol == PROTOCOL_DNS ? callers->options.dns_ttl : 0;
    return caller->live ? 0 : callers->options.cache_allowance + ttl;
}

static inline uint64_t mix(uint64_t digest, uint64_t number)
{
    return hash_stable((uint64_t[]){digest, number}, 2 * sizeof number);
}

static inline uint64_t mix_text(uint64_t digest, const char *text)
{
    return mix(digest, text_is_empty(text) ? 0 : hash_stable(text, strlen(text)));
}

/* ---- With the lock held ---- */

struct caller *callers_find(struct callers *callers, uint64_t id);

/* NULL if there is no room. */
struct caller *callers_add(struct callers *callers, const struct fetch_request *request, uint64_t id, mono_ms now);
void callers_drop(struct callers *callers, struct caller *caller);

/* Keeps the counts in `stats`. */
void caller_set_forgotten(struct callers *callers, struct caller *caller, bool forgotten);

/* Whether it asks for the application by name, or for all. It may still see an instance of another, by a VIP. */
bool caller_reads_application(const struct caller *caller, const char *app);

/* The longest that it is expected to take from one reply to the next. */
mono_ms caller_interval(const struct callers *callers, const struct caller *caller);
mono_ms caller_silence_limit(const struct callers *callers, const struct caller *caller);
mono_ms caller_forgotten_at(const struct callers *callers, const struct caller *caller);

/* Takes the lock itself, for one shard at a time. Goes from `first_shard` on, while `between` is NULL or returns true.
 */
void callers_walk(struct callers *callers, unsigned first_shard, void (*visit)(void *ctx, struct caller *caller),
                  bool (*between)(void *ctx), void *ctx);
