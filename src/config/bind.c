#include "bind.h"

#include <ctype.h>
#include <stdlib.h>

#include "mask.h"
#include "muster/base/text.h"
#include "names.h"
#include "placeholders.h"
#include "values.h"

/* There is no class path, so `classpath:` means beside the file that says so. */
static const char *file_locate(struct load *load, const struct property *property, const char *text)
{
    if (text_starts_with(text, "file:"))
        return text + strlen(text_starts_with(text, "file://") ? "file://" : "file:");
    if (!text_starts_with(text, "classpath:"))
        return text;
    const char *file = property->source->kind == SOURCE_FILE ? property->source->label : "";
    text += strlen("classpath:");
    return arena_printf(load->arena, "%.*s%s", (int)(basename(file) - file), file, text + strspn(text, "/"));
}

/* False if the text must not be used. */
static bool text_is_usable(struct load *load, const struct row *row, const struct property *property,
                           const struct resolved *value)
{
    bool free_text = (row->type == TYPE_TEXT || row->type == TYPE_FILE) && !row->login, usable = false;
    const char *missing = value->missing;
    if (missing != NULL && (row->secret ? *value->text != '$' : strstr(value->shown, missing) == NULL))
        missing = "..."; /* it may be part of a password that only looks like a placeholder */
    if (value->missing != NULL && !free_text)
        load_problem(load, property, "${%s} has no value", missing);
    else if (text_starts_with(value->text, "{cipher}") || text_starts_with(value->text, "ENC("))
        load_problem(load, property, CANNOT_DECRYPT);
    else if (row->type == TYPE_FILE && strstr(value->text, "-----BEGIN") != NULL)
        load_problem(load, property, "must name a file, not hold its content");
    else
        usable = true;
    if (usable && value->missing != NULL)
        load_warning(load, property, "${%s} has no value, so it stays as text", missing);
    return usable;
}

static const char *standard_text(struct arena *arena, const struct row *row, const struct value *value)
{
    if (row->type == TYPE_LIST || row->type == TYPE_URLS)
        return list_join(arena, value->as.list);
    return value->standard != NULL ? value->standard : value->as.text != NULL ? value->as.text : "";
}

static struct binding *binding_add(struct load *load, const struct row *row, struct binding binding)
{
    struct binding *added = arena_alloc(load->arena, sizeof *added);
    if (added != NULL) {
        *added = binding;
        LL_APPEND(load->settings->store->bindings[row - rows], added);
    }
    return added;
}

/* False if there is a problem, or the value is empty where that means unset. */
static bool property_bind(struct load *load, const struct row *row, struct property *property, struct binding *binding,
                          struct value *value)
{
    property->row = row;
    struct resolved given = property_resolve(load, property);
    if (given.failed || !text_is_usable(load, row, property, &given))
        return false;
    bool optional = row->fallback == NULL || row->type == TYPE_CHOICE;
    if (*given.text == '\0' && optional && !row->is_map && !row->login)
        return false;
    if (row->secret && property->respelt)
        load_warning(load, property, "YAML reads this as a number or keyword and changes it; quotes keep it as typed");
    bool secret = row->secret || (row->type == TYPE_TEXT && mask_covers_name(load->arena, binding->name));
    const char *shown = secret ? MASK : given.shown;
    const char *text = row->type == TYPE_FILE ? file_locate(load, property, given.text) : given.text;
    const char *complaint = value_parse(load->arena, row, text, value);
    if (complaint != NULL) {
        load_problem(load, property, "\"%.200s\" %s", shown, complaint);
        return false;
    }
    binding->property = property;
    binding->exact = standard_text(load->arena, row, value);
    bool as_given = row->type == TYPE_URL || row->type == TYPE_URLS || strcmp(shown, given.text) != 0;
    binding->shown = as_given ? shown : binding->exact;
    return true;
}

static void single_bind(struct load *load, const struct row *row)
{
    struct property *property = sources_find(load, row->name);
    struct property *older = row->alias != NULL ? sources_find(load, row->alias) : NULL;
    if (property == NULL)
        property = older;
    else if (older != NULL)
        older->overridden = true;

    struct binding binding = {.name = row->name};
    struct value value;
    if (property == NULL || !property_bind(load, row, property, &binding, &value)) {
        if (row->fallback == NULL || value_parse(load->arena, row, row->fallback, &value) != NULL)
            return;
        binding.exact = binding.shown = standard_text(load->arena, row, &value);
    }
    memcpy((char *)load->settings + row->offset, &value.as, row->size);
    binding_add(load, row, binding);
}

/* A map's name, split round its <part>, and the pairs found so far. */
struct map_search {
    const char *prefix, *suffix;
    size_t count;
    struct map_candidate {
        const char *key;
        struct property *value;
        const struct property *spelling;
    } found[LIST_MAX];
};

