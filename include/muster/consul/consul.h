/* consul.h: the reading part of Consul's catalogue and health API, with blocking queries. Thread-safe. */
#pragma once
#include "muster/longpoll/longpoll.h"

#define CONSUL_PREFIX "/v1"
#define CONSUL_NOT_FOUND                                                                                               \
    "this is Muster, which has only the reading part of Consul's catalogue and health API, and not this route"

/* The owner fills it in, and it must outlive the server. */
struct consul {
    struct longpolls longpolls;
    const char *leader; /* this node's HOST:PORT */
    wall_ms started;
};

/* Each is a handler whose `ctx` is a `struct consul`. A service is the path's `{service}`, and a state its `{state}`.
 */
http_handler consul_agent_self, consul_status_leader, consul_status_peers, consul_catalog_datacenters;
http_handler consul_catalog_services, consul_catalog_service, consul_catalog_nodes;
http_handler consul_health_service, consul_health_checks, consul_health_state;
