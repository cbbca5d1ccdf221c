/* Keeps an entry's attributions up with its changes. */
#include "table.h"

/* All attributions together get this share of `max_bytes`, besides it, so that no drain is refused for its reason. */
#define ROOM_SHARE 4
#define LEAST_ROOM ((size_t)1 << 20)

static bool is_request(enum change_cause cause, enum request_kind *kind)
{
    for (*kind = 0; *kind < REQUEST_RULE; ++*kind)
        if (cause_of_request(*kind) == cause)
            return true;
    return false;
}

/* NULL if there is none, or if it has expired: an expiry has no author. */
static const struct ruling *ruling_behind(struct registry *registry, const struct rule *rule)
{
    const struct entry *entry = rule != NULL ? table_find_record(registry, rule->key->app, rule->key->id) : NULL;
    return entry != NULL && entry->record.ruling.state != RULE_EXPIRED ? &entry->record.ruling : NULL;
}

static struct stamp stamp_behind(const struct record *record, enum change_cause cause, const struct ruling *ruling)
{
    switch (cause) {
    case CAUSE_REGISTRATION:
        return record->registration.stamp;
    case CAUSE_OVERRIDE:
    case CAUSE_OVERRIDE_REMOVAL:
        return record->override.stamp;
    case CAUSE_EDIT:
        return record->registration.edit;
    case CAUSE_CANCELLATION:
        return record->cancellation.stamp;
    default:
        return ruling != NULL ? ruling->stamp : (struct stamp){0};
    }
}

/* What one change is worked out from. */
struct attributing {
    struct registry *registry;
    const struct record *record;
    const struct transition *transition;
    const struct ruling *followed; /* or NULL */
    struct stamp stamp;            /* of the request behind the change, if any */
    struct status_decision decision;
    struct attribution_list list, offered;
};

static void add_own_request(struct attributing *work, const struct write *write)
{
    struct attribution item = {work->stamp,
                               .status = work->decision.status,
                               .user = write->author.user,
                               .address = write->author.address,
                               .node = work->registry->options.node_name,
                               .reason = write->reason};
    if (write->author.origin != ORIGIN_CLIENT || !is_request(work->transition->cause, &item.kind))
        return;
    if (item.kind == REQUEST_CANCELLATION)
        item.status = work->transition->before.status;
    attribution_add(&work->list, &item);
}

static void find_setter(struct attributing *work)
{
    enum status_reason reason = work->decision.reason;
    const struct ruling *ruling = work->followed;
    if (reason == STATUS_BY_RULE || reason == STATUS_BY_GROUP)
        ruling = ruling_that_drains(work->registry, work->record->registration.instance, reason);
    work->list.setter = work->stamp;
    if (ruling == NULL)
        return;
    /* A node can give a rule and an instance the same stamp, so the rule's is altered. */
    work->list.setter = (struct stamp){ruling->stamp.time, ~ruling->stamp.node};
    const struct rule_fields *rule = &ruling->rule->fields;
    attribution_add(&work->list, &(struct attribution){work->list.setter, REQUEST_RULE, work->decision.status,
                                                       rule->user, rule->address, rule->node, rule->reason});
}

/* From the stamp where there is one, so that all nodes show the same. */
static wall_ms time_of_new_status(const struct attributing *work, wall_ms now)
{
    bool drained_unseen = work->decision.reason == STATUS_BY_OVERRIDE && work->transition->new_override;
    wall_ms time = drained_unseen ? work->record->override.stamp.time : work->stamp.time;
    return time > STAMP_TIME_LOWEST ? MIN(MAX(time, MAX(work->list.since, work->offered.since)), now) : now;
}

static void take_offered_status(struct attributing *work)
{
    work->list.status = work->offered.status;
    work->list.since = work->offered.since;
    work->list.setter = work->offered.setter;
}

