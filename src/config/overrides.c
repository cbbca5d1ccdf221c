/* The sources that beat every file. */
#include "steps.h"

#include <ctype.h>
#include <jansson.h>

#include "muster/base/text.h"
#include "yaml_file.h"

enum run_mode argument_mode(const char *argument)
{
    static const struct {
        const char *flag;
        enum run_mode mode;
    } flags[] = {{"--help", MODE_HELP},
                 {"-h", MODE_HELP},
                 {"--version", MODE_VERSION},
                 {"--check-config", MODE_CHECK_CONFIG},
                 {"--print-config", MODE_PRINT_CONFIG},
                 {"--print-settings-reference", MODE_PRINT_REFERENCE}};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (strcmp(argument, flags[i].flag) == 0)
            return flags[i].mode;
    return MODE_SERVE;
}

/* Takes NAME=value. With `repeats_join`, a second value for a name is added to the first. */
static void assignment_read(struct config_load *load, struct source *source, const char *text, bool repeats_join)
{
    size_t len = strcspn(text, "=");
    const char *name = arena_copy(load->arena, text, len);
    const char *value = arena_printf(load->arena, "%s", text + len + (text[len] == '='));
    struct property *earlier = repeats_join ? source_find(load, source, name) : NULL;
    if (earlier != NULL && strcmp(earlier->name, name) == 0)
        list_add(load->arena, &earlier->parts, value);
    else
        source_set(load, source, name, value, 0);
}

static void config_flag_read(struct config_load *load, const char *path)
{
    if (text_is_empty(path))
        load_problem(load, NULL, "--config needs a file");
    else if (load->config_flag != NULL)
        load_problem(load, NULL, "--config is given twice; --spring.config.additional-location adds files");
    else
        load->config_flag = arena_printf(load->arena, "%s", path);
}

/* A stray argument is not quoted back, as it may be a password. */
static void argument_read(struct config_load *load, struct source *source, const char *argument, int position)
{
    if (text_starts_with(argument, "--config="))
        config_flag_read(load, argument + strlen("--config="));
    else if (!text_starts_with(argument, "--") || argument[2] == '=')
        load_problem(load, NULL, "argument %d is neither --NAME=VALUE nor a flag; see --help", position);
    else if (strchr(argument, '=') != NULL || strcmp(argument, "--debug") == 0 || strcmp(argument, "--trace") == 0)
        assignment_read(load, source, argument + 2, true);
    else
        load_problem(load, NULL, "%.*s is no flag, and a setting is written --NAME=VALUE; see --help",
                     (int)strcspn(argument, ": "), argument);
}

static void arguments_read(struct config_load *load, struct source *source)
{
    const struct settings_input *input = load->input;
    for (int i = 1; i < input->argc; i++) {
        if (strcmp(input->argv[i], "--config") == 0)
            config_flag_read(load, ++i < input->argc ? input->argv[i] : NULL);
        else if (argument_mode(input->argv[i]) == MODE_SERVE)
            argument_read(load, source, input->argv[i], i);
    }
}

/* Takes one word off `*text`. As in the JVM, either kind of quote keeps spaces. */
static const char *option_take(struct arena *arena, const char **text)
{
    struct buf word = {0};
    for (char quote = '\0', c; (c = **text) != '\0';) {
        ++*text;
        if (quote == '\0' && isspace((unsigned char)c))
            break;
        if (c == quote)
            quote = '\0';
        else if (quote == '\0' && (c == '"' || c == '\''))
            quote = c;
        else
            buf_add_char(&word, c);
    }
    return arena_take(arena, &word);
}

static void java_options_read(struct config_load *load, struct source *source)
{
    for (const char *text = variable_value(load, source->label); text != NULL && *text != '\0';) {
        const char *option = option_take(load->arena, &text);
        bool is_argument =
            source->for_scripts && text_starts_with(option, "--") && option[strcspn(option, ".=")] == '.';
        if (text_starts_with(option, "-D") || is_argument)
            assignment_read(load, source, option + 2, false);
        else if (*option == '@' || text_starts_with(option, "-XX:VMOptionsFile="))
            load_problem(load, AT_LINE(source, 0),
                         "Muster does not read %s, which could set a login or a profile; give its -D options here",
                         option);
    }
}

static const char *json_leaf_text(struct arena *arena, const json_t *json)
{
    if (json_is_string(json))
        return arena_printf(arena, "%s", json_string_value(json));
    if (json_is_integer(json))
        return arena_printf(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(json));
    if (json_is_real(json))
        return scalar_from_real(arena, json_real_value(json));
    if (json_is_boolean(json))
        return json_is_true(json) ? "true" : "false";
    return ""; /* null, {} or [] */
}

