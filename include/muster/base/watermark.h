/* watermark.h: a number that only rises, and that other threads can wait on. Thread-safe; nothing here allocates. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Its owner stores `after` and then reads the value before it sleeps; a raise stores the value and then reads `after`.
 * So at least one of them sees the other. */
struct watermark_waiter {
    _Atomic uint64_t after;  /* `wake` runs for each raise to a value above this */
    void (*wake)(void *ctx); /* in the raising thread, under the watermark's lock: it must be brief */
    void *ctx;
    struct watermark_waiter *next; /* private */
};

struct watermark { /* the fields are private */
    _Atomic uint64_t value;
    atomic_bool awaited;
    pthread_mutex_t lock; /* guards `waiters` */
    struct watermark_waiter *waiters;
};

/* Starts at 0, and needs no clean-up. It must outlive its waiters. */
#define WATERMARK_INIT ((struct watermark){.lock = PTHREAD_MUTEX_INITIALIZER})

/* A value below the present one changes nothing. With nobody waiting, this takes no lock. */
void watermark_raise(struct watermark *watermark, uint64_t value);
uint64_t watermark_value(const struct watermark *watermark);

void watermark_add_waiter(struct watermark *watermark, struct watermark_waiter *waiter);
/* On return its `wake` is not running, and will not run again. */
void watermark_remove_waiter(struct watermark *watermark, struct watermark_waiter *waiter);
