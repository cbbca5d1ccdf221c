/* service.h: the document of the service that `announce` stands in for. No state. */
#pragma once
#include "commands.h"

/* From the options. The caller owns `*instance`. */
enum err ctl_service_describe(const struct invocation *call, struct instance **instance, struct errmsg *why);
