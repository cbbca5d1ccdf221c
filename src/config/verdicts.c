/* Says what becomes of each key that was given. */
#include "steps.h"

#include <ctype.h>
#include <sys/param.h>

#include "bind.h"
#include "foreign.h"
#include "muster/base/text.h"
#include "names.h"
#include "placeholders.h"

#define UNKNOWN_MAX 200 /* keys for which the nearest name is searched */
#define LETTERS_MAX 96  /* of a name that is compared; above that of any setting */

#define verdict(load, ...) load_note((load), &(load)->verdicts, __VA_ARGS__)

/* Up to any <part>, so that a map is compared by its prefix. */
static size_t letters_of(const char *name, char letters[static LETTERS_MAX])
{
    size_t count = 0;
    for (; *name != '\0' && *name != '<' && count < LETTERS_MAX; name++)
        if (isalnum((unsigned char)*name))
            letters[count++] = (char)tolower((unsigned char)*name);
    return count;
}

/* Levenshtein's distance; with `open_end`, to the best prefix of `typed`. */
static size_t edit_distance(const char *typed, const char *known, bool open_end)
{
    char a[LETTERS_MAX], b[LETTERS_MAX];
    size_t a_len = letters_of(typed, a), b_len = letters_of(known, b), costs[LETTERS_MAX + 1], best = b_len;
    for (size_t j = 0; j <= b_len; j++)
        costs[j] = j;
    for (size_t i = 0; i < a_len; i++) {
        size_t diagonal = costs[0]++;
        for (size_t j = 0; j < b_len; j++) {
            size_t replaced = diagonal + (a[i] != b[j]);
            diagonal = costs[j + 1];
            costs[j + 1] = MIN(replaced, MIN(costs[j], diagonal) + 1);
        }
        best = MIN(best, costs[b_len]);
    }
    return open_end ? best : costs[b_len];
}

static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot != NULL ? dot + 1 : name;
}

/* Lower is nearer; SIZE_MAX is not near at all. */
static size_t row_distance(const struct setting_row *row, const char *name, bool misplaced)
{
    size_t distance = edit_distance(name, row->name, row->is_map);
    bool keyed_last = *last_part(row->name) == '<';
    if (distance <= MIN(3, strcspn(row->name, "<") / 5) && (distance > 0 || strcspn(row->name, "<") > 8))
        return row->is_map && !keyed_last ? distance + edit_distance(last_part(name), last_part(row->name), false)
                                          : distance;
    if (misplaced && name_equals(last_part(name), keyed_last ? "defaultZone" : last_part(row->name)))
        return !keyed_last || row == &rows[ROW_service_urls] ? LETTERS_MAX + distance : SIZE_MAX;
    return SIZE_MAX;
}

/* The setting that `name` is a typo of, or NULL. With `misplaced`, also one with the same last part. */
static const char *name_nearest(const char *name, bool misplaced)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (const struct setting_row *row = rows; row < rows + ROW_COUNT; row++) {
        size_t distance = row_distance(row, name, misplaced);
        if (distance < least) {
            least = distance;
            nearest = row->name;
        }
    }
    return nearest;
}

/* Most of these are meant for other programs. */
static bool is_ambient(const struct property *property)
{
    return property->source->kind == SOURCE_ENVIRONMENT || property->source->kind == SOURCE_AMBIENT;
}

/* Of musterctl's variables, these two look like a misspelt muster.users. */
static bool is_for_musterctl(const struct property *property)
{
    return strcmp(property->name, "MUSTER_SERVER") == 0 || strcmp(property->name, "MUSTER_USER") == 0;
}

static bool is_in_force(struct config_load *load, const struct property *property)
{
    return property->source->kind == SOURCE_ENVIRONMENT ? !property->overridden
                                                        : sources_find_list(load, property->name) == property;
}

static bool is_group(const char *name)
{
    for (const struct setting_row *row = rows; row < rows + ROW_COUNT; row++) {
        const char *rest = name_after(row->name, name);
        if (rest != NULL && *rest == '.')
            return true;
    }
    return false;
}

static void unknown_judge(struct config_load *load, const struct property *property)
{
    bool searched = load->settings->warnings.count < UNKNOWN_MAX;
    bool may_be_misplaced = !is_ambient(property) && !name_equals(last_part(property->name), "enabled");
    const char *nearest = searched ? name_nearest(property->name, may_be_misplaced) : NULL;
    if (is_ambient(property) && (nearest == NULL || is_for_musterctl(property)))
        return;
    const char *value = is_group(property->name) ? list_join(load->arena, property->parts) : NULL;
    if (strstr(property->name, NO_BREAK_SPACE) != NULL || (value != NULL && strstr(value, NO_BREAK_SPACE) != NULL))
        load_problem(load, property, "a no-break space (U+00A0) hides a setting here; type an ordinary space");
    else if (value != NULL && *value == '\0')
        verdict(load, property, "not needed: it is an empty group");
    else if (value != NULL)
        load_warning(load, property,
                     "unknown key, ignored; it is a group of settings (is a space missing after a colon?)");
    else if (nearest != NULL)
        load_warning(load, property, "unknown key, ignored; the nearest is %s", nearest);
    else
        load_warning(load, property, "unknown key, ignored");
}

