/* access.h: checks the settings of users and TLS together, and derives the users. Half a set-up stops the start, so
 * that it never leaves a node open. Part of a load. */
#pragma once
#include "sources.h"

void access_derive(struct load *load);
