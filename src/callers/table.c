/* Keeps the callers within the table's bounds, and forgets those that have fallen silent. */
#include "table.h"

#include <stdlib.h>

#define AGENT_SIZE 128
#define NAME_SIZE 256

/* A live caller asks again within this time, unless it shows otherwise. */
#define LIVE_INTERVAL SECONDS(2)
/* One maintenance stops after about this many callers, and the next goes on from there. */
#define AGED_AT_ONCE 50000

/* Callers with equal scopes share one, which counts once towards the table's bytes. */
struct shared_scope {
    struct scope *scope;
    size_t callers;
    UT_hash_handle hh;
};

const char *protocol_name(enum protocol protocol)
{
    static const char *const names[PROTOCOLS] = {"eureka", "dns", "consul", "envoy"};
    return names[protocol];
}

/* ---- Scopes ---- */

static struct shared_scope *find_scope(struct callers *callers, const struct scope *scope)
{
    struct shared_scope *shared;
    const char *text = scope_text(scope);
    HASH_FIND(hh, callers->scopes, text, strlen(text), shared);
    return shared;
}

/* Lends the table's equal of `scope`, until release_scope. NULL means out of memory. */
static struct scope *share_scope(struct callers *callers, struct scope *scope)
{
    struct shared_scope *shared = find_scope(callers, scope);
    if (shared == NULL) {
        if ((shared = calloc(1, sizeof *shared)) == NULL)
            return NULL;
        const char *text = scope_text(scope);
        HASH_ADD_KEYPTR(hh, callers->scopes, text, strlen(text), shared);
        if (!HASH_ADDED(hh, shared)) {
            free(shared);
            return NULL;
        }
        shared->scope = scope_ref(scope);
        callers->bytes += sizeof *shared + scope_size(scope);
    }
    shared->callers++;
    return shared->scope;
}

static void release_scope(struct callers *callers, const struct scope *scope)
{
    struct shared_scope *shared = scope != NULL ? find_scope(callers, scope) : NULL;
    if (shared == NULL || --shared->callers > 0)
        return;
    callers->bytes -= sizeof *shared + scope_size(scope);
    HASH_DELETE(hh, callers->scopes, shared);
    scope_unref(shared->scope);
    free(shared);
}

/* ---- The table ---- */

struct callers *callers_new(const struct callers_options *options)
{
    struct callers *callers = malloc(sizeof *callers);
    if (callers == NULL)
        return NULL;
    *callers = (struct callers){
        .options = *options, .lock = PTHREAD_MUTEX_INITIALIZER, .random = {options->seed}, .full_at = LONG_BEFORE};
    callers->started = callers_now(callers).mono;
    return callers;
}

void caller_set_forgotten(struct callers *callers, struct caller *caller, bool forgotten)
{
    size_t step = (size_t)caller->forgotten - (size_t)forgotten;
    *(caller->has_cookie ? &callers->stats.with_cookie : &callers->stats.without_cookie) += step;
    callers->stats.live += caller->live ? step : 0;
    caller->forgotten = forgotten;
}

struct caller *callers_find(struct callers *callers, uint64_t id)
{
    struct caller *caller;
    HASH_FIND(hh, callers->shards[id >> 56], &id, sizeof id, caller);
    return caller;
}

void callers_drop(struct callers *callers, struct caller *caller)
{
    caller_set_forgotten(callers, caller, true);
    callers->count--;
    callers->bytes -= caller->size;
    HASH_DELETE(hh, callers->shards[caller->id >> 56], caller);
    release_scope(callers, caller->scope);
    free(caller);
}

void callers_walk(struct callers *callers, unsigned first_shard, void (*visit)(void *ctx, struct caller *caller),
                  bool (*between)(void *ctx), void *ctx)
{
    for (unsigned shard = first_shard; shard < SHARDS && (between == NULL || between(ctx)); shard++) {
        pthread_mutex_lock(&callers->lock);
        for (struct caller *caller = callers->shards[shard], *next; caller != NULL; caller = next) {
            next = caller->hh.next;
            visit(ctx, caller);
        }
        pthread_mutex_unlock(&callers->lock);
    }
}

static void drop_visited(void *callers, struct caller *caller)
{
    callers_drop(callers, caller);
}

void callers_free(struct callers *callers)
{
    if (callers != NULL)
        callers_walk(callers, 0, drop_visited, NULL, callers);
    free(callers);
}

const struct callers_options *callers_options_of(const struct callers *callers)
{
    return &callers->options;
}

mono_ms caller_interval(const struct callers *callers, const struct caller *caller)
{
    mono_ms assumed = callers->options.interval, longest = MAX(caller->longest[0], caller->longest[1]);
    bool quick = caller->live && caller->has_cookie && caller->gap >= 0;
    return MAX(longest, quick ? MIN(assumed, LIVE_INTERVAL) : assumed);
}

