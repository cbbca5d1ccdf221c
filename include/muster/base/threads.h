/* threads.h: a few named threads that run one function, on modest stacks and with signals blocked. Start from {0}.
 * Not thread-safe. */
#pragma once
#include <pthread.h>
#include <stdbool.h>

struct threads {
    pthread_t *ids;
    unsigned count;
};

/* `name` is cut to the kernel's 15 bytes. After false, stop and join the threads that did start. */
bool threads_start(struct threads *threads, const char *name, unsigned count, void *(*run)(void *ctx), void *ctx);

/* Waits for the threads to return, and leaves none. */
void threads_join(struct threads *threads);
