#include "findings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "muster/wire/peer_message.h"

/* A message ends with the bucket that takes it past this many findings. */
#define MESSAGE_FINDINGS 2000

/* ---- Results ---- */

static const struct {
    const char *name, *words;
} outcomes[PROBE_OUTCOMES] = {
    [PROBE_CONNECTED] = {"connected", "it takes connections"},
    [PROBE_ANSWERED] = {"answered", "it answers"},
    [PROBE_ACTUATOR_DOWN] = {"actuator-down", "it answers 503"},
    [PROBE_REFUSED] = {"refused", "it refuses connections"},
    [PROBE_UNREACHABLE] = {"unreachable", "its address cannot be reached"},
    [PROBE_TIMED_OUT] = {"timed-out", "it does not answer in time"},
    [PROBE_CLOSED] = {"closed", "it closes the connection without an answer"},
    [PROBE_NOT_HTTP] = {"not-http", "its answer is not HTTP"},
    [PROBE_UNTRUSTED] = {"untrusted", "its certificate is not trusted"},
    [PROBE_NO_TLS] = {"no-tls", "the TLS handshake fails"},
    [PROBE_NOT_MADE] = {"other", "its probe fails"},
};

bool result_is_denial(struct probe_result result)
{
    return result.outcome == PROBE_ANSWERED && (result.status == 401 || result.status == 403);
}

bool result_passes(struct probe_result result)
{
    return result.outcome == PROBE_CONNECTED || (result.outcome == PROBE_ANSWERED && result.status / 100 == 2) ||
           result_is_denial(result);
}

bool result_equals(struct probe_result a, struct probe_result b)
{
    return a.outcome == b.outcome && a.status == b.status;
}

void result_describe(struct probe_result result, char *out, size_t size)
{
    if (result.outcome != PROBE_ANSWERED)
        snprintf(out, size, "%s", outcomes[result.outcome].words);
    else
        snprintf(out, size, "it answers %u%s", result.status,
                 result_is_denial(result) ? ", which shows only that the process runs" : "");
}

/* A later release may know more ways to fail. */
static uint8_t outcome_named(const char *name)
{
    uint8_t outcome = 0;
    while (outcome < PROBE_NOT_MADE && strcmp(outcomes[outcome].name, name) != 0)
        outcome++;
    return outcome;
}

/* ---- The table ---- */

static struct finding *find_in(const struct bucket_of_findings *bucket, uint64_t id)
{
    for (size_t i = 0; i < bucket->count; i++)
        if (bucket->items[i].id == id)
            return &bucket->items[i];
    return NULL;
}

static bool are_equal(const struct finding *a, const struct finding *b)
{
    if (a == NULL || b == NULL)
        return a == b;
    return a->registration == b->registration && result_equals(a->result, b->result);
}

const struct finding *findings_get(const struct findings *findings, uint64_t id)
{
    return find_in(&findings->buckets[id % FINDING_BUCKETS], id);
}

void findings_visit(const struct findings *findings, void (*visit)(void *ctx, const struct finding *finding), void *ctx)
{
    for (const struct bucket_of_findings *each = findings->buckets; each < findings->buckets + FINDING_BUCKETS; each++)
        for (size_t i = 0; i < each->count; i++)
            visit(ctx, &each->items[i]);
}

static struct finding *add_to(struct bucket_of_findings *bucket)
{
    struct finding *items =
        bucket->count < BUCKET_MAX_FINDINGS ? reallocarray(bucket->items, bucket->count + 1, sizeof *items) : NULL;
    if (items == NULL)
        return NULL;
    bucket->items = items;
    return &items[bucket->count++];
}

void findings_put(struct findings *findings, uint64_t id, const struct finding *finding)
{
    struct bucket_of_findings *bucket = &findings->buckets[id % FINDING_BUCKETS];
    struct finding *place = find_in(bucket, id);
    if (are_equal(place, finding) || (place == NULL && (place = add_to(bucket)) == NULL))
        return;
    *place = finding != NULL ? *finding : bucket->items[--bucket->count];
    bucket->version = ++findings->version;
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < FINDING_BUCKETS; i++)
        free(findings->buckets[i].items);
}

/* ---- To and from peers ---- */

