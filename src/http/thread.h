/* thread.h: starts a named thread that takes no signals, which are the main thread's business. */
#pragma once
#include <pthread.h>
#include <stdbool.h>

/* On failure errno tells why. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *ctx), void *ctx);
