/* nemesis.h: the faults. Each seed allows some kinds and not others, and all have ended by the heal. */
#pragma once
#include "world.h"

void nemesis_begin(void);

/* Whether both servers ran, one named the other, and its calls went well, throughout that time. */
bool nemesis_was_steady(const struct server *from, const struct server *to, mono_ms since, mono_ms until);

/* Whether no fault came between the server and any other, or itself, in that time. */
bool nemesis_left_alone(const struct server *server, mono_ms since, mono_ms until);
