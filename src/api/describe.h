/* describe.h: instances and events in the JSON of /muster/v1/. Written as text, not as trees, since a page can be
 * large. No state; a failure shows in the buffer. */
#pragma once
#include "muster/base/buf.h"
#include "muster/checks/checks.h"
#include "muster/registry/registry.h"

void describe_instance(struct buf *out, const struct served *served, struct lease lease);
void describe_instance_in_full(struct buf *out, const struct served *served, struct lease lease,
                               const struct check_status *check, const struct attributions *attributions);

/* An item of GET checks. */
void describe_checked(struct buf *out, const struct served *served, const struct check_status *check);
