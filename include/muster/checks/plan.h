/* plan.h: a node's checks and networks, and what they say of one instance: where to probe it, or why not.
 * This is the guard between a registration and the addresses that a node dials. Immutable; no I/O. */
#pragma once
#include <jansson.h>

#include "muster/base/err.h"
#include "muster/registry/instance.h"
#include "muster/transport/probe.h"

struct check {
    const char *name;
    const json_t *apps; /* globs, in upper case */
    const char *path;   /* NULL: that of the health URL */
    bool tcp, any_certificate;
    mono_ms interval, timeout;
    int failures, passes;
};

struct check_plan;

/* Reads the form that peers send each other, which docs/peer-protocol.md gives, and takes a reference to it. Fails
 * with ERR_INVALID or ERR_NOMEM. */
enum err check_plan_new(json_t *described, struct check_plan **plan, struct errmsg *why);
void check_plan_free(struct check_plan *plan); /* accepts NULL */

json_t *plan_described(const struct check_plan *plan); /* borrowed; NULL for NULL */

/* The check whose glob names the application most exactly, or NULL. `plan` may be NULL. */
const struct check *plan_check_for(const struct check_plan *plan, const char *app);

/* NULL if `endpoint` is set. Otherwise why the instance is skipped, which is a constant. */
const char *plan_endpoint(const struct check_plan *plan, const struct check *check, const struct instance *instance,
                          struct probe_endpoint *endpoint);
