/* peers.h: where the peer list comes from: the settings, read again each time, and DNS. */
#pragma once
#include "muster/cluster/cluster.h"
#include "muster/config/settings.h"
#include "muster/schedule/supervisor.h"

#define TASK_PEER_REFRESH "peer-refresh"

/* Only its task uses it. */
struct peer_list {
    const struct settings_input *input;
    const struct settings *settings; /* as at the start */
    struct settings *latest;         /* the last valid reading, or NULL; the owner frees it */
    struct cluster *cluster;
    struct supervisor *supervisor;
};

bool peers_are_configured(const struct settings *settings);

/* The task that reads the list again. Its context is a `struct peer_list`. */
supervised_fn peers_refresh;
