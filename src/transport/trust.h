/* trust.h: how a transport holds on to the certificates that its connection was made with. Thread-safe. */
#pragma once
#include "muster/transport/transport.h"

struct trust_version {
    atomic_uint refs;
    struct credentials *credentials;
};

/* The caller's reference; NULL if `trust` is NULL or has loaded nothing. */
struct trust_version *trust_current(struct transport_trust *trust);
void trust_version_unref(struct trust_version *version); /* accepts NULL */
