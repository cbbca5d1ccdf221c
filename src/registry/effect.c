/* What rules do to instances: to one, to all that are listed, and in a preview. */
#include "table.h"

#include <stdlib.h>

#include "muster/base/text.h"

/* No pair takes less room than an empty one. */
#define MAX_SET_PAIRS (RULE_METADATA_BYTES / (sizeof(struct pair) + 2))

static const struct rule *rule_in_force(const struct registry *registry, size_t index)
{
    return registry->rules.in_force[index]->record.ruling.rule;
}

const struct ruling *ruling_of_group(struct registry *registry, const struct instance *instance)
{
    const char *name = instance->common->text[INSTANCE_ASG_NAME];
    const struct entry *group = name != NULL ? table_find_record(registry, KEY_APP_OF_GROUPS, name) : NULL;
    return group != NULL ? &group->record.ruling : NULL;
}

struct overlay {
    struct pair items[MAX_SET_PAIRS];
    size_t count, bytes;
};

/* Later rules come first, so they win, and it is an earlier one's pair that finds no room. */
static void overlay_add(struct overlay *overlay, struct pairs pairs)
{
    for (const struct pair *pair = pairs.items; pair < pairs.items + pairs.count; pair++) {
        size_t bytes = overlay->bytes + pairs_size((struct pairs){pair, 1});
        if (bytes > RULE_METADATA_BYTES || pairs_find((struct pairs){overlay->items, overlay->count}, pair->name))
            continue;
        overlay->items[overlay->count++] = *pair;
        overlay->bytes = bytes;
    }
}

struct effect effect_on(struct registry *registry, struct instance *instance)
{
    const struct ruling *group = ruling_of_group(registry, instance);
    struct effect effect = {.group_disabled = group != NULL && ruling_in_force(group)};
    struct overlay overlay;
    overlay.count = overlay.bytes = 0;
    for (size_t i = 0; i < registry->rules.count; i++) {
        const struct rule *rule = rule_in_force(registry, i);
        if (!rule_matches(rule, instance))
            continue;
        effect.drained |= rule->fields.drains;
        overlay_add(&overlay, rule->fields.metadata);
    }
    if (overlay.count > 0) {
        effect.overlaid = instance_overlay(instance, (struct pairs){overlay.items, overlay.count});
        registry->rules.incomplete |= effect.overlaid == NULL;
    }
    return effect;
}

const struct ruling *ruling_that_drains(struct registry *registry, const struct instance *instance,
                                        enum status_reason reason)
{
    if (reason == STATUS_BY_GROUP)
        return ruling_of_group(registry, instance);
    for (size_t i = 0; i < registry->rules.count; i++) {
        const struct ruling *ruling = &registry->rules.in_force[i]->record.ruling;
        if (ruling->rule->fields.drains && rule_matches(ruling->rule, instance))
            return ruling;
    }
    return NULL;
}

/* ---- Having the listed instances follow ---- */

static bool awaits(const struct pass *pass, const struct entry *entry)
{
    return entry->changed_at == MONO_NEVER && entry->changed_in <= pass->covers;
}

static void note_cause(struct walk *walk, struct entry *entry)
{
    struct pass *pass = &walk->registry->rules.pass;
    if (awaits(pass, entry) && pass->cause_count < PASS_MAX_CAUSES)
        pass->causes[pass->cause_count++] = rule_ref(entry->record.ruling.rule);
}

/* An instance that no changed rule matches was matched by one before that was replaced. */
static struct rule *cause_for(const struct pass *pass, const struct instance *instance)
{
    for (size_t i = 0; i < pass->cause_count; i++)
        if (rule_matches(pass->causes[i], instance))
            return pass->causes[i];
    return pass->cause_count == 1 ? pass->causes[0] : NULL;
}

void pass_release(struct pass *pass)
{
    while (pass->cause_count > 0)
        rule_unref(pass->causes[--pass->cause_count]);
    pass->open = false;
}

static bool same_document(const struct instance *a, const struct instance *b)
{
    return a == NULL || b == NULL ? a == b : instance_equal(a, b);
}