/* A variable's case and dashes are lost. Its '_' is a dot, as in Spring, except within a user's name. */
static const char *variable_key(struct arena *arena, const char *rest, size_t len, char joint)
{
    struct buf key = {0};
    for (size_t i = 0; i < len; i++)
        buf_add_char(&key, (char)(rest[i] == '_' ? joint : tolower((unsigned char)rest[i])));
    return arena_take(arena, &key);
}

/* The key that `property` has in the map, or NULL. */
static const char *map_key_of(struct arena *arena, const struct map_search *search, const struct property *property)
{
    bool variable = property->source->kind == SOURCE_ENVIRONMENT;
    const char *(*after)(const char *, const char *) = variable ? variable_after : name_after;
    const char *rest = after(property->name, search->prefix);
    if (rest == NULL || *rest == '\0')
        return NULL;
    size_t len = *search->suffix == '\0' ? strlen(rest) : 1;
    for (const char *tail; (tail = after(rest + len, search->suffix)) == NULL || *tail != '\0'; len++)
        if (rest[len] == '\0')
            return NULL;
    if (variable && strchr(property->name, '.') == NULL)
        return variable_key(arena, rest, len, *search->suffix != '\0' ? '-' : '.');
    return arena_copy(arena, rest, len);
}

/* Sources come strongest first. The first gives the value; the last that can spell gives the key. */
static void map_consider(struct load *load, struct map_search *search, struct property *property)
{
    const char *key = map_key_of(load->arena, search, property);
    if (key == NULL)
        return;
    property->used = true;
    struct map_candidate *same = search->found, *end = search->found + search->count;
    while (same < end && !name_equals(same->key, key))
        same++;
    property->overridden = same < end;
    if (!text_is_utf8(key, strlen(key)))
        load_problem(load, property, "its name is not valid UTF-8");
    else if (same < end && property->source->kind != SOURCE_ENVIRONMENT)
        *same = (struct map_candidate){key, same->value, property};
    else if (same == end && search->count == LIST_MAX)
        load_problem(load, NULL, "%s* has over %d entries", search->prefix, LIST_MAX);
    else if (same == end)
        search->found[search->count++] = (struct map_candidate){key, property, property};
}

static void pair_bind(struct load *load, const struct row *row, const struct map_search *search,
                      const struct map_candidate *candidate)
{
    struct setting_map *map = (void *)((char *)load->settings + row->offset);
    const char *key = name_equals(candidate->key, DEFAULT_ZONE) ? DEFAULT_ZONE : candidate->key;
    struct binding binding = {.name = arena_printf(load->arena, "%s%s%s", search->prefix, key, search->suffix),
                              .spelling = candidate->spelling};
    struct value value;
    if (!property_bind(load, row, candidate->value, &binding, &value) || binding_add(load, row, binding) == NULL)
        return;
    struct setting_pair *pair = &map->pairs[map->count++];
    *pair = (struct setting_pair){.key = key, .text = binding.exact};
    if (row->type == TYPE_LIST || row->type == TYPE_URLS)
        pair->list = value.as.list;
}

static void map_bind(struct load *load, const struct row *row)
{
    struct map_search search = {.prefix = arena_copy(load->arena, row->name, strcspn(row->name, "<")),
                                .suffix = row->name + strcspn(row->name, ">") + 1};
    for (const struct source *source = load->strongest; source != NULL; source = source->weaker)
        for (struct property *property = source->properties; property != NULL; property = property->hh.next)
            map_consider(load, &search, property);

    struct setting_map *map = (void *)((char *)load->settings + row->offset);
    map->pairs = arena_alloc(load->arena, search.count * sizeof *map->pairs);
    for (size_t i = 0; map->pairs != NULL && i < search.count; i++)
        pair_bind(load, row, &search, &search.found[i]);
}

void rows_bind(struct load *load)
{
    for (const struct row *row = rows; row < rows + ROW_COUNT && load->arena->failure == ERR_OK; row++)
        (row->is_map ? map_bind : single_bind)(load, row);
}

void bound_settings_free(struct settings *settings)
{
    if (settings == NULL)
        return;
    if (settings->store != NULL)
        arena_free(&settings->store->arena);
    free(settings->store);
    free(settings);
}

const struct property *row_property(const struct settings *settings, enum row_id id)
{
    const struct binding *binding = settings->store->bindings[id];
    return binding != NULL ? binding->property : NULL;
}

const struct binding *pair_binding(const struct settings *settings, enum row_id id, const struct setting_pair *pair)
{
    const struct setting_map *map = (const void *)((const char *)settings + rows[id].offset);
    const struct binding *binding = settings->store->bindings[id];
    for (const struct setting_pair *before = map->pairs; before < pair; before++)
        binding = binding->next;
    return binding;
}

const struct setting_pair *map_find(const struct setting_map *map, const char *key)
{
    for (size_t i = 0; i < map->count; i++)
        if (name_equals(map->pairs[i].key, key))
            return &map->pairs[i];
    return NULL;
}
