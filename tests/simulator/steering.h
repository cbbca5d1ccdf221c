/* steering.h: an operator who sets and removes rules in the storm, and the part of the oracle that judges them. */
#pragma once
#include "world.h"

/* The name of the rule that drains. */
#define DRAIN_RULE "drain"

void steering_begin(void);
void steering_observe(const struct server *server, const struct change *change);
void steering_check_node(const struct server *server);
