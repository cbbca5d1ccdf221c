#include "locations.h"

#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "files.h"
#include "muster/base/text.h"
#include "placeholders.h"
#include "profiles.h"
#include "properties.h"
#include "yaml_file.h"

#define IMPORT_DEPTH_MAX 8
#define LOOKUPS_MAX 10000 /* of paths, in one pass */
#define DEFAULT_LOCATIONS "optional:./;optional:config/;optional:config/*/"

struct pass {
    struct load *load;
    struct text_list names;      /* of the files to look for in a directory */
    struct text_list real_paths; /* of what was read, so that nothing is imported twice */
    unsigned depth, lookups;
};

struct location {
    const char *path;
    const char *format; /* as an extension; NULL for a directory */
    bool optional, is_tree;
    const struct property *named_by; /* or NULL */
};

static void imports_read(struct pass *pass, const struct source *source);

static void documents_admit(struct pass *pass, struct source *first)
{
    struct load *load = pass->load;
    const struct source *last = load->newest; /* imports make more */
    for (struct source *document = first; document != NULL && !load_failed(load); document = document->next) {
        document->skipped = !profiles_admit(load, document);
        if (!document->skipped && document->properties != NULL) {
            document->weaker = load->environment->weaker;
            load->environment->weaker = document;
            imports_read(pass, document);
        }
        if (document == last)
            break;
    }
}

static bool is_first_reading(struct pass *pass, const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real) == NULL)
        return true;
    if (list_has(pass->real_paths, real))
        return false;
    list_add(pass->load->arena, &pass->real_paths, arena_copy(pass->load->arena, real, strlen(real)));
    return true;
}

/* Absent is false; so is unreadable, which is a problem too. */
static bool file_parse(struct load *load, const struct location *location, const char *path)
{
    struct buf text = {0};
    struct errmsg why;
    enum err rc = file_read_whole(path, &text, &why);
    if (text.failed)
        load->arena->failure = ERR_NOMEM;
    else if (rc == ERR_OK)
        (strcasecmp(location->format, ".properties") == 0 ? properties_read : yaml_read)(load, path, &text);
    else if (rc != ERR_NOT_FOUND || !location->optional)
        load_problem(load, location->named_by, "%s", why.text);
    buf_free(&text);
    return rc == ERR_OK;
}

static void path_read(struct pass *pass, const struct location *location, const char *path)
{
    struct load *load = pass->load;
    const struct source *before = load->newest;
    if (load_failed(load) || !is_first_reading(pass, path))
        return;
    if (!location->is_tree) {
        if (!file_parse(load, location, path))
            return;
    } else if (location->optional && access(path, F_OK) != 0) {
        return;
    } else {
        tree_read(load, path);
    }
    if (before->next != NULL && before->next->properties == NULL && before->next == load->newest && !load_failed(load))
        load_warning(load, NULL, "%s sets nothing", path);
    list_add(load->arena, &load->settings->files, path);
    documents_admit(pass, before->next);
}

/* Carrying on without a file that has gone would drop its peers and its passwords. */
static void refuse_lost_files(struct load *load, const char *pattern)
{
    struct text_list files = load->input->first != NULL ? load->input->first->files : (struct text_list){0};
    for (size_t i = 0; i < files.count; i++) {
        bool wanted = strcmp(pattern, files.items[i]) == 0 || fnmatch(pattern, files.items[i], FNM_PATHNAME) == 0;
        if (wanted && access(files.items[i], F_OK) != 0)
            load_problem(load, NULL, "%s was read at the start and is missing now", files.items[i]);
    }
}

