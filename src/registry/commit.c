/* The one way in which an instance's entry changes. */
#include "table.h"

#include <endian.h>
static uint32_t registration_of(const struct entry *entry)
{
    struct stamp stamp = entry->record.registration.stamp;
    return (uint32_t)hash_stable((uint64_t[]){htole64((uint64_t)stamp.time), htole64(stamp.node)}, 16) | 1;
}

struct served entry_served(const struct entry *entry)
{
    const struct registration *registration = &entry->record.registration;
    struct status_decision decision = status_decide(&entry->record, entry->context);
    wall_ms status_since = attributions_since(entry->record.attributions, decision.status);
    return (struct served){
        .instance = entry->overlaid != NULL ? entry->overlaid : registration->instance,
        .status = decision.status,
        .reason = decision.reason,
        .override = record_override(&entry->record),
        .reported = record_reported(&entry->record),
        .action = entry->action,
        .registration = registration_of(entry),
        .dirty = registration->dirty,
        .registered_at = entry->registered_at,
        .renewed_at = entry->renewed_at,
        .up_since = entry->up_since,
        .status_since = status_since != 0 ? status_since : entry->updated_at,
        .updated_at = entry->updated_at,
    };
}

static bool differ(struct stamp a, struct stamp b)
{
    return stamp_compare(a, b) != 0;
}

static void set_effect(struct entry *entry, struct effect effect)
{
    entry->context = (struct status_context){
        .group_disabled = effect.group_disabled,
        .drained = effect.drained,
        .verdict = entry->failing == registration_of(entry) ? entry->context.verdict : VERDICT_NONE};
    if (effect.overlaid != NULL)
        instance_ref(effect.overlaid);
    instance_unref(entry->overlaid);
    entry->overlaid = effect.overlaid;
}

/* If no part of the record has changed, the instance was evicted or has come back. */
static enum change_cause cause_of(const struct record *old, const struct record *next)
{
    if (next->registration.instance != NULL && differ(old->registration.stamp, next->registration.stamp))
        return CAUSE_REGISTRATION;
    if (differ(old->cancellation.stamp, next->cancellation.stamp))
        return CAUSE_CANCELLATION;
    if (differ(old->override.stamp, next->override.stamp))
        return record_override(next) != STATUS_UNKNOWN ? CAUSE_OVERRIDE : CAUSE_OVERRIDE_REMOVAL;
    if (differ(old->registration.edit, next->registration.edit))
        return CAUSE_EDIT;
    return CAUSE_LEASE;
}

static enum change_type type_of(bool was_listed, bool listed, const struct record *next)
{
    if (listed)
        return was_listed ? CHANGE_UPDATED : CHANGE_REGISTERED;
    if (!was_listed)
        return CHANGE_UNLISTED;
    return next->registration.instance != NULL ? CHANGE_EVICTED : CHANGE_CANCELLED;
}

static void replace_record(struct entry *entry, const struct record *next)
{
    struct record old = entry->record;
    entry->record = record_copy(next);
    /* The entry shares its document's key, to save the memory of a second copy. */
    struct key *key = key_ref(next->registration.instance != NULL ? next->registration.instance->key : old.key);
    key_unref(entry->record.key);
    entry->record.key = key;
    record_release(&old);
}

/* Times come from the stamps, so that all nodes show the same. */
static wall_ms shown_time(wall_ms stamp_time, wall_ms now)
{
    return stamp_time > STAMP_TIME_LOWEST ? stamp_time : now;
}

static void update_details(struct registry *registry, struct entry *entry, enum change_cause cause, wall_ms now)
{
    const struct registration *registration = &entry->record.registration;
    if (registration->instance == NULL) {
        entry->up_since = 0;
        return;
    }
    entry->interval = SECONDS(registration->instance->common->renewal_interval_s);
    entry->duration = lease_duration(&registry->options, registration->instance);
    bool new_document =
        cause == CAUSE_REGISTRATION || cause == CAUSE_CANCELLATION || cause == CAUSE_EDIT || cause == CAUSE_LEASE;
    entry->action = new_document ? ACTION_ADDED : ACTION_MODIFIED;
    entry->updated_at = shown_time(record_newest_time(&entry->record), now);
    if (cause == CAUSE_REGISTRATION)
        entry->registered_at = shown_time(registration->stamp.time, now);
    if (entry->up_since == 0 && status_of_record(&entry->record) == STATUS_UP)
        entry->up_since = entry->updated_at;
}

