/* service.h: the service that `announce` stands in for: its document, and its health check. No state. */
#pragma once
#include "login.h"

/* From the options. The caller owns `*instance`. */
enum err ctl_service_describe(const struct invocation *call, struct instance **instance, struct errmsg *why);

/* The caller frees `*probe`. */
enum err ctl_health_open(const char *url, const struct login *login, struct transport **probe, struct errmsg *why);
/* ERR_OK for an answer of 2xx. */
enum err ctl_health_check(struct transport *probe, struct cancel *cancel, struct errmsg *why);
