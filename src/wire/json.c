/* The one reader of JSON from clients and peers. jansson holds the trees, but its parser (2.14) cannot be used:
 * - It builds the whole document or nothing. A listing of 100,000 instances takes 0.7 GB that way, and a body of
 *   `[{},{},...]` 80 times its size.
 * - It writes past its buffer when an allocation fails inside a long token.
 * - It refuses \u0000, a lone surrogate and an integer past 64 bits, and turns a version 1.10 into 1.1. Java takes
 *   them all, and keeps a number's spelling. */
#include "muster/wire/json.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#include "muster/base/text.h"

#define REPLACEMENT 0xFFFD
#define UNIT_ESCAPE_LEN 6 /* \uXXXX */
#define DIGITS "0123456789"

/* The functions that take a `json_t **tree` only pass over their value if it is NULL. */
struct parser {
    const char *start, *at, *end;
    struct wire_limits limits;
    struct errmsg *why;
    size_t values;   /* in the tree so far */
    struct buf text; /* a stack: the name of each open member, then the string or number being read */
};

static inline char peek(struct parser *parser)
{
    parser->at = wire_skip_space(parser->at, parser->end);
    return (char)(parser->at < parser->end ? *parser->at : '\0');
}

static inline bool take(struct parser *parser, char wanted)
{
    bool found = peek(parser) == wanted;
    parser->at += found;
    return found;
}

static enum err expected(struct parser *parser, const char *what)
{
    if (parser->at == parser->end)
        return err_set(parser->why, ERR_INVALID, "expected %s, but the text ends", what);
    unsigned char found = (unsigned char)*parser->at;
    if (found >= ' ' && found <= '~')
        return err_set(parser->why, ERR_INVALID, "expected %s, but found '%c'", what, found);
    return err_set(parser->why, ERR_INVALID, "expected %s, but found the byte 0x%02X; is this plain JSON in UTF-8?",
                   what, found);
}

/* ---- Strings ---- */

static enum err skip_string(struct parser *parser)
{
    for (const char *at = parser->at + 1; (at = memchr(at, '"', (size_t)(parser->end - at))) != NULL; at++) {
        const char *backslashes = at;
        while (backslashes[-1] == '\\')
            backslashes--;
        if ((at - backslashes) % 2 == 0) {
            parser->at = at + 1;
            return ERR_OK;
        }
    }
    return err_set(parser->why, ERR_INVALID, "this string has no closing quote");
}

/* The closing quote is no digit, so this stays within the string. */
static bool read_unit(const char *at, uint16_t *unit)
{
    char digits[5] = "";
    if (at[0] != '\\' || at[1] != 'u')
        return false;
    for (size_t i = 0; i < 4; i++)
        if (!isxdigit((unsigned char)(digits[i] = at[2 + i])))
            return false;
    *unit = (uint16_t)strtoul(digits, NULL, 16);
    return true;
}

/* Adds the escape, or the character outside ASCII, that is at `at`. Returns its length there, or 0 if it is invalid. */
static size_t add_special(struct buf *out, const char *at, const char *end)
{
    static const char escapes[256] = {
        ['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t'};
    uint16_t units[2];
    ucs4_t c = 0;
    int len = 0;
    if (read_unit(at, &units[0]))
        len = UNIT_ESCAPE_LEN * u16_mbtouc(&c, units, 1 + read_unit(at + UNIT_ESCAPE_LEN, &units[1]));
    else if (*at == '\\' && (c = (ucs4_t)escapes[(unsigned char)at[1]]) != 0)
        len = 2;
    else if ((unsigned char)*at > 0x7F)
        len = u8_mbtoucr(&c, (const uint8_t *)at, (size_t)(end - at));
    if (len <= 0)
        return 0;
    uint8_t bytes[4];
    buf_add(out, bytes, (size_t)u8_uctomb(bytes, c != 0 ? c : REPLACEMENT, sizeof bytes));
    return (size_t)len;
}

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte <= 0x7F && byte != '\\';
}

/* Adds the text of the string that the parser has just passed, which began at `quote`. */
static enum err add_string(struct parser *parser, const char *quote, struct buf *out)
{
    for (const char *at = quote + 1, *end = parser->at - 1;;) {
        const char *plain = at;
        while (at < end && is_plain((unsigned char)*at))
            at++;
        buf_add(out, plain, (size_t)(at - plain));
        if (at == end)
            return ERR_OK;
        size_t len = add_special(out, at, end);
        if (len == 0) {
            parser->at = at;
            return err_set(parser->why, ERR_INVALID, "%s",
                           *at == '\\'                ? "this is no valid escape"
                           : (unsigned char)*at < ' ' ? "a control character in a string must be escaped"
                                                      : "the text must be UTF-8");
        }
        at += len;
    }
}

/* ---- Values ---- */

static enum err check_size(struct parser *parser)
{
    return wire_check_size((size_t)(parser->at - parser->start), parser->values, &parser->limits, parser->why);
}

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '-' || c == '+' || c == '.';
}

static bool skip_digits(const char **at)
{
    size_t count = strspn(*at, DIGITS);
    *at += count;
    return count > 0;
}

