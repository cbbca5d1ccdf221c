#include "verdicts.h"

#include <ctype.h>
#include <sys/param.h>

#include "foreign.h"
#include "muster/base/text.h"
#include "names.h"
#include "placeholders.h"
#include "values.h"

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
static size_t row_distance(const struct row *row, const char *name, bool misplaced)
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
    for (const struct row *row = rows; row < rows + ROW_COUNT; row++) {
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
    return property->source->kind == SOURCE_ENVIRONMENT || property->source->kind == SOURCE_JAVA_OPTIONS;
}

/* Of musterctl's variables, these two look like a misspelt muster.users. */
static bool is_for_musterctl(const struct property *property)
{
    return strcmp(property->name, "MUSTER_SERVER") == 0 || strcmp(property->name, "MUSTER_USER") == 0;
}

static bool is_in_force(struct load *load, const struct property *property)
{
    return property->source->kind == SOURCE_ENVIRONMENT ? !property->overridden
                                                        : sources_find(load, property->name) == property;
}

static bool is_group(const char *name)
{
    for (const struct row *row = rows; row < rows + ROW_COUNT; row++) {
        const char *rest = name_after(row->name, name);
        if (rest != NULL && *rest == '.')
            return true;
    }
    return false;
}

static void unknown_judge(struct load *load, const struct property *property)
{
    bool searched = load->settings->warnings.count < UNKNOWN_MAX;
    const char *nearest = searched ? name_nearest(property->name, !is_ambient(property)) : NULL;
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

static void protection_judge(struct load *load, struct property *property, const struct foreign_keys *keys)
{
    const char *text = property_resolve(load, property).text;
    if (*text == '\0' || value_is_false(load->arena, text) || !is_in_force(load, property) ||
        (keys->off_switch != NULL && sources_switch_off(load, keys->off_switch)))
        verdict(load, property, "not needed: it is switched off");
    else
        load_problem(load, property, "%s", keys->reason);
}

static void key_judge(struct load *load, struct property *property)
{
    bool variable = property->source->kind == SOURCE_ENVIRONMENT;
    const struct foreign_keys *keys = property->row == NULL ? foreign_find(property->name, variable) : NULL;
    if (text_starts_with(list_join(load->arena, property->parts), "{cipher}") && is_in_force(load, property))
        load_problem(load, property, CANNOT_DECRYPT);
    else if (keys != NULL && keys->kind == FOREIGN_PROTECTION)
        protection_judge(load, property, keys);
    else if (property->row != NULL && property->row->ignored)
        verdict(load, property, "not needed: %s", property->row->help);
    else if (property->overridden)
        verdict(load, property, "overridden by a stronger source");
    else if (property->used || (keys != NULL && keys->kind == FOREIGN_LOADER))
        verdict(load, property, "used");
    else if (keys != NULL)
        verdict(load, property, "not needed: %s", keys->reason);
    else
        unknown_judge(load, property);
}

/* The list may shut out older versions than ours, but not TLS 1.2. */
static void protocols_judge(struct load *load)
{
    struct property *property = load->settings->serves_tls ? sources_find(load, "server.ssl.enabled-protocols") : NULL;
    struct text_list protocols = property_list(load, property);
    if (protocols.count > 0 && !list_has(protocols, "TLSv1.2"))
        load_problem(load, property, "Muster speaks TLS 1.2 and later, and cannot be kept from 1.2");
}

void verdicts_give(struct load *load)
{
    protocols_judge(load);
    for (const struct source *source = load->sources; source != NULL; source = source->next) {
        if (source->skipped && source->properties != NULL)
            verdict(load, AT_LINE(source, source->properties->line), "skipped: this document is for another profile");
        for (struct property *each = source->skipped ? NULL : source->properties; each != NULL; each = each->hh.next)
            key_judge(load, each);
    }
}
