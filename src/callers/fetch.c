/* Follows each fetch: finds its caller, reads and writes its cookie, and chooses its delta. */
#include "table.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* No caller is taken to poll less often than this. */
#define LONGEST_INTERVAL MINUTES(3)
/* How long a long silence is remembered at least. */
#define PERIOD MINUTES(10)
/* How much a gap may differ from the one before, beyond half of it. */
#define GAP_SLACK SECONDS(2)
/* A caller that gave up a held request is answered at once for this long. */
#define NO_HOLD_TIME MINUTES(1)
/* What a caller takes in each millisecond, of a large compressed reply. */
#define APPLY_BYTES_PER_MS 2000

/* ---- Cookies ---- */

/* Positions mean something only to this run of this node, and for the same scope and regions. */
static uint64_t check_of(const struct fetch *fetch, const struct cookie *cookie)
{
    return mix(fetch->context, hash_stable(cookie, sizeof *cookie));
}

enum cookie_origin { COOKIE_NONE, COOKIE_FOREIGN, COOKIE_OWN };

static enum cookie_origin read_cookie(const char *text, struct fetch *fetch)
{
    uint64_t words[7];
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t digits = text != NULL ? strspn(text, "0123456789abcdef") : 0;
        if (digits == 0 || digits > 16 || text[digits] != (i + 1 < COUNT_OF(words) ? '.' : '\0'))
            return COOKIE_NONE;
        words[i] = strtoull(text, NULL, 16);
        text += digits + 1;
    }
    struct cookie cookie = {words[0], words[1], words[2], words[3], words[4], words[5]};
    bool own = check_of(fetch, &cookie) == words[6];
    if (cookie.token == 0 || cookie.count > UINT32_MAX)
        return COOKIE_NONE;
    fetch->cookie = own ? cookie : (struct cookie){.token = cookie.token, .count = cookie.count};
    return own ? COOKIE_OWN : COOKIE_FOREIGN;
}

static void write_cookie(const struct fetch *fetch, char text[CALLER_COOKIE_SIZE])
{
    const struct cookie *cookie = &fetch->cookie;
    snprintf(text, CALLER_COOKIE_SIZE,
             "%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%" PRIx64, cookie->token,
             cookie->count, cookie->older, cookie->newer, cookie->sequence, cookie->age, check_of(fetch, cookie));
}

/* ---- A fetch ---- */

static uint64_t identity_of(const struct fetch_request *request)
{
    const char *texts[] = {request->address, request->user,  request->agent,
                           request->name,    request->named, scope_text(request->scope)};
    uint64_t digest = (uint64_t)request->protocol << 1 | request->live;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        digest = mix_text(digest, texts[i]);
    return digest;
}

static void start_afresh(struct caller *caller, mono_ms now)
{
    caller->first_seen = caller->silent_since = now;
    caller->gap = -1;
    caller->longest[0] = caller->longest[1] = 0;
    caller->first = caller->last = (struct delivery){0};
    memset(caller->earlier, 0, sizeof caller->earlier);
    caller->unreturned = 0;
}

static void note_interval(struct caller *caller, mono_ms interval, mono_ms now)
{
    if (now / PERIOD != caller->period) {
        caller->longest[1] = caller->longest[0];
        caller->longest[0] = 0;
        caller->period = now / PERIOD;
    }
    caller->longest[0] = MAX(caller->longest[0], MIN(interval, LONGEST_INTERVAL));
}

/* Tells whether the silence that has just ended was about as long as the one before. A much shorter one is a retry, and
 * in a much longer one the caller may have been to another node. */
static bool end_silence(const struct callers *callers, struct caller *caller, mono_ms now)
{
    mono_ms gap = now - caller->silent_since, usual = caller->gap;
    bool was_gone = now >= caller_forgotten_at(callers, caller);
    caller->gap = gap;
    /* One long gap of a process is a pause. It takes two, or a first one, to show that it polls less often. */
    if (!caller->has_cookie || caller->count == 1)
        note_interval(caller, gap, now);
    else if (usual >= 0)
        note_interval(caller, MIN(gap, usual), now);
    return !was_gone && (usual < 0 || llabs(gap - usual) <= usual / 2 + GAP_SLACK);
}

