#include "pending.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_IN(heap, member) ((heap).first != NULL ? OWNER_OF((heap).first, struct task_holder, member) : NULL)

struct task_holder *pending_find(struct pending *pending, const struct dispatch_task *task)
{
    struct task_holder *holder;
    HASH_FIND(hh, pending->map, task->id, task->id_len, holder);
    return holder;
}

struct task_holder *pending_create(struct pending *pending, const struct dispatch_task *task)
{
    struct task_holder *holder = malloc(sizeof *holder + task->id_len + 1);
    if (holder == NULL)
        return NULL;
    *holder = (struct task_holder){.stage = STAGE_NONE};
    memcpy(holder->id, task->id, task->id_len);
    holder->id[task->id_len] = '\0';
    HASH_ADD_KEYPTR(hh, pending->map, holder->id, task->id_len, holder);
    if (HASH_ADDED(hh, holder))
        return holder;
    free(holder);
    return NULL;
}

void pending_release(struct pending *pending, struct task_holder *holder)
{
    if (holder->stage != STAGE_NONE || holder->in_flight)
        return;
    HASH_DEL(pending->map, holder);
    free(holder);
}

void pending_free(struct pending *pending)
{
    struct task_holder *holder = pending->map;
    HASH_CLEAR(hh, pending->map);
    while (holder != NULL) {
        struct task_holder *next = holder->hh.next;
        free(holder);
        holder = next;
    }
}

static struct heap *age_heap(struct pending *pending, const struct task_holder *holder)
{
    return holder->task.sheddable ? &pending->sheddable : &pending->unsheddable;
}

void pending_add(struct pending *pending, struct task_holder *holder)
{
    holder->stage = holder->in_flight ? STAGE_BLOCKED : STAGE_WAITING;
    if (holder->stage == STAGE_WAITING)
        heap_add(&pending->waiting, &holder->by_order, holder->task.due, holder->place);
    if (holder->task.expiry != MONO_NEVER)
        heap_add(&pending->expiring, &holder->by_expiry, holder->task.expiry, holder->place);
    heap_add(age_heap(pending, holder), &holder->by_age, holder->first.time, holder->first.serial);
}

void pending_remove(struct pending *pending, struct task_holder *holder)
{
    heap_remove(holder->stage == STAGE_WORK ? &pending->work_queue : &pending->waiting, &holder->by_order);
    heap_remove(&pending->expiring, &holder->by_expiry);
    heap_remove(age_heap(pending, holder), &holder->by_age);
    holder->stage = STAGE_NONE;
}

struct task_holder *pending_next_to_send(struct pending *pending, mono_ms now)
{
    struct task_holder *soonest;
    while ((soonest = FIRST_IN(pending->waiting, by_order)) != NULL && soonest->task.due <= now) {
        heap_remove(&pending->waiting, &soonest->by_order);
        heap_add(&pending->work_queue, &soonest->by_order, soonest->place, 0);
        soonest->stage = STAGE_WORK;
    }
    struct task_holder *due = FIRST_IN(pending->work_queue, by_order);
    return due != NULL ? due : soonest;
}

struct task_holder *pending_next_expired(const struct pending *pending, mono_ms now)
{
    return heap_first_key(&pending->expiring) <= now ? FIRST_IN(pending->expiring, by_expiry) : NULL;
}

struct task_holder *pending_next_to_shed(const struct pending *pending)
{
    struct task_holder *sheddable = FIRST_IN(pending->sheddable, by_age);
    return sheddable != NULL ? sheddable : FIRST_IN(pending->unsheddable, by_age);
}

mono_ms pending_due(const struct pending *pending)
{
    return pending->work_queue.first != NULL ? 0 : heap_first_key(&pending->waiting);
}

mono_ms pending_oldest(const struct pending *pending)
{
    return MIN(heap_first_key(&pending->sheddable), heap_first_key(&pending->unsheddable));
}
