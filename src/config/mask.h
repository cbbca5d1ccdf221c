/* mask.h: keeps secrets out of what is printed. No state. */
#pragma once
#include "arena.h"

#define MASK "******"

/* Whether a key or variable, by its name, holds a secret. */
bool mask_covers_name(struct arena *arena, const char *name);

/* Hides the password of each URL in `text`, malformed ones included. */
const char *mask_urls(struct arena *arena, const char *text);

/* Valid UTF-8, with control characters written as \xNN. */
const char *mask_controls(struct arena *arena, const char *text);
