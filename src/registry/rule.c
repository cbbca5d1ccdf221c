#include "muster/registry/rule.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "muster/base/text.h"
#include "packing.h"

struct key *rule_key_new(const char *name)
{
    bool group = text_starts_with(name, RULE_GROUP_PREFIX);
    return group ? key_new(KEY_APP_OF_GROUPS, name + strlen(RULE_GROUP_PREFIX)) : key_new(KEY_APP_OF_RULES, name);
}

struct rule *rule_new(const struct rule_fields *given)
{
    struct rule_fields fields = *given;
    const char **texts[5 + RULE_FIELDS] = {&fields.name, &fields.user, &fields.address, &fields.node, &fields.reason};
    for (size_t i = 0; i < RULE_FIELDS; i++)
        texts[5 + i] = &fields.match[i];
    size_t size = sizeof(struct rule) + pairs_size(fields.match_metadata) + pairs_size(fields.metadata);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        size += text_size(*texts[i]);

    struct rule *rule = malloc(size);
    if (rule == NULL || (rule->key = rule_key_new(fields.name)) == NULL) {
        free(rule);
        return NULL;
    }
    struct pair *matched = (struct pair *)(rule + 1), *set = matched + fields.match_metadata.count;
    char *cursor = (char *)(set + fields.metadata.count);
    fields.match_metadata = pack_pairs(matched, &cursor, fields.match_metadata);
    fields.metadata = pack_pairs(set, &cursor, fields.metadata);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = pack_text(&cursor, *texts[i]);
    atomic_init(&rule->refs, 1);
    rule->size = (uint32_t)size;
    rule->fields = fields;
    return rule;
}

struct rule *rule_new_group(const char *group, const struct rule_fields *author)
{
    char name[sizeof RULE_GROUP_PREFIX + KEY_SIZE_MAX];
    snprintf(name, sizeof name, RULE_GROUP_PREFIX "%s", group);
    return rule_new(&(struct rule_fields){.name = name,
                                          .match[RULE_GROUP] = group,
                                          .drains = true,
                                          .user = author->user,
                                          .address = author->address,
                                          .node = author->node,
                                          .reason = author->reason});
}

struct rule *rule_ref(struct rule *rule)
{
    if (rule != NULL)
        atomic_fetch_add(&rule->refs, 1);
    return rule;
}

void rule_unref(struct rule *rule)
{
    if (rule == NULL || atomic_fetch_sub(&rule->refs, 1) != 1)
        return;
    key_unref(rule->key);
    free(rule);
}

static bool is(const char *wanted, const char *text)
{
    return wanted == NULL || (text != NULL && strcmp(wanted, text) == 0);
}

bool rule_matches(const struct rule *rule, const struct instance *instance)
{
    const char *const *match = rule->fields.match, *const *text = instance->common->text;
    bool matches = is(match[RULE_APP], instance->key->app) && is(match[RULE_ID], instance->key->id) &&
                   is(match[RULE_IP], instance_ip(instance)) && is(match[RULE_GROUP], text[INSTANCE_ASG_NAME]) &&
                   (match[RULE_HOST] == NULL || strcasecmp(match[RULE_HOST], instance->host) == 0) &&
                   (match[RULE_ZONE] == NULL || is(match[RULE_ZONE], instance_zone(instance)));
    struct pairs wanted = rule->fields.match_metadata;
    for (size_t i = 0; matches && i < wanted.count; i++)
        matches = is(wanted.items[i].value, pairs_find(instance->common->metadata, wanted.items[i].name));
    return matches;
}
