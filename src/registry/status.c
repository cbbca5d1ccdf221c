#include "muster/registry/status.h"

#include <string.h>

#include "muster/registry/record.h"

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

const char *status_reason_name(enum status_reason reason)
{
    static const char *const reasons[] = {
        [STATUS_BY_REPORT] = "reported", [STATUS_BY_OVERRIDE] = "override", [STATUS_BY_GROUP] = "group",
        [STATUS_BY_CHECK] = "check",     [STATUS_BY_RULE] = "rule",
    };
    return reasons[reason];
}

/* An override does not hide that the instance has reported trouble since it was set. */
static bool override_applies(const struct record *record, enum status override)
{
    const struct registration *registration = &record->registration;
    if (override == STATUS_UNKNOWN)
        return false;
    bool unwell = registration->reported != STATUS_UP && registration->reported != STATUS_OUT_OF_SERVICE;
    return registration->report_missing || registration->reported == override || !unwell ||
           registration->dirty <= record->override.dirty;
}

struct status_decision status_decide(const struct record *record, struct status_context context)
{
    enum status override = record_override(record), reported = record_reported(record);
    if (override_applies(record, override))
        return (struct status_decision){override, STATUS_BY_OVERRIDE};
    if (context.drained && reported == STATUS_UP)
        return (struct status_decision){STATUS_OUT_OF_SERVICE, STATUS_BY_RULE};
    if (context.group_disabled && reported == STATUS_UP)
        return (struct status_decision){STATUS_OUT_OF_SERVICE, STATUS_BY_GROUP};
    if (context.verdict != VERDICT_NONE && reported == STATUS_UP)
        return (struct status_decision){context.verdict == VERDICT_DOWN ? STATUS_DOWN : STATUS_UNKNOWN,
                                        STATUS_BY_CHECK};
    return (struct status_decision){reported, STATUS_BY_REPORT};
}

enum status status_of_record(const struct record *record)
{
    return status_decide(record, (struct status_context){0}).status;
}
