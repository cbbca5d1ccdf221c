#include "muster/registry/status.h"

#include <string.h>

static const char *const names[STATUS_COUNT] = {"DOWN", "OUT_OF_SERVICE", "STARTING", "UNKNOWN", "UP"};

const char *status_name(enum status status)
{
    return names[status];
}

bool status_parse(const char *name, enum status *status)
{
    for (enum status candidate = 0; candidate < STATUS_COUNT; candidate++) {
        if (strcmp(name, names[candidate]) == 0) {
            *status = candidate;
            return true;
        }
    }
    return false;
}
