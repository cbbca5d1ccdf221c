/* names.h: Spring's relaxed spelling of keys. No state. */
#pragma once
#include "arena.h"

/* Writes brackets as dots: a[b.c] and a.[b.c] become a.b.c. */
const char *name_unbracket(struct arena *arena, const char *name);
/* Lower case without '-' and '_': what the spellings of one key have in common. */
const char *name_canonical(struct arena *arena, const char *name);
bool name_is_kebab(const char *name);

/* What follows `prefix` in `name`, whatever their case, '-' and '_'; NULL if `name` starts otherwise. */
const char *name_after(const char *name, const char *prefix);
bool name_equals(const char *a, const char *b);

/* The same for an environment variable, where '_' stands for a dot or a dash. `prefix` is in kebab case. */
const char *variable_after(const char *variable, const char *prefix);