static bool stops_the_start(const struct foreign_keys *keys)
{
    return keys->kind == FOREIGN_REFUSED || keys->kind == FOREIGN_REMOTE;
}

/* Whether the key asks for nothing, or for what Muster does anyway. */
static bool is_void(struct config_load *load, struct property *property, const struct foreign_keys *keys)
{
    const char *text = property_resolve(load, property).text;
    if (!is_in_force(load, property) || (keys->off_switch != NULL && sources_switch_off(load, keys->off_switch)) ||
        !key_is_in_use(load->settings, property->name, property->source->kind == SOURCE_ENVIRONMENT))
        return true;
    struct text_list items = list_split(load->arena, text, ",");
    const char *fine = stops_the_start(keys) ? "false no off 0" : keys->as_muster != NULL ? keys->as_muster : "";
    for (size_t i = 0; i < items.count; i++)
        if (strcasestr(arena_printf(load->arena, " %s ", fine), arena_printf(load->arena, " %s ", items.items[i])) ==
            NULL)
            return false;
    return true;
}

/* False if there is nothing to warn of or to refuse. */
static bool difference_report(struct config_load *load, struct property *property, const struct foreign_keys *keys)
{
    if (keys == NULL || keys->kind == FOREIGN_LOADER || keys->kind == FOREIGN_HARMLESS)
        return false;
    /* A variable of the operator's own, as in `management.server.port: ${MANAGEMENT_PORT}`. */
    if (keys->kind == FOREIGN_WARNED && property->in_placeholder && property->source->kind == SOURCE_ENVIRONMENT)
        return false;
    if (keys->kind == FOREIGN_STARTER && property->source->kind != SOURCE_FILE)
        return false;
    if (is_void(load, property, keys))
        verdict(load, property, "not needed: %s",
                stops_the_start(keys) ? "it is switched off" : "Muster acts the same without it");
    else if (keys->kind == FOREIGN_REFUSED)
        load_problem(load, property, "%s", keys->reason);
    else if (keys->kind == FOREIGN_REMOTE)
        load_note(load, &load->remotes, property, "Muster cannot read settings from %s", keys->reason);
    else
        load_warning(load, property, "not applied: %s", keys->reason);
    return true;
}

static const struct foreign_keys *foreign_keys_of(const struct property *property)
{
    return property->row == NULL ? foreign_find(property->name, property->source->kind == SOURCE_ENVIRONMENT) : NULL;
}

/* Either a list gets a verdict, or each of its items does. */
static bool stands_for_its_items(const struct property *list)
{
    return list != NULL && list->indices.count > 0 && (!list->implied || list->used || foreign_keys_of(list) != NULL);
}

static void key_judge(struct config_load *load, struct property *property)
{
    const struct foreign_keys *keys = foreign_keys_of(property);
    bool used = property->used; /* the lookups below would mark it */
    if (stands_for_its_items(property->list) || (property->implied && !stands_for_its_items(property)) ||
        difference_report(load, property, keys))
        return;
    if (property->row != NULL && property->row->ignored)
        verdict(load, property, "not needed: %s", property->row->help);
    else if (property->overridden)
        verdict(load, property, "overridden by a stronger source");
    else if (used || (keys != NULL && keys->kind != FOREIGN_HARMLESS))
        verdict(load, property, "used");
    else if (keys != NULL)
        verdict(load, property, "not needed: %s", keys->reason);
    else
        unknown_judge(load, property);
    if (!used && !is_ambient(property) && text_is_encrypted(list_join(load->arena, property->parts)))
        load_warning(load, property, "is encrypted, and Muster cannot decrypt it; the value is not used");
    if (used && property->source->for_scripts)
        load_warning(load, property, "is applied, as by a start script that hands %s to Java", property->source->label);
}

/* Only the operator can tell what such a source holds. */
static void remotes_judge(struct config_load *load)
{
    const char *key = rows[ROW_skip_remote_config].name;
    for (size_t i = 0; i < load->remotes.count; i++) {
        if (load->settings->skip_remote_config)
            load_warning(load, NULL, "%s; %s lets that pass", load->remotes.items[i], key);
        else
            load_problem(load, NULL,
                         "%s, which could set a login, TLS or a profile; put what it holds for this server in a file "
                         "or the environment, and then set %s=true",
                         load->remotes.items[i], key);
    }
}

void verdicts_give(struct config_load *load)
{
    for (const struct source *source = load->sources; source != NULL; source = source->next) {
        if (source->skipped && source->properties != NULL)
            verdict(load, AT_LINE(source, source->properties->line),
                    "skipped: this document is for another profile or platform");
        for (struct property *each = source->skipped ? NULL : source->properties; each != NULL; each = each->hh.next)
            key_judge(load, each);
    }
    remotes_judge(load);
}
