/* findings.h: what one node's probes have found that others need to know, and the JSON in which they get it.
 * Findings lie in buckets. A bucket is sent whole when it has changed, so a peer needs only the version that it has
 * reached. Start from {0}. Not thread-safe. */
#pragma once
#include <jansson.h>

#include "muster/base/buf.h"
#include "muster/base/err.h"
#include "muster/transport/probe.h"

#define FINDING_BUCKETS 256
#define BUCKET_MAX_FINDINGS 1024

struct finding {
    uint64_t id;           /* of the instance */
    uint32_t registration; /* as in struct served */
    struct probe_result result;
};

struct findings {
    uint64_t version; /* of the last change */
    struct bucket_of_findings {
        uint64_t version;
        size_t count;
        struct finding *items;
    } buckets[FINDING_BUCKETS];
};

/* 401 and 403 pass, since they show that the process answers. */
bool result_passes(struct probe_result result);
bool result_is_denial(struct probe_result result);
bool result_equals(struct probe_result a, struct probe_result b);
void result_describe(struct probe_result result, char *out, size_t size);

const struct finding *findings_get(const struct findings *findings, uint64_t id); /* or NULL */

void findings_visit(const struct findings *findings, void (*visit)(void *ctx, const struct finding *finding),
                    void *ctx);

/* Sets the finding for `id`, or with NULL removes it. One that finds no room is left out. */
void findings_put(struct findings *findings, uint64_t id, const struct finding *finding);

/* Adds the members `after`, `version` and `buckets`: what has changed since `after`, or the oldest part of that. */
void findings_write(const struct findings *findings, uint64_t after, struct buf *out);

/* Takes those members if they follow on from its version. `changed` gets the id of each finding that came or went. */
typedef void finding_changed_fn(void *ctx, uint64_t id);
enum err findings_read(struct findings *findings, json_t *message, finding_changed_fn *changed, void *ctx,
                       struct errmsg *why);

void findings_free(struct findings *findings);
