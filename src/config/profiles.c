#include "profiles.h"

#include <ctype.h>

#include "muster/base/text.h"
#include "names.h"
#include "placeholders.h"

#define PROFILES_MAX 64
#define PLATFORMS "none,cloud_foundry,heroku,sap,nomad,kubernetes,azure_app_service,aws_ecs"

static bool has_variable(const struct config_load *load, const char *name)
{
    return variable_value(load, name) != NULL;
}

/* Kubernetes gives each service a variable for its host and one for its port. */
static bool has_service_variables(struct config_load *load)
{
    for (const struct property *each = load->environment->properties; each != NULL; each = each->hh.next) {
        int stem = (int)strlen(each->name) - (int)strlen("_SERVICE_HOST");
        if (stem >= 0 && strcmp(each->name + stem, "_SERVICE_HOST") == 0 &&
            has_variable(load, arena_printf(load->arena, "%.*s_SERVICE_PORT", stem, each->name)))
            return true;
    }
    return false;
}

static const char *platform_detect(struct config_load *load)
{
    static const char *const signs[][2] = {{"VCAP_APPLICATION", "cloud_foundry"},
                                           {"VCAP_SERVICES", "cloud_foundry"},
                                           {"DYNO", "heroku"},
                                           {"HC_LANDSCAPE", "sap"},
                                           {"NOMAD_ALLOC_ID", "nomad"}};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (has_variable(load, signs[i][0]))
            return signs[i][1];
    if (has_service_variables(load))
        return "kubernetes";
    if (has_variable(load, "WEBSITE_SITE_NAME") && has_variable(load, "WEBSITE_INSTANCE_ID") &&
        has_variable(load, "WEBSITE_RESOURCE_GROUP") && has_variable(load, "WEBSITE_SKU"))
        return "azure_app_service";
    const char *aws = variable_value(load, "AWS_EXECUTION_ENV");
    return aws != NULL && text_starts_with(aws, "AWS_ECS") ? "aws_ecs" : "none";
}

static const char *platform_named(struct config_load *load, const char *name)
{
    struct text_list platforms = list_split(load->arena, PLATFORMS, ",");
    for (size_t i = 0; i < platforms.count; i++)
        if (name_equals(platforms.items[i], name))
            return platforms.items[i];
    return NULL;
}

/* Spring wants the exact name here. Any other switches detection off, unless it comes from a file. */
void profiles_choose_platform(struct config_load *load)
{
    struct property *forced = sources_find(load, "spring.main.cloud-platform");
    const char *name = forced != NULL ? property_resolve(load, forced).text : "";
    load->platform = platform_named(load, name);
    if (load->platform != NULL && strcasecmp(load->platform, name) == 0)
        return;
    if (forced != NULL)
        load_warning(load, forced, "forces no platform, here as in Spring, since it is none of " PLATFORMS);
    load->platform = forced == NULL || forced->source->kind == SOURCE_FILE ? platform_detect(load) : "none";
}

static bool is_letter_or_digit(char c)
{
    return isalnum((unsigned char)c) || (unsigned char)c > 127;
}

/* The name becomes part of a file's, so it never holds a slash. */
static bool is_profile_name(struct config_load *load, const char *name)
{
    bool plain = is_letter_or_digit(*name) && is_letter_or_digit(name[strlen(name) - 1]);
    for (const char *at = name; *at != '\0'; at++)
        plain &= is_letter_or_digit(*at) || strchr("-_.+@", *at) != NULL;
    return plain || (strchr(name, '/') == NULL && sources_switch_off(load, "spring.profiles.validate"));
}

/* Each profile is followed by the members of its group. */
static void profiles_add(struct config_load *load, struct property *property)
{
    struct text_list names = property_list(load, property), *active = &load->settings->profiles;
    if (property != NULL && property->source->skipped)
        load_warning(load, property, "counts whether or not its document is in force, as in Spring Boot 4");
    for (size_t i = 0; i < names.count && !load_failed(load); i++) {
        if (!is_profile_name(load, names.items[i])) {
            load_problem(load, property,
                         "a profile's name takes letters and digits, and - _ . + @ between them; "
                         "see spring.profiles.validate");
        } else if (active->count == PROFILES_MAX) {
            load_problem(load, property, "more than %d profiles are active", PROFILES_MAX);
        } else if (!list_has(*active, names.items[i])) {
            list_add(load->arena, active, names.items[i]);
            const char *group = arena_printf(load->arena, "spring.profiles.group.%s", names.items[i]);
            struct property *members = sources_find_list(load, group);
            if (members != NULL)
                list_add(load->arena, &load->profiles_met, names.items[i]);
            profiles_add(load, members);
        }
    }
}

