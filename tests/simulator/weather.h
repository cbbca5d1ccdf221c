/* weather.h: the faults. Each seed allows some kinds and not others, and all have ended by the heal. */
#pragma once
#include "world.h"

void weather_begin(void);

/* Whether both nodes ran, and calls from one to the other went well, throughout that time. */
bool weather_was_steady(const struct node *from, const struct node *to, mono_ms since, mono_ms until);
