#include "entry.h"

#include <stdlib.h>

struct entry *entry_new(const struct served *served, mono_ms changed_at)
{
    struct entry *entry = malloc(sizeof *entry);
    if (entry == NULL)
        return NULL;
    *entry = (struct entry){
        .refs = 1,
        .key = served->instance->key,
        .served = served_copy(served),
        .changed_at = changed_at,
    };
    return entry;
}

struct entry *entry_ref(struct entry *entry)
{
    entry->refs++;
    return entry;
}

void entry_unref(struct entry *entry)
{
    if (entry == NULL || --entry->refs > 0)
        return;
    served_release(&entry->served);
    free(entry);
}
