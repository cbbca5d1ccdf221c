/* imports.h: reads the configuration files and what they import, and brings their documents into force in Spring's
 * order. Part of a load. */
#pragma once
#include "sources.h"

void imports_load(struct load *load);
