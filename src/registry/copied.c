/* Tells what rules did from what an instance has said itself, in a registration that a Java server has copied. */
#include "table.h"

#include <stdlib.h>
#include <string.h>

/* Takes `set` out of `own`, where a rule has put it. Tells whether it had. */
static bool take_back(struct pair *own, size_t *count, const struct pair *set, const struct instance *held)
{
    const char *before = pairs_find(held->common->metadata, set->name);
    for (size_t i = 0; i < *count; i++) {
        if (strcmp(own[i].name, set->name) != 0)
            continue;
        if (strcmp(own[i].value, set->value) != 0 || (before != NULL && strcmp(before, set->value) == 0))
            return false;
        if (before != NULL)
            own[i].value = before;
        else
            memmove(&own[i], &own[i + 1], (--*count - i) * sizeof *own);
        return true;
    }
    return false;
}

/* Leaves `*document` alone, or replaces it with a reference that the caller owns. */
static enum err strip_metadata(struct registry *registry, const struct instance *held, struct instance **document)
{
    struct instance_unpacked unpacked;
    struct instance_fields fields = *instance_unpack(*document, &unpacked);
    struct pair *own = calloc(fields.metadata.count + 1, sizeof *own);
    if (own == NULL)
        return ERR_NOMEM;
    size_t count = fields.metadata.count;
    for (size_t i = 0; i < count; i++)
        own[i] = fields.metadata.items[i];

    bool stripped = false;
    const struct bucket *bucket = rules_bucket(registry);
    for (size_t slot = 0; slot < bucket->capacity; slot++) {
        const struct rule *rule = bucket->slots[slot] != NULL ? bucket->slots[slot]->record.ruling.rule : NULL;
        if (rule == NULL || !rule_matches(rule, held))
            continue;
        for (size_t i = 0; i < rule->fields.metadata.count; i++)
            stripped |= take_back(own, &count, &rule->fields.metadata.items[i], held);
    }
    fields.metadata = (struct pairs){own, count};
    struct instance *bare = stripped ? instance_new((*document)->key, &fields) : *document;
    free(own);
    if (bare == NULL)
        return ERR_NOMEM;
    *document = bare;
    return ERR_OK;
}

static bool may_have_drained(const struct ruling *ruling, const struct instance *instance, bool ended_too)
{
    return ruling->rule != NULL && (ended_too || ruling_in_force(ruling)) && ruling->rule->fields.drains &&
           rule_matches(ruling->rule, instance);
}

static bool is_drained(struct registry *registry, const struct instance *instance, bool ended_too)
{
    const struct bucket *bucket = rules_bucket(registry);
    for (size_t slot = 0; slot < bucket->capacity; slot++)
        if (bucket->slots[slot] != NULL && may_have_drained(&bucket->slots[slot]->record.ruling, instance, ended_too))
            return true;
    const struct ruling *group = ruling_of_group(registry, instance);
    return group != NULL && may_have_drained(group, instance, ended_too);
}

enum err effect_strip(struct registry *registry, const struct registration *held, struct registration *given)
{
    /* Java keeps OUT_OF_SERVICE even when the instance registers again, so a newer document may carry it too. */
    bool copied = held->instance != NULL && held->dirty == given->dirty;
    bool out_before = held->instance != NULL && held->reported == STATUS_OUT_OF_SERVICE;
    if (given->reported == STATUS_OUT_OF_SERVICE && !out_before &&
        is_drained(registry, held->instance != NULL ? held->instance : given->instance, copied))
        given->reported = STATUS_UP;

    struct instance *document = given->instance;
    enum err rc = copied && registry->rules.records > 0 ? strip_metadata(registry, held->instance, &document) : ERR_OK;
    if (document != given->instance) {
        instance_unref(given->instance);
        given->instance = document;
    }
    return rc;
}