static void follow(struct walk *walk, struct entry *entry)
{
    if (!entry->listed)
        return;
    struct instance *instance = entry->record.registration.instance;
    struct effect effect = effect_on(walk->registry, instance);
    struct write write = {.now = walk->now, .author.origin = ORIGIN_SWEEP};
    if (effect.group_disabled != entry->context.group_disabled) {
        const struct ruling *group = ruling_of_group(walk->registry, instance);
        entry_follow(walk->registry, entry, effect, CAUSE_GROUP, group != NULL ? group->rule : NULL, &write);
    } else if (effect.drained != entry->context.drained || !same_document(effect.overlaid, entry->overlaid)) {
        entry_follow(walk->registry, entry, effect, CAUSE_RULE, cause_for(&walk->registry->rules.pass, instance),
                     &write);
    }
    instance_unref(effect.overlaid);
}

/* For reach, a rule has changed when the last instance has followed it. */
static void date_rule(struct walk *walk, struct entry *entry)
{
    if (!awaits(&walk->registry->rules.pass, entry))
        return;
    entry->changed_at = walk->now.mono;
    entry->changed_in = walk->registry->head;
}

/* Opens a pass if one is needed. */
static void begin_pass(struct registry *registry, struct moment now)
{
    struct rules *rules = &registry->rules;
    uint64_t began = table_begin_write(registry);
    rules_expire(registry, now);
    if (rules->incomplete || rules->pass.covers != rules->changed_in)
        rules->pass = (struct pass){.open = true, .covers = rules->changed_in, .time = now.mono};
    rules->incomplete = false;
    table_end_write(registry, began);
    if (rules->pass.open)
        table_walk_bucket(&(struct walk){note_cause, NULL, registry, now}, RECORD_RULE, REGISTRY_RULE_BUCKET);
}

/* Tells whether rules have changed meanwhile. */
static bool end_pass(struct registry *registry, struct moment now)
{
    table_walk(&(struct walk){date_rule, NULL, registry, now}, RECORD_RULE);
    pass_release(&registry->rules.pass);
    table_lock(registry);
    bool outdated = registry->rules.pass.covers != registry->rules.changed_in;
    table_unlock(registry);
    return outdated;
}

bool registry_apply_rules(struct registry *registry, struct moment now)
{
    struct pass *pass = &registry->rules.pass;
    bool more = true;
    pthread_mutex_lock(&registry->rules.pass_lock);
    /* Another thread may have done many steps while this one waited. */
    if (pass->open)
        now.mono = pass->time = MAX(pass->time, now.mono);
    if (!pass->open) {
        begin_pass(registry, now);
        more = pass->open;
    } else if (pass->bucket < REGISTRY_BUCKETS) {
        table_walk_bucket(&(struct walk){follow, NULL, registry, now}, RECORD_INSTANCE, pass->bucket++);
    } else {
        more = end_pass(registry, now);
    }
    pthread_mutex_unlock(&registry->rules.pass_lock);
    return more;
}

/* ---- What a rule would do ---- */

struct preview {
    struct walk walk;
    const struct rule *rule;
    rule_preview_fn *visit;
    void *ctx;
    size_t count;
    struct served served[WALK_SLICE];
    enum status then[WALK_SLICE];
};

static bool would_be_drained(const struct registry *registry, const struct rule *proposed,
                             const struct instance *instance)
{
    bool drained = proposed->fields.drains && rule_matches(proposed, instance);
    for (size_t i = 0; !drained && i < registry->rules.count; i++) {
        const struct rule *rule = rule_in_force(registry, i);
        drained = rule->fields.drains && rule_matches(rule, instance) && !key_equal(rule->key, proposed->key);
    }
    return drained;
}

static void foresee(struct walk *walk, struct entry *entry)
{
    struct preview *preview = (struct preview *)walk;
    if (!entry->listed)
        return;
    struct status_context context = entry->context;
    context.drained = would_be_drained(walk->registry, preview->rule, entry->record.registration.instance);
    struct served served = entry_served(entry);
    preview->served[preview->count] = served_copy(&served);
    preview->then[preview->count++] = status_decide(&entry->record, context).status;
}

static void hand_over(struct walk *walk)
{
    struct preview *preview = (struct preview *)walk;
    for (size_t i = 0; i < preview->count; i++) {
        preview->visit(preview->ctx, &preview->served[i], preview->then[i]);
        served_release(&preview->served[i]);
    }
    preview->count = 0;
}

void registry_preview_rule(struct registry *registry, const struct rule *rule, rule_preview_fn *visit, void *ctx)
{
    struct preview preview = {.walk = {foresee, hand_over, registry}, .rule = rule, .visit = visit, .ctx = ctx};
    table_walk(&preview.walk, RECORD_INSTANCE);
}
