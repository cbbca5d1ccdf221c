/* health.h: the plan and the certificates of health checks, from the settings. For the main thread. */
#pragma once
#include "muster/checks/checks.h"
#include "muster/config/settings.h"
#include "muster/transport/live_prober.h"

/* Both are NULL if there are no checks. */
struct health {
    struct check_plan *plan;
    struct prober_tls *tls;
};

/* The share of the process's descriptors that probes may take. */
size_t health_descriptors(void);

/* Release `health` whatever the result. */
enum err health_load(struct health *health, const struct settings *settings, struct errmsg *why);
void health_release(struct health *health);

/* After an error the checks stay as they were. */
enum err health_apply(struct health *health, struct checks *checks, struct live_prober *prober, struct errmsg *why);