/* A peer's later time is believed, since it may have seen the status change and change back. */
static void note_status(struct attributing *work, wall_ms now)
{
    struct attribution_list *list = &work->list;
    enum status status = work->decision.status;
    bool unchanged = list->since != 0 && list->status == status && !work->transition->begins_anew;
    if (work->offered.since > (unchanged ? list->since : 0) && work->offered.status == status) {
        take_offered_status(work);
    } else if (!unchanged) {
        list->since = time_of_new_status(work, now);
        list->status = status;
        find_setter(work);
    } else if (work->decision.reason != work->transition->before.reason) {
        find_setter(work);
    }
    if (work->decision.reason == STATUS_BY_OVERRIDE && attribution_find(list, work->record->override.stamp) != NULL)
        list->setter = work->record->override.stamp;
}

/* A bit for each attribution that is new to this node. One that no longer matters here does not count: the history may
 * have had it before it was dropped, and a peer has only sent it back. */
static unsigned find_news(const struct attributing *work, const struct attribution_list *known)
{
    unsigned news = 0;
    for (size_t i = 0; i < work->list.count; i++) {
        const struct attribution *item = &work->list.items[i];
        if (attribution_find(known, item->stamp) == NULL && attribution_matters(item, known, work->record))
            news |= 1U << i;
    }
    return news;
}

/* Without room, the entry keeps only the time of its status. */
static void keep(struct registry *registry, struct entry *entry, struct attributions *packed,
                 const struct attribution_list *list)
{
    registry->attribution_bytes -= attributions_len(entry->record.attributions);
    attributions_unref(entry->record.attributions);
    bool fits = registry->attribution_bytes + packed->len <= MAX(registry->options.max_bytes / ROOM_SHARE, LEAST_ROOM);
    entry->record.attributions =
        fits ? attributions_ref(packed)
             : attributions_pack(&(struct attribution_list){.status = list->status, .since = list->since});
    registry->attribution_bytes += attributions_len(entry->record.attributions);
}

struct authorship entry_attribute(struct registry *registry, struct entry *entry, const struct transition *transition,
                                  const struct write *write)
{
    struct attributing work = {registry, &entry->record, transition,
                               .followed = ruling_behind(registry, transition->rule)};
    work.stamp = stamp_behind(work.record, transition->cause, work.followed);
    work.decision = status_decide(work.record, entry->context);

    struct attribution_list known;
    attributions_unpack(entry->record.attributions, &known);
    attributions_unpack(write->offered, &work.offered);
    work.list = known;
    for (size_t i = 0; i < work.offered.count; i++)
        attribution_add(&work.list, &work.offered.items[i]);
    add_own_request(&work, write);

    if (entry->listed) {
        note_status(&work, write->now.wall);
    } else if (entry->record.registration.instance == NULL) {
        work.list.since = 0;
        work.list.setter = (struct stamp){0};
    } else if (work.offered.since > work.list.since) {
        take_offered_status(&work);
    }
    attribution_trim(&work.list, work.record);

    struct attributions *packed = attributions_pack(&work.list);
    if (packed == NULL)
        return (struct authorship){.stamp = work.stamp};
    struct authorship authorship = {work.stamp, packed, find_news(&work, &known)};
    keep(registry, entry, packed, &work.list);
    return authorship;
}

void entry_hear_of_requests(struct registry *registry, struct entry *entry, const struct write *write)
{
    struct transition none = {.cause = CAUSE_LEASE, .before = status_decide(&entry->record, entry->context)};
    struct change change = {.time = write->now.wall,
                            .type = CHANGE_UNLISTED,
                            .cause = none.cause,
                            .author = write->author,
                            .key = key_ref(entry->record.key),
                            .authorship = entry_attribute(registry, entry, &none, write)};
    if (change.authorship.news != 0)
        change_log_append(registry, change);
    else
        change_release(&change);
}

struct attributions *registry_attributions(struct registry *registry, const struct key *key)
{
    table_lock(registry);
    const struct entry *entry = table_find(registry, key->app, key->id);
    struct attributions *packed = entry != NULL ? attributions_ref(entry->record.attributions) : NULL;
    table_unlock(registry);
    return packed;
}
