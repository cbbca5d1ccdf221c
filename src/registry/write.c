/* Heartbeats, cancellations, overrides and metadata. */
#include "table.h"

#include <string.h>

static enum err judge_heartbeat(const struct record *record, int64_t dirty, enum origin origin)
{
    const struct registration *registration = &record->registration;
    if (dirty > registration->dirty || (registration->report_missing && record_override(record) == STATUS_UNKNOWN))
        return ERR_NOT_FOUND;
    bool peer_is_behind = origin == ORIGIN_JAVA_PEER && dirty != DIRTY_ABSENT && dirty < registration->dirty;
    return peer_is_behind ? ERR_CONFLICT : ERR_OK;
}

enum err registry_renew(struct registry *registry, const char *app, const char *id, int64_t dirty, enum origin origin,
                        struct moment now)
{
    enum err rc = ERR_NOT_FOUND;
    struct key *announced = NULL;
    table_lock(registry);
    struct entry *entry = table_find(registry, app, id);
    if (entry != NULL && entry->listed) {
        lease_renew(entry, now);
        rc = judge_heartbeat(&entry->record, dirty, origin);
        if (origin == ORIGIN_CLIENT)
            conflict_note_heartbeat(registry, entry, dirty, now.mono);
        registry->renewals += origin == ORIGIN_CLIENT;
        if (origin == ORIGIN_CLIENT && registry->renewal_hook != NULL)
            announced = key_ref(entry->record.key);
    } else if (entry != NULL) {
        entry->told_to_register = true;
    }
    table_unlock(registry);

    if (announced != NULL)
        registry->renewal_hook(registry->renewal_ctx, announced, origin);
    key_unref(announced);
    return rc;
}

/* One change to a record. The function sees a copy and a fresh stamp; leaving the copy alone changes nothing. */
struct update {
    enum err (*apply)(const struct update *update, struct record *record, struct stamp stamp);
    bool unlisted_too;
    enum status status;
    int64_t dirty;
    const struct instance *old_document;
    struct instance *new_document;
};

static enum err update_entry(struct registry *registry, struct entry *entry, const struct update *update,
                             const struct write *write, struct errmsg *why)
{
    struct record next = record_copy(&entry->record);
    enum err rc = update->apply(update, &next, record_next_stamp(&next, write->now.wall, registry->options.node_id));
    bool listed = entry->listed && next.registration.instance != NULL;
    if (rc == ERR_OK)
        rc = table_check_room(registry, entry, &next, listed, why);
    if (rc == ERR_OK && record_digest(&next) != record_digest(&entry->record)) {
        entry->touched = MAX(entry->touched, write->now.mono);
        entry_commit(registry, entry, &next, listed, write);
    }
    record_release(&next);
    return rc;
}

static enum err run_update(struct registry *registry, const char *app, const char *id, const struct update *update,
                           struct write *write, struct errmsg *why)
{
    struct key *key = NULL;
    bool nameable = key_kind_of(app) == RECORD_INSTANCE && strlen(app) + strlen(id) + 2 <= KEY_SIZE_MAX;
    if (update->unlisted_too && nameable && (key = key_new(app, id)) == NULL)
        return err_nomem(why);

    uint64_t began = table_begin_write(registry);
    struct entry *entry = key != NULL ? table_open(registry, key) : table_find(registry, app, id);
    enum err rc = key != NULL && entry == NULL ? err_nomem(why) : ERR_NOT_FOUND;
    if (entry != NULL && entry->listed)
        rc = update_entry(registry, entry, update, write, why);
    else if (entry != NULL && update->unlisted_too)
        update_entry(registry, entry, update, write, NULL);
    table_close(registry, entry);
    write->sequence = table_end_write(registry, began);
    key_unref(key);
    return rc;
}

static enum err cancel(const struct update *update, struct record *record, struct stamp stamp)
{
    (void)update;
    bool registered = record->registration.instance != NULL;
    record_cancel(record,
                  (struct cancellation){stamp, registered ? record->registration.dirty : record->cancellation.dirty});
    return ERR_OK;
}

enum err registry_cancel(struct registry *registry, const char *app, const char *id, struct write *write)
{
    return run_update(registry, app, id, &(struct update){.apply = cancel, .unlisted_too = true}, write, NULL);
}