/* The one that changed first after that version, or NULL. */
static const struct bucket_of_findings *next_changed(const struct findings *findings, uint64_t version)
{
    const struct bucket_of_findings *next = NULL;
    for (const struct bucket_of_findings *each = findings->buckets; each < findings->buckets + FINDING_BUCKETS; each++)
        if (each->version > version && (next == NULL || each->version < next->version))
            next = each;
    return next;
}

void findings_write(const struct findings *findings, uint64_t after, struct buf *out)
{
    const struct bucket_of_findings *bucket;
    uint64_t version = after;
    buf_add_text(out, "\"buckets\":[");
    for (size_t count = 0; count < MESSAGE_FINDINGS && (bucket = next_changed(findings, version)) != NULL;) {
        buf_printf(out, "%s{\"index\":%td,\"findings\":[", version > after ? "," : "", bucket - findings->buckets);
        for (const struct finding *each = bucket->items; each < bucket->items + bucket->count; each++)
            buf_printf(out, "%s[\"%016" PRIx64 "\",%" PRIu32 ",\"%s\",%u]", each > bucket->items ? "," : "", each->id,
                       each->registration, outcomes[each->result.outcome].name, each->result.status);
        buf_add_text(out, "]}");
        count += bucket->count;
        version = bucket->version;
    }
    buf_printf(out, "],\"after\":%" PRIu64 ",\"version\":%" PRIu64, after, version);
}

static bool read_finding(json_t *described, struct finding *finding)
{
    const char *id, *outcome;
    json_int_t registration;
    int status;
    if (json_unpack(described, "[s I s i]", &id, &registration, &outcome, &status) != 0)
        return false;
    *finding = (struct finding){0, (uint32_t)registration, {outcome_named(outcome), (uint16_t)status}};
    return peer_parse_id(id, &finding->id);
}

static void report_differences(const struct bucket_of_findings *some, const struct bucket_of_findings *others,
                               finding_changed_fn *changed, void *ctx)
{
    for (size_t i = 0; i < some->count; i++)
        if (!are_equal(&some->items[i], find_in(others, some->items[i].id)))
            changed(ctx, some->items[i].id);
}

static enum err read_bucket(struct findings *findings, json_t *described, finding_changed_fn *changed, void *ctx,
                            struct errmsg *why)
{
    int index;
    json_t *items;
    if (json_unpack(described, "{si so}", "index", &index, "findings", &items) != 0 || index < 0 ||
        index >= FINDING_BUCKETS || json_array_size(items) > BUCKET_MAX_FINDINGS)
        return err_set(why, ERR_INVALID, "a bucket needs an index below %d, and at most %d findings", FINDING_BUCKETS,
                       BUCKET_MAX_FINDINGS);
    struct bucket_of_findings fresh = {.count = json_array_size(items)};
    if ((fresh.items = calloc(fresh.count + 1, sizeof *fresh.items)) == NULL)
        return err_nomem(why);
    for (size_t i = 0; i < fresh.count; i++) {
        if (!read_finding(json_array_get(items, i), &fresh.items[i])) {
            free(fresh.items);
            return err_set(why, ERR_INVALID, "item %zu of bucket %d is no finding", i + 1, index);
        }
    }
    struct bucket_of_findings *held = &findings->buckets[index];
    report_differences(held, &fresh, changed, ctx);
    report_differences(&fresh, held, changed, ctx);
    free(held->items);
    *held = fresh;
    return ERR_OK;
}

enum err findings_read(struct findings *findings, json_t *message, finding_changed_fn *changed, void *ctx,
                       struct errmsg *why)
{
    json_t *buckets;
    json_int_t after, version;
    if (json_unpack(message, "{so sI sI}", "buckets", &buckets, "after", &after, "version", &version) != 0)
        return err_set(why, ERR_INVALID, "the message needs buckets, after and version");
    if ((uint64_t)after > findings->version || (uint64_t)version <= findings->version)
        return ERR_OK;
    enum err rc = ERR_OK;
    for (size_t i = 0; rc == ERR_OK && i < json_array_size(buckets); i++)
        rc = read_bucket(findings, json_array_get(buckets, i), changed, ctx, why);
    if (rc == ERR_OK)
        findings->version = (uint64_t)version;
    return rc;
}
