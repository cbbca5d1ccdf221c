/* entry.h: one state of one instance, shared by every list that shows it.
 * `served` and `key` never change, so a renderer may read them; the view's lock guards the rest. */
#pragma once
#include "muster/registry/served.h"

struct entry {
    unsigned refs;
    unsigned seen; /* the last rebuild that found it in the registry */
    const struct key *key;
    struct served served;
    mono_ms changed_at;
    uint64_t removal_mark; /* of a removal: how many bytes of documents had been removed, this one included */
};

struct entry *entry_new(const struct served *served, mono_ms changed_at); /* NULL means out of memory */
struct entry *entry_ref(struct entry *entry);
void entry_unref(struct entry *entry); /* accepts NULL */

static inline bool entry_is_removal(const struct entry *entry)
{
    return entry->served.action == ACTION_DELETED;
}
