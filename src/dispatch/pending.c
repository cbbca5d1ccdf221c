#include "pending.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_IN(heap, member) ((heap).first != NULL ? OWNER_OF((heap).first, struct entry, member) : NULL)

struct entry *pending_find(struct pending *pending, const struct dispatch_task *task)
{
    struct entry *entry;
    HASH_FIND(hh, pending->map, task->id, task->id_len, entry);
    return entry;
}

struct entry *pending_create(struct pending *pending, const struct dispatch_task *task)
{
    struct entry *entry = malloc(sizeof *entry + task->id_len + 1);
    if (entry == NULL)
        return NULL;
    *entry = (struct entry){.stage = STAGE_NONE};
    memcpy(entry->id, task->id, task->id_len);
    entry->id[task->id_len] = '\0';
    HASH_ADD_KEYPTR(hh, pending->map, entry->id, task->id_len, entry);
    if (HASH_ADDED(hh, entry))
        return entry;
    free(entry);
    return NULL;
}

void pending_release(struct pending *pending, struct entry *entry)
{
    if (entry->stage != STAGE_NONE || entry->in_flight)
        return;
    HASH_DEL(pending->map, entry);
    free(entry);
}

void pending_free(struct pending *pending)
{
    struct entry *entry = pending->map;
    HASH_CLEAR(hh, pending->map);
    while (entry != NULL) {
        struct entry *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}

static struct heap *age_heap(struct pending *pending, const struct entry *entry)
{
    return entry->task.sheddable ? &pending->sheddable : &pending->firm;
}

void pending_file(struct pending *pending, struct entry *entry)
{
    entry->stage = entry->in_flight ? STAGE_BLOCKED : STAGE_WAITING;
    if (entry->stage == STAGE_WAITING)
        heap_add(&pending->waiting, &entry->by_turn, entry->task.due, entry->place);
    if (entry->task.expiry != MONO_NEVER)
        heap_add(&pending->expiring, &entry->by_expiry, entry->task.expiry, entry->place);
    heap_add(age_heap(pending, entry), &entry->by_age, entry->first.time, entry->first.serial);
}

void pending_unfile(struct pending *pending, struct entry *entry)
{
    heap_remove(entry->stage == STAGE_DUE ? &pending->work : &pending->waiting, &entry->by_turn);
    heap_remove(&pending->expiring, &entry->by_expiry);
    heap_remove(age_heap(pending, entry), &entry->by_age);
    entry->stage = STAGE_NONE;
}

struct entry *pending_next_to_send(struct pending *pending, mono_ms now)
{
    struct entry *soonest;
    while ((soonest = FIRST_IN(pending->waiting, by_turn)) != NULL && soonest->task.due <= now) {
        heap_remove(&pending->waiting, &soonest->by_turn);
        heap_add(&pending->work, &soonest->by_turn, soonest->place, 0);
        soonest->stage = STAGE_DUE;
    }
    struct entry *due = FIRST_IN(pending->work, by_turn);
    return due != NULL ? due : soonest;
}

struct entry *pending_next_expired(const struct pending *pending, mono_ms now)
{
    return heap_first_key(&pending->expiring) <= now ? FIRST_IN(pending->expiring, by_expiry) : NULL;
}

struct entry *pending_next_to_shed(const struct pending *pending)
{
    struct entry *sheddable = FIRST_IN(pending->sheddable, by_age);
    return sheddable != NULL ? sheddable : FIRST_IN(pending->firm, by_age);
}

mono_ms pending_due(const struct pending *pending)
{
    return pending->work.first != NULL ? 0 : heap_first_key(&pending->waiting);
}

mono_ms pending_oldest(const struct pending *pending)
{
    return MIN(heap_first_key(&pending->sheddable), heap_first_key(&pending->firm));
}
