/* envoy.h: Envoy's cluster and endpoint discovery over REST, with requests held until a change. Thread-safe. */
#pragma once
#include "muster/longpoll/longpoll.h"

#define ENVOY_PREFIX "/v3"
#define ENVOY_NOT_FOUND "this is Muster, which has only discovery:clusters and discovery:endpoints of Envoy's API"

/* Each is a handler whose `ctx` is a `struct longpolls`. It reads the whole body, so a large one needs a worker. */
http_handler envoy_clusters, envoy_endpoints;