static uint64_t id_without_cookie(const struct callers *callers, uint64_t identity)
{
    return mix(identity, callers->options.node_id);
}

/* A caller without a cookie is dropped once every cookie that it was given has come back: each process behind it is
 * then followed by itself. */
static void drop_if_all_returned(struct callers *callers, struct caller *caller)
{
    if (!caller->has_cookie && caller->unreturned == 0 && caller->active == 0)
        callers_drop(callers, caller);
}

/* A first cookie has come back. The reply that set it was counted among the callers without one. */
static void adopt(struct callers *callers, struct caller *caller, const struct cookie *cookie)
{
    mono_ms set_at = callers->started + (mono_ms)cookie->age;
    start_afresh(caller, set_at);
    caller->count = cookie->count;
    caller->first = caller->last = (struct delivery){cookie->sequence, set_at + APPLY_TIME};

    struct caller *shared = callers_find(callers, id_without_cookie(callers, caller->identity));
    if (shared != NULL && cookie->count == 1 && shared->first_seen <= set_at && shared->unreturned > 0) {
        shared->unreturned--;
        drop_if_all_returned(callers, shared);
    }
}

/* A returned cookie does not prove that its reply was taken in, so a delta starts at the reply before. If anything
 * looks odd, the positions are dropped, and the next two deltas are the usual one. */
static void follow_cookie(struct callers *callers, struct caller *caller, struct fetch *fetch, mono_ms now)
{
    bool latest = fetch->cookie.count == caller->count, alone = caller->active == 0;
    if (!latest && alone && !caller->broken)
        caller->last = caller->earlier[0]; /* it left, but never arrived */
    else if (alone)
        caller->last.applied_at = MIN(caller->last.applied_at, now);

    bool steady = alone && end_silence(callers, caller, now);
    if (!latest || !steady || caller->broken)
        fetch->cookie.older = fetch->cookie.newer = 0;
    fetch->cookie.count = MAX(fetch->cookie.count, caller->count);
    if (caller->live && now >= caller->no_hold_until)
        fetch->hold_from = fetch->cookie.newer;
}

static void recognise(struct callers *callers, struct caller *caller, bool known, enum cookie_origin origin,
                      struct fetch *fetch, mono_ms now)
{
    if (origin == COOKIE_OWN) {
        if (!known)
            adopt(callers, caller, &fetch->cookie);
        follow_cookie(callers, caller, fetch, now);
    } else if (!known || origin == COOKIE_FOREIGN || now >= caller_forgotten_at(callers, caller)) {
        start_afresh(caller, now);
        if ((caller->moved = origin == COOKIE_FOREIGN))
            caller->first_count = fetch->cookie.count + 1;
    } else if (caller->active == 0) {
        end_silence(callers, caller, now);
    }
    caller->unreturned += origin == COOKIE_NONE;
}

void callers_begin(struct callers *callers, const struct fetch_request *request, struct fetch *fetch)
{
    struct moment now = callers_now(callers);
    uint64_t identity = identity_of(request);
    bool cookies = callers->options.cookies && request->kind != FETCH_NAMED && request->protocol == PROTOCOL_EUREKA;
    *fetch = (struct fetch){.context = mix_text(mix(identity, callers->options.seed), request->regions)};
    enum cookie_origin origin = cookies ? read_cookie(request->cookie, fetch) : COOKIE_NONE;
    fetch->id = origin != COOKIE_NONE ? mix(identity, fetch->cookie.token) : id_without_cookie(callers, identity);

    pthread_mutex_lock(&callers->lock);
    if (cookies && origin == COOKIE_NONE)
        fetch->cookie.token = mix(random_next(&callers->random), fetch->context) | 1;
    struct caller *known = callers_find(callers, fetch->id);
    struct caller *caller = known != NULL ? known : callers_add(callers, request, fetch->id, now.mono);
    if ((fetch->counted = caller != NULL)) {
        caller->identity = identity;
        caller->has_cookie = origin != COOKIE_NONE;
        recognise(callers, caller, known != NULL, origin, fetch, now.mono);
        caller_set_forgotten(callers, caller, false);
        caller->active++;
        caller->last_fetch = now.wall;
    } else {
        fetch->cookie.older = fetch->cookie.newer = 0;
    }
    bool delta = request->kind == FETCH_DELTA;
    fetch->since = delta ? fetch->cookie.older : 0;
    fetch->hold_from = delta ? fetch->hold_from : 0;
    *(fetch->since != 0 ? &callers->stats.own_deltas : &callers->stats.usual_deltas) += delta;
    pthread_mutex_unlock(&callers->lock);
}

