#include "values.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "muster/base/duration.h"
#include "muster/base/text.h"

struct unit {
    const char *suffix;
    double size;
};

/* Largest first, and ending with NULL. */
static const struct unit time_units[] = {{"d", 864e5}, {"h", 36e5}, {"m", 6e4}, {"s", 1e3}, {"ms", 1}, {NULL, 0}};
static const struct unit byte_units[] = {{"TB", 0x1p40},  {"GB", 0x1p30},  {"MB", 0x1p20},  {"KB", 0x1p10},  {"B", 1},
                                         {"TiB", 0x1p40}, {"GiB", 0x1p30}, {"MiB", 0x1p20}, {"KiB", 0x1p10}, {NULL, 0}};

/* The word of "a|b|c" that `text` is, in any case; or NULL. */
static const char *word_among(struct arena *arena, const char *words, const char *text)
{
    struct text_list list = list_split(arena, words, "|");
    for (size_t i = 0; i < list.count; i++)
        if (strcasecmp(list.items[i], text) == 0)
            return list.items[i];
    return NULL;
}

bool value_is_false(struct arena *arena, const char *text)
{
    return word_among(arena, "false|no|off|0", arena_trim(arena, text, strlen(text))) != NULL;
}

static const char *bool_parse(struct arena *arena, const char *text, struct setting_value *value)
{
    value->as.flag = word_among(arena, "true|yes|on|1", text) != NULL;
    value->standard = value->as.flag ? "true" : "false";
    return value->as.flag || value_is_false(arena, text) ? NULL : "is not true or false";
}

/* 0 if there is no such unit. */
static double unit_size(const struct unit *units, const char *suffix)
{
    while (units->suffix != NULL && strcasecmp(units->suffix, suffix) != 0)
        units++;
    return units->size;
}

/* The readers of numbers give NAN for text that is none. Every range is well within a double's exact integers. */
static double size_read(const char *text)
{
    char *suffix;
    double count = (double)strtoll(text, &suffix, 10);
    const char *name = suffix + strspn(suffix, " ");
    double size = unit_size(byte_units, *name != '\0' ? name : "B");
    return suffix > text && size > 0 ? count * size : NAN;
}

