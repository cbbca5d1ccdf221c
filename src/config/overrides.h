/* overrides.h: the sources that beat every file: the environment, Java options, JSON in variables, the arguments.
 * Part of a load. */
#pragma once
#include "sources.h"

void overrides_read(struct load *load);

/* MODE_SERVE for an argument that is no mode's flag. */
enum run_mode argument_mode(const char *argument);
