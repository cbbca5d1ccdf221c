#include "sources.h"

#include <stdarg.h>
#include <stdio.h>

#include "mask.h"
#include "names.h"

#define SOURCES_MAX 1000
#define NOTES_MAX 1000 /* of one kind */

bool load_failed(const struct load *load)
{
    return load->problems.count > 0 || load->arena->failure != ERR_OK;
}

void load_note(struct load *load, struct text_list *notes, const struct property *at, const char *format, ...)
{
    if (notes->count == NOTES_MAX)
        list_add(load->arena, notes, "more such lines are left out");
    if (notes->count >= NOTES_MAX)
        return;
    struct errmsg message;
    va_list args;
    va_start(args, format);
    vsnprintf(message.text, sizeof message.text, format, args);
    va_end(args);

    const char *line = message.text;
    if (at != NULL)
        line = arena_printf(load->arena, "%s: %s", property_place(load->arena, at), line);
    line = mask_controls(load->arena, line);
    if (!list_has(*notes, line))
        list_add(load->arena, notes, line);
}

struct source *source_new(struct load *load, enum source_kind kind, const char *label)
{
    if (++load->source_count > SOURCES_MAX) {
        load_problem(load, NULL, "%s: the configuration has too many documents", label);
        return NULL;
    }
    struct source *source = arena_alloc(load->arena, sizeof *source);
    if (source == NULL)
        return NULL;
    *source = (struct source){.kind = kind, .label = label};
    *(load->newest != NULL ? &load->newest->next : &load->sources) = source;
    load->newest = source;
    return source;
}

void sources_drop_after(struct load *load, struct source *last)
{
    struct source **link = last != NULL ? &last->next : &load->sources;
    for (struct source *source = *link; source != NULL; source = source->next, load->source_count--)
        HASH_CLEAR(hh, source->properties);
    *link = NULL;
    load->newest = last;
}

/* The length of `name` without a final [index]. */
static size_t length_without_index(const char *name)
{
    const char *open = strrchr(name, '[');
    bool indexed = open != NULL && strcmp(open + 1 + strspn(open + 1, "0123456789"), "]") == 0;
    return indexed ? (size_t)(open - name) : strlen(name);
}

static struct property *find_key(const struct source *source, const char *key)
{
    struct property *property;
    HASH_FIND_STR(source->properties, key, property);
    return property;
}

static struct property *find_or_add(struct load *load, struct source *source, const char *name)
{
    const char *key = source->kind == SOURCE_ENVIRONMENT ? name : name_canonical(load->arena, name);
    struct property *property = find_key(source, key);
    if (property != NULL || (property = arena_alloc(load->arena, sizeof *property)) == NULL)
        return property;
    *property = (struct property){.name = name, .source = source};
    HASH_ADD_KEYPTR(hh, source->properties, key, strlen(key), property);
    if (HASH_ADDED(hh, property))
        return property;
    load->arena->failure = ERR_NOMEM;
    return NULL;
}

struct property *source_set(struct load *load, struct source *source, const char *name, const char *value,
                            unsigned line)
{
    size_t len = length_without_index(name);
    bool is_item = name[len] != '\0';
    name = name_unbracket(load->arena, arena_copy(load->arena, name, len));
    struct property *property = find_or_add(load, source, name);
    if (property == NULL)
        return NULL;
    if (strcmp(property->name, name) != 0) {
        load_warning(load, property, "is given again as %s; the kebab-case spelling counts, else the first", name);
        if (!name_is_kebab(name))
            return NULL;
    }
    if (!is_item || !property->is_list)
        *property =
            (struct property){.name = name, .source = source, .line = line, .is_list = is_item, .hh = property->hh};
    list_add(load->arena, &property->parts, value);
    return property;
}

static struct property *find_variable(const struct source *environment, const char *name)
{
    struct property *found = find_key(environment, name);
    for (struct property *each = environment->properties; each != NULL && found == NULL; each = each->hh.next) {
        const char *rest = variable_after(each->name, name);
        if (rest != NULL && *rest == '\0')
            found = each;
    }
    return found;
}

static struct property *find_in(const struct source *source, const char *name, const char *canonical)
{
    return source->kind == SOURCE_ENVIRONMENT ? find_variable(source, name) : find_key(source, canonical);
}

struct property *source_find(struct load *load, const struct source *source, const char *name)
{
    return find_in(source, name, name_canonical(load->arena, name));
}

static struct property *find_strongest(struct load *load, const char *name, bool exactly)
{
    const char *canonical = name_canonical(load->arena, name);
    struct property *strongest = NULL;
    for (const struct source *source = load->strongest; source != NULL; source = source->weaker) {
        struct property *found = find_in(source, name, canonical);
        if (found == NULL || (exactly && source->kind != SOURCE_ENVIRONMENT && strcmp(found->name, name) != 0))
            continue;
        found->used = true;
        found->overridden = strongest != NULL;
        if (strongest == NULL)
            strongest = found;
    }
    return strongest;
}

struct property *sources_find(struct load *load, const char *name)
{
    return find_strongest(load, name, false);
}

struct property *sources_find_placeholder(struct load *load, const char *name)
{
    name = name_unbracket(load->arena, name);
    return find_strongest(load, name, !name_is_kebab(name));
}

const char *property_origin(struct arena *arena, const struct property *property)
{
    const char *label = property->source->label;
    return property->line > 0 ? arena_printf(arena, "%s:%u", label, property->line) : label;
}

const char *property_place(struct arena *arena, const struct property *property)
{
    const char *origin = property_origin(arena, property);
    return property->name != NULL ? arena_printf(arena, "%s: %.200s", origin, mask_urls(arena, property->name))
                                  : origin;
}