static bool is_number(const char *at)
{
    at += *at == '-';
    if (*at == '0')
        at++;
    else if (!skip_digits(&at))
        return false;
    if (*at == '.' && (at++, !skip_digits(&at)))
        return false;
    if (*at != 'e' && *at != 'E')
        return *at == '\0';
    at += at[1] == '+' || at[1] == '-' ? 2 : 1;
    return skip_digits(&at) && *at == '\0';
}

static enum err make_word(const char *word, json_t **tree, struct errmsg *why)
{
    int64_t integer;
    if (is_number(word))
        *tree = text_to_int(word, &integer) ? json_integer(integer) : json_string_nocheck(word);
    else if (strcmp(word, "true") == 0 || strcmp(word, "false") == 0)
        *tree = json_boolean(*word == 't');
    else if (strcmp(word, "null") == 0)
        *tree = json_null();
    else
        return err_set(why, ERR_INVALID, "invalid token '%.40s'", word);
    return ERR_OK;
}

/* A string, a number, true, false or null. */
static enum err parse_scalar(struct parser *parser, bool is_string, json_t **tree)
{
    const char *first = parser->at;
    enum err rc = is_string ? skip_string(parser) : ERR_OK;
    while (!is_string && parser->at < parser->end && is_word_byte(*parser->at))
        parser->at++;
    if (rc == ERR_OK && parser->at == first)
        return expected(parser, "a value");
    if (rc != ERR_OK || tree == NULL || (rc = check_size(parser)) != ERR_OK)
        return rc;

    struct buf *text = &parser->text;
    size_t mark = text->len;
    if (!is_string)
        buf_add(text, first, (size_t)(parser->at - first));
    else if ((rc = add_string(parser, first, text)) != ERR_OK)
        return rc;
    if (text->failed)
        return err_nomem(parser->why);
    if (is_string)
        *tree = json_stringn_nocheck(text->data + mark, text->len - mark);
    else if ((rc = make_word(text->data + mark, tree, parser->why)) != ERR_OK)
        parser->at = first;
    text->len = mark;
    return rc == ERR_OK && *tree == NULL ? err_nomem(parser->why) : rc;
}

static enum err parse_value(struct parser *parser, size_t depth, json_t **tree);

/* `array` may be NULL, as a tree may. */
static enum err parse_item(struct parser *parser, size_t depth, json_t *array)
{
    json_t *item;
    enum err rc = parse_value(parser, depth, array != NULL ? &item : NULL);
    if (rc == ERR_OK && array != NULL && json_array_append_new(array, item) != 0)
        return err_nomem(parser->why);
    return rc;
}

static enum err parse_member(struct parser *parser, size_t depth, json_t *object)
{
    if (peek(parser) != '"')
        return expected(parser, "a name in double quotes");
    const char *quote = parser->at;
    size_t name = parser->text.len;
    enum err rc = skip_string(parser);
    if (rc == ERR_OK && object != NULL && (rc = check_size(parser)) == ERR_OK) {
        rc = add_string(parser, quote, &parser->text);
        buf_add_char(&parser->text, '\0');
    }
    if (rc == ERR_OK && !take(parser, ':'))
        return expected(parser, "':'");
    json_t *value;
    if (rc != ERR_OK || (rc = parse_value(parser, depth, object != NULL ? &value : NULL)) != ERR_OK || object == NULL)
        return rc;
    if (parser->text.failed)
        json_decref(value);
    if (parser->text.failed || json_object_set_new_nocheck(object, parser->text.data + name, value) != 0)
        return err_nomem(parser->why);
    parser->text.len = name;
    return ERR_OK;
}

static enum err parse_contents(struct parser *parser, size_t depth, bool is_object, json_t *container)
{
    char close = is_object ? '}' : ']';
    parser->at++;
    if (take(parser, close))
        return ERR_OK;
    do {
        enum err rc = is_object ? parse_member(parser, depth, container) : parse_item(parser, depth, container);
        if (rc != ERR_OK)
            return rc;
    } while (take(parser, ','));
    return take(parser, close) ? ERR_OK : expected(parser, is_object ? "',' or '}'" : "',' or ']'");
}

/* Sets `*tree` only on success. */
static enum err parse_value(struct parser *parser, size_t depth, json_t **tree)
{
    char first = peek(parser);
    parser->values++;
    if (first != '{' && first != '[')
        return parse_scalar(parser, first == '"', tree);
    enum err rc = wire_check_nesting(++depth, &parser->limits, parser->why);
    if (rc != ERR_OK)
        return rc;
    if (tree == NULL)
        return parse_contents(parser, depth, first == '{', NULL);
    json_t *container = first == '{' ? json_object() : json_array();
    rc = container != NULL ? parse_contents(parser, depth, first == '{', container) : err_nomem(parser->why);
    if (rc == ERR_OK && (rc = check_size(parser)) == ERR_OK)
        *tree = container;
    else
        json_decref(container);
    return rc;
}

/* ---- Documents ---- */

