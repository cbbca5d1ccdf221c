#include "muster/registry/record.h"

#include <endian.h>

#include "muster/base/hash.h"
#include "muster/base/text.h"
#include "muster/registry/attribution.h"

static int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

int stamp_compare(struct stamp a, struct stamp b)
{
    return a.time != b.time ? compare_numbers(a.time, b.time) : (a.node > b.node) - (a.node < b.node);
}

bool stamp_exists(struct stamp stamp)
{
    return stamp.time != 0;
}

wall_ms record_newest_time(const struct record *record)
{
    if (record->key->kind == RECORD_RULE)
        return record->ruling.stamp.time;
    const wall_ms times[] = {record->cancellation.stamp.time, record->registration.stamp.time,
                             record->registration.edit.time, record->override.stamp.time};
    wall_ms newest = 0;
    for (size_t i = 0; i < COUNT_OF(times); i++)
        newest = times[i] > newest ? times[i] : newest;
    return newest;
}

struct stamp record_next_stamp(const struct record *record, wall_ms now, uint64_t node)
{
    wall_ms newest = record_newest_time(record);
    return (struct stamp){.time = now > newest ? now : newest + 1, .node = node};
}

struct record record_rewind(const struct record *record, wall_ms time)
{
    struct record parts = *record;
    if (record->key->kind == RECORD_RULE) {
        parts.ruling.stamp.time = parts.ruling.stamp.time > time ? time + 1 : parts.ruling.stamp.time;
        return parts;
    }
    wall_ms *times[] = {&parts.cancellation.stamp.time, &parts.registration.stamp.time, &parts.registration.edit.time,
                        &parts.override.stamp.time};
    const wall_ms old[] = {*times[0], *times[1], *times[2], *times[3]};
    for (size_t i = 0; i < COUNT_OF(old); i++) {
        wall_ms rank = 0;
        for (size_t j = 0; j < COUNT_OF(old); j++)
            rank += old[j] > time && old[j] <= old[i];
        *times[i] = old[i] > time ? time + rank : old[i];
    }
    return parts;
}

void record_set_registration(struct record *record, struct registration registration)
{
    if (registration.instance != NULL)
        instance_ref(registration.instance);
    instance_unref(record->registration.instance);
    record->registration = registration;
}

void record_cancel(struct record *record, struct cancellation cancellation)
{
    record->cancellation = cancellation;
    if (stamp_compare(record->registration.stamp, cancellation.stamp) < 0)
        record_set_registration(record, (struct registration){0});
    if (stamp_compare(record->override.stamp, cancellation.stamp) < 0)
        record->override = (struct override){0};
}

static bool registration_wins(const struct registration *offered, const struct registration *held)
{
    if (held->instance == NULL)
        return true;
    if (offered->dirty != held->dirty)
        return offered->dirty > held->dirty;
    int order = stamp_compare(offered->stamp, held->stamp);
    return (order != 0 ? order : stamp_compare(offered->edit, held->edit)) > 0;
}

bool ruling_in_force(const struct ruling *ruling)
{
    return ruling->rule != NULL && ruling->state == RULE_IN_FORCE;
}

void ruling_assign(struct ruling *ruling, struct ruling next)
{
    rule_ref(next.rule);
    rule_unref(ruling->rule);
    *ruling = next;
}

static bool merge_ruling(struct ruling *ruling, const struct ruling *other)
{
    int order = stamp_compare(other->stamp, ruling->stamp);
    bool wins = order > 0 || (order == 0 && other->state > ruling->state);
    if (wins)
        ruling_assign(ruling, *other);
    return wins;
}

bool record_merge(struct record *record, const struct record *other)
{
    if (record->key->kind == RECORD_RULE)
        return merge_ruling(&record->ruling, &other->ruling);

    bool cancels = stamp_compare(other->cancellation.stamp, record->cancellation.stamp) > 0;
    if (cancels)
        record_cancel(record, other->cancellation);

    struct stamp floor = record->cancellation.stamp;
    bool registers = stamp_compare(other->registration.stamp, floor) > 0 &&
                     registration_wins(&other->registration, &record->registration);
    if (registers)
        record_set_registration(record, other->registration);

    bool overrides = stamp_compare(other->override.stamp, floor) > 0 &&
                     stamp_compare(other->override.stamp, record->override.stamp) > 0;
    if (overrides)
        record->override = other->override;
    return cancels || registers || overrides;
}

enum status record_override(const struct record *record)
{
    return stamp_exists(record->override.stamp) ? record->override.status : STATUS_UNKNOWN;
}

enum status record_reported(const struct record *record)
{
    return record->registration.report_missing ? STATUS_UNKNOWN : record->registration.reported;
}

struct record record_to_parts(const struct record *record)
{
    if (record->key->kind == RECORD_INSTANCE)
        return *record;
    const struct ruling *ruling = &record->ruling;
    enum status status = ruling->state == RULE_IN_FORCE ? STATUS_OUT_OF_SERVICE : STATUS_UNKNOWN;
    return (struct record){.key = record->key, .override = {ruling->stamp, status, ruling->state == RULE_EXPIRED}};
}

void record_from_parts(struct record *parts, struct rule *rule)
{
    struct ruling ruling = {parts->override.stamp, RULE_IN_FORCE, rule};
    if (record_override(parts) != STATUS_OUT_OF_SERVICE)
        ruling.state = parts->override.dirty != 0 && !key_is_group(parts->key) ? RULE_EXPIRED : RULE_REMOVED;
    *parts = (struct record){.key = parts->key, .override = {{0}}};
    parts->ruling = ruling;
}

uint64_t record_digest(const struct record *record)
{
    struct record parts = record_to_parts(record);
    const struct stamp stamps[] = {parts.cancellation.stamp, parts.registration.stamp, parts.registration.edit,
                                   parts.override.stamp};
    int64_t version = parts.key->kind == RECORD_RULE ? parts.override.dirty : parts.registration.dirty;
    uint64_t words[2 + 2 * COUNT_OF(stamps)] = {htole64(parts.key->digest), htole64(version)};
    for (size_t i = 0; i < COUNT_OF(stamps); i++) {
        words[2 + 2 * i] = htole64(stamps[i].time);
        words[3 + 2 * i] = htole64(stamps[i].node);
    }
    return hash_stable(words, sizeof words);
}

struct instance *record_document(const struct record *record)
{
    return record->key != NULL && record->key->kind == RECORD_INSTANCE ? record->registration.instance : NULL;
}

static struct rule *rule_of(const struct record *record)
{
    return record->key != NULL && record->key->kind == RECORD_RULE ? record->ruling.rule : NULL;
}

struct record record_copy(const struct record *record)
{
    rule_ref(rule_of(record));
    key_ref(record->key);
    attributions_ref(record->attributions);
    if (record_document(record) != NULL)
        instance_ref(record_document(record));
    return *record;
}

void record_release(struct record *record)
{
    instance_unref(record_document(record));
    rule_unref(rule_of(record));
    attributions_unref(record->attributions);
    key_unref(record->key);
    *record = (struct record){0};
}
