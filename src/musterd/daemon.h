/* daemon.h: turns the settings into a running node, and adds its ports and threads.
 * The main thread starts, reloads and stops it. */
#pragma once
#include "health.h"
#include "muster/cluster/live_driver.h"
#include "peers.h"
#include "regions.h"
#include "serving.h"

struct daemon {
    struct settings_input input; /* for reading the settings again */
    struct settings *settings;   /* as at the start */

    struct node node;
    struct transport_trust *trust;
    struct live_driver driver;
    struct live_prober *prober;
    struct region_clients regions;
    struct peer_list peers;
    struct self self;
    struct serving serving;

    struct supervisor *supervisor;
    struct scheduler *scheduler;
    struct scheduled *timers[NODE_TIMERS];
};

/* Takes over `settings`. Follow with daemon_stop, whatever the result. */
enum err daemon_start(struct daemon *daemon, struct settings *settings, struct settings_input input,
                      struct errmsg *why);
void daemon_stop(struct daemon *daemon);
