/* nemesis.h: the faults. Each seed allows some kinds and not others, and all have ended by the heal. */
#pragma once
#include "world.h"

void nemesis_begin(void);

/* Whether both nodes ran, and calls from one to the other went well, throughout that time. */
bool nemesis_was_steady(const struct server *from, const struct server *to, mono_ms since, mono_ms until);
