/* Says what becomes of each key that was given: used, not needed, unknown or refused. */
#include "foreign.h"
#include "muster/base/text.h"
#include "names.h"
#include "placeholders.h"
#include "source.h"
#include "values.h"

#define UNKNOWN_MAX 200 /* keys for which the nearest name is searched */

#define verdict(load, ...) load_note((load), &(load)->verdicts, __VA_ARGS__)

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

void keys_judge(struct load *load)
{
    protocols_judge(load);
    for (const struct source *source = load->sources; source != NULL; source = source->next) {
        if (source->skipped && source->properties != NULL)
            verdict(load, AT_LINE(source, source->properties->line), "skipped: this document is for another profile");
        for (struct property *each = source->skipped ? NULL : source->properties; each != NULL; each = each->hh.next)
            key_judge(load, each);
    }
}
