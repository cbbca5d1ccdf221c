#include "muster/store/history.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "muster/base/text.h"
#include "muster/registry/follower.h"

#define FIRST_SLOTS 64
#define SEARCH_SLICE 512

/* So that a short history holds an event of any size. */
#define LEAST_BYTES ((size_t)1 << 20)

struct history {
    size_t capacity, max_bytes;

    pthread_mutex_t lock; /* guards the rest */
    struct follower follower;
    struct history_event **ring; /* indexed by number; grows up to the capacity */
    size_t slots, bytes;
    uint64_t first, end; /* the numbers that are held, without `end` */
};

/* One allocation, with the texts behind the event. */
static struct history_event *event_copy(const struct history_event *given)
{
    size_t size =
        sizeof *given + strlen(given->app) + strlen(given->id) + strlen(given->address) + strlen(given->user) + 4;
    struct history_event *event = malloc(size);
    if (event == NULL)
        return NULL;
    memcpy(event, given, sizeof *event);
    atomic_init(&event->refs, 1);
    event->size = (uint32_t)size;
    const char **texts[] = {&event->app, &event->id, &event->address, &event->user};
    char *cursor = (char *)(event + 1);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = *texts[i];
        *texts[i] = cursor;
        cursor = stpcpy(cursor, text) + 1;
    }
    return event;
}

static struct history_event *event_ref(struct history_event *event)
{
    atomic_fetch_add(&event->refs, 1);
    return event;
}

void history_events_release(struct history_event **events, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (atomic_fetch_sub(&events[i]->refs, 1) == 1)
            free(events[i]);
}

static struct history_event **event_at(const struct history *history, uint64_t number)
{
    return &history->ring[number % history->slots];
}

static void drop_oldest(struct history *history)
{
    struct history_event **slot = event_at(history, history->first++);
    history->bytes -= (*slot)->size;
    history_events_release(slot, 1);
}

static void drop_all(struct history *history)
{
    while (history->first < history->end)
        drop_oldest(history);
}

static bool grow(struct history *history)
{
    size_t slots = MIN(MAX(2 * history->slots, FIRST_SLOTS), history->capacity);
    struct history_event **ring = slots > history->slots ? malloc(slots * sizeof *ring) : NULL;
    if (ring == NULL)
        return false;
    for (uint64_t number = history->first; number < history->end; number++)
        ring[number % slots] = *event_at(history, number);
    free(history->ring);
    history->ring = ring;
    history->slots = slots;
    return true;
}

static void append(struct history *history, const struct history_event *given)
{
    bool full = history->end - history->first == history->slots && !grow(history);
    struct history_event *event = history->slots > 0 ? event_copy(given) : NULL;
    if (event == NULL)
        return;
    if (full)
        drop_oldest(history);
    event->number = history->end++;
    *event_at(history, event->number) = event;
    history->bytes += event->size;
    while (history->bytes > history->max_bytes)
        drop_oldest(history);
}

static enum err note_change(void *history, const struct change *change)
{
    if (change->type == CHANGE_UNLISTED || change->author.origin == ORIGIN_DISK)
        return ERR_OK;
    append(history, &(struct history_event){.time = change->time,
                                            .last_heartbeat = change->served.renewed_at,
                                            .app = change->key->app,
                                            .id = change->key->id,
                                            .address = change->author.address,
                                            .user = change->author.user,
                                            .type = change->type,
                                            .cause = change->cause,
                                            .status = change->served.status,
                                            .origin = change->author.origin});
    return ERR_OK;
}

struct history *history_new(struct registry *registry, size_t capacity)
{
    struct history *history = malloc(sizeof *history);
    if (history == NULL)
        return NULL;
    *history = (struct history){.capacity = capacity,
                                .max_bytes = MAX(capacity * HISTORY_BYTES_PER_EVENT, LEAST_BYTES),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .follower = {.apply = note_change, .ctx = history, .lock = &history->lock},
                                .first = 1,
                                .end = 1};
    follower_start(&history->follower, registry);
    return history;
}

