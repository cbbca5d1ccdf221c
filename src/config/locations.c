#include "locations.h"

#include <fnmatch.h>
#include <glob.h>
#include <unistd.h>

#include "files.h"
#include "muster/base/text.h"
#include "placeholders.h"
#include "properties.h"
#include "yaml_file.h"

#define PATHS_MAX 20000 /* that one load looks at */

/* Weakest first. */
static const char *const formats[] = {".yaml", ".yml", ".xml", ".properties"};

static bool prefix_take(const char **text, const char *prefix)
{
    bool found = text_starts_with(*text, prefix);
    *text += found ? strlen(prefix) : 0;
    return found;
}

/* Takes [.yml], [extension=.yml] and [encoding=utf-8], in any order, off the end of the path. */
static void hints_take(struct arena *arena, struct location *location)
{
    for (const char *open; (open = strrchr(location->path, '[')) != NULL && strchr(open, '\0')[-1] == ']';) {
        const char *hint = arena_trim(arena, open + 1, strlen(open) - 2);
        location->path = arena_copy(arena, location->path, (size_t)(open - location->path));
        if (prefix_take(&hint, "encoding="))
            location->encoding = hint;
        else if (prefix_take(&hint, "extension=") || *hint == '.')
            location->format = hint;
    }
    location->hinted = location->format != NULL;
}

/* False if there is nothing to read. */
static bool location_set_path(struct config_load *load, struct location *location, const char *path)
{
    bool directory = *path == '\0' || strchr(path, '\0')[-1] == '/';
    location->path = location->kind == LOCATION_TREE && !directory ? arena_printf(load->arena, "%s/", path) : path;
    if (location->kind == LOCATION_FILE && directory)
        location->kind = LOCATION_DIRECTORY;
    if (location->kind == LOCATION_DIRECTORY || location->kind == LOCATION_TREE)
        return true;
    hints_take(load->arena, location);
    if (!location->hinted)
        location->format = location->kind == LOCATION_VARIABLE ? ".properties" : strrchr(location->path, '.');
    for (size_t i = 0; location->format != NULL && i < COUNT_OF(formats); i++)
        if (strcasecmp(location->format, formats[i]) == 0)
            return true;
    load_note(load, location->optional ? &load->settings->warnings : &load->problems, location->named_by,
              "%s must end in .yml, .yaml or .properties, in a hint such as [.properties], or in / for a directory",
              path);
    return false;
}

/* A config server, Vault, a URL or the like. Spring reads an optional one too, whenever it answers. */
static void remote_note(struct config_load *load, const struct location *location, const char *text)
{
    int len = (int)strcspn(text, ":");
    if (text_starts_with(text, "configserver:") && sources_switch_off(load, "spring.cloud.config.enabled"))
        return;
    load_note(load, &load->remotes, location->named_by, "Muster cannot import from %.*s", len, text);
}

/* There is no class path, so `classpath:` means beside the file that says so. False if there is nothing to read. */
static bool location_parse(struct config_load *load, struct location *location, const char *text)
{
    const struct source *source = location->named_by != NULL ? location->named_by->source : NULL;
    const char *file = source != NULL ? source->pattern : "";
    location->optional |= prefix_take(&text, "optional:");
    prefix_take(&text, "resource:");
    if (prefix_take(&text, "configtree:"))
        location->kind = LOCATION_TREE;
    else if (prefix_take(&text, "env:"))
        location->kind = LOCATION_VARIABLE;
    location->encoding = location->kind == LOCATION_VARIABLE ? "UTF-8" : NULL;
    if (location->kind != LOCATION_FILE || prefix_take(&text, "file://") || prefix_take(&text, "file:"))
        return location_set_path(load, location, text);
    location->in_class_path = prefix_take(&text, "classpath:");
    if (location->in_class_path) {
        text += strspn(text, "/");
    } else if (text[strcspn(text, ":/")] == ':') {
        remote_note(load, location, text);
        return false;
    }
    int beside = *text == '/' ? 0 : (int)(basename(file) - file);
    prefix_take(&text, "./");
    return location_set_path(load, location, arena_printf(load->arena, "%.*s%s", beside, file, text));
}

