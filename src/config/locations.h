/* locations.h: finds the configuration files and what they import, and brings their documents into force. Part of a
 * load. */
#pragma once
#include "sources.h"

void locations_load(struct load *load);
