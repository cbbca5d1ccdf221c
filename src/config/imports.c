/* The documents form a tree, since each may import others. It is walked three times, strongest first: at the start,
 * when the cloud platform is known, and when the profiles are. A file is read once, where a walk first meets it. */
#include "steps.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "locations.h"
#include "muster/base/text.h"
#include "names.h"
#include "placeholders.h"
#include "profiles.h"

#define IMPORT_DEPTH_MAX 8
#define DEFAULT_LOCATIONS "optional:./;config/;config/*/"

/* When a document's imports were read. Those read with the profiles beat the others, and both beat the document. */
enum import_phase { WITH_PROFILES, BEFORE_PROFILES, PHASES };

struct import_group {
    struct location *locations;
    struct import_group *next;
};

struct document {
    struct source *source;   /* NULL for a root, which only imports */
    struct property *import; /* its spring.config.import, once a walk has met it */
    struct resolved import_value;
    struct import_group *groups; /* what it imports, weakest first */
    struct text_list names;      /* of the files to look for in a directory */
    struct document *imports[PHASES], *weaker;
    bool imported[PHASES];
    bool of_profile; /* its file was found by a profile's name */
    unsigned depth;
};

struct importer {
    struct config_load *load;
    struct document *roots; /* strongest first */
    struct document *bootstrap;
    struct text_list real_paths; /* of what has been read */
};

static void group_add(struct config_load *load, struct document *document, struct location *locations)
{
    struct import_group *group = arena_alloc(load->arena, sizeof *group);
    if (group != NULL && document != NULL) {
        group->locations = locations;
        LL_APPEND(document->groups, group);
    }
}

/* Here a placeholder without a value stays as text, as in Spring: an optional file of that name is just absent. */
static struct text_list groups_split(struct config_load *load, const struct property *property, struct resolved value)
{
    struct text_list groups = list_split(load->arena, value.text, ",");
    const char *complaint = groups.count > LIST_MAX ? "names too many files" : value.failure;
    if (complaint != NULL || text_has_maven_token(value.text)) {
        load_problem(load, property, "%s", complaint != NULL ? complaint : UNFILLED);
        return (struct text_list){0};
    }
    if (value.missing != NULL)
        load_warning(load, property, "${%s} has no value, so it stays as text", value.missing);
    return groups;
}

static void groups_add(struct config_load *load, struct document *document, const struct property *property,
                       struct resolved value)
{
    struct text_list groups = groups_split(load, property, value);
    for (size_t i = 0; i < groups.count; i++)
        group_add(load, document, locations_parse(load, groups.items[i], property));
}

static void root_groups_add(struct config_load *load, struct document *root, const char *key)
{
    struct property *property = sources_find_list(load, key);
    if (property != NULL)
        groups_add(load, root, property, property_resolve(load, property));
}

/* Links the documents that are in force after `last`, strongest first, and returns the new last. With `choosers`, also
 * those that may choose profiles without being in force. */
static struct source *documents_link(struct config_load *load, const struct document *list, struct source *last,
                                     bool choosers)
{
    for (const struct document *each = list; each != NULL; each = each->weaker) {
        for (enum import_phase phase = 0; phase < PHASES; phase++)
            last = documents_link(load, each->imports[phase], last, choosers);
        if (each->source != NULL && (!each->source->skipped || (choosers && profiles_may_choose(load, each->source))))
            last = last->weaker = each->source;
    }
    last->weaker = NULL;
    return last;
}

/* False if it is absent, or was read before. */
static bool read_once(struct importer *importer, const struct location *location)
{
    struct config_load *load = importer->load;
    char real[PATH_MAX];
    bool resolved = location->kind != LOCATION_VARIABLE && realpath(location->path, real) != NULL;
    const char *identity = resolved ? real : location->path;
    if (load_failed(load) || list_has(importer->real_paths, identity) || !location_read(load, location))
        return false;
    list_add(load->arena, &importer->real_paths, arena_printf(load->arena, "%s", identity));
    return true;
}

