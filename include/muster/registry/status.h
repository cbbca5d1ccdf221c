/* status.h: the five statuses of an instance. No state. */
#pragma once
#include <stdbool.h>

/* In alphabetical order, which is the order of Eureka's registry hash. As an override, UNKNOWN means "none". */
enum status { STATUS_DOWN, STATUS_OUT_OF_SERVICE, STATUS_STARTING, STATUS_UNKNOWN, STATUS_UP };
#define STATUS_COUNT 5

const char *status_name(enum status status);

/* Accepts the exact names only, and leaves `*status` alone otherwise. */
bool status_parse(const char *name, enum status *status);
