/* peers.h: checks the settings that name other servers (zones, DNS records, remote regions), and derives the list
 * of peers. Part of a load. */
#pragma once
#include "sources.h"

void peers_derive(struct load *load);
