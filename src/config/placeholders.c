#include "placeholders.h"

#include <ctype.h>
#include <gnutls/crypto.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "mask.h"
#include "muster/base/text.h"
#include "values.h"

#define VALUE_MAX_KIB 64
#define PLACEHOLDERS_MAX 10000 /* looked up in one load */
#define CANNOT_DECRYPT                                                                                                 \
    "is encrypted, and Muster cannot decrypt it; give the plain value, from the environment or a file"

struct expansion {
    struct buf text, shown;
};

struct resolver {
    struct config_load *load;
    struct property *current;
    struct resolved result;
    unsigned depth;
};

static void refuse(struct resolver *resolver, const char *cause)
{
    if (resolver->result.failure == NULL)
        resolver->result.failure = cause;
}

bool text_is_encrypted(const char *text)
{
    return text_starts_with(text, "{cipher}") || text_starts_with(text, "ENC(");
}

/* An '@' after a letter or digit is that of an address. */
bool text_has_maven_token(const char *text)
{
    for (const char *at = text; (at = strchr(at, '@')) != NULL; at++) {
        const char *end = at + 1;
        while (isalnum((unsigned char)*end) || (*end != '\0' && strchr("._-", *end) != NULL))
            end++;
        if (end > at + 1 && *end == '@' && (at == text || !isalnum((unsigned char)at[-1])))
            return true;
    }
    return false;
}

static void expansion_add(struct expansion *out, const char *text, size_t len)
{
    buf_add(&out->text, text, len);
    buf_add(&out->shown, text, len);
}

/* `bounds` is empty, or "(max)" or "[min,max]" with any brackets; max is excluded. */
static const char *random_number(struct arena *arena, uint64_t bits, const char *bounds, bool is_long)
{
    if (*bounds == '\0')
        return arena_printf(arena, "%" PRId64, is_long ? (int64_t)bits : (int32_t)bits);
    struct text_list ends = list_split(arena, bounds, "[](),");
    int64_t low = 0, high;
    if (ends.count < 1 || ends.count > 2 || !text_to_int(ends.items[ends.count - 1], &high) ||
        (ends.count == 2 && !text_to_int(ends.items[0], &low)) || low >= high)
        return NULL;
    return arena_printf(arena, "%" PRId64, (int64_t)((uint64_t)low + bits % ((uint64_t)high - (uint64_t)low)));
}

/* A hash of the seed and the place: a reload gives the same value, and no value reveals another. */
static const char *random_value(struct resolver *resolver, const char *kind, size_t position)
{
    struct arena *arena = resolver->load->arena;
    const char *place =
        arena_printf(arena, "%" PRIu64 " %s %zu", resolver->load->input->seed, resolver->current->name, position);
    uint64_t bits[4];
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, place, strlen(place), bits) != 0)
        return NULL;
    if (text_starts_with(kind, "int"))
        return random_number(arena, bits[0], kind + strlen("int"), false);
    if (text_starts_with(kind, "long"))
        return random_number(arena, bits[0], kind + strlen("long"), true);
    if (strcmp(kind, "uuid") != 0)
        return arena_printf(arena, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    return arena_printf(arena, "%08x-%04x-4%03x-%04x-%012" PRIx64, (uint32_t)bits[0], (uint16_t)bits[1],
                        (unsigned)(bits[1] >> 52), 0x8000 | (unsigned)(bits[2] >> 50), bits[3] >> 16);
}

static const char *built_in(struct resolver *resolver, const char *name, size_t position)
{
    struct config_load *load = resolver->load;
    char directory[PATH_MAX];
    if (text_starts_with(name, "random."))
        return random_value(resolver, name + strlen("random."), position);
    if (strcmp(name, "spring.cloud.client.ip-address") == 0)
        return load->settings->detected_ip;
    if (strcmp(name, "spring.cloud.client.hostname") == 0)
        return load->settings->detected_hostname;
    if (strcmp(name, "user.dir") == 0 && getcwd(directory, sizeof directory) != NULL)
        return arena_copy(load->arena, directory, strlen(directory));
    return strcmp(name, "user.home") == 0 ? variable_value(load, "HOME") : NULL;
}

/* The first `wanted` outside any braces, or `end`. */
static const char *find_unnested(const char *text, const char *end, char wanted)
{
    for (size_t open = 0; text < end && (*text != wanted || open > 0); text++) {
        open += *text == '{';
        open -= *text == '}' && open > 0;
    }
    return text;
}

static void expand(struct resolver *resolver, const char *text, const char *end, struct expansion *out);