static void location_push(struct config_load *load, struct location **list, struct location location)
{
    struct location *kept = arena_alloc(load->arena, sizeof *kept);
    if (kept == NULL)
        return;
    *kept = location;
    kept->next = *list;
    *list = kept;
}

/* As in Spring, an `optional:` before the first location covers the whole group. */
struct location *locations_parse(struct config_load *load, const char *group, const struct property *named_by)
{
    struct text_list items = list_split(load->arena, group, ";");
    struct location *list = NULL;
    for (size_t i = items.count; i-- > 0;) {
        struct location location = {.named_by = named_by, .optional = text_starts_with(group, "optional:")};
        if (location_parse(load, &location, items.items[i]))
            location_push(load, &list, location);
    }
    return list;
}

struct location *location_from_path(struct config_load *load, const char *path)
{
    struct location location = {0}, *list = NULL;
    if (location_set_path(load, &location, path))
        location_push(load, &list, location);
    return list;
}

/* A reload without a file that has gone would drop its peers and its passwords. */
static void refuse_lost_files(struct config_load *load, const char *pattern)
{
    struct text_list files = load->input->first != NULL ? load->input->first->files : (struct text_list){0};
    for (size_t i = 0; i < files.count; i++) {
        bool wanted = strcmp(pattern, files.items[i]) == 0 || fnmatch(pattern, files.items[i], FNM_PATHNAME) == 0;
        if (wanted && access(files.items[i], F_OK) != 0)
            load_problem(load, NULL, "%s was read at the start and is missing now", files.items[i]);
    }
}

static void report_missing(struct config_load *load, const struct location *location, const char *cause)
{
    if (location->optional) {
        if (location->in_class_path && location->profile == NULL)
            load_warning(load, location->named_by, "%s; if it is in the Java server's jar, copy it there", cause);
    } else if (location->named_by == NULL) {
        load_problem(load, NULL, "%s", cause);
    } else if (load->ignores_missing) {
        load_warning(load, location->named_by, "%s; spring.config.on-not-found lets that pass", cause);
    } else {
        load_problem(load, location->named_by,
                     "%s; `optional:` before it, or --spring.config.on-not-found=ignore, lets it be absent", cause);
    }
}

/* In order of their names. A star takes hidden directories too, but not Kubernetes's, which start with two dots. */
static size_t wildcard_expand(struct config_load *load, struct location location, struct location **found)
{
    const char *pattern = location.path, *star = strchr(pattern, '*');
    const char *hidden = arena_printf(load->arena, "%.*s.[!.]%s", (int)(star - pattern), pattern, star);
    glob_t paths = {0};
    if ((star[1] == '/' && glob(hidden, 0, NULL, &paths) == GLOB_NOSPACE) ||
        glob(pattern, paths.gl_pathc > 0 ? GLOB_APPEND : 0, NULL, &paths) == GLOB_NOSPACE)
        load->arena->failure = ERR_NOMEM;
    size_t count = paths.gl_pathc;
    for (size_t i = 0; i < count; i++) {
        location.path = arena_printf(load->arena, "%s", paths.gl_pathv[i]);
        location_push(load, found, location);
    }
    globfree(&paths);
    return count;
}

static void pattern_expand(struct config_load *load, struct location location, const char *pattern,
                           struct location **found)
{
    if (++load->path_count > PATHS_MAX)
        load_problem(load, location.named_by, "names too many files");
    refuse_lost_files(load, pattern);
    location.path = location.pattern = pattern;
    if (strchr(pattern, '*') == NULL || load_failed(load))
        location_push(load, found, location);
    else if (wildcard_expand(load, location, found) == 0)
        report_missing(load, &location, arena_printf(load->arena, "nothing matches %s", pattern));
}

