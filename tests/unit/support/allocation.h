/* allocation.h: makes one allocation by our own code fail, on the calling thread. */
#pragma once
#include <stdbool.h>

/* The `nth` allocation from now fails, counting from 1. */
void allocation_fail_at(unsigned nth);

/* Disarms the fault, and tells whether it struck. */
bool allocation_failed(void);
