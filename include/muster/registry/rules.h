/* rules.h: the registry's rules. Locking, errors and ownership are as in registry.h.
 *
 * An instance follows the rules from the moment that it is listed. Those that are listed already follow a change to
 * the rules, by a write or a merge, in registry_apply_rules. */
#pragma once
#include "muster/registry/record.h"
#include "muster/registry/registry.h"

/* A write is refused beyond this many rules in force, or this many with the ended ones that are still remembered.
 * Peers may bring as many again, so that the sides of a partition can agree. Groups count as unlisted records. */
#define RULES_MAX 200
#define RULE_RECORDS_MAX 1000

/* Replaces any rule of that name. ERR_FULL and ERR_NOMEM fill in `why`, here and below. */
enum err registry_set_rule(struct registry *registry, struct rule *rule, struct write *write, struct errmsg *why);

/* ERR_NOT_FOUND unless it is in force. `reason` may be NULL. */
enum err registry_remove_rule(struct registry *registry, const char *name, const char *reason, struct write *write,
                              struct errmsg *why);

/* Sets or removes a group's rule. `name` is at most a quarter of KEY_SIZE_MAX. */
enum err registry_set_group(struct registry *registry, const char *name, bool disabled, struct write *write,
                            struct errmsg *why);

/* Ends the rules whose time is up, and has all instances follow if any rule has changed. That walks the whole registry,
 * so it is not for an event loop. Each call does a small part: repeat it with a fresh `now` while it returns true.
 * Threads that do so at once share the work. */
bool registry_apply_rules(struct registry *registry, struct moment now);

/* The rule, in force or ended; ERR_NOT_FOUND if there is no record of it. Release `ruling->rule`. */
enum err registry_get_rule(struct registry *registry, const char *name, struct ruling *ruling);

/* Visits the rules in force, groups' too, in no order. The argument is borrowed. */
typedef void rule_visit_fn(void *ctx, const struct ruling *ruling);
void registry_visit_rules(struct registry *registry, rule_visit_fn *visit, void *ctx);

/* Visits every listed instance, as registry_visit does, with the status that it would have once `rule` was set. */
typedef void rule_preview_fn(void *ctx, const struct served *served, enum status then);
void registry_preview_rule(struct registry *registry, const struct rule *rule, rule_preview_fn *visit, void *ctx);

struct rule_stats {
    size_t rules, groups;     /* in force */
    size_t drained, overlaid; /* listed instances that a rule or group takes out of service, or sets metadata of */
};

struct rule_stats registry_rule_stats(struct registry *registry);
