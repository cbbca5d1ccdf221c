/* journal.h: logs a line for each change, with who made it. Thread-safe. */
#pragma once
#include "muster/registry/registry.h"

struct journal;

/* Borrows and follows the registry. NULL means out of memory. */
struct journal *journal_new(struct registry *registry);
void journal_free(struct journal *journal); /* accepts NULL */