/* Puts the parser's line and column before the message. Columns count characters. */
static void locate(const struct parser *parser)
{
    size_t line = 1, column = 1;
    for (const char *at = parser->start; at < parser->at; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + (((unsigned char)*at & 0xC0) != 0x80);
    }
    err_write(parser->why, "line %zu, column %zu: %s", line, column, parser->why->text);
}

static enum err parse(struct wire_json value, bool to_the_end, const struct wire_limits *limits, json_t **tree,
                      struct errmsg *why)
{
    struct parser parser = {value.at, value.at, value.end, wire_limits_resolve(limits), why, .values = 0};
    json_t *built = NULL;
    enum err rc = parse_value(&parser, 0, tree != NULL ? &built : NULL);
    buf_free(&parser.text);
    if (rc == ERR_OK && to_the_end && (parser.at = wire_skip_space(parser.at, parser.end)) != parser.end) {
        json_decref(built);
        rc = expected(&parser, "the end of the text");
    }
    if (rc == ERR_INVALID && why != NULL)
        locate(&parser);
    if (tree != NULL)
        *tree = rc == ERR_OK ? built : NULL;
    return rc;
}

static struct wire_json whole_body(const char *text, size_t len)
{
    if (len == 0)
        text = "";
    return (struct wire_json){text + text_bom_len(text, len), text + len};
}

enum err wire_json_parse(const char *text, size_t len, const struct wire_limits *limits, json_t **tree,
                         struct errmsg *why)
{
    return parse(whole_body(text, len), true, limits, tree, why);
}

enum err wire_json_load(struct wire_json value, const struct wire_limits *limits, json_t **tree, struct errmsg *why)
{
    return parse(value, false, limits, tree, why);
}

enum err wire_json_open(const char *text, size_t len, const struct wire_limits *limits, struct wire_json *root,
                        struct errmsg *why)
{
    struct wire_json body = whole_body(text, len);
    *root = (struct wire_json){wire_skip_space(body.at, body.end), body.end};
    return parse(body, true, limits, NULL, why);
}

/* ---- Walking a body that has been checked ---- */

bool wire_json_is_object(struct wire_json value)
{
    return *value.at == '{';
}

bool wire_json_is_array(struct wire_json value)
{
    return *value.at == '[';
}

static struct parser resume(const char *at, const char *end)
{
    return (struct parser){.at = at, .end = end};
}

/* Moves past a value and its comma. False after the last of its array or object. The body has been checked, so
 * counting brackets is enough. */
static bool skip_to_sibling(struct parser *parser)
{
    for (size_t depth = 0; parser->at < parser->end;) {
        char c = *parser->at;
        if (c == '"' && skip_string(parser) == ERR_OK)
            continue;
        parser->at++;
        if (c == '{' || c == '[')
            depth++;
        else if ((c == '}' || c == ']') && depth-- == 0)
            return false;
        else if (c == ',' && depth == 0)
            return true;
    }
    return false;
}

bool wire_json_next_member(struct wire_json object, char *name, size_t name_size, struct wire_json *value)
{
    bool first = value->at == NULL;
    struct parser parser = resume(first ? object.at : value->at, object.end);
    if (!(first ? take(&parser, '{') : skip_to_sibling(&parser)) || peek(&parser) != '"')
        return false;
    const char *start = parser.at + 1;
    skip_string(&parser);
    size_t len = (size_t)(parser.at - 1 - start) < name_size ? (size_t)(parser.at - 1 - start) : 0;
    *(char *)mempcpy(name, start, len) = '\0';
    take(&parser, ':');
    *value = (struct wire_json){wire_skip_space(parser.at, parser.end), parser.end};
    return true;
}

bool wire_json_member(struct wire_json object, const char *name, struct wire_json *value)
{
    char found[64];
    for (*value = (struct wire_json){0}; wire_json_next_member(object, found, sizeof found, value);)
        if (strcmp(found, name) == 0)
            return *value->at != 'n';
    return false;
}

bool wire_json_next(struct wire_json list, struct wire_json *item)
{
    bool first = item->at == NULL;
    if (!wire_json_is_array(list)) {
        *item = list;
        return first;
    }
    struct parser parser = resume(first ? list.at + 1 : item->at, list.end);
    if ((!first && !skip_to_sibling(&parser)) || peek(&parser) == ']')
        return false;
    *item = (struct wire_json){parser.at, parser.end};
    return true;
}

size_t wire_json_count(struct wire_json list)
{
    size_t count = 0;
    for (struct wire_json item = {0}; wire_json_next(list, &item);)
        count++;
    return count;
}

bool wire_json_add_string(struct wire_json value, struct buf *out)
{
    struct parser parser = resume(value.at, value.end);
    return *value.at == '"' && skip_string(&parser) == ERR_OK && add_string(&parser, value.at, out) == ERR_OK;
}

enum err wire_json_count_bad_item(struct wire_json list, struct wire_json item, size_t *bad_items, struct errmsg *why)
{
    if (++*bad_items <= WIRE_FREE_BAD_ITEMS + (size_t)(item.at - list.at) / WIRE_BYTES_PER_BAD_ITEM)
        return ERR_OK;
    return err_set(why, ERR_TOO_LARGE, "gave up after %zu items that cannot be read", *bad_items);
}
