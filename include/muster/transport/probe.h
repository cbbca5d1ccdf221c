/* probe.h: one try of a service's port or health URL, and what makes such tries. Plain data.
 * musterd uses sockets (live_prober.h); a test can put a model of the services here. */
#pragma once
#include "muster/base/address.h"
#include "muster/base/clock.h"

#define PROBE_PATH_SIZE 1024

enum probe_scheme { PROBE_TCP, PROBE_HTTP, PROBE_HTTPS };

struct probe_endpoint {
    enum probe_scheme scheme;
    struct in6_addr address;
    uint16_t port;
    char path[PROBE_PATH_SIZE]; /* printable ASCII without spaces */
};

struct probe {
    uint64_t id;     /* of what is probed; probes with one id share a connection */
    uint64_t ticket; /* comes back with the result */
    mono_ms timeout;
    bool any_certificate;
    struct probe_endpoint endpoint;
};

enum probe_outcome {
    PROBE_CONNECTED, /* all that PROBE_TCP asks */
    PROBE_ANSWERED,
    PROBE_ACTUATOR_DOWN, /* 503 from Spring Boot's actuator */
    PROBE_REFUSED,
    PROBE_UNREACHABLE,
    PROBE_TIMED_OUT,
    PROBE_CLOSED, /* before it answered */
    PROBE_NOT_HTTP,
    PROBE_UNTRUSTED,
    PROBE_NO_TLS,
    PROBE_NOT_MADE, /* for lack of something on this side, so it says nothing about the service */
};
#define PROBE_OUTCOMES (PROBE_NOT_MADE + 1)

/* All that is ever kept of a reply. */
struct probe_result {
    uint8_t outcome; /* an enum probe_outcome */
    uint16_t status; /* of PROBE_ANSWERED */
};

/* Both are called with no lock held. */
struct probe_listener {
    void (*finished)(void *ctx, uint64_t id, uint64_t ticket, struct probe_result result);
    void (*closed)(void *ctx, uint64_t id); /* the service has closed the connection that was kept */
    void *ctx;
};

/* Neither function waits, or calls the listener. */
struct prober {
    /* Gives up the probe with this id that is under way, if any. False means out of memory: no result will come. */
    bool (*start)(struct prober *prober, const struct probe *probe);
    /* Gives up that probe too, and closes its connection. */
    void (*forget)(struct prober *prober, uint64_t id);
    size_t capacity; /* the most probes that may be under way */
};