/* Every source's includes count, but only the strongest one's active profiles. */
void profiles_activate(struct config_load *load)
{
    for (struct source *source = load->strongest; source != NULL; source = source->weaker) {
        source->consulted = true;
        if (!source->skipped)
            profiles_add(load, source_find(load, source, "spring.profiles.include"));
    }
    profiles_add(load, sources_find_list(load, "spring.profiles.active"));
    if (load->settings->profiles.count == 0)
        profiles_add(load, sources_find_list(load, "spring.profiles.default"));
    if (load->settings->profiles.count == 0) {
        list_add(load->arena, &load->settings->profiles, "default");
        profiles_add(load, sources_find_list(load, "spring.profiles.group.default"));
    }
    load->profiles_known = true;
}

struct expression {
    struct config_load *load;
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
    list_add(expression->load->arena, &expression->load->profiles_met, name);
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

static bool condition_holds(struct config_load *load, struct property *condition)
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

static bool platform_holds(struct config_load *load, struct property *condition)
{
    if (condition == NULL || load->platform == NULL)
        return condition == NULL;
    const char *name = list_join(load->arena, property_list(load, condition));
    if (*name != '\0' && platform_named(load, name) == NULL)
        load_problem(load, condition, "is none of " PLATFORMS);
    return *name == '\0' || name_equals(name, load->platform);
}

/* The profiles are fixed before such a document is read, so its choice would be lost. */
static void refuse_late_choice(struct config_load *load, struct property *choice)
{
    struct text_list names = property_list(load, choice);
    for (size_t i = 0; i < names.count; i++)
        if (!list_has(load->settings->profiles, names.items[i]))
            load_problem(load, choice, "a profile's own document cannot activate %s; use spring.profiles.group",
                         names.items[i]);
}

bool profiles_admit(struct config_load *load, const struct source *document)
{
    struct property *condition = source_find(load, document, "spring.config.activate.on-profile");
    if (condition == NULL)
        condition = source_find(load, document, "spring.profiles"); /* before Spring Boot 2.4 */
    bool conditional = condition != NULL && *list_join(load->arena, condition->parts) != '\0';
    if (conditional && (!load->profiles_known || !condition_holds(load, condition)))
        return false;
    return platform_holds(load, source_find(load, document, "spring.config.activate.on-cloud-platform"));
}

bool profiles_may_choose(struct config_load *load, const struct source *skipped)
{
    bool chooses = false;
    for (const struct property *each = skipped->properties; each != NULL; each = each->hh.next)
        chooses |= name_after(each->name, "spring.profiles.") != NULL;
    return chooses && source_find(load, skipped, "spring.profiles") == NULL;
}

void profiles_verify(struct config_load *load)
{
    for (const struct source *source = load->strongest; source != NULL; source = source->weaker)
        refuse_late_choice(load, source_find(load, source, "spring.profiles.include"));
    struct property *choice = sources_find_list(load, "spring.profiles.active");
    if (choice != NULL && !choice->source->consulted)
        refuse_late_choice(load, choice);
    const struct property *stray = sources_find(load, "spring.profiles");
    if (stray != NULL && stray->source->kind != SOURCE_FILE && !stray->in_placeholder)
        load_warning(load, stray, "chooses no profile; spring.profiles.active does");
    struct text_list active = load->settings->profiles;
    for (size_t i = 0; i < active.count; i++)
        if (strcmp(active.items[i], "default") != 0 && !list_has(load->profiles_met, active.items[i]))
            load_warning(load, NULL,
                         "the profile %s is active, but no file or document is for it; check its spelling, and that "
                         "its file is not left in the Java server's jar",
                         active.items[i]);
}