static void directory_expand(struct config_load *load, struct location location, struct text_list names,
                             const char *suffix, struct location **found)
{
    if (*location.path != '\0' && strchr(location.path, '*') == NULL && access(location.path, F_OK) != 0)
        report_missing(load, &location, arena_printf(load->arena, "there is no directory %s", location.path));
    struct location file = {.optional = true, .profile = location.profile, .named_by = location.named_by};
    for (size_t n = 0; n < names.count && !load_failed(load); n++) {
        for (size_t f = 0; f < COUNT_OF(formats); f++) {
            file.format = formats[f];
            const char *path = arena_printf(load->arena, "%s%s%s%s", location.path, names.items[n], suffix, formats[f]);
            pattern_expand(load, file, path, found);
        }
    }
}

/* `suffix` is "" for the plain files and "-P" for those of the profile P. */
static void location_expand(struct config_load *load, struct location location, struct text_list names,
                            const char *suffix, struct location **found)
{
    location.profile = *suffix != '\0' ? suffix + 1 : NULL;
    location.optional |= location.profile != NULL;
    if (location.kind == LOCATION_DIRECTORY) {
        directory_expand(load, location, names, suffix, found);
    } else if (location.kind == LOCATION_FILE) {
        const char *path = location.path;
        int stem = (int)(strlen(path) - (location.hinted ? 0 : strlen(location.format)));
        pattern_expand(load, location, arena_printf(load->arena, "%.*s%s%s", stem, path, suffix, path + stem), found);
    } else if (location.profile == NULL) {
        pattern_expand(load, location, location.path, found);
    }
}

void locations_expand(struct config_load *load, const struct location *group, struct text_list names,
                      struct location **found)
{
    struct text_list profiles = load->profiles_known ? load->settings->profiles : (struct text_list){0};
    for (size_t p = 0; p <= profiles.count; p++) {
        const char *suffix = p == 0 ? "" : arena_printf(load->arena, "-%s", profiles.items[p - 1]);
        for (const struct location *each = group; each != NULL && !load_failed(load); each = each->next)
            location_expand(load, *each, names, suffix, found);
    }
}

static enum err location_fetch(struct config_load *load, const struct location *location, struct buf *text,
                               struct errmsg *why)
{
    if (location->kind == LOCATION_FILE)
        return file_read_whole(location->path, text, why);
    if (location->kind == LOCATION_TREE)
        return access(location->path, F_OK) == 0
                   ? ERR_OK
                   : err_set(why, ERR_NOT_FOUND, "there is no directory %s", location->path);
    const char *value = variable_value(load, location->path);
    if (value == NULL)
        return err_set(why, ERR_NOT_FOUND, "the variable %s is not set", location->path);
    buf_add_text(text, value);
    return ERR_OK;
}

static void text_parse(struct config_load *load, const struct location *location, const struct buf *text)
{
    const char *label =
        location->kind == LOCATION_VARIABLE ? arena_printf(load->arena, "env:%s", location->path) : location->path;
    if (location->kind == LOCATION_TREE)
        tree_read(load, label);
    else if (strcasecmp(location->format, ".properties") == 0)
        properties_read(load, label, text, location->encoding);
    else if (strcasecmp(location->format, ".xml") == 0)
        load_problem(load, location->named_by,
                     "Muster does not read %s, which could set a login or a profile; write it as .properties", label);
    else
        yaml_read(load, label, text);
}

bool location_read(struct config_load *load, const struct location *location)
{
    struct buf text = {0};
    struct errmsg why;
    enum err rc = location_fetch(load, location, &text, &why);
    if (text.failed)
        load->arena->failure = ERR_NOMEM;
    else if (rc == ERR_OK)
        text_parse(load, location, &text);
    else if (rc == ERR_NOT_FOUND)
        report_missing(load, location, why.text);
    else
        load_problem(load, location->named_by, "%s", why.text);
    buf_free(&text);
    return rc == ERR_OK && !load_failed(load);
}