static struct change describe(const struct entry *entry, enum change_type type, enum change_cause cause,
                              const struct write *write)
{
    struct change change = {.time = write->now.wall, .type = type, .cause = cause, .author = write->author};
    change.key = key_ref(entry->record.key);
    if (type == CHANGE_UNLISTED)
        return change;
    change.served = entry_served(entry);
    instance_ref(change.served.instance);
    if (type == CHANGE_CANCELLED || type == CHANGE_EVICTED) {
        change.served.action = ACTION_DELETED;
        change.served.evicted_at = change.served.updated_at = write->now.wall;
    }
    return change;
}

/* What goes with a commit. */
struct occasion {
    enum change_cause cause;
    struct rule *rule;
    struct effect effect;
};

static struct transition transition_to(const struct entry *entry, const struct record *next,
                                       const struct occasion *occasion)
{
    const struct record *old = &entry->record;
    return (struct transition){
        .cause = occasion->cause,
        .rule = occasion->rule,
        .before = old->registration.instance != NULL ? status_decide(old, entry->context)
                                                     : (struct status_decision){.status = STATUS_UNKNOWN},
        .begins_anew = (!entry->listed && occasion->cause == CAUSE_REGISTRATION) ||
                       differ(old->cancellation.stamp, next->cancellation.stamp),
        .new_override = differ(old->override.stamp, next->override.stamp),
    };
}

static void commit(struct registry *registry, struct entry *entry, const struct record *next, bool listed,
                   const struct occasion *occasion, const struct write *write)
{
    enum change_cause cause = occasion->cause;
    enum change_type type = type_of(entry->listed, listed, next);
    struct transition transition = transition_to(entry, next, occasion);
    struct change change = listed ? (struct change){0} : describe(entry, type, cause, write);
    if (type == CHANGE_UPDATED && cause == CAUSE_REGISTRATION)
        conflict_note_replacement(registry, entry, next->registration.instance, write->now.mono);

    if (entry->changed_in != 0 && !instance_same_vips(entry->record.registration.instance, next->registration.instance))
        entry->vips_since = write->now.mono;
    table_discount(registry, entry);
    replace_record(entry, next);
    entry->listed = listed;
    if (!listed)
        entry->failing = 0;
    set_effect(entry, occasion->effect);
    update_details(registry, entry, cause, write->now.wall);
    table_count(registry, entry);

    if (type == CHANGE_REGISTERED)
        lease_hold(entry, write->now.mono);
    struct authorship authorship = entry_attribute(registry, entry, &transition, write);
    if (listed) {
        entry->told_to_register = false;
        change = describe(entry, type, cause, write);
    }
    change.rule = rule_ref(occasion->rule);
    change.authorship = authorship;
    if (cause == CAUSE_CHECK && write->reason != NULL)
        change.finding = blob_new(write->reason, strlen(write->reason) + 1);
    change_log_append(registry, change);
    if (type != CHANGE_UNLISTED) {
        entry->changed_at = write->now.mono;
        entry->changed_in = registry->head;
    }
}

void entry_commit(struct registry *registry, struct entry *entry, const struct record *next, bool listed,
                  const struct write *write)
{
    struct occasion occasion = {.cause = cause_of(&entry->record, next)};
    if (listed)
        occasion.effect = effect_on(registry, next->registration.instance);
    commit(registry, entry, next, listed, &occasion, write);
    instance_unref(occasion.effect.overlaid);
}

void entry_follow(struct registry *registry, struct entry *entry, struct effect effect, enum change_cause cause,
                  struct rule *rule, const struct write *write)
{
    commit(registry, entry, &entry->record, true, &(struct occasion){cause, rule, effect}, write);
}

enum err registry_set_verdict(struct registry *registry, const struct key *key, uint32_t registration,
                              enum verdict verdict, struct write *write)
{
    uint64_t began = table_begin_write(registry);
    struct entry *entry = table_find(registry, key->app, key->id);
    bool found = entry != NULL && entry->listed && registration_of(entry) == registration;
    if (found) {
        enum status before = entry_served(entry).status;
        entry->failing = registration;
        entry->context.verdict = verdict;
        struct effect effect = {entry->context.group_disabled, entry->context.drained, entry->overlaid};
        if (entry_served(entry).status != before)
            entry_follow(registry, entry, effect, CAUSE_CHECK, NULL, write);
    }
    write->sequence = table_end_write(registry, began);
    return found ? ERR_OK : ERR_NOT_FOUND;
}

void entry_forget(struct registry *registry, struct entry *entry, const struct write *write)
{
    change_log_append(registry, describe(entry, CHANGE_UNLISTED, CAUSE_RETENTION, write));
    refusal_remove(registry, entry->record.key);
    table_drop(registry, entry);
}