void callers_hold(struct callers *callers, struct fetch *fetch)
{
    if (fetch->held || !fetch->counted)
        return;
    fetch->held = true;
    pthread_mutex_lock(&callers->lock);
    callers_find(callers, fetch->id)->held++;
    callers->stats.held++;
    pthread_mutex_unlock(&callers->lock);
}

void callers_read(struct callers *callers, struct fetch *fetch)
{
    fetch->cookie.sequence = registry_head(callers->options.registry);
}

void callers_reply(struct callers *callers, struct fetch *fetch, uint64_t position, size_t bytes,
                   char cookie[CALLER_COOKIE_SIZE])
{
    fetch->replied = true;
    fetch->bytes = bytes;
    fetch->cookie = (struct cookie){fetch->cookie.token,    fetch->cookie.count + 1,
                                    fetch->cookie.newer,    position,
                                    fetch->cookie.sequence, (uint64_t)(callers_now(callers).mono - callers->started)};
    *cookie = '\0';
    if (fetch->cookie.token != 0)
        write_cookie(fetch, cookie);
}

static void note_delivery(const struct callers *callers, struct caller *caller, uint64_t sequence, size_t bytes,
                          mono_ms now)
{
    struct delivery delivery = {sequence, now + APPLY_TIME + (mono_ms)(bytes / APPLY_BYTES_PER_MS)};
    if (caller->first.applied_at == 0)
        caller->first = delivery;
    if (delivery.sequence < caller->last.sequence)
        return;

    mono_ms spacing = caller_allowance(callers, caller) / (EARLIER_DELIVERIES - 2);
    if (caller->last.applied_at > caller->earlier[0].applied_at + spacing || caller->earlier[0].applied_at == 0) {
        memmove(&caller->earlier[1], &caller->earlier[0], sizeof caller->earlier - sizeof caller->earlier[0]);
        caller->earlier[0] = caller->last;
    }
    /* A live caller has no cache to cover a reply that is lost on its way, so its next request must confirm it. */
    if (caller->live && caller->has_cookie)
        delivery.applied_at = now + caller_silence_limit(callers, caller);
    caller->last = delivery;
}

void callers_confirm(struct callers *callers, const struct fetch *fetch)
{
    if (!fetch->counted)
        return;
    mono_ms now = callers_now(callers).mono;
    pthread_mutex_lock(&callers->lock);
    note_delivery(callers, callers_find(callers, fetch->id), fetch->cookie.sequence, 0, now);
    pthread_mutex_unlock(&callers->lock);
}

void callers_end(struct callers *callers, const struct fetch *fetch, bool sent)
{
    if (!fetch->counted)
        return;
    mono_ms now = callers_now(callers).mono;
    pthread_mutex_lock(&callers->lock);
    struct caller *caller = callers_find(callers, fetch->id);
    caller->active--;
    caller->held -= fetch->held;
    callers->stats.held -= fetch->held;
    caller->silent_since = now;
    caller->broken = fetch->replied && !sent;
    caller->count = MAX(caller->count, fetch->cookie.count);
    /* An unconfirmed reply to Envoy shows only that it may have an instance. */
    if (fetch->replied && sent)
        note_delivery(callers, caller, caller->protocol != PROTOCOL_ENVOY ? fetch->cookie.sequence : 0, fetch->bytes,
                      now);
    else if (fetch->held)
        caller->no_hold_until = now + NO_HOLD_TIME;
    drop_if_all_returned(callers, caller);
    pthread_mutex_unlock(&callers->lock);
}

uint64_t callers_head(const struct callers *callers)
{
    return registry_head(callers->options.registry);
}

void callers_note(struct callers *callers, const struct fetch_request *request, uint64_t sequence)
{
    struct fetch fetch;
    callers_begin(callers, request, &fetch);
    fetch.cookie.sequence = sequence;
    fetch.replied = true;
    callers_end(callers, &fetch, true);
}
