#include "sources.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "mask.h"
#include "names.h"

#define SOURCES_MAX 1000
#define NOTES_MAX 1000 /* of one kind */

bool load_failed(const struct config_load *load)
{
    return load->problems.count > 0 || load->arena->failure != ERR_OK;
}

void load_note(struct config_load *load, struct text_list *notes, const struct property *at, const char *format, ...)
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

struct source *source_new(struct config_load *load, enum source_kind kind, const char *label)
{
    if (++load->source_count > SOURCES_MAX) {
        load_problem(load, NULL, "%s: the configuration has too many documents", label);
        return NULL;
    }
    struct source *source = arena_alloc(load->arena, sizeof *source);
    if (source == NULL)
        return NULL;
    *source = (struct source){.kind = kind, .label = label, .pattern = ""};
    *(load->newest != NULL ? &load->newest->next : &load->sources) = source;
    load->newest = source;
    return source;
}

void sources_free(struct config_load *load)
{
    for (struct source *source = load->sources; source != NULL; source = source->next)
        HASH_CLEAR(hh, source->properties);
}

static struct property *find_key(const struct source *source, const char *key)
{
    struct property *property;
    HASH_FIND_STR(source->properties, key, property);
    return property;
}

static struct property *find_or_add(struct config_load *load, struct source *source, const char *name)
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

/* Keeps the parts in the order of their indices. A list over LIST_MAX is refused wherever it is used. */
static void list_put(struct arena *arena, struct property *list, const char *index, const char *value)
{
    size_t count = list->indices.count, at = count;
    while (at > 0 && count <= LIST_MAX && strtoul(list->indices.items[at - 1], NULL, 10) >= strtoul(index, NULL, 10))
        at--;
    if (at == count || strcmp(list->indices.items[at], index) != 0) {
        list_add(arena, &list->indices, index);
        list_add(arena, &list->parts, value);
        if (arena->failure != ERR_OK)
            return;
        memmove(list->indices.items + at + 1, list->indices.items + at, (count - at) * sizeof(char *));
        memmove(list->parts.items + at + 1, list->parts.items + at, (count - at) * sizeof(char *));
    }
    list->indices.items[at] = index;
    list->parts.items[at] = value;
}

/* If the name ends in an index (`a[0]`, `a.0`, or a variable's `A_0` or `A_0_`), adds the value to that list. As in
 * Spring, a plain value under the list's name beats the items. */
static void item_add(struct config_load *load, struct source *source, struct property *item, bool bracketed)
{
    const char *joints = source->kind == SOURCE_ENVIRONMENT ? "._" : ".";
    const char *name = item->name, *end = name + strlen(name);
    end -= end > name && end[-1] == joints[1];
    const char *index = end;
    while (index > name && strchr(DIGITS, index[-1]) != NULL)
        index--;
    if (index - name < 2 || (index == end && !bracketed) || strchr(joints, index[-1]) == NULL)
        return;
    struct property *list = find_or_add(load, source, arena_copy(load->arena, name, (size_t)(index - 1 - name)));
    if (list == NULL || list->parts.count > list->indices.count)
        return;
    if (list->parts.count == 0) {
        list->line = item->line;
        list->implied = !bracketed;
    }
    item->list = list;
    list_put(load->arena, list, arena_copy(load->arena, index, (size_t)(end - index)), item->parts.items[0]);
}

struct property *source_set(struct config_load *load, struct source *source, const char *name, const char *value,
                            unsigned line)
{
    const char *plain = name_unbracket(load->arena, name);
    struct property *property = find_or_add(load, source, plain);
    if (property == NULL)
        return NULL;
    if (strcmp(property->name, plain) != 0 && property->indices.count == 0) {
        load_warning(load, property, "is given again as %s; the kebab-case spelling counts, else the first", plain);
        if (!name_is_kebab(plain))
            return NULL;
    }
    *property = (struct property){.name = plain, .source = source, .line = line, .hh = property->hh};
    list_add(load->arena, &property->parts, value);
    if (load->arena->failure == ERR_OK && *name != '\0')
        item_add(load, source, property, name[strlen(name) - 1] == ']');
    return property;
}

/* Of two variables for one key, Spring prefers upper case, and then the one that drops the key's dashes. */
static size_t variable_rank(const struct property *variable)
{
    bool lower = strpbrk(variable->name, "abcdefghijklmnopqrstuvwxyz") != NULL;
    return strlen(variable->name) * 2 + (variable->indices.count > 0 ? 1000 : 0) + (lower ? 500 : 0);
}

static struct property *find_variable(const struct source *environment, const char *name)
{
    struct property *best = name_is_kebab(name) ? NULL : find_key(environment, name);
    if (best != NULL)
        return best;
    for (struct property *each = environment->properties; each != NULL; each = each->hh.next) {
        const char *rest = variable_after(each->name, name);
        if (rest != NULL && *rest == '\0' && (best == NULL || variable_rank(each) < variable_rank(best)))
            best = each;
    }
    return best;
}

static struct property *find_in(const struct source *source, const char *name, const char *canonical)
{
    return source->kind == SOURCE_ENVIRONMENT ? find_variable(source, name) : find_key(source, canonical);
}

struct property *source_find(struct config_load *load, const struct source *source, const char *name)
{
    return find_in(source, name, name_canonical(load->arena, name));
}

enum property_lookup { LOOKUP_VALUE, LOOKUP_LIST, LOOKUP_PLACEHOLDER };

static struct property *find_strongest(struct config_load *load, const char *name, enum property_lookup lookup)
{
    const char *canonical = name_canonical(load->arena, name);
    struct property *strongest = NULL;
    for (const struct source *source = load->strongest; source != NULL; source = source->weaker) {
        struct property *found = find_in(source, name, canonical);
        bool relaxed = lookup != LOOKUP_PLACEHOLDER || source->kind == SOURCE_ENVIRONMENT ||
                       (name_is_kebab(name) && (load->files_known || source->kind != SOURCE_FILE));
        if (found == NULL || (found->implied && lookup != LOOKUP_LIST) || (!relaxed && strcmp(found->name, name) != 0))
            continue;
        found->used = true;
        found->overridden = strongest != NULL;
        if (strongest == NULL)
            strongest = found;
    }
    return strongest;
}

struct property *sources_find(struct config_load *load, const char *name)
{
    return find_strongest(load, name, LOOKUP_VALUE);
}

struct property *sources_find_list(struct config_load *load, const char *name)
{
    return find_strongest(load, name, LOOKUP_LIST);
}

struct property *sources_find_placeholder(struct config_load *load, const char *name)
{
    return find_strongest(load, name_unbracket(load->arena, name), LOOKUP_PLACEHOLDER);
}

const char *variable_value(const struct config_load *load, const char *name)
{
    const struct property *variable = find_key(load->environment, name);
    return variable != NULL && variable->parts.count > variable->indices.count ? variable->parts.items[0] : NULL;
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
