/* describe.h: instances and events in the JSON of /muster/v1/. Written as text, not as trees, since a page can be
 * large. No state; a failure shows in the buffer. */
#pragma once
#include "muster/base/buf.h"
#include "muster/catalog/snapshot.h"
#include "muster/checks/checks.h"
#include "muster/registry/registry.h"

void describe_instance(struct buf *out, const struct served *served, struct lease lease);

/* The names of the rules that match `instance`, as JSON strings with commas. */
struct matching_rules {
    const struct instance *instance;
    struct buf all, draining;
};

void describe_instance_in_full(struct buf *out, const struct served *served, struct lease lease,
                               const struct check_status *check, const struct attributions *attributions,
                               const struct matching_rules *rules);

/* An item of GET checks. */
void describe_checked(struct buf *out, const struct served *served, const struct check_status *check);

/* The members `statuses` and `instances`, for an object that is open. */
void describe_counts(struct buf *out, const struct status_counts *counts);
