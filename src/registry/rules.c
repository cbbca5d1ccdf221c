/* The records of rules. They have a table of their own, so no walk over instances meets one. */
#include "table.h"

#include <stdlib.h>

static bool in_force(const struct entry *entry)
{
    return entry != NULL && ruling_in_force(&entry->record.ruling);
}

static int latest_first(const void *a, const void *b)
{
    const struct record *x = &(*(struct entry *const *)a)->record, *y = &(*(struct entry *const *)b)->record;
    int order = stamp_compare(y->ruling.stamp, x->ruling.stamp);
    return order != 0 ? order : strcmp(y->key->id, x->key->id);
}

static void list_in_force(struct registry *registry)
{
    struct rules *rules = &registry->rules;
    const struct bucket *bucket = rules_bucket(registry);
    rules->count = 0;
    for (size_t i = 0; i < bucket->capacity; i++)
        if (in_force(bucket->slots[i]))
            rules->in_force[rules->count++] = bucket->slots[i];
    qsort(rules->in_force, rules->count, sizeof *rules->in_force, latest_first);
}

/* The one way in which a rule's entry changes. */
static void commit(struct registry *registry, struct entry *entry, struct ruling next, const struct write *write)
{
    static const enum change_cause causes[] = {
        [RULE_IN_FORCE] = CAUSE_RULE_SET, [RULE_REMOVED] = CAUSE_RULE_REMOVAL, [RULE_EXPIRED] = CAUSE_RULE_EXPIRY};
    table_discount(registry, entry);
    ruling_assign(&entry->record.ruling, next);
    table_count(registry, entry);
    if (!key_is_group(entry->record.key))
        list_in_force(registry);
    change_log_append(registry,
                      (struct change){.time = write->now.wall,
                                      .type = CHANGE_UNLISTED,
                                      .cause = causes[next.state],
                                      .author = write->author,
                                      .authorship.stamp = next.state != RULE_EXPIRED ? next.stamp : (struct stamp){0},
                                      .key = key_ref(entry->record.key),
                                      .rule = rule_ref(next.rule)});
    registry->rules.changed_in = entry->changed_in = registry->head;
    entry->changed_at = MONO_NEVER;
}

static bool time_is_up(const struct ruling *ruling, wall_ms now)
{
    return ruling_in_force(ruling) && ruling->rule->fields.until != 0 && ruling->rule->fields.until <= now;
}

void rules_expire(struct registry *registry, struct moment now)
{
    struct rules *rules = &registry->rules;
    for (size_t i = rules->count; i-- > 0;) {
        struct entry *entry = rules->in_force[i];
        struct ruling ruling = entry->record.ruling;
        if (!time_is_up(&ruling, now.wall))
            continue;
        ruling.state = RULE_EXPIRED;
        entry->touched = now.mono;
        commit(registry, entry, ruling, &(struct write){.now = now, .author.origin = ORIGIN_SWEEP});
    }
}

static enum err check_room(const struct registry *registry, const struct entry *entry, const struct record *next,
                           enum origin origin, struct errmsg *why)
{
    if (key_is_group(next->key))
        return table_check_room(registry, entry, next, false, why);
    bool written = origin == ORIGIN_CLIENT;
    if (written && ruling_in_force(&next->ruling) && !in_force(entry) && registry->rules.count >= RULES_MAX)
        return err_set(why, ERR_FULL, "there are %d rules already, which is the limit", RULES_MAX);
    size_t most = written ? RULE_RECORDS_MAX : RULE_RECORDS_MERGED_MAX;
    if (entry->record.ruling.rule == NULL && registry->rules.records >= most)
        return err_set(why, ERR_FULL, "%zu names of rules are in use, or were within muster.retention; use one again",
                       most);
    return ERR_OK;
}

enum err rules_merge(struct registry *registry, struct entry *entry, const struct record *other, mono_ms touched,
                     const struct write *write, struct errmsg *why)
{
    struct record next = record_copy(&entry->record);
    bool changed = record_merge(&next, other);
    enum err rc = check_room(registry, entry, &next, write->author.origin, why);
    if (rc == ERR_OK)
        entry->touched = MAX(entry->touched, touched);
    if (rc == ERR_OK && changed) {
        if (time_is_up(&next.ruling, write->now.wall)) {
            next.ruling.state = RULE_EXPIRED;
            entry->touched = write->now.mono;
        }
        commit(registry, entry, next.ruling, write);
    }
    record_release(&next);
    return rc;
}

