/* Gathers each health check from the maps that hold its settings. */
#include "steps.h"

#include <stdlib.h>

#include "bind.h"
#include "values.h"

#define MAX_CHECKS 100
#define MAX_NAME 100
#define MAX_PATH 1000

static const struct setting_map *map_of(const struct settings *settings, enum row_id id)
{
    return (const void *)((const char *)settings + rows[id].offset);
}

static const struct property *property_of(const struct settings *settings, enum row_id id, const char *name)
{
    const struct setting_pair *pair = map_find(map_of(settings, id), name);
    return pair != NULL ? pair_binding(settings, id, pair)->property : NULL;
}

/* What the check has for that row, or else the row's default. */
static struct setting_value value_of(struct config_load *load, enum row_id id, const char *name)
{
    const struct setting_pair *pair = map_find(map_of(load->settings, id), name);
    const char *text = pair != NULL ? pair->text : rows[id].fallback;
    struct setting_value value = {0};
    if (text != NULL)
        value_parse(load->arena, &rows[id], text, &value);
    return value;
}

static bool is_request_path(const char *path)
{
    for (const char *each = path; *each != '\0'; each++)
        if (*each <= ' ' || *each > '~')
            return false;
    return *path == '/' && strlen(path) <= MAX_PATH;
}

static struct check_settings check_gather(struct config_load *load, const struct setting_pair *apps)
{
    const struct settings *settings = load->settings;
    const char *name = apps->key;
    struct check_settings check = {
        .name = name,
        .apps = apps->list,
        .kind = value_of(load, ROW_check_kinds, name).as.text,
        .path = value_of(load, ROW_check_paths, name).as.text,
        .interval = value_of(load, ROW_check_intervals, name).as.number,
        .timeout = value_of(load, ROW_check_timeouts, name).as.number,
        .failures = value_of(load, ROW_check_failures, name).as.number,
        .passes = value_of(load, ROW_check_passes, name).as.number,
        .any_certificate = value_of(load, ROW_check_any_certificate, name).as.flag,
    };
    const struct property *at = property_of(settings, ROW_check_apps, name);
    if (apps->list.count == 0)
        load_problem(load, at, "is empty; \"*\" checks every application");
    for (size_t i = 0; i < apps->list.count; i++)
        if (strpbrk(apps->list.items[i], "\"'") != NULL)
            load_problem(load, at, "item %zu has a quotation mark, so it would match nothing; only YAML takes those",
                         i + 1);
    if (strlen(name) > MAX_NAME)
        load_problem(load, at, "a check's name may have %d bytes", MAX_NAME);
    at = property_of(settings, ROW_check_paths, name);
    if (check.path != NULL && check.kind != NULL && strcmp(check.kind, "tcp") == 0)
        load_problem(load, at, "a check of the kind tcp has no path");
    else if (check.path != NULL && !is_request_path(check.path))
        load_problem(load, at, "must be a path such as /actuator/health, with spaces and the like escaped as in a URL");
    return check;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct check_settings *)a)->name, ((const struct check_settings *)b)->name);
}

static void networks_check(struct config_load *load)
{
    const struct settings *settings = load->settings;
    const struct property *at = row_property(settings, ROW_health_networks);
    networks_parse(load, at, settings->health_networks);
    if (settings->check_apps.count > 0 && settings->health_networks.count == 0)
        load_problem(load, property_of(settings, ROW_check_apps, settings->check_apps.pairs[0].key),
                     "a check calls only the networks that you name; add muster.health.networks with those of your "
                     "services, such as 10.0.0.0/8");
    if (settings->check_apps.count == 0 && settings->health_networks.count > 0)
        load_warning(load, at,
                     "nothing is checked until you add a check, such as muster.health.checks.services.apps=*");
}

void health_derive(struct config_load *load)
{
    struct settings *settings = load->settings;
    const struct setting_map *apps = &settings->check_apps;
    for (enum row_id id = ROW_check_kinds; id <= ROW_check_any_certificate; id++)
        for (size_t i = 0; i < map_of(settings, id)->count; i++)
            if (map_find(apps, map_of(settings, id)->pairs[i].key) == NULL)
                load_problem(load, property_of(settings, id, map_of(settings, id)->pairs[i].key),
                             "the check has no apps; \"*\" checks every application");
    if (apps->count > MAX_CHECKS)
        load_problem(load, NULL, "muster.health.checks has over %d checks", MAX_CHECKS);
    networks_check(load);
    if ((settings->checks = arena_alloc(load->arena, (apps->count + 1) * sizeof *settings->checks)) == NULL)
        return;
    for (size_t i = 0; i < apps->count; i++)
        settings->checks[settings->check_count++] = check_gather(load, &apps->pairs[i]);
    qsort(settings->checks, settings->check_count, sizeof *settings->checks, compare_names);
}
