/* pending.h: the map of ids, and the orders in which their tasks are sent, expired and shed. Not thread-safe. */
#pragma once
#include <stdalign.h>

#include "muster/base/hash.h"
#include "muster/base/heap.h"
#include "muster/dispatch/task.h"

struct submission {
    mono_ms time;
    int64_t serial; /* orders the submissions of one millisecond */
};

enum task_stage {
    STAGE_NONE,     /* no task is queued */
    STAGE_ACCEPTED, /* in the acceptor or the reprocess queue, and in no heap yet */
    STAGE_BLOCKED,  /* pending, behind the same id in flight */
    STAGE_WAITING,  /* pending, and not due when last looked at */
    STAGE_WORK,     /* pending, in the work queue */
};

/* One id. It lives while it has a task queued, or in flight, or one of each; the one in flight is in its batch. */
struct task_holder {
    UT_hash_handle hh;
    enum task_stage stage;
    bool in_flight;
    struct dispatch_task task;
    struct submission first, first_in_flight;
    int64_t place;                   /* in the processing order */
    struct task_holder *prev, *next; /* in the acceptor or the reprocess queue */
    struct heap_node by_order, by_expiry, by_age;
    alignas(max_align_t) char id[];
};

struct pending {
    struct task_holder *map;
    struct heap waiting;    /* by due time */
    struct heap work_queue; /* by place */
    struct heap expiring;
    struct heap sheddable, unsheddable; /* by first submission */
};

struct task_holder *pending_find(struct pending *pending, const struct dispatch_task *task);
/* A new holder for the task's id, in STAGE_NONE. NULL means out of memory. */
struct task_holder *pending_create(struct pending *pending, const struct dispatch_task *task);
/* Frees the holder, unless it has a task queued or in flight. */
void pending_release(struct pending *pending, struct task_holder *holder);
void pending_free(struct pending *pending);

/* Enters the task in the heaps. It must not change until it is removed, which leaves it in STAGE_NONE. */
void pending_add(struct pending *pending, struct task_holder *holder);
void pending_remove(struct pending *pending, struct task_holder *holder);

/* Each gives a holder that is in the heaps, or NULL. */
struct task_holder *pending_next_to_send(struct pending *pending, mono_ms now);
struct task_holder *pending_next_expired(const struct pending *pending, mono_ms now);
struct task_holder *pending_next_to_shed(const struct pending *pending);

/* The earliest due time, or 0 if the work queue has tasks; MONO_NEVER if there is nothing to send. */
mono_ms pending_due(const struct pending *pending);
/* The earliest first submission, or MONO_NEVER. */
mono_ms pending_oldest(const struct pending *pending);