static void expand_property(struct resolver *resolver, struct property *property, struct expansion *out)
{
    if (property->resolving) {
        refuse(resolver,
               arena_printf(resolver->load->arena, "its placeholders lead in a circle through %s", property->name));
        return;
    }
    struct property *outer = resolver->current;
    resolver->current = property;
    property->resolving = true;
    for (size_t i = 0; i < property->parts.count; i++) {
        expansion_add(out, ",", i > 0);
        expand(resolver, property->parts.items[i], strchr(property->parts.items[i], '\0'), out);
    }
    property->resolving = false;
    resolver->current = outer;
}

static const char *expand_name(struct resolver *resolver, const char *text, const char *end)
{
    struct expansion name = {0};
    expand(resolver, text, end, &name);
    name.text.failed |= name.shown.failed;
    buf_free(&name.shown);
    return arena_take(resolver->load->arena, &name.text);
}

static void shown_hide_from(struct expansion *out, size_t start)
{
    out->shown.len = start;
    buf_add_text(&out->shown, MASK);
}

/* `open` is at the "${" and `close` at its brace. */
static void expand_placeholder(struct resolver *resolver, const char *open, const char *close, struct expansion *out)
{
    const char *colon = find_unnested(open + 2, close, ':'), *value;
    const char *name = expand_name(resolver, open + 2, colon);
    struct property *property = sources_find_placeholder(resolver->load, name);
    size_t text_before = out->text.len, shown_before = out->shown.len;
    if (property != NULL) {
        property->in_placeholder = true;
        expand_property(resolver, property, out);
    } else if ((value = built_in(resolver, name, out->text.len)) != NULL) {
        expansion_add(out, value, strlen(value));
    } else if (colon < close) {
        expand(resolver, colon + 1, close, out);
    } else {
        expansion_add(out, open, (size_t)(close + 1 - open));
        if (resolver->result.missing == NULL)
            resolver->result.missing = name;
        return;
    }
    if (!out->text.failed && text_is_encrypted(buf_text(&out->text) + text_before))
        refuse(resolver, CANNOT_DECRYPT);
    if (mask_covers_name(resolver->load->arena, name))
        shown_hide_from(out, shown_before);
}

/* Expands what is at the start of `text`, and returns the rest. */
static const char *expand_step(struct resolver *resolver, const char *text, const char *end, struct expansion *out)
{
    if (text_starts_with(text, "\\${") && end - text >= 3) {
        expansion_add(out, "${", 2);
        return text + 3;
    }
    if (!text_starts_with(text, "${") || end - text < 2) {
        expansion_add(out, text, 1);
        return text + 1;
    }
    const char *close = find_unnested(text + 2, end, '}');
    if (close == end) {
        expansion_add(out, text, (size_t)(end - text));
        return end;
    }
    if (++resolver->load->placeholder_count > PLACEHOLDERS_MAX)
        refuse(resolver, "the configuration expands too many placeholders");
    else
        expand_placeholder(resolver, text, close, out);
    return close + 1;
}

static void expand(struct resolver *resolver, const char *text, const char *end, struct expansion *out)
{
    if (++resolver->depth > NESTING_MAX)
        refuse(resolver, "its placeholders nest too deeply");
    while (text < end && resolver->result.failure == NULL) {
        text = expand_step(resolver, text, end, out);
        if (out->text.len > VALUE_MAX_KIB * 1024)
            refuse(resolver, arena_printf(resolver->load->arena, "is longer than %d KiB", VALUE_MAX_KIB));
    }
    resolver->depth--;
}

struct resolved property_resolve(struct config_load *load, struct property *property)
{
    struct resolver resolver = {.load = load};
    struct expansion out = {0};
    const char *raw = property->source->verbatim ? list_join(load->arena, property->parts) : NULL;
    if (raw != NULL)
        expansion_add(&out, raw, strlen(raw));
    else
        expand_property(&resolver, property, &out);
    if (!text_is_utf8(buf_text(&out.text), out.text.len))
        refuse(&resolver, "is not valid UTF-8");
    if (text_is_encrypted(buf_text(&out.text)))
        refuse(&resolver, CANNOT_DECRYPT);
    resolver.result.text = arena_take(load->arena, &out.text);
    resolver.result.shown = mask_urls(load->arena, arena_take(load->arena, &out.shown));
    return resolver.result;
}

struct text_list property_list(struct config_load *load, struct property *property)
{
    if (property == NULL)
        return (struct text_list){0};
    struct resolved value = property_resolve(load, property);
    if (value.failure != NULL)
        load_problem(load, property, "%s", value.failure);
    else if (value.missing != NULL)
        load_problem(load, property, "${%s} has no value", value.missing);
    else if (text_has_maven_token(value.text))
        load_problem(load, property, UNFILLED);
    else
        return list_split(load->arena, value.text, ",");
    return (struct text_list){0};
}

bool sources_switch_off(struct config_load *load, const char *name)
{
    struct property *property = sources_find(load, name);
    return property != NULL && value_is_false(load->arena, property_resolve(load, property).text);
}
