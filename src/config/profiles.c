#include "profiles.h"

#include <ctype.h>

#include "placeholders.h"

#define PROFILES_MAX 64

/* A profile's name becomes part of a file's. */
static bool is_profile_name(const char *name)
{
    while (isalnum((unsigned char)*name) || (unsigned char)*name > 127 || (*name != '\0' && strchr("-_.+@", *name)))
        name++;
    return *name == '\0';
}

/* Each profile is followed by the members of its group. */
static void profiles_add(struct load *load, struct property *property)
{
    struct text_list names = property_list(load, property), *active = &load->settings->profiles;
    for (size_t i = 0; i < names.count && !load_failed(load); i++) {
        if (!is_profile_name(names.items[i])) {
            load_problem(load, property, "a profile's name takes only letters, digits and - _ . + @");
        } else if (active->count == PROFILES_MAX) {
            load_problem(load, property, "more than %d profiles are active", PROFILES_MAX);
        } else if (!list_has(*active, names.items[i])) {
            list_add(load->arena, active, names.items[i]);
            const char *group = arena_printf(load->arena, "spring.profiles.group.%s", names.items[i]);
            profiles_add(load, sources_find(load, group));
        }
    }
}

/* Every source's includes count, but only the strongest one's active profiles. */
static void visit_choices(struct load *load, void (*visit)(struct load *load, struct property *choice))
{
    for (const struct source *source = load->strongest; source != NULL; source = source->weaker)
        visit(load, source_find(load, source, "spring.profiles.include"));
    visit(load, sources_find(load, "spring.profiles.active"));
}

void profiles_activate(struct load *load)
{
    visit_choices(load, profiles_add);
    if (load->settings->profiles.count == 0)
        profiles_add(load, sources_find(load, "spring.profiles.default"));
    if (load->settings->profiles.count == 0) {
        list_add(load->arena, &load->settings->profiles, "default");
        profiles_add(load, sources_find(load, "spring.profiles.group.default"));
    }
    load->profiles_known = true;
}

struct expression {
    struct load *load;
    const char *at;
    bool malformed;
};

static bool take_token(struct expression *expression, char token)
{
    expression->at += strspn(expression->at, " \t");
    bool found = *expression->at == token;
    expression->at += found;
    return found;
}

static bool chain_holds(struct expression *expression, unsigned depth);

static bool operand_holds(struct expression *expression, unsigned depth)
{
    if (depth > NESTING_MAX) {
        expression->malformed = true;
        return false;
    }
    if (take_token(expression, '!'))
        return !operand_holds(expression, depth + 1);
    if (take_token(expression, '(')) {
        bool holds = chain_holds(expression, depth + 1);
        expression->malformed |= !take_token(expression, ')');
        return holds;
    }
    size_t len = strcspn(expression->at, "!&|() \t");
    const char *name = arena_copy(expression->load->arena, expression->at, len);
    expression->malformed |= len == 0;
    expression->at += len;
    return list_has(expression->load->settings->profiles, name);
}

/* Operands joined all by & or all by |: Spring gives neither precedence. */
static bool chain_holds(struct expression *expression, unsigned depth)
{
    bool holds = operand_holds(expression, depth), joined_by_and = false;
    for (; take_token(expression, '&'); joined_by_and = true)
        holds &= operand_holds(expression, depth);
    while (!joined_by_and && take_token(expression, '|'))
        holds |= operand_holds(expression, depth);
    return holds;
}

static bool condition_holds(struct load *load, struct property *condition)
{
    struct text_list alternatives = property_list(load, condition);
    bool holds = alternatives.count == 0;
    for (size_t i = 0; i < alternatives.count; i++) {
        struct expression expression = {load, alternatives.items[i], false};
        holds |= chain_holds(&expression, 0);
        if (expression.malformed || *expression.at != '\0')
            load_problem(load, condition, "is not a profile expression, such as `a`, `!a`, `a | b` or `a & (b | c)`");
    }
    return holds;
}

static bool platform_holds(struct load *load, struct property *condition)
{
    struct text_list platform = property_list(load, condition);
    bool in_kubernetes = source_find(load, load->environment, "KUBERNETES_SERVICE_HOST") != NULL;
    return platform.count == 0 || strcasecmp(platform.items[0], in_kubernetes ? "kubernetes" : "none") == 0;
}

/* A document that a profile brought in comes too late to choose profiles; what it asks for must not be lost quietly. */
static void refuse_late_choice(struct load *load, struct property *choice)
{
    struct text_list names = property_list(load, choice);
    for (size_t i = 0; i < names.count; i++)
        if (!list_has(load->settings->profiles, names.items[i]))
            load_problem(load, choice, "a profile's own document cannot activate %s; use spring.profiles.group",
                         names.items[i]);
}

bool profiles_admit(struct load *load, const struct source *document)
{
    struct property *condition = source_find(load, document, "spring.config.activate.on-profile");
    if (condition == NULL)
        condition = source_find(load, document, "spring.profiles"); /* before Spring Boot 2.4 */
    bool conditional = condition != NULL && *list_join(load->arena, condition->parts) != '\0';
    if (conditional && (!load->profiles_known || !condition_holds(load, condition)))
        return false;
    return platform_holds(load, source_find(load, document, "spring.config.activate.on-cloud-platform"));
}

void profiles_verify(struct load *load)
{
    visit_choices(load, refuse_late_choice);
}
