/* health.h: asks the service that `announce` stands in for whether it is well. A probe is for one thread at a time. */
#pragma once
#include "login.h"

/* The caller frees `*probe`. */
enum err ctl_health_open(const char *url, const struct login *login, struct transport **probe, struct errmsg *why);
/* ERR_OK for an answer of 2xx. */
enum err ctl_health_check(struct transport *probe, struct cancel *cancel, struct errmsg *why);
