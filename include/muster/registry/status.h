/* status.h: the five statuses of an instance, and the one function that decides which of them is served. No state. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* In alphabetical order, which is the order of Eureka's registry hash. As an override, UNKNOWN means "none". */
enum status { STATUS_DOWN, STATUS_OUT_OF_SERVICE, STATUS_STARTING, STATUS_UNKNOWN, STATUS_UP };
#define STATUS_COUNT 5

const char *status_name(enum status status);

/* Accepts the exact names only, and leaves `*status` alone otherwise. */
bool status_parse(const char *name, enum status *status);

/* Why an instance is served with its status. */
enum status_reason { STATUS_BY_REPORT, STATUS_BY_OVERRIDE, STATUS_BY_GROUP, STATUS_BY_CHECK, STATUS_BY_RULE };

/* As the API's `statusRule` spells it. */
const char *status_reason_name(enum status_reason reason);

/* What a health check makes of an instance that would be UP. Callers use it in neither case. */
enum verdict { VERDICT_NONE, VERDICT_DOWN, VERDICT_UNKNOWN };

/* What bears on an instance's status from outside its own record. All zero is nothing. */
struct status_context {
    bool group_disabled;
    bool drained;    /* by any other rule */
    uint8_t verdict; /* an enum verdict */
};

struct status_decision {
    enum status status;
    enum status_reason reason;
};

struct record;
struct status_decision status_decide(const struct record *record, struct status_context context);

/* With nothing from outside the record: what the instance and its operator have said. */
enum status status_of_record(const struct record *record);