static enum err set_override(const struct update *update, struct record *record, struct stamp stamp)
{
    record->override = (struct override){stamp, update->status, MAX(record->registration.dirty, update->dirty)};
    return ERR_OK;
}

/* Java's batches can come late, or twice. The next instance with this id must not inherit a drain from them. */
static enum err set_override_unless_cancelled(const struct update *update, struct record *record, struct stamp stamp)
{
    bool cancelled = record->registration.instance == NULL && stamp_exists(record->cancellation.stamp);
    return cancelled ? ERR_OK : set_override(update, record, stamp);
}

enum err registry_set_override(struct registry *registry, const char *app, const char *id, enum status status,
                               int64_t dirty, struct write *write)
{
    struct update update = {.apply = set_override_unless_cancelled, .status = status, .dirty = dirty};
    update.unlisted_too = write->author.origin == ORIGIN_JAVA_PEER;
    return run_update(registry, app, id, &update, write, NULL);
}

static enum err adopt_override(const struct update *update, struct record *record, struct stamp stamp)
{
    return stamp_exists(record->override.stamp) ? ERR_OK : set_override(update, record, stamp);
}

enum err registry_adopt_override(struct registry *registry, const char *app, const char *id, enum status status,
                                 struct write *write)
{
    return run_update(registry, app, id, &(struct update){.apply = adopt_override, .status = status}, write, NULL);
}

/* The removal is stamped even if there is no override here: a peer may hold one that has not arrived. */
static enum err remove_override(const struct update *update, struct record *record, struct stamp stamp)
{
    struct registration *registration = &record->registration;
    /* Spinnaker enables an instance by naming the override to remove, OUT_OF_SERVICE. That is no report. */
    bool reports = update->status != STATUS_UNKNOWN && update->status != STATUS_OUT_OF_SERVICE;
    if (reports && record_override(record) != STATUS_UNKNOWN) {
        registration->edit = stamp;
        registration->reported = update->status;
        registration->report_missing = false;
    }
    record->override = (struct override){stamp, STATUS_UNKNOWN, registration->dirty};
    return ERR_OK;
}

enum err registry_remove_override(struct registry *registry, const char *app, const char *id, enum status reported,
                                  struct write *write)
{
    return run_update(registry, app, id, &(struct update){.apply = remove_override, .status = reported}, write, NULL);
}

static enum err swap_document(const struct update *update, struct record *record, struct stamp stamp)
{
    struct registration edited = record->registration;
    if (edited.instance != update->old_document)
        return ERR_CONFLICT;
    edited.instance = update->new_document;
    edited.edit = stamp;
    record_set_registration(record, edited);
    return ERR_OK;
}

/* The new document is built without the lock. ERR_CONFLICT: another write came between. */
static enum err try_edit(struct registry *registry, const struct instance *old, struct pairs changes, size_t max_size,
                         struct write *write, struct errmsg *why)
{
    struct update update = {.apply = swap_document, .old_document = old};
    if ((update.new_document = instance_with_metadata(old, changes)) == NULL)
        return err_nomem(why);
    enum err rc;
    if (update.new_document->size > max_size && update.new_document->size > old->size)
        rc = err_set(why, ERR_TOO_LARGE, "the instance would outgrow muster.limits.registration (%zu bytes)", max_size);
    else if (update.new_document->common->metadata.count > PAIRS_MAX)
        rc = err_set(why, ERR_TOO_LARGE, "metadata would have more than the limit of %d entries", PAIRS_MAX);
    else
        rc = run_update(registry, old->key->app, old->key->id, &update, write, why);
    instance_unref(update.new_document);
    return rc;
}

enum err registry_edit_metadata(struct registry *registry, const char *app, const char *id, struct pairs changes,
                                size_t max_size, struct write *write, struct errmsg *why)
{
    enum err rc;
    do {
        struct served served;
        if (registry_get(registry, app, id, write->now, &served, NULL) != ERR_OK)
            return ERR_NOT_FOUND;
        rc = try_edit(registry, instance_own(served.instance), changes, max_size, write, why);
        served_release(&served);
    } while (rc == ERR_CONFLICT);
    return rc;
}