/* The documents of one file, the last first, or NULL. */
static struct document *file_import(struct importer *importer, const struct document *parent,
                                    const struct location *location)
{
    struct config_load *load = importer->load;
    const struct source *before = load->newest;
    struct document *documents = NULL;
    if (!read_once(importer, location))
        return NULL;
    list_add(load->arena, &load->settings->files, load->newest->label);
    if (location->profile != NULL)
        list_add(load->arena, &load->profiles_met, location->profile);
    for (struct source *source = before->next; source != NULL; source = source->next) {
        struct document *document = source->properties != NULL ? arena_alloc(load->arena, sizeof *document) : NULL;
        if (document == NULL)
            continue;
        source->pattern = location->pattern;
        source->skipped = !profiles_admit(load, source);
        *document = (struct document){.source = source,
                                      .names = parent->names,
                                      .weaker = documents,
                                      .of_profile = location->profile != NULL,
                                      .depth = parent->depth + 1};
        documents = document;
    }
    if (documents == NULL)
        load_warning(load, NULL, "%s sets nothing", load->newest->label);
    return documents;
}

/* Spring moves the profile files that a document's imports have brought in one level up, above the document's own.
 * Returns the link after them. */
static struct document **profile_files_raise(struct document *parent, struct document **end)
{
    for (struct document *child = parent->imports[BEFORE_PROFILES]; child != NULL; child = child->weaker) {
        for (struct document **link = &child->imports[WITH_PROFILES], *each; (each = *link) != NULL;) {
            if (!each->of_profile) {
                link = &each->weaker;
                continue;
            }
            *link = each->weaker;
            each->of_profile = false;
            each->weaker = NULL;
            *end = each;
            end = &each->weaker;
        }
    }
    return end;
}

static void document_import(struct importer *importer, struct document *document, enum import_phase phase)
{
    struct config_load *load = importer->load;
    if (document->import != NULL && document->depth > IMPORT_DEPTH_MAX)
        load_problem(load, document->import, "imports nest more than %d deep", IMPORT_DEPTH_MAX);
    else if (document->import != NULL && document->groups == NULL)
        groups_add(load, document, document->import, document->import_value);
    document->imported[phase] = true;

    struct location *found = NULL;
    for (const struct import_group *group = document->groups; group != NULL; group = group->next)
        locations_expand(load, group->locations, document->names, &found);
    struct document **end = &document->imports[phase];
    if (phase == WITH_PROFILES)
        end = profile_files_raise(document, end);
    for (; found != NULL; found = found->next)
        for (*end = file_import(importer, document, found); *end != NULL;)
            end = &(*end)->weaker;
    documents_link(load, importer->roots, load->environment, false);
}

/* Spring fills in an import's placeholders from what it has read when it first meets the document, in force or not. */
static void import_resolve(struct importer *importer, struct document *document)
{
    struct config_load *load = importer->load;
    document->import = source_find(load, document->source, "spring.config.import");
    if (document->import == NULL)
        return;
    bool skipped = document->source->skipped;
    document->source->skipped = false;
    documents_link(load, importer->roots, load->environment, false);
    document->import_value = property_resolve(load, document->import);
    document->source->skipped = skipped;
    documents_link(load, importer->roots, load->environment, false);
}

static void documents_walk(struct importer *importer, struct document *list)
{
    struct config_load *load = importer->load;
    enum import_phase phase = load->profiles_known ? WITH_PROFILES : BEFORE_PROFILES;
    for (struct document *each = list; each != NULL && !load_failed(load); each = each->weaker) {
        documents_walk(importer, each->imports[BEFORE_PROFILES]);
        if (each->source != NULL && each->import == NULL)
            import_resolve(importer, each);
        if ((each->source == NULL || !each->source->skipped) && !each->imported[phase] && !load_failed(load)) {
            document_import(importer, each, phase);
            documents_walk(importer, each->imports[phase]);
        }
    }
}

static void walk_again(struct importer *importer)
{
    struct config_load *load = importer->load;
    for (struct source *source = load->sources; source != NULL; source = source->next)
        source->skipped = source->skipped && !profiles_admit(load, source);
    documents_link(load, importer->roots, load->environment, false);
    documents_walk(importer, importer->roots);
}

/* The new root is the strongest. NULL if memory has run out. */
static struct document *root_add(struct importer *importer, const char *name_key, const char *usual_name)
{
    struct config_load *load = importer->load;
    struct document *root = arena_alloc(load->arena, sizeof *root);
    if (root == NULL)
        return NULL;
    *root =
        (struct document){.names = property_list(load, sources_find_list(load, name_key)), .weaker = importer->roots};
    if (root->names.count == 0)
        list_add(load->arena, &root->names, usual_name);
    return importer->roots = root;
}

