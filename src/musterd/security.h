/* security.h: users and certificates, from the settings. No state. */
#pragma once
#include "muster/config/settings.h"
#include "muster/http/server.h"
#include "muster/transport/transport.h"

struct security {
    struct http_policy *policy;
    struct http_tls *tls; /* NULL for plain HTTP */
};

/* Also loads into `trust` the certificates for calling peers, but only if all else is in order. Release `security`
 * whatever the result. */
enum err security_load(struct security *security, const struct settings *settings, struct transport_trust *trust,
                       struct errmsg *why);
void security_release(struct security *security);

/* Loads and releases, for --check-config. */
enum err security_verify(const struct settings *settings, struct errmsg *why);