/* Takes over `rule`, which is NULL if memory ran out. */
static enum err write_rule(struct registry *registry, struct rule *rule, enum rule_state state, struct write *write,
                           struct errmsg *why)
{
    if (rule == NULL)
        return err_nomem(why);
    uint64_t began = table_begin_write(registry);
    struct entry *entry = table_open(registry, rule->key);
    enum err rc = entry != NULL ? ERR_OK : err_nomem(why);
    if (entry != NULL) {
        /* The later rule wins, so a new one is stamped above all, whatever the clocks of their nodes said. */
        const struct rules *rules = &registry->rules;
        wall_ms latest = rules->count > 0 ? rules->in_force[0]->record.ruling.stamp.time : 0;
        wall_ms time = rule->fields.metadata.count > 0 ? MAX(write->now.wall, latest + 1) : write->now.wall;
        struct ruling ruling = {record_next_stamp(&entry->record, time, registry->options.node_id), state, rule};
        rc = rules_merge(registry, entry, &(struct record){rule->key, .ruling = ruling}, write->now.mono, write, why);
    }
    table_close(registry, entry);
    write->sequence = table_end_write(registry, began);
    rule_unref(rule);
    return rc;
}

enum err registry_set_rule(struct registry *registry, struct rule *rule, struct write *write, struct errmsg *why)
{
    return write_rule(registry, rule_ref(rule), RULE_IN_FORCE, write, why);
}

enum err registry_remove_rule(struct registry *registry, const char *name, const char *reason, struct write *write,
                              struct errmsg *why)
{
    struct ruling held = {0};
    enum err rc = registry_get_rule(registry, name, &held);
    if (rc == ERR_OK && held.state == RULE_IN_FORCE) {
        struct rule_fields fields = held.rule->fields;
        fields.user = write->author.user;
        fields.address = write->author.address;
        fields.node = registry->options.node_name;
        fields.reason = reason;
        rc = write_rule(registry, rule_new(&fields), RULE_REMOVED, write, why);
    } else {
        rc = rc == ERR_NOMEM ? err_nomem(why) : ERR_NOT_FOUND;
    }
    rule_unref(held.rule);
    return rc;
}

/* Enabling is stamped even if the group is not disabled here: a peer may know better. */
enum err registry_set_group(struct registry *registry, const char *name, bool disabled, struct write *write,
                            struct errmsg *why)
{
    struct rule_fields author = {.user = write->author.user,
                                 .address = write->author.address,
                                 .node = registry->options.node_name,
                                 .reason = write->reason};
    return write_rule(registry, rule_new_group(name, &author), disabled ? RULE_IN_FORCE : RULE_REMOVED, write, why);
}

enum err registry_get_rule(struct registry *registry, const char *name, struct ruling *ruling)
{
    struct key *key = rule_key_new(name);
    if (key == NULL)
        return ERR_NOMEM;
    table_lock(registry);
    const struct entry *entry = table_find_record(registry, key->app, key->id);
    if (entry != NULL) {
        *ruling = entry->record.ruling;
        rule_ref(ruling->rule);
    }
    table_unlock(registry);
    key_unref(key);
    return entry != NULL ? ERR_OK : ERR_NOT_FOUND;
}

struct rule_walk {
    struct walk walk;
    rule_visit_fn *visit;
    void *ctx;
    size_t count;
    struct ruling rulings[WALK_SLICE];
};

static void collect(struct walk *walk, struct entry *entry)
{
    struct rule_walk *slice = (struct rule_walk *)walk;
    if (!in_force(entry))
        return;
    slice->rulings[slice->count++] = entry->record.ruling;
    rule_ref(entry->record.ruling.rule);
}

static void hand_over(struct walk *walk)
{
    struct rule_walk *slice = (struct rule_walk *)walk;
    for (size_t i = 0; i < slice->count; i++) {
        slice->visit(slice->ctx, &slice->rulings[i]);
        rule_unref(slice->rulings[i].rule);
    }
    slice->count = 0;
}

void registry_visit_rules(struct registry *registry, rule_visit_fn *visit, void *ctx)
{
    struct rule_walk slice = {.walk = {collect, hand_over, registry}, .visit = visit, .ctx = ctx};
    table_walk(&slice.walk, RECORD_RULE);
}

struct rule_stats registry_rule_stats(struct registry *registry)
{
    table_lock(registry);
    const struct rules *rules = &registry->rules;
    struct rule_stats stats = {rules->count, rules->groups, rules->drained, rules->overlaid};
    table_unlock(registry);
    return stats;
}
