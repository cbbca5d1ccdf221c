/* Notices two processes that use one id. Either their registrations keep replacing each other, or the one that has lost
 * goes on sending heartbeats. One restart or move looks like that once, so it takes a few turns. */
#include "table.h"

#include "muster/base/text.h"

#define TURNS 3
#define LONGEST_TURN_S 600

static void take_turn(struct registry *registry, struct entry *entry, struct instance *other, mono_ms now)
{
    struct rivalry *rivalry = &entry->rivalry;
    uint32_t now_s = (uint32_t)(now / 1000);
    rivalry->turns = now_s - rivalry->turned_at_s <= LONGEST_TURN_S ? rivalry->turns + 1 : 1;
    rivalry->turned_at_s = now_s;
    if (rivalry->turns < TURNS)
        return;
    rivalry->turns = 0;

    struct conflicts *conflicts = &registry->conflicts;
    conflicts->total++;
    if (conflicts->count < COUNT_OF(conflicts->untold))
        conflicts->untold[conflicts->count++] = (struct id_conflict){instance_ref(entry->record.registration.instance),
                                                                     other != NULL ? instance_ref(other) : NULL};
}

static uint32_t process_of(const struct instance *instance)
{
    const struct instance_fields *fields = instance->common;
    const uint32_t parts[] = {registry_address_hash(instance->host), registry_address_hash(instance_ip(instance)),
                              (uint32_t)fields->port.number, (uint32_t)fields->secure_port.number};
    return (uint32_t)hash_seeded(parts, sizeof parts) | 1;
}

void conflict_note_replacement(struct registry *registry, struct entry *entry, struct instance *next, mono_ms now)
{
    uint32_t leaving = process_of(entry->record.registration.instance), coming = process_of(next);
    if (coming == leaving)
        return;
    if (coming == entry->rivalry.replaced)
        take_turn(registry, entry, next, now);
    entry->rivalry.replaced = leaving;
}

void conflict_note_heartbeat(struct registry *registry, struct entry *entry, int64_t dirty, mono_ms now)
{
    bool outdated = dirty != DIRTY_ABSENT && dirty < entry->record.registration.dirty;
    if (outdated && !entry->rivalry.heard_outdated)
        take_turn(registry, entry, NULL, now);
    entry->rivalry.heard_outdated = outdated;
}

bool registry_take_conflict(struct registry *registry, struct id_conflict *conflict)
{
    table_lock(registry);
    bool any = registry->conflicts.count > 0;
    if (any)
        *conflict = registry->conflicts.untold[--registry->conflicts.count];
    table_unlock(registry);
    return any;
}

void id_conflict_release(struct id_conflict *conflict)
{
    instance_unref(conflict->one);
    instance_unref(conflict->other);
}