static double number_read(const struct setting_row *row, const char *text)
{
    mono_ms duration, bare_unit = row->unit != NULL ? (mono_ms)unit_size(time_units, row->unit) : 1;
    if (row->type == TYPE_BYTES)
        return size_read(text);
    if (row->type == TYPE_DURATION)
        return duration_from_text(text, bare_unit, &duration) ? (double)duration : NAN;
    char *end;
    double number = row->type == TYPE_REAL ? strtod(text, &end)
                                           : (double)strtoll(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return end > text && *end == '\0' ? number : NAN;
}

/* Bare if the name gives the unit, else in the largest unit that divides it. */
static const char *number_text(struct arena *arena, const struct setting_row *row, double number)
{
    if (row->type == TYPE_INT || row->type == TYPE_REAL)
        return arena_printf(arena, "%.15g", number);
    if (row->unit != NULL && fmod(number, unit_size(time_units, row->unit)) == 0)
        return arena_printf(arena, "%.0f", number / unit_size(time_units, row->unit));
    const struct unit *unit = row->type == TYPE_BYTES ? byte_units : time_units;
    while (unit->size > 1 && (number == 0 || fmod(number, unit->size) != 0))
        unit++;
    return arena_printf(arena, "%.0f%s", number / unit->size, unit->suffix);
}

static const char *number_parse(struct arena *arena, const struct setting_row *row, const char *text,
                                struct setting_value *value)
{
    static const char *const complaints[] = {[TYPE_INT] = "is not a whole number",
                                             [TYPE_REAL] = "is not a number, such as 0.5",
                                             [TYPE_DURATION] = "is not a duration, such as 500ms, 30s or 15m",
                                             [TYPE_BYTES] = "is not a size, such as 16KB or 1MB"};
    double number = number_read(row, text);
    if (isnan(number))
        return complaints[row->type];
    if (number < number_read(row, row->low) || number > number_read(row, row->high))
        return arena_printf(arena, "is not from %s to %s", row->low, row->high);
    if (row->type == TYPE_REAL)
        value->as.real = number;
    else
        value->as.number = (int64_t)number;
    value->standard = number_text(arena, row, number);
    return NULL;
}

/* YAML turns an unquoted OFF into false. */
static const char *choice_parse(struct arena *arena, const struct setting_row *row, const char *text,
                                struct setting_value *value)
{
    value->standard = value->as.text = word_among(arena, row->choices, strcmp(text, "false") == 0 ? "off" : text);
    return value->as.text != NULL ? NULL : arena_printf(arena, "is not one of %s", row->choices);
}

static const char *path_parse(struct arena *arena, const char *text, struct setting_value *value)
{
    struct text_list segments = list_split(arena, text, "/");
    struct buf path = {0};
    for (size_t i = 0; i < segments.count; i++)
        buf_printf(&path, "/%s", segments.items[i]);
    value->as.text = arena_take(arena, &path);
    value->standard = segments.count > 0 ? value->as.text : "/";
    bool plain = !list_has(segments, ".") && !list_has(segments, "..");
    for (; *text != '\0'; text++)
        plain &= (unsigned char)*text > ' ' && strchr("?#%;\\\"<>{}", *text) == NULL;
    return plain ? NULL : "is not a plain path, such as /registry";
}

static bool url_is_valid(struct arena *arena, const char *text)
{
    if (strncasecmp(text, "http://", strlen("http://")) != 0 && strncasecmp(text, "https://", strlen("https://")) != 0)
        return false;
    /* After the host, '@' shows a password that holds a '/', and "://" a missing comma. */
    const char *authority = strstr(text, "://") + strlen("://"), *path = authority + strcspn(authority, "/");
    if (path == authority || strpbrk(text, "?# ") != NULL || strchr(path, '@') != NULL || strstr(path, "://") != NULL)
        return false;
    CURLU *url = curl_url();
    CURLUcode rc = url != NULL ? curl_url_set(url, CURLUPART_URL, text, 0) : CURLUE_OUT_OF_MEMORY;
    curl_url_cleanup(url);
    if (rc == CURLUE_OUT_OF_MEMORY)
        arena->failure = ERR_NOMEM;
    return rc == CURLUE_OK;
}

static const char *url_parse(struct arena *arena, const char **url)
{
    if (!url_is_valid(arena, *url))
        return "is not made of URLs like http://host:8761/eureka/ (separate them by commas, and percent-encode "
               "@ / ? # , in a password)";
    if ((*url)[strlen(*url) - 1] != '/')
        *url = arena_printf(arena, "%s/", *url);
    return NULL;
}

static const char *single_url_parse(struct arena *arena, const char **url)
{
    const char *login_end = strrchr(*url, '@');
    return strchr(login_end != NULL ? login_end : *url, ',') != NULL ? "takes one URL, not a list"
                                                                     : url_parse(arena, url);
}

static const char *list_parse(struct arena *arena, const struct setting_row *row, const char *text,
                              struct setting_value *value)
{
    value->as.list = list_split(arena, text, ",");
    const char *complaint = value->as.list.count > LIST_MAX ? arena_printf(arena, "has over %d items", LIST_MAX) : NULL;
    for (size_t i = 0; row->type == TYPE_URLS && complaint == NULL && i < value->as.list.count; i++)
        complaint = url_parse(arena, &value->as.list.items[i]);
    return complaint;
}

const char *value_parse(struct arena *arena, const struct setting_row *row, const char *text,
                        struct setting_value *value)
{
    const char *trimmed = arena_trim(arena, text, strlen(text));
    *value = (struct setting_value){0};
    switch (row->type) {
    case TYPE_BOOL:
        return bool_parse(arena, trimmed, value);
    case TYPE_CHOICE:
        return choice_parse(arena, row, trimmed, value);
    case TYPE_PATH:
        return path_parse(arena, trimmed, value);
    case TYPE_LIST:
    case TYPE_URLS:
        return list_parse(arena, row, trimmed, value);
    case TYPE_TEXT:
    case TYPE_FILE:
    case TYPE_URL:
        text = row->secret ? text : trimmed; /* a space may be part of a password */
        value->as.text = *text != '\0' ? text : NULL;
        return row->type == TYPE_URL && value->as.text != NULL ? single_url_parse(arena, &value->as.text) : NULL;
    default:
        return number_parse(arena, row, trimmed, value);
    }
}
