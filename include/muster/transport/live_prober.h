/* live_prober.h: makes probes on one event loop, and keeps their connections to see a service die. Thread-safe.
 * It dials only the address that it is given: it looks up no name, uses no proxy and follows no redirect. */
#pragma once
#include "muster/tls/credentials.h"
#include "muster/transport/probe.h"

#define PROBER_MAX_CONNECTIONS 16000

struct live_prober;

/* A quarter of `connections` is for probes under way, and the rest may be kept. NULL means out of memory. */
struct live_prober *live_prober_new(size_t connections, struct probe_listener listener);
struct prober *live_prober_driver(struct live_prober *prober);

/* The authorities that services are checked against, and the certificate that is shown to them. */
struct prober_tls;
enum err prober_tls_load(const struct credential_files *files, struct prober_tls **tls, struct errmsg *why);
void prober_tls_free(struct prober_tls *tls); /* accepts NULL */

/* Call it before the first probe, and again for other certificates. Starts the thread, and takes over `tls` whatever
 * the result. One thread at a time calls this and the two below. */
enum err live_prober_run(struct live_prober *prober, struct prober_tls *tls, struct errmsg *why);

void live_prober_stop(struct live_prober *prober); /* the listener is called no more; accepts NULL */
void live_prober_free(struct live_prober *prober); /* after the stop; accepts NULL */
