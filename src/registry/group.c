/* Auto-scaling groups. They have a table of their own, so no walk over instances meets one. */
#include "table.h"

enum err group_merge(struct registry *registry, struct entry *entry, const struct record *other, mono_ms touched,
                     const struct write *write, struct errmsg *why)
{
    struct record next = entry->record;
    bool changed = record_merge(&next, other);
    enum err rc = table_check_room(registry, entry, &next, false, why);
    if (rc != ERR_OK)
        return rc;
    entry->touched = MAX(entry->touched, touched);
    if (!changed)
        return ERR_OK;

    table_discount(registry, entry);
    entry->record = next;
    table_count(registry, entry);
    change_log_append(registry, (struct change){.time = write->now.wall,
                                                .type = CHANGE_UNLISTED,
                                                .cause = next.group.disabled ? CAUSE_DISABLING : CAUSE_ENABLING,
                                                .author = write->author,
                                                .key = key_ref(next.key)});
    return ERR_OK;
}

enum err registry_set_group(struct registry *registry, const char *name, bool disabled, struct write *write,
                            struct errmsg *why)
{
    struct record record = {.key = key_new_group(name)};
    if (record.key == NULL)
        return err_nomem(why);

    uint64_t began = table_begin_write(registry);
    struct entry *entry = table_open(registry, record.key);
    if (entry != NULL)
        record.group =
            (struct group){record_next_stamp(&entry->record, write->now.wall, registry->options.node_id), disabled};
    enum err rc = entry != NULL ? group_merge(registry, entry, &record, write->now.mono, write, why) : err_nomem(why);
    table_close(registry, entry);
    write->sequence = table_end_write(registry, began);
    key_unref(record.key);
    return rc;
}