static void json_flatten(struct config_load *load, struct source *source, json_t *json, const char *name,
                         unsigned depth)
{
    const char *key;
    size_t index;
    json_t *child;
    if (depth > NESTING_MAX) {
        load_problem(load, AT_LINE(source, 0), "nested too deeply");
    } else if (json_object_size(json) > 0) {
        json_object_foreach(json, key, child)
            json_flatten(load, source, child, arena_printf(load->arena, "%s%s%s", name, *name ? "." : "", key),
                         depth + 1);
    } else if (json_array_size(json) > 0) {
        json_array_foreach(json, index, child)
            json_flatten(load, source, child, arena_printf(load->arena, "%s[%zu]", name, index), depth + 1);
    } else if (depth > 0) {
        source_set(load, source, name, json_leaf_text(load->arena, json), 0);
    }
}

typedef void json_visitor(struct config_load *load, struct source *source, json_t *object);

static void settings_visit(struct config_load *load, struct source *source, json_t *object)
{
    json_flatten(load, source, object, "", 0);
}

static void vcap_application_visit(struct config_load *load, struct source *source, json_t *object)
{
    json_flatten(load, source, object, "vcap.application", 0);
}

/* Cloud Foundry lists the bound services by kind, and Spring gives each under its own name. */
static void vcap_services_visit(struct config_load *load, struct source *source, json_t *object)
{
    const char *kind;
    size_t index;
    json_t *services, *service;
    json_object_foreach(object, kind, services) {
        json_array_foreach(services, index, service) {
            const char *name = json_string_value(json_object_get(service, "name"));
            json_flatten(load, source, service,
                         arena_printf(load->arena, "vcap.services.%s", name != NULL ? name : kind), 0);
        }
    }
}

/* As in Spring, bad JSON stops the start only if it was meant to hold settings. */
static void json_read(struct config_load *load, struct source *source, const char *name, json_visitor *visit)
{
    const struct property *property = sources_find(load, name);
    const char *text = property != NULL ? list_join(load->arena, property->parts) : "";
    if (*text == '\0')
        return;
    json_error_t error; /* its text quotes the input, which may be a secret */
    json_t *json = json_loads(text, 0, &error);
    if (json == NULL && json_error_code(&error) == json_error_out_of_memory)
        load->arena->failure = ERR_NOMEM;
    else if (json_is_object(json))
        visit(load, source, json);
    else
        load_note(load, visit == settings_visit ? &load->problems : &load->settings->warnings, property,
                  "is not a JSON object (stopped at character %d)", error.position);
    json_decref(json);
}

static bool may_be_cloud_foundry(struct config_load *load)
{
    const struct property *forced = sources_find(load, "spring.main.cloud-platform");
    return forced == NULL || strcasecmp(list_join(load->arena, forced->parts), "cloud_foundry") == 0;
}

static struct source *source_stack(struct config_load *load, enum source_kind kind, const char *label)
{
    struct source *source = source_new(load, kind, label);
    if (source != NULL) {
        source->weaker = load->strongest;
        load->strongest = source;
    }
    return source;
}

void overrides_read(struct config_load *load)
{
    /* Weakest first. The usual images and start scripts put those that Java does not read on its command line. */
    static const struct {
        const char *name;
        bool for_scripts;
    } java_options[] = {
        {"JAVA_TOOL_OPTIONS", false}, {"JDK_JAVA_OPTIONS", false}, {"JAVA_OPTIONS", true},  {"JVM_OPTS", true},
        {"JAVA_OPTS", true},          {"JAVA_OPTS_APPEND", true},  {"CATALINA_OPTS", true}, {"_JAVA_OPTIONS", false},
        {"JAVA_ARGS", true},          {"RUN_ARGS", true}};
    load->environment = source_stack(load, SOURCE_ENVIRONMENT, "environment");
    for (char *const *variable = load->input->env; variable != NULL && *variable != NULL; variable++)
        if (!load_failed(load))
            assignment_read(load, load->environment, *variable, false);
    for (size_t i = 0; i < COUNT_OF(java_options); i++) {
        struct source *options = source_stack(load, SOURCE_AMBIENT, java_options[i].name);
        if (load_failed(load))
            return;
        options->for_scripts = java_options[i].for_scripts;
        java_options_read(load, options);
    }
    struct source *json = source_stack(load, SOURCE_DIRECT, "SPRING_APPLICATION_JSON");
    struct source *vcap = source_stack(load, SOURCE_AMBIENT, "Cloud Foundry");
    struct source *arguments = source_stack(load, SOURCE_DIRECT, "command line");
    if (load_failed(load))
        return;
    arguments_read(load, arguments);
    if (may_be_cloud_foundry(load)) {
        json_read(load, vcap, "VCAP_APPLICATION", vcap_application_visit);
        json_read(load, vcap, "VCAP_SERVICES", vcap_services_visit);
    }
    json_read(load, json, "spring.application.json", settings_visit);
}
