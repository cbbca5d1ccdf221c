/* regions.h: the remote regions in the settings, each with a connection. */
#pragma once
#include "muster/config/settings.h"
#include "muster/node/node.h"
#include "muster/transport/transport.h"

/* Start from {0}. */
struct region_clients {
    struct node_region each[SETTINGS_MAX_REGIONS];
    size_t count;
};

/* Borrows `settings` and `trust`. False means out of memory; close it even then. */
bool region_clients_open(struct region_clients *regions, const struct settings *settings, struct transport_trust *trust,
                         struct wire_limits limits);
void region_clients_close(struct region_clients *regions);