void history_free(struct history *history)
{
    if (history == NULL)
        return;
    follower_unsubscribe(&history->follower);
    drop_all(history);
    pthread_mutex_destroy(&history->lock);
    free(history->ring);
    free(history);
}

static bool matches(const struct history_query *query, const struct history_event *event)
{
    return (query->app == NULL || strcmp(query->app, event->app) == 0) &&
           (query->id == NULL || strcmp(query->id, event->id) == 0);
}

size_t history_search(struct history *history, struct history_query query, struct history_event **events, size_t max)
{
    size_t count = 0;
    for (bool more = true; more && count < max;) {
        pthread_mutex_lock(&history->lock);
        query.before = MIN(query.before, history->end);
        for (size_t steps = 0; steps < SEARCH_SLICE && count < max && query.before > history->first; steps++) {
            struct history_event *event = *event_at(history, --query.before);
            if (matches(&query, event))
                events[count++] = event_ref(event);
        }
        more = query.before > history->first;
        pthread_mutex_unlock(&history->lock);
    }
    return count;
}

size_t history_read(struct history *history, uint64_t after, struct history_event **events, size_t max)
{
    size_t count = 0;
    pthread_mutex_lock(&history->lock);
    for (uint64_t number = MAX(after + 1, history->first); count < max && number < history->end; number++)
        events[count++] = event_ref(*event_at(history, number));
    pthread_mutex_unlock(&history->lock);
    return count;
}

struct history_span history_span(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    follower_catch_up(&history->follower);
    struct history_span span = {history->first, history->end};
    pthread_mutex_unlock(&history->lock);
    return span;
}

static void restart_at(struct history *history, uint64_t number)
{
    if (history->end == number)
        return;
    drop_all(history);
    history->first = history->end = number;
}

void history_restore(struct history *history, const struct history_event *event)
{
    pthread_mutex_lock(&history->lock);
    restart_at(history, event->number);
    append(history, event);
    /* Even if it was not kept, its number is used up. */
    restart_at(history, event->number + 1);
    pthread_mutex_unlock(&history->lock);
}

/* ---- The words for an event, which the API shows and the state directory keeps ---- */

static const char *const types[] = {
    [CHANGE_REGISTERED] = "registered",
    [CHANGE_UPDATED] = "updated",
    [CHANGE_CANCELLED] = "cancelled",
    [CHANGE_EVICTED] = "evicted",
};

static const char *const causes[] = {
    [CAUSE_REGISTRATION] = "registration",
    [CAUSE_OVERRIDE] = "override",
    [CAUSE_OVERRIDE_REMOVAL] = "override-removal",
    [CAUSE_EDIT] = "edit",
    [CAUSE_CANCELLATION] = "cancellation",
    [CAUSE_LEASE] = "lease",
    [CAUSE_RETENTION] = "retention",
    [CAUSE_GROUP] = "group",
    [CAUSE_CHECK] = "check",
};

static const char *const origins[] = {
    [ORIGIN_CLIENT] = "client",         [ORIGIN_MUSTER_PEER] = "muster-peer",
    [ORIGIN_JAVA_PEER] = "eureka-peer", [ORIGIN_DISK] = "disk",
    [ORIGIN_SWEEP] = "sweep",
};

const char *history_type_name(enum change_type type)
{
    return types[type];
}

const char *history_cause_name(enum change_cause cause)
{
    return causes[cause];
}

const char *history_origin_name(enum origin origin)
{
    return origins[origin];
}

/* `count` if it is not there. */
static size_t find(const char *const *names, size_t count, const char *name)
{
    size_t index = 0;
    while (index < count && strcmp(names[index], name) != 0)
        index++;
    return index;
}

bool history_parse_names(struct history_event *event, const char *type, const char *cause, const char *origin)
{
    event->type = find(types, COUNT_OF(types), type);
    event->cause = find(causes, COUNT_OF(causes), cause);
    event->origin = find(origins, COUNT_OF(origins), origin);
    return event->type < COUNT_OF(types) && event->cause < COUNT_OF(causes) && event->origin < COUNT_OF(origins);
}
