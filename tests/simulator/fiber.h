/* fiber.h: coroutines, so that a worker can block in a call to a peer while the one thread goes on. */
#pragma once
#include <stdbool.h>

struct fiber;

/* Fibers are never freed, so keep and reuse them. */
struct fiber *fiber_new(void);

/* Both are for the main stack, and return when the job ends or yields. */
void fiber_run(struct fiber *fiber, void (*job)(void *ctx), void *ctx);
void fiber_resume(struct fiber *fiber);

void fiber_yield(struct fiber *fiber);
