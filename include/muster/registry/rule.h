/* rule.h: what an operator has laid down for all instances that match, packed into one allocation.
 * Immutable; threads share it by counting references. All text is valid UTF-8: whoever decodes input sees to that. */
#pragma once
#include "muster/base/clock.h"
#include "muster/registry/instance.h"

/* The name of an auto-scaling group's rule is this and the group's name. No other rule's name has a colon. */
#define RULE_GROUP_PREFIX "asg:"

#define RULE_NAME_MAX 64
#define RULE_REASON_MAX 256
#define RULE_MATCH_BYTES 2048

/* What one rule may set, and what all rules together set on one instance, by pairs_size. */
#define RULE_METADATA_BYTES 1024

enum rule_field { RULE_APP, RULE_ID, RULE_HOST, RULE_IP, RULE_ZONE, RULE_GROUP, RULE_FIELDS };

struct rule_fields {
    const char *name;

    /* All of these must hold for an instance's own document. */
    const char *match[RULE_FIELDS]; /* NULL for any; the application is in upper case */
    struct pairs match_metadata;

    bool drains;
    struct pairs metadata; /* laid over the instance's own */
    wall_ms until;         /* 0: until it is removed */

    const char *user, *address, *node, *reason; /* of whoever set or removed it; NULL when unknown */
};

struct rule {
    atomic_uint refs;
    uint32_t size; /* bytes in this allocation */
    struct key *key;
    struct rule_fields fields;
};

/* Copies `given` and all that it points to. NULL means out of memory, here and below. */
struct rule *rule_new(const struct rule_fields *given);

/* The rule that drains a group. Of `author` it takes the user, address, node and reason. */
struct rule *rule_new_group(const char *group, const struct rule_fields *author);

struct rule *rule_ref(struct rule *rule); /* accepts NULL */
void rule_unref(struct rule *rule);       /* accepts NULL */

/* The key of the rule that is called `name`. */
struct key *rule_key_new(const char *name);

/* Host names match in any letter case; all else must be the same. */
bool rule_matches(const struct rule *rule, const struct instance *instance);