/* Without a cookie, visits to other nodes look like gaps, so its own do not make it remembered for longer. */
mono_ms caller_silence_limit(const struct callers *callers, const struct caller *caller)
{
    return silence_limit(caller->has_cookie ? caller_interval(callers, caller) : callers->options.interval);
}

mono_ms caller_forgotten_at(const struct callers *callers, const struct caller *caller)
{
    return caller->active > 0 ? MONO_NEVER : caller->silent_since + caller_silence_limit(callers, caller);
}

struct ageing {
    struct callers *callers;
    mono_ms now;
    size_t aged;
};

/* A caller that has fallen silent may still be using its cache, so it is kept for that long too. */
static void age(void *ctx, struct caller *caller)
{
    struct ageing *ageing = ctx;
    struct callers *callers = ageing->callers;
    mono_ms now = ageing->now, forgotten_at = caller_forgotten_at(callers, caller);
    ageing->aged++;
    if (now - MAX(callers->options.cache_allowance, caller_allowance(callers, caller)) - APPLY_TIME > forgotten_at)
        callers_drop(callers, caller);
    else
        caller_set_forgotten(callers, caller, now >= forgotten_at);
}

static bool age_next_shard(void *ctx)
{
    struct ageing *ageing = ctx;
    if (ageing->aged >= AGED_AT_ONCE)
        return false;
    ageing->callers->next_aged = (ageing->callers->next_aged + 1) % SHARDS;
    return true;
}

void callers_maintain(struct callers *callers)
{
    callers_walk(callers, callers->next_aged, age, age_next_shard,
                 &(struct ageing){callers, callers_now(callers).mono, 0});
}

struct callers_stats callers_stats(struct callers *callers)
{
    pthread_mutex_lock(&callers->lock);
    struct callers_stats stats = callers->stats;
    pthread_mutex_unlock(&callers->lock);
    return stats;
}

/* A caller whose scope cannot be made or kept is taken to read everything, which can only make a wait longer. */
static struct scope *scope_of(struct callers *callers, const struct fetch_request *request)
{
    if (request->kind != FETCH_NAMED)
        return request->scope != NULL ? share_scope(callers, request->scope) : NULL;
    struct scope *named;
    if (scope_parse(request->named, request->named, &named, NULL) != ERR_OK)
        return NULL;
    struct scope *shared = share_scope(callers, named);
    scope_unref(named);
    return shared;
}

/* A consumer's request is held until its own application changes, so it must not be waited for on behalf of another,
 * even if its name is a glob or makes no scope. */
bool caller_reads_application(const struct caller *caller, const char *app)
{
    return caller->only_app != 0 ? caller->only_app == mix_text(0, app) : scope_covers_application(caller->scope, app);
}

static struct caller *caller_new(const struct fetch_request *request)
{
    const char *given[] = {request->address, request->user, request->agent, request->name};
    const size_t room[] = {NAME_SIZE, NAME_SIZE, AGENT_SIZE, NAME_SIZE};
    size_t sizes[COUNT_OF(given)], size = sizeof(struct caller);
    for (size_t i = 0; i < COUNT_OF(given); i++)
        size += sizes[i] = given[i] != NULL ? strnlen(given[i], room[i] - 1) + 1 : 1;
    struct caller *caller = calloc(1, size);
    if (caller == NULL)
        return NULL;

    const char **texts[] = {&caller->address, &caller->user, &caller->agent, &caller->name};
    char *at = caller->texts;
    for (size_t i = 0; i < COUNT_OF(given); at += sizes[i++]) {
        text_copy(at, sizes[i], given[i]);
        *texts[i] = at;
    }
    caller->size = (uint32_t)size;
    caller->protocol = request->protocol;
    if (request->protocol != PROTOCOL_EUREKA && request->kind == FETCH_NAMED)
        caller->only_app = mix_text(0, request->named);
    caller->live = request->live;
    caller->forgotten = true;
    return caller;
}

struct caller *callers_add(struct callers *callers, const struct fetch_request *request, uint64_t id, mono_ms now)
{
    size_t most = callers->options.max_callers;
    struct caller *caller = callers->count < most && callers->bytes < most * CALLER_BYTES ? caller_new(request) : NULL;
    if (caller != NULL) {
        caller->id = id;
        HASH_ADD(hh, callers->shards[id >> 56], id, sizeof id, caller);
        if (HASH_ADDED(hh, caller)) {
            caller->scope = scope_of(callers, request);
            callers->count++;
            callers->bytes += caller->size;
            return caller;
        }
        free(caller);
    }
    callers->full_at = now;
    callers->stats.untracked++;
    return NULL;
}
