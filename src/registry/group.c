#include "table.h"

bool group_is_disabled(const struct record *record)
{
    return key_is_group(record->key) && record_override(record) == STATUS_OUT_OF_SERVICE;
}

bool group_disables(struct registry *registry, const struct instance *instance)
{
    const char *name = instance->fields.text[INSTANCE_ASG_NAME];
    const struct entry *group = name != NULL ? table_find(registry, GROUP_APP, name) : NULL;
    return group != NULL && group_is_disabled(&group->record);
}

static void follow_group(struct walk *walk, struct entry *entry)
{
    if (entry->listed && entry->group_disabled != group_disables(walk->registry, entry->record.registration.instance))
        entry_commit(walk->registry, entry, &entry->record, true,
                     &(struct write){.now = walk->now, .author.origin = ORIGIN_SWEEP});
}

void group_apply_all(struct registry *registry, struct moment now)
{
    table_walk(&(struct walk){follow_group, NULL, registry, now});
}
