/* The one way in which an entry changes, and the change log that tells of it. */
#include "table.h"

void change_release(struct change *change)
{
    served_release(&change->served);
    key_unref(change->key);
    change->key = NULL;
}

static struct change change_copy(const struct change *change)
{
    struct change copy = *change;
    key_ref(copy.key);
    copy.served = served_copy(&change->served);
    return copy;
}

static size_t bytes_held(const struct change *change)
{
    return change->served.instance != NULL ? change->served.instance->size : 0;
}

static void forget_oldest(struct registry *registry)
{
    struct change *oldest = &registry->log[++registry->forgotten % registry->options.log_capacity];
    registry->log_bytes -= bytes_held(oldest);
    change_release(oldest);
}

/* Takes over the references of `change`. */
static void append(struct registry *registry, struct change change)
{
    size_t capacity = registry->options.log_capacity;
    registry->log_bytes += bytes_held(&change);
    while (registry->head - registry->forgotten == capacity ||
           (registry->log_bytes > REGISTRY_LOG_BYTES && registry->forgotten < registry->head))
        forget_oldest(registry);
    change.sequence = registry->head + 1;
    registry->log[change.sequence % capacity] = change;
    registry->head = change.sequence;
}

uint64_t registry_head(struct registry *registry)
{
    return registry->head;
}

enum err registry_read_changes(struct registry *registry, uint64_t after, struct change *changes, size_t max,
                               size_t *count)
{
    size_t capacity = registry->options.log_capacity;
    *count = 0;
    table_lock(registry);
    bool reachable = after <= registry->head && after >= registry->forgotten;
    while (reachable && *count < max && after < registry->head)
        changes[(*count)++] = change_copy(&registry->log[++after % capacity]);
    table_unlock(registry);
    return reachable ? ERR_OK : ERR_NOT_FOUND;
}

struct served entry_served(const struct entry *entry)
{
    const struct registration *registration = &entry->record.registration;
    enum status status = record_status(&entry->record), override = record_override(&entry->record);
    bool withdrawn = entry->group_disabled && status == STATUS_UP && override == STATUS_UNKNOWN;
    return (struct served){
        .instance = registration->instance,
        .status = withdrawn ? STATUS_OUT_OF_SERVICE : status,
        .override = override,
        .reported = registration->report_missing ? STATUS_UNKNOWN : registration->reported,
        .action = entry->action,
        .dirty = registration->dirty,
        .registered_at = entry->registered_at,
        .renewed_at = entry->renewed_at,
        .up_since = entry->up_since,
        .updated_at = entry->updated_at,
    };
}

static bool differ(struct stamp a, struct stamp b)
{
    return stamp_compare(a, b) != 0;
}

static enum change_cause cause_of(const struct record *old, const struct record *next, bool stays_listed)
{
    if (next->registration.instance != NULL && differ(old->registration.stamp, next->registration.stamp))
        return CAUSE_REGISTRATION;
    if (differ(old->cancellation.stamp, next->cancellation.stamp))
        return CAUSE_CANCELLATION;
    if (differ(old->override.stamp, next->override.stamp))
        return record_override(next) != STATUS_UNKNOWN ? CAUSE_OVERRIDE : CAUSE_OVERRIDE_REMOVAL;
    if (differ(old->registration.edit, next->registration.edit))
        return CAUSE_EDIT;
    return stays_listed ? CAUSE_GROUP : CAUSE_LEASE;
}

static enum change_type type_of(bool was_listed, bool listed, enum change_cause cause)
{
    if (listed)
        return was_listed ? CHANGE_UPDATED : CHANGE_REGISTERED;
    if (!was_listed)
        return CHANGE_UNLISTED;
    return cause == CAUSE_LEASE ? CHANGE_EVICTED : CHANGE_CANCELLED;
}

static void replace_record(struct entry *entry, const struct record *next)
{
    struct record old = entry->record;
    entry->record = record_copy(next);
    /* Each document brings an equal key of its own, and one is enough. */
    struct key *key = key_ref(next->registration.instance != NULL ? next->registration.instance->key : old.key);
    key_unref(entry->record.key);
    entry->record.key = key;
    entry->hh.key = key->app;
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
    entry->interval = SECONDS(registration->instance->fields.renewal_interval_s);
    entry->duration = lease_duration(&registry->options, registration->instance);
    entry->group_disabled = group_disables(registry, registration->instance);
    bool status_only = cause == CAUSE_OVERRIDE || cause == CAUSE_OVERRIDE_REMOVAL || cause == CAUSE_GROUP;
    entry->action = status_only ? ACTION_MODIFIED : ACTION_ADDED;
    entry->updated_at = shown_time(record_newest_time(&entry->record), now);
    if (cause == CAUSE_REGISTRATION)
        entry->registered_at = shown_time(registration->stamp.time, now);
    if (entry->up_since == 0 && record_status(&entry->record) == STATUS_UP)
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

void entry_commit(struct registry *registry, struct entry *entry, const struct record *next, bool listed,
                  const struct write *write)
{
    enum change_cause cause = cause_of(&entry->record, next, entry->listed && listed);
    enum change_type type = type_of(entry->listed, listed, cause);
    if (!listed)
        append(registry, describe(entry, type, cause, write));

    if (group_is_disabled(&entry->record) != group_is_disabled(next)) {
        registry->group_switched = true;
        registry->switched_at = write->now;
    }

    table_discount(registry, entry);
    replace_record(entry, next);
    entry->listed = listed;
    update_details(registry, entry, cause, write->now.wall);
    table_count(registry, entry);

    if (listed) {
        entry->told_to_register = false;
        append(registry, describe(entry, type, cause, write));
    }
}

void entry_forget(struct registry *registry, struct entry *entry, const struct write *write)
{
    append(registry, describe(entry, CHANGE_UNLISTED, CAUSE_RETENTION, write));
    table_drop(registry, entry);
}