/* A bootstrap file is mostly in the jar, so once it is copied out it lies beside the others. */
static void bootstrap_look_beside(struct importer *importer, const struct location *locations)
{
    for (const struct location *each = locations; each != NULL; each = each->next) {
        struct config_load *load = importer->load;
        const char *directory = arena_copy(load->arena, each->path, (size_t)(basename(each->path) - each->path));
        if (each->kind == LOCATION_FILE || each->kind == LOCATION_DIRECTORY)
            group_add(load, importer->bootstrap,
                      locations_parse(load, arena_printf(load->arena, "optional:file:%s", directory), NULL));
    }
}

static void application_root_add(struct importer *importer, struct location *locations)
{
    group_add(importer->load, root_add(importer, "spring.config.name", "application"), locations);
    bootstrap_look_beside(importer, locations);
}

static void application_roots_add(struct importer *importer, struct property *property)
{
    if (property == NULL)
        return;
    struct text_list groups = groups_split(importer->load, property, property_resolve(importer->load, property));
    for (size_t i = 0; i < groups.count; i++)
        application_root_add(importer, locations_parse(importer->load, groups.items[i], property));
}

/* No file is in force yet, so none of these keys counts in a file. */
static void roots_add(struct importer *importer)
{
    struct config_load *load = importer->load;
    struct property *not_found = sources_find(load, "spring.config.on-not-found");
    load->ignores_missing = not_found != NULL && strcasecmp(property_resolve(load, not_found).text, "ignore") == 0;
    if (!sources_switch_off(load, "spring.cloud.bootstrap.enabled")) {
        importer->bootstrap = root_add(importer, "spring.cloud.bootstrap.name", "bootstrap");
        group_add(load, importer->bootstrap, locations_parse(load, DEFAULT_LOCATIONS, NULL));
    }
    struct property *location = sources_find_list(load, "spring.config.location");
    if (load->config_flag == NULL && location == NULL)
        group_add(load, root_add(importer, "spring.config.name", "application"),
                  locations_parse(load, DEFAULT_LOCATIONS, NULL));
    application_roots_add(importer, location);
    if (load->config_flag != NULL)
        application_root_add(importer, location_from_path(load, load->config_flag));
    application_roots_add(importer, sources_find_list(load, "spring.config.additional-location"));
    root_groups_add(load, root_add(importer, "spring.config.name", "application"), "spring.config.import");
    if (importer->bootstrap != NULL) {
        root_groups_add(load, importer->bootstrap, "spring.cloud.bootstrap.location");
        root_groups_add(load, importer->bootstrap, "spring.cloud.bootstrap.additional-location");
    }
}

/* Whether the Java server read it depends on its libraries, which Muster cannot see. */
static void bootstrap_announce(struct config_load *load, const struct document *root)
{
    for (enum import_phase phase = 0; root != NULL && phase < PHASES; phase++)
        for (const struct document *each = root->imports[phase]; each != NULL; each = each->weaker)
            load_warning(load, NULL,
                         "%s is read as the weakest source, as by a server with Spring Cloud's bootstrap; "
                         "--spring.cloud.bootstrap.enabled=false prevents that, and =true confirms it",
                         each->source->label);
}

static struct property *bootstrap_find(struct config_load *load, const struct document *root, const char *key)
{
    struct property *found = NULL;
    for (const struct document *each = root->imports[BEFORE_PROFILES]; each != NULL && found == NULL;
         each = each->weaker)
        found = each->source->skipped ? NULL : source_find(load, each->source, key);
    return found;
}

/* Spring reads bootstrap files before it looks for the others, so there they choose those files and the profiles. */
static void bootstrap_choices_refuse(struct config_load *load, const struct document *root)
{
    static const char *const keys[] = {"spring.config.name", "spring.config.location",
                                       "spring.config.additional-location", "spring.profiles.active"};
    for (size_t i = 0; root != NULL && i < COUNT_OF(keys); i++) {
        struct property *choice = bootstrap_find(load, root, keys[i]);
        struct property *strongest = choice != NULL ? sources_find_list(load, keys[i]) : NULL;
        if (strongest == NULL || strongest->source->kind != SOURCE_FILE)
            continue;
        bool followed = text_starts_with(keys[i], "spring.profiles.") &&
                        strcmp(property_resolve(load, choice).text, property_resolve(load, strongest).text) == 0;
        if (!followed)
            load_problem(load, choice,
                         "with Spring Cloud's bootstrap this chooses the other files, which could set a login or TLS; "
                         "give it on the command line, or set --spring.cloud.bootstrap.enabled=false");
    }
}

