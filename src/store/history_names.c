/* The words for an event, which the API shows and the state directory keeps. */
#include "muster/store/history.h"

#include <string.h>

#include "muster/base/text.h"

static const char *const types[] = {
    [CHANGE_REGISTERED] = "registered",
    [CHANGE_UPDATED] = "updated",
    [CHANGE_CANCELLED] = "cancelled",
    [CHANGE_EVICTED] = "evicted",
};

static const char *const causes[] = {
    [CAUSE_REGISTRATION] = "registration",
    [CAUSE_OVERRIDE] = "override",
    [CAUSE_OVERRIDE_REMOVAL] = "override-removal",
    [CAUSE_EDIT] = "edit",
    [CAUSE_CANCELLATION] = "cancellation",
    [CAUSE_LEASE] = "lease",
    [CAUSE_RETENTION] = "retention",
    [CAUSE_GROUP] = "group",
};

static const char *const origins[] = {
    [ORIGIN_CLIENT] = "client",         [ORIGIN_MUSTER_PEER] = "muster-peer",
    [ORIGIN_JAVA_PEER] = "eureka-peer", [ORIGIN_DISK] = "disk",
    [ORIGIN_SWEEP] = "sweep",
};

const char *history_type_name(enum change_type type)
{
    return types[type];
}

const char *history_cause_name(enum change_cause cause)
{
    return causes[cause];
}

const char *history_origin_name(enum origin origin)
{
    return origins[origin];
}

/* `count` if it is not there. */
static size_t find(const char *const *names, size_t count, const char *name)
{
    size_t index = 0;
    while (index < count && strcmp(names[index], name) != 0)
        index++;
    return index;
}

bool history_parse_names(struct history_event *event, const char *type, const char *cause, const char *origin)
{
    event->type = find(types, COUNT_OF(types), type);
    event->cause = find(causes, COUNT_OF(causes), cause);
    event->origin = find(origins, COUNT_OF(origins), origin);
    return event->type < COUNT_OF(types) && event->cause < COUNT_OF(causes) && event->origin < COUNT_OF(origins);
}