static void pattern_read(struct pass *pass, const struct location *location, const char *pattern)
{
    struct load *load = pass->load;
    if (++pass->lookups > LOOKUPS_MAX)
        load_problem(load, location->named_by, "names too many files");
    refuse_lost_files(load, pattern);
    if (strchr(pattern, '*') == NULL || load_failed(load)) {
        path_read(pass, location, pattern);
        return;
    }
    glob_t found = {0};
    if (glob(pattern, GLOB_NOCHECK, NULL, &found) != 0)
        load->arena->failure = ERR_NOMEM;
    for (size_t i = 0; i < found.gl_pathc; i++)
        path_read(pass, location, arena_printf(load->arena, "%s", found.gl_pathv[i]));
    globfree(&found);
}

/* `suffix` is "" for the plain files and "-P" for those of a profile. */
static void directory_read(struct pass *pass, struct location location, const char *suffix)
{
    static const char *const formats[] = {".yaml", ".yml", ".properties"};
    if (!location.optional && strchr(location.path, '*') == NULL && access(location.path, F_OK) != 0)
        load_problem(pass->load, location.named_by, "there is no directory %s", location.path);
    location.optional = true;
    for (size_t n = 0; n < pass->names.count && !load_failed(pass->load); n++) {
        for (size_t f = 0; f < COUNT_OF(formats); f++) {
            location.format = formats[f];
            pattern_read(
                pass, &location,
                arena_printf(pass->load->arena, "%s%s%s%s", location.path, pass->names.items[n], suffix, formats[f]));
        }
    }
}

static void location_read(struct pass *pass, struct location location, const char *suffix)
{
    if (location.is_tree) {
        if (*suffix == '\0')
            pattern_read(pass, &location, location.path);
    } else if (location.format == NULL) {
        directory_read(pass, location, suffix);
    } else {
        const char *extension = strrchr(basename(location.path), '.');
        int stem = (int)(strlen(location.path) - (extension != NULL ? strlen(extension) : 0));
        location.optional |= *suffix != '\0';
        pattern_read(pass, &location,
                     arena_printf(pass->load->arena, "%.*s%s%s", stem, location.path, suffix, location.path + stem));
    }
}

/* Every plain file of a group is weaker than any of its profile files. */
static void group_read(struct pass *pass, const struct location *group, size_t count)
{
    struct load *load = pass->load;
    struct text_list profiles = load->profiles_known ? load->settings->profiles : (struct text_list){0};
    for (size_t p = 0; p <= profiles.count; p++) {
        const char *suffix = p == 0 ? "" : arena_printf(load->arena, "-%s", profiles.items[p - 1]);
        for (size_t i = 0; i < count && !load_failed(load); i++)
            location_read(pass, group[i], suffix);
    }
}

static bool prefix_take(const char **text, const char *prefix)
{
    bool found = text_starts_with(*text, prefix);
    *text += found ? strlen(prefix) : 0;
    return found;
}

/* Sets the path, and the format from a final slash, an extension or a hint: x.env[.properties]. */
static bool location_set_path(struct load *load, struct location *location, const char *path)
{
    size_t len = strlen(path);
    const char *hint = len > 0 && path[len - 1] == ']' ? strrchr(path, '[') : NULL;
    location->path = arena_copy(load->arena, path, hint != NULL ? (size_t)(hint - path) : len);
    if (len == 0 || path[len - 1] == '/')
        return true;
    if (location->is_tree) {
        location->path = arena_printf(load->arena, "%s/", path);
        return true;
    }
    const char *format = hint != NULL ? arena_copy(load->arena, hint + 1, strlen(hint) - 2) : strrchr(path, '.');
    location->format = format != NULL ? format : "";
    if (strcasecmp(location->format, ".properties") == 0 || strcasecmp(location->format, ".yml") == 0 ||
        strcasecmp(location->format, ".yaml") == 0)
        return true;
    load_problem(load, location->named_by,
                 "%s must end in .yml, .yaml or .properties, in a hint such as [.properties], or in / for a directory",
                 path);
    return false;
}