static bool may_protect(const char *name)
{
    static const char *const prefixes[] = {"spring.security.",       "security.",        "server.ssl.",
                                           "management.server.ssl.", "spring.profiles.", "spring.config.import",
                                           "spring.cloud.config."};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (name_after(name, prefixes[i]) != NULL)
            return true;
    return false;
}

/* The first key of the document that could change who gets in, were the document in force; or NULL. */
static const struct property *protection_find(struct config_load *load, const struct source *document)
{
    for (const struct property *each = document->properties; each != NULL; each = each->hh.next) {
        if (!may_protect(each->name))
            continue;
        const struct property *ours = sources_find_list(load, each->name);
        if (ours == NULL || (ours->source->kind == SOURCE_FILE &&
                             strcmp(list_join(load->arena, ours->parts), list_join(load->arena, each->parts)) != 0))
            return each;
    }
    return NULL;
}

static void left_out_file_review(struct config_load *load, const struct location *location)
{
    static const char advice[] = "without --config, Muster reads the working directory as Spring does, and "
                                 "--spring.config.location reads just what it names";
    const struct source *before = load->newest;
    const struct property *protection = NULL;
    if (!location_read(load, location))
        return;
    for (struct source *document = before->next; document != NULL && protection == NULL; document = document->next)
        protection = profiles_admit(load, document) ? protection_find(load, document) : NULL;
    if (protection != NULL)
        load_problem(load, protection, "could set a login, TLS or a profile, but --config leaves this file out; %s",
                     advice);
    else
        load_warning(load, NULL, "%s: not read, since --config leaves it out; %s", location->path, advice);
    for (struct source *document = before->next; document != NULL; document = document->next)
        HASH_CLEAR(hh, document->properties); /* so that its keys get no verdicts */
}

/* The Java server had no --config. It took files of every format, and those in config/ too. */
static void left_out_files_review(struct importer *importer)
{
    struct config_load *load = importer->load;
    const struct location *flagged = load->config_flag != NULL ? location_from_path(load, load->config_flag) : NULL;
    if (flagged == NULL || flagged->hinted)
        return;
    const char *base = basename(flagged->path),
               *directory = arena_copy(load->arena, flagged->path, (size_t)(base - flagged->path));
    const char *name =
        flagged->kind == LOCATION_FILE ? arena_copy(load->arena, base, (size_t)(flagged->format - base)) : NULL;
    struct text_list names = name != NULL ? (struct text_list){1, &name} : importer->roots->names;
    const char *places = arena_printf(load->arena, DEFAULT_LOCATIONS ";file:%s;file:%sconfig/;file:%sconfig/*/",
                                      directory, directory, directory);
    struct location *found = NULL;
    locations_expand(load, locations_parse(load, places, NULL), names, &found);
    for (char real[PATH_MAX]; found != NULL; found = found->next) {
        if (realpath(found->path, real) == NULL || list_has(importer->real_paths, real))
            continue;
        list_add(load->arena, &importer->real_paths, arena_printf(load->arena, "%s", real));
        left_out_file_review(load, found);
    }
}

void imports_load(struct config_load *load)
{
    struct importer importer = {.load = load};
    bool bootstrap_confirmed = sources_find(load, "spring.cloud.bootstrap.enabled") != NULL;
    roots_add(&importer);
    documents_walk(&importer, importer.roots);
    profiles_choose_platform(load);
    walk_again(&importer);
    documents_link(load, importer.roots, load->environment, true);
    if (!load_failed(load))
        profiles_activate(load);
    if (!load_failed(load))
        walk_again(&importer);
    if (!load_failed(load)) {
        profiles_verify(load);
        bootstrap_choices_refuse(load, importer.bootstrap);
        left_out_files_review(&importer);
    }
    load->files_known = true;
    if (!bootstrap_confirmed)
        bootstrap_announce(load, importer.bootstrap);
}
