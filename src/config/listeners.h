/* listeners.h: derives the addresses to listen on, and the actuator's port and paths. Part of a load, after the peers
 * and TLS are known. */
#pragma once
#include "sources.h"

void listeners_derive(struct load *load);