/* A config server, Vault or the like. */
static void remote_refuse(struct load *load, const struct location *location, const char *text)
{
    int len = (int)strcspn(text, ":");
    if (text_starts_with(text, "configserver:") && sources_switch_off(load, "spring.cloud.config.enabled"))
        return;
    load_note(load, location->optional ? &load->settings->warnings : &load->problems, location->named_by,
              "Muster cannot import from %.*s; put those settings in a file or the environment", len, text);
}

/* There is no class path, so `classpath:` means beside the file that says so. False if there is nothing to read. */
static bool location_parse(struct load *load, struct location *location, const char *text)
{
    const struct source *source = location->named_by != NULL ? location->named_by->source : NULL;
    const char *file = source != NULL && source->kind == SOURCE_FILE ? source->label : "";
    location->optional = prefix_take(&text, "optional:");
    location->is_tree = prefix_take(&text, "configtree:");
    if (location->is_tree || prefix_take(&text, "file://") || prefix_take(&text, "file:"))
        return location_set_path(load, location, text);
    if (prefix_take(&text, "classpath:")) {
        text += strspn(text, "/");
    } else if (text[strcspn(text, ":/")] == ':') {
        remote_refuse(load, location, text);
        return false;
    }
    int beside = *text == '/' ? 0 : (int)(basename(file) - file);
    prefix_take(&text, "./");
    return location_set_path(load, location, arena_printf(load->arena, "%.*s%s", beside, file, text));
}

static void locations_read(struct pass *pass, const char *text, const struct property *named_by)
{
    struct text_list items = list_split(pass->load->arena, text, ",;");
    struct location *group = arena_alloc(pass->load->arena, items.count * sizeof *group);
    size_t count = 0;
    for (size_t i = 0; group != NULL && i < items.count; i++) {
        group[count] = (struct location){.named_by = named_by};
        count += location_parse(pass->load, &group[count], items.items[i]);
    }
    group_read(pass, group, count);
}

static void imports_read(struct pass *pass, const struct source *source)
{
    struct load *load = pass->load;
    struct property *import = source_find(load, source, "spring.config.import");
    if (import == NULL)
        return;
    if (++pass->depth > IMPORT_DEPTH_MAX)
        load_problem(load, import, "imports nest more than %d deep", IMPORT_DEPTH_MAX);
    else
        locations_read(pass, list_join(load->arena, property_list(load, import)), import);
    pass->depth--;
}

/* Here a comma separates groups, and a semicolon the locations of one. */
static void groups_read(struct pass *pass, struct property *property)
{
    struct text_list groups = property_list(pass->load, property);
    for (size_t i = 0; i < groups.count; i++)
        locations_read(pass, groups.items[i], property);
}

static void pass_run(struct load *load)
{
    struct pass pass = {.load = load, .names = property_list(load, sources_find(load, "spring.config.name"))};
    struct property *location = sources_find(load, "spring.config.location");
    struct property *additional = sources_find(load, "spring.config.additional-location");
    const struct property *import = sources_find(load, "spring.config.import");
    struct location flagged = {0};
    if (pass.names.count == 0)
        list_add(load->arena, &pass.names, "application");
    if (load->config_flag == NULL && location == NULL)
        locations_read(&pass, DEFAULT_LOCATIONS, NULL);
    groups_read(&pass, location);
    if (load->config_flag != NULL && location_set_path(load, &flagged, load->config_flag))
        group_read(&pass, &flagged, 1);
    groups_read(&pass, additional);
    if (import != NULL)
        imports_read(&pass, import->source);
}

/* The files choose the profiles, and the profiles choose files: so read once without profiles, and then afresh. */
void locations_load(struct load *load)
{
    struct source *overrides_end = load->newest;
    pass_run(load);
    if (!load_failed(load))
        profiles_activate(load);
    if (load_failed(load))
        return;
    sources_drop_after(load, overrides_end);
    load->environment->weaker = NULL;
    load->settings->files = (struct text_list){0};
    pass_run(load);
    profiles_verify(load);
}
