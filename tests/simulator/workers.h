/* workers.h: the cluster's driver, with the real dispatch queue and a fiber in place of each worker thread. */
#pragma once
#include "muster/cluster/driver.h"

#define NODE_URL_PREFIX "http://node"
#define BALANCER_URL "http://balancer/eureka/"

/* To be kept in a node's `driver`. Peers' URLs have the node's index after NODE_URL_PREFIX. */
struct driver workers_driver(void);
