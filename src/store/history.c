#include "muster/store/history.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "events.h"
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
    struct history_item **ring; /* indexed by number; grows up to the capacity */
    size_t slots, bytes;
    uint64_t first, end; /* the numbers that are held, without `end` */
};

struct history_item {
    atomic_uint refs;
    uint32_t size;
    uint64_t number;
    wall_ms time, requested_at, last_heartbeat;
    char texts[]; /* one after another, since a pointer to each would double the size */
};

static struct history_item *item_new(const struct history_event *event)
{
    size_t size = sizeof(struct history_item) + HISTORY_TEXTS;
    for (size_t i = 0; i < HISTORY_TEXTS; i++)
        size += event->text[i] != NULL ? strlen(event->text[i]) : 0;
    struct history_item *item = malloc(size);
    if (item == NULL)
        return NULL;
    *item = (struct history_item){1,           (uint32_t)size,      event->number,
                                  event->time, event->requested_at, event->last_heartbeat};
    char *cursor = item->texts;
    for (size_t i = 0; i < HISTORY_TEXTS; i++)
        cursor = stpcpy(cursor, event->text[i] != NULL ? event->text[i] : "") + 1;
    return item;
}

struct history_event history_item_event(const struct history_item *item)
{
    struct history_event event = {item->number, item->time, item->requested_at, item->last_heartbeat, {item->texts}};
    for (size_t i = 1; i < HISTORY_TEXTS; i++)
        event.text[i] = event.text[i - 1] + strlen(event.text[i - 1]) + 1;
    return event;
}

static struct history_item *item_ref(struct history_item *item)
{
    atomic_fetch_add(&item->refs, 1);
    return item;
}

void history_items_release(struct history_item **items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (atomic_fetch_sub(&items[i]->refs, 1) == 1)
            free(items[i]);
}

static struct history_item **item_at(const struct history *history, uint64_t number)
{
    return &history->ring[number % history->slots];
}

static void drop_oldest(struct history *history)
{
    struct history_item **slot = item_at(history, history->first++);
    history->bytes -= (*slot)->size;
    history_items_release(slot, 1);
}

static void drop_all(struct history *history)
{
    while (history->first < history->end)
        drop_oldest(history);
}

static bool grow(struct history *history)
{
    size_t slots = MIN(MAX(2 * history->slots, FIRST_SLOTS), history->capacity);
    struct history_item **ring = slots > history->slots ? malloc(slots * sizeof *ring) : NULL;
    if (ring == NULL)
        return false;
    for (uint64_t number = history->first; number < history->end; number++)
        ring[number % slots] = *item_at(history, number);
    free(history->ring);
    history->ring = ring;
    history->slots = slots;
    return true;
}

static void append(void *ctx, const struct history_event *given)
{
    struct history *history = ctx;
    bool full = history->end - history->first == history->slots && !grow(history);
    struct history_item *item = history->slots > 0 ? item_new(given) : NULL;
    if (item == NULL)
        return;
    if (full)
        drop_oldest(history);
    item->number = history->end++;
    *item_at(history, item->number) = item;
    history->bytes += item->size;
    while (history->bytes > history->max_bytes)
        drop_oldest(history);
}

static enum err note_change(void *history, const struct change *change)
{
    events_of_change(change, append, history);
    return ERR_OK;
}

void history_record(struct history *history, const struct history_event *event)
{
    pthread_mutex_lock(&history->lock);
    append(history, event);
    pthread_mutex_unlock(&history->lock);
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

static bool is_wanted(const char *wanted, const char *text)
{
    return wanted == NULL || strcmp(wanted, text) == 0;
}

static bool matches(const struct history_query *query, const struct history_item *item)
{
    wall_ms time = item->requested_at != 0 ? item->requested_at : item->time;
    if ((query->since != 0 && time < query->since) || (query->until != 0 && time >= query->until))
        return false;
    struct history_event event = history_item_event(item);
    const char *const *text = event.text;
    return is_wanted(query->app, text[HISTORY_APP]) && is_wanted(query->id, text[HISTORY_ID]) &&
           is_wanted(query->user, text[HISTORY_AUTHOR]) &&
           (query->host == NULL || strcasecmp(query->host, text[HISTORY_HOST]) == 0) &&
           (is_wanted(query->address, text[HISTORY_IP]) || is_wanted(query->address, text[HISTORY_AUTHOR_ADDRESS]));
}

size_t history_search(struct history *history, struct history_query query, struct history_item **items, size_t max)
{
    size_t count = 0;
    for (bool more = true; more && count < max;) {
        pthread_mutex_lock(&history->lock);
        query.before = MIN(query.before, history->end);
        for (size_t steps = 0; steps < SEARCH_SLICE && count < max && query.before > history->first; steps++) {
            struct history_item *item = *item_at(history, --query.before);
            if (matches(&query, item))
                items[count++] = item_ref(item);
        }
        more = query.before > history->first;
        pthread_mutex_unlock(&history->lock);
    }
    return count;
}

size_t history_read(struct history *history, uint64_t after, struct history_item **items, size_t max)
{
    size_t count = 0;
    pthread_mutex_lock(&history->lock);
    for (uint64_t number = MAX(after + 1, history->first); count < max && number < history->end; number++)
        items[count++] = item_ref(*item_at(history, number));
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
