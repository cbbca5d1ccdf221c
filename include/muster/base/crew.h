/* crew.h: a few named threads that run one function, on modest stacks and with signals blocked. Start from {0}.
 * Not thread-safe. */
#pragma once
#include <pthread.h>
#include <stdbool.h>

struct crew {
    pthread_t *threads;
    unsigned count;
};

/* `name` is cut to the kernel's 15 bytes. After false, stop and join the threads that did start. */
bool crew_start(struct crew *crew, const char *name, unsigned count, void *(*run)(void *ctx), void *ctx);

/* Waits for the threads to return, and leaves the crew empty. */
void crew_join(struct crew *crew);
