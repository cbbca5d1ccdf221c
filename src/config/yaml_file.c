#include "yaml_file.h"

#include <ctype.h>
#include <math.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <yaml.h>

#include "muster/base/text.h"

#define ELEMENTS_MAX 100000 /* in one file, with its aliases expanded */
#define ANCHORS_MAX 1000
#define NUMBER_MAX 256 /* a longer scalar is text */

/* Spring reads an unquoted scalar by YAML 1.1 and prints it again: 0123 is 83, 1.10 is 1.1, OFF is false. */
struct scalar_rules {
    regex_t integer, real;
};

/* False: out of memory, and nothing to free. */
static bool scalar_rules_init(struct scalar_rules *rules)
{
    static const char integer[] =
        "^[-+]?(0b_*[01][01_]*|0_*[0-7][0-7_]*|0|0x_*[0-9a-fA-F][0-9a-fA-F_]*|[1-9][0-9_]*(:[0-5]?[0-9])*)$";
    static const char real[] = "^[-+]?(([0-9][0-9_]*\\.[0-9_]*|\\._*[0-9][0-9_]*)([eE][-+]?[0-9]+)?|"
                               "[0-9][0-9_]*[eE][-+]?[0-9]+|[0-9][0-9_]*(:[0-5]?[0-9])+\\.[0-9_]*|\\.(inf|Inf|INF))$";
    if (regcomp(&rules->integer, integer, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    if (regcomp(&rules->real, real, REG_EXTENDED | REG_NOSUB) == 0)
        return true;
    regfree(&rules->integer);
    return false;
}

static void scalar_rules_free(struct scalar_rules *rules)
{
    regfree(&rules->integer);
    regfree(&rules->real);
}

/* Java's integers have no upper bound, and a password of twenty digits must come out the same. */
struct decimal {
    unsigned char digits[2 * NUMBER_MAX]; /* the least significant first */
    size_t count;
};

static void decimal_push(struct decimal *number, unsigned base, unsigned digit)
{
    for (size_t i = 0; i < number->count || digit > 0; i++) {
        digit += number->digits[i] * base;
        number->digits[i] = digit % 10;
        digit /= 10;
        number->count += i == number->count;
    }
}

static const char *integer_text(struct arena *arena, const char *text)
{
    bool negative = *text == '-';
    text += *text == '-' || *text == '+';
    unsigned base = *text != '0' ? 10 : text[1] == 'x' ? 16 : text[1] == 'b' ? 2 : 8;
    struct decimal number = {0};
    for (text += base == 16 || base == 2 ? 2 : 0; *text != '\0' && *text != ':'; text++)
        decimal_push(&number, base, (unsigned)strtoul((char[]){*text, '\0'}, NULL, 16));
    for (; text != NULL && *text == ':'; text = strchr(text + 1, ':'))
        decimal_push(&number, 60, (unsigned)strtoul(text + 1, NULL, 10));

    struct buf out = {0};
    buf_add_text(&out, number.count == 0 ? "0" : negative ? "-" : "");
    while (number.count > 0)
        buf_add_char(&out, (char)('0' + number.digits[--number.count]));
    return arena_take(arena, &out);
}

const char *scalar_from_real(struct arena *arena, double value)
{
    if (isinf(value))
        return value < 0 ? "-Infinity" : "Infinity";
    char shortest[32];
    int decimals = 0;
    do
        snprintf(shortest, sizeof shortest, "%.*e", ++decimals, value);
    while (strtod(shortest, NULL) != value);
    int mantissa_len = (int)strcspn(shortest, "e"), exponent = (int)strtol(shortest + mantissa_len + 1, NULL, 10);
    if (exponent < -3 || exponent >= 7)
        return arena_printf(arena, "%.*sE%d", mantissa_len, shortest, exponent);
    decimals -= exponent + (shortest[mantissa_len - 1] == '0');
    return arena_printf(arena, "%.*f", decimals > 1 ? decimals : 1, value);
}

/* Colons separate digits of base 60, as in a time. */
static double real_value(const char *text)
{
    bool negative = *text == '-';
    text += *text == '-' || *text == '+';
    double value = strcasecmp(text, ".inf") == 0 ? INFINITY : strtod(text, NULL);
    while ((text = strchr(text, ':')) != NULL)
        value = value * 60 + strtod(++text, NULL);
    return negative ? -value : value;
}

/* Lower case, upper case or capitalised. */
static bool is_keyword(const char *text, const char *word)
{
    if (strcasecmp(text, word) != 0)
        return false;
    bool upper = true;
    for (const char *at = text; *at != '\0'; at++)
        upper &= !islower((unsigned char)*at);
    return upper || strcmp(text + 1, word + 1) == 0;
}

static const char *scalar_resolve(const struct scalar_rules *rules, struct arena *arena, const char *text)
{
    static const char *const keywords[][2] = {{"~", ""},      {"null", ""},       {"true", "true"}, {"yes", "true"},
                                              {"on", "true"}, {"false", "false"}, {"no", "false"},  {"off", "false"}};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (is_keyword(text, keywords[i][0]))
            return keywords[i][1];
    if (strlen(text) >= NUMBER_MAX)
        return text;
    char digits[NUMBER_MAX] = "", *end = digits;
    for (const char *at = text; *at != '\0'; at++)
        if (*at != '_')
            *end++ = *at;
    if (regexec(&rules->integer, text, 0, NULL, 0) == 0)
        return integer_text(arena, digits);
    if (regexec(&rules->real, text, 0, NULL, 0) == 0)
        return scalar_from_real(arena, real_value(digits));
    return text;
}

/* The tree is built from libyaml's events, since its own loader has no bounds. */
struct element {
    yaml_event_type_t type; /* of the event that began it */
    const char *text;
    bool plain;
    unsigned line;
    struct element *children; /* a mapping's are key, value, key... */
    struct element *next;
};

struct anchor {
    const char *name;
    const struct element *element;
    struct anchor *next;
};

struct yaml_reader {
    struct config_load *load;
    const struct buf *text;
    struct source *source;
    yaml_parser_t parser;
    struct scalar_rules rules;
    struct anchor *anchors;
    size_t anchor_count, visits;
};

/* The keys that a mapping has so far. */
struct seen_key {
    UT_hash_handle hh;
};

static bool refuse(struct yaml_reader *reader, unsigned line, const char *cause)
{
    load_problem(reader->load, AT_LINE(reader->source, line), "%s", cause);
    return false;
}

static const char *syntax_hint(const struct yaml_reader *reader)
{
    if (strstr(reader->parser.problem, "cannot start any token") != NULL)
        return " (indent with spaces, not tabs; drop any ``` line; quote a value that starts with @ or %)";
    if (strstr(reader->parser.problem, "expected alphabetic or numeric") != NULL)
        return " (quote a value that starts with * or &)";
    return strstr(buf_text(reader->text), NO_BREAK_SPACE) != NULL ? " (the file has a no-break space, U+00A0)" : "";
}

static bool refuse_syntax(struct yaml_reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    struct arena *arena = reader->load->arena;
    if (parser->error == YAML_MEMORY_ERROR) {
        arena->failure = ERR_NOMEM;
        return false;
    }
    if (parser->error == YAML_READER_ERROR) {
        unsigned line = 1;
        for (size_t i = 0; i < parser->problem_offset && i < reader->text->len; i++)
            line += reader->text->data[i] == '\n';
        return refuse(reader, line, arena_printf(arena, "%s; save the file as UTF-8 text", parser->problem));
    }
    return refuse(reader, (unsigned)parser->problem_mark.line + 1,
                  arena_printf(arena, "not valid YAML: %s%s", parser->problem, syntax_hint(reader)));
}

static const char *copy_text(struct yaml_reader *reader, const yaml_char_t *text)
{
    return text != NULL ? arena_printf(reader->load->arena, "%s", (const char *)text) : NULL;
}

/* Reads one event into `element`. `anchor` is the name that it defines or, for an alias, uses. */
static bool event_read(struct yaml_reader *reader, struct element *element, const char **anchor)
{
    yaml_event_t event;
    if (!yaml_parser_parse(&reader->parser, &event))
        return refuse_syntax(reader);
    *element = (struct element){.type = event.type, .line = (unsigned)event.start_mark.line + 1};
    bool whole = true;
    if (event.type == YAML_SCALAR_EVENT) {
        element->text = copy_text(reader, event.data.scalar.value);
        element->plain = event.data.scalar.plain_implicit;
        whole = memchr(event.data.scalar.value, '\0', event.data.scalar.length) == NULL;
    }
    *anchor = copy_text(reader, event.type == YAML_SCALAR_EVENT           ? event.data.scalar.anchor
                                : event.type == YAML_ALIAS_EVENT          ? event.data.alias.anchor
                                : event.type == YAML_MAPPING_START_EVENT  ? event.data.mapping_start.anchor
                                : event.type == YAML_SEQUENCE_START_EVENT ? event.data.sequence_start.anchor
                                                                          : NULL);
    yaml_event_delete(&event);
    return whole || refuse(reader, element->line, "a value holds a NUL character");
}

static bool anchor_define(struct yaml_reader *reader, const char *name, const struct element *element)
{
    if (++reader->anchor_count > ANCHORS_MAX)
        return refuse(reader, element->line, "too many anchors");
    struct anchor *anchor = arena_alloc(reader->load->arena, sizeof *anchor);
    if (anchor == NULL)
        return false;
    *anchor = (struct anchor){name, element, reader->anchors};
    reader->anchors = anchor;
    return true;
}

static bool alias_follow(struct yaml_reader *reader, const char *name, struct element *element)
{
    for (const struct anchor *anchor = reader->anchors; anchor != NULL; anchor = anchor->next) {
        if (strcmp(anchor->name, name) == 0) {
            *element = *anchor->element;
            element->next = NULL;
            return true;
        }
    }
    return refuse(reader, element->line, "an alias has no anchor (quote a value that starts with *)");
}

static struct element *element_read(struct yaml_reader *reader, unsigned depth);

static bool children_read(struct yaml_reader *reader, struct element *parent, unsigned depth)
{
    if (depth > NESTING_MAX)
        return refuse(reader, parent->line, "nested too deeply");
    for (struct element **link = &parent->children, *child; (child = element_read(reader, depth)) != NULL;) {
        if (child->type == YAML_MAPPING_END_EVENT || child->type == YAML_SEQUENCE_END_EVENT ||
            child->type == YAML_DOCUMENT_END_EVENT)
            return true;
        *link = child;
        link = &child->next;
    }
    return false;
}

/* An anchor counts only once its element is whole, so no alias can make a loop. */
static struct element *element_read(struct yaml_reader *reader, unsigned depth)
{
    const char *anchor = NULL;
    struct element *element = arena_alloc(reader->load->arena, sizeof *element);
    if (element == NULL || !event_read(reader, element, &anchor))
        return NULL;
    if (element->type == YAML_ALIAS_EVENT && anchor != NULL)
        return alias_follow(reader, anchor, element) ? element : NULL;
    bool has_children = element->type == YAML_MAPPING_START_EVENT || element->type == YAML_SEQUENCE_START_EVENT ||
                        element->type == YAML_DOCUMENT_START_EVENT;
    if (has_children && !children_read(reader, element, depth + 1))
        return NULL;
    return anchor == NULL || anchor_define(reader, anchor, element) ? element : NULL;
}

static bool visit(struct yaml_reader *reader, const struct element *element, unsigned depth)
{
    if (++reader->visits > ELEMENTS_MAX || depth > NESTING_MAX)
        return refuse(reader, element->line, "too many or too deeply nested values, once aliases are expanded");
    return reader->load->arena->failure == ERR_OK;
}

/* False if the mapping has the key already. */
static bool key_is_new(struct yaml_reader *reader, struct seen_key **seen, const char *text)
{
    struct seen_key *key;
    HASH_FIND_STR(*seen, text, key);
    if (key != NULL)
        return false;
    if ((key = arena_alloc(reader->load->arena, sizeof *key)) != NULL) {
        HASH_ADD_KEYPTR(hh, *seen, text, strlen(text), key);
        if (!HASH_ADDED(hh, key))
            reader->load->arena->failure = ERR_NOMEM;
    }
    return true;
}

static bool is_merge(const struct element *key)
{
    return key->plain && strcmp(key->text, "<<") == 0;
}

/* A mapping that is being flattened, along with those merged into it. */
struct yaml_level {
    const char *prefix;
    struct seen_key *seen;
};

static bool flatten(struct yaml_reader *reader, const struct element *element, const char *name, unsigned line,
                    unsigned depth);

static bool flatten_pair(struct yaml_reader *reader, const struct element *key, struct yaml_level *level, bool merged,
                         unsigned depth)
{
    if (key->type != YAML_SCALAR_EVENT)
        return refuse(reader, key->line, "a key must be plain text (quote a value that starts with {)");
    if (is_merge(key))
        return true;
    const char *name = arena_printf(reader->load->arena, "%s%s%s", level->prefix, *level->prefix ? "." : "", key->text);
    if (key_is_new(reader, &level->seen, key->text))
        return flatten(reader, key->next, name, key->line, depth + 1);
    if (!merged)
        load_problem(reader->load, &(struct property){.source = reader->source, .line = key->line, .name = name},
                     "is given twice in one mapping; join the two");
    return merged;
}

/* A mapping's own keys beat merged ones, and an earlier merge beats a later one. */
static bool flatten_pairs(struct yaml_reader *reader, const struct element *element, struct yaml_level *level,
                          bool merged, unsigned depth)
{
    bool ok = visit(reader, element, depth);
    if (element->type == YAML_SEQUENCE_START_EVENT) {
        for (const struct element *item = element->children; ok && item != NULL; item = item->next)
            ok = flatten_pairs(reader, item, level, true, depth + 1);
        return ok;
    }
    if (element->type != YAML_MAPPING_START_EVENT)
        return refuse(reader, element->line, "<< takes a mapping or a list of them");
    for (const struct element *key = element->children; ok && key != NULL; key = key->next->next)
        ok = visit(reader, key, depth) && flatten_pair(reader, key, level, merged, depth);
    for (const struct element *key = element->children; ok && key != NULL; key = key->next->next)
        ok = !is_merge(key) || flatten_pairs(reader, key->next, level, true, depth + 1);
    return ok;
}

static void flatten_leaf(struct yaml_reader *reader, const struct element *element, const char *name, unsigned line)
{
    const char *written = element->text != NULL ? element->text : "";
    const char *value = element->plain ? scalar_resolve(&reader->rules, reader->load->arena, written) : written;
    struct property *property = source_set(reader->load, reader->source, name, value, line);
    if (property != NULL)
        property->respelt = strcmp(value, written) != 0;
}

static bool flatten(struct yaml_reader *reader, const struct element *element, const char *name, unsigned line,
                    unsigned depth)
{
    bool ok = visit(reader, element, depth);
    if (element->type == YAML_MAPPING_START_EVENT && (element->children != NULL || depth == 0)) {
        struct yaml_level level = {.prefix = name};
        ok = ok && flatten_pairs(reader, element, &level, false, depth);
        HASH_CLEAR(hh, level.seen);
        return ok;
    }
    if (element->children == NULL)
        flatten_leaf(reader, element, name, line);
    unsigned index = 0;
    for (const struct element *item = element->children; ok && item != NULL; item = item->next)
        ok = flatten(reader, item, arena_printf(reader->load->arena, "%s[%u]", name, index++), item->line, depth + 1);
    return ok;
}

static bool flatten_root(struct yaml_reader *reader, const struct element *root)
{
    if (root->type == YAML_MAPPING_START_EVENT)
        return flatten(reader, root, "", root->line, 0);
    bool empty = root->plain && *scalar_resolve(&reader->rules, reader->load->arena, root->text) == '\0';
    return empty ||
           refuse(reader, root->line, "expected `key: value` lines; `key=value` belongs in a .properties file");
}

static void documents_read(struct yaml_reader *reader, const char *path)
{
    while ((reader->source = source_new(reader->load, SOURCE_FILE, path)) != NULL) {
        const struct element *element = element_read(reader, 0);
        if (element != NULL && element->type == YAML_STREAM_START_EVENT)
            element = element_read(reader, 0);
        if (element == NULL || element->children == NULL || !flatten_root(reader, element->children))
            return;
    }
}

void yaml_read(struct config_load *load, const char *path, const struct buf *text)
{
    struct yaml_reader reader = {.load = load, .text = text};
    if (yaml_parser_initialize(&reader.parser) && scalar_rules_init(&reader.rules)) {
        yaml_parser_set_input_string(&reader.parser, (const unsigned char *)buf_text(text), text->len);
        documents_read(&reader, path);
        scalar_rules_free(&reader.rules);
    } else {
        load->arena->failure = ERR_NOMEM;
    }
    yaml_parser_delete(&reader.parser);
}
