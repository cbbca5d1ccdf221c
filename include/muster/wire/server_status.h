/* server_status.h: writes the reply to Eureka's `GET status`. Appends to `out`; check `out->failed`. Thread-safe. */
#pragma once
#include "muster/base/buf.h"
#include "muster/registry/served.h"
#include "muster/wire/format.h"

struct wire_replica {
    const char *url; /* without credentials */
    bool available;
};

struct wire_server_status {
    unsigned cpus;
    uint64_t memory_total, memory_used; /* bytes */
    mono_ms uptime;
    const struct wire_replica *replicas;
    size_t replica_count;
    const struct served *self; /* NULL leaves instanceInfo out */
};

void wire_render_server_status(struct buf *out, enum wire_format format, const struct wire_server_status *status);
