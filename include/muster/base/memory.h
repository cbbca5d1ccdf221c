/* memory.h: how much memory the process holds, and handing back what it has freed. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct memory_use {
    size_t mapped, resident; /* bytes */
};

/* False if /proc cannot be read. Thread-safe. */
bool memory_measure(struct memory_use *use);

/* Call it once, before there are other threads. */
void memory_tune(void);

/* Hands freed memory back to the system. Other threads may wait for the allocator meanwhile, so a call does nothing
 * while that would take more than a thousandth of the time. One thread at a time. */
void memory_give_back(void);
