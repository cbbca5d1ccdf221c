/* scalar.h: the text that Spring makes of an unquoted YAML 1.1 scalar: 0123 is 83, 1.10 is 1.1, OFF is false. */
#pragma once
#include <regex.h>

#include "arena.h"

struct scalar_rules {
    regex_t integer, real;
};

bool scalar_rules_init(struct scalar_rules *rules); /* false: out of memory, and nothing to free */
void scalar_rules_free(struct scalar_rules *rules);

const char *scalar_resolve(const struct scalar_rules *rules, struct arena *arena, const char *text);

/* A double as Java prints it. */
const char *scalar_from_real(struct arena *arena, double value);
