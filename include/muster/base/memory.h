/* memory.h: how much memory the process holds. Thread-safe. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

struct memory_use {
    size_t mapped, resident; /* bytes */
};

/* False if /proc cannot be read. */
bool memory_measure(struct memory_use *use);
