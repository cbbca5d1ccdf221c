/* live_driver.h: the driver that reaches real peers: a batching and a single-task dispatcher each, on libcurl. */
#pragma once
#include "muster/cluster/driver.h"
#include "muster/transport/transport.h"

struct live_driver {
    struct driver driver;
    struct transport_options transport;
};

struct live_driver live_driver_make(struct transport_options transport);
