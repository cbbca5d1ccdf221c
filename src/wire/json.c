#include "muster/wire/json.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "body.h"
#include "muster/base/text.h"

/* jansson cannot stop at a number of values, or hand over an array item by item. This pass finds where values begin
 * and end, and leaves their meaning to jansson. */
struct scan {
    const char *at, *end;
    const struct wire_limits *limits;
    struct errmsg *why;
    size_t values;
    struct buf *quoted; /* if set, gets the text up to `copied`, with inexact numbers in quotes */
    const char *copied;
};

/* For text that has been checked already. */
static const struct wire_limits any_depth = {.nesting = SIZE_MAX};

static char peek(struct scan *scan)
{
    scan->at = body_skip_space(scan->at, scan->end);
    return (char)(scan->at < scan->end ? *scan->at : '\0');
}

static bool take(struct scan *scan, char wanted)
{
    bool found = peek(scan) == wanted;
    scan->at += found;
    return found;
}

static enum err expected(struct scan *scan, const char *what)
{
    if (scan->at == scan->end)
        return err_set(scan->why, ERR_INVALID, "expected %s, but the text ends", what);
    unsigned char found = (unsigned char)*scan->at;
    if (found >= ' ' && found <= '~')
        return err_set(scan->why, ERR_INVALID, "expected %s, but found '%c'", what, found);
    return err_set(scan->why, ERR_INVALID, "expected %s, but found the byte 0x%02X; is this plain JSON in UTF-8?", what,
                   found);
}

static enum err scan_string(struct scan *scan)
{
    for (const char *at = scan->at + 1; (at = memchr(at, '"', (size_t)(scan->end - at))) != NULL; at++) {
        const char *backslashes = at;
        while (backslashes[-1] == '\\')
            backslashes--;
        if ((at - backslashes) % 2 == 0) {
            scan->at = at + 1;
            return ERR_OK;
        }
    }
    return err_set(scan->why, ERR_INVALID, "this string has no closing quote");
}

static bool is_inexact_number(const char *word, size_t len)
{
    char text[64], *end;
    if (!isdigit((unsigned char)word[len > 1 && *word == '-']))
        return false;
    if (len >= sizeof text)
        return true;
    memcpy(text, word, len);
    text[len] = '\0';
    int64_t integer;
    if (text_to_int(text, &integer) || strpbrk(text, "xX") != NULL)
        return false;
    (void)strtod(text, &end);
    return *end == '\0';
}

static void quote(struct scan *scan, const char *word)
{
    buf_add(scan->quoted, scan->copied, (size_t)(word - scan->copied));
    buf_add_char(scan->quoted, '"');
    buf_add(scan->quoted, word, (size_t)(scan->at - word));
    buf_add_char(scan->quoted, '"');
    scan->copied = scan->at;
}

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '-' || c == '+' || c == '.';
}

/* A number, true, false or null. */
static enum err scan_word(struct scan *scan)
{
    const char *word = scan->at;
    while (scan->at < scan->end && is_word_byte(*scan->at))
        scan->at++;
    if (scan->at == word)
        return expected(scan, "a value");
    if (scan->quoted != NULL && is_inexact_number(word, (size_t)(scan->at - word)))
        quote(scan, word);
    return ERR_OK;
}

static enum err scan_name(struct scan *scan)
{
    if (peek(scan) != '"')
        return expected(scan, "a name in double quotes");
    enum err rc = scan_string(scan);
    if (rc == ERR_OK && !take(scan, ':'))
        return expected(scan, "':'");
    return rc;
}

static enum err scan_value(struct scan *scan, size_t depth);

static enum err scan_group(struct scan *scan, size_t depth, bool object)
{
    char close = object ? '}' : ']';
    enum err rc = body_check_nesting(depth, scan->limits, scan->why);
    if (rc != ERR_OK)
        return rc;
    scan->at++;
    if (take(scan, close))
        return ERR_OK;
    do {
        if (object && (rc = scan_name(scan)) != ERR_OK)
            return rc;
        if ((rc = scan_value(scan, depth)) != ERR_OK)
            return rc;
    } while (take(scan, ','));
    return take(scan, close) ? ERR_OK : expected(scan, object ? "',' or '}'" : "',' or ']'");
}

static enum err scan_value(struct scan *scan, size_t depth)
{
    scan->values++;
    char first = peek(scan);
    if (first == '{' || first == '[')
        return scan_group(scan, depth + 1, first == '{');
    return first == '"' ? scan_string(scan) : scan_word(scan);
}

/* Puts the line and column of `at` before the message. Columns count characters, as jansson's do. */
static void locate(const char *start, const char *at, struct errmsg *why)
{
    size_t line = 1, column = 1;
    for (; start < at; start++) {
        line += *start == '\n';
        column = *start == '\n' ? 1 : column + (((unsigned char)*start & 0xC0) != 0x80);
    }
    if (why != NULL)
        err_write(why, "line %zu, column %zu: %s", line, column, why->text);
}

static enum err scan_body(struct scan *scan)
{
    const char *start = scan->at;
    enum err rc = scan_value(scan, 0);
    if (rc == ERR_OK && (scan->at = body_skip_space(scan->at, scan->end)) != scan->end)
        rc = expected(scan, "the end of the text");
    if (rc != ERR_OK)
        locate(start, scan->at, scan->why);
    return rc;
}

static struct scan scan_start(const char *text, size_t len, const struct wire_limits *limits, struct errmsg *why)
{
    if (len == 0)
        text = "";
    return (struct scan){.at = text + text_bom_len(text, len), .end = text + len, .limits = limits, .why = why};
}

static enum err build_tree(const char *text, size_t len, json_t **tree, struct errmsg *why)
{
    json_error_t error;
    enum err rc = json_scratch_load(text, len, JSON_DECODE_ANY, tree, &error);
    if (rc != ERR_INVALID)
        return rc == ERR_OK ? rc : err_nomem(why);
    const char *cause = error.text;
    if (json_error_code(&error) == json_error_null_character)
        cause = "text cannot hold \\u0000";
    const char *hint = json_error_code(&error) == json_error_invalid_utf8 ? "; the text must be UTF-8" : "";
    return err_set(why, ERR_INVALID, "line %d, column %d: %s%s", error.line, error.column, cause, hint);
}

/* Builds the tree of what `scan` has covered since `start`. */
static enum err build_piece(struct scan *scan, const char *start, json_t **tree)
{
    size_t len = (size_t)(scan->at - start);
    enum err rc = body_check_piece(len, scan->values, scan->limits, scan->why);
    if (rc != ERR_OK)
        return rc;
    if (scan->copied == start)
        return build_tree(start, len, tree, scan->why);
    buf_add(scan->quoted, scan->copied, (size_t)(scan->at - scan->copied));
    if (scan->quoted->failed)
        return err_nomem(scan->why);
    return build_tree(scan->quoted->data, scan->quoted->len, tree, scan->why);
}

static enum err load_piece(struct scan scan, bool whole_body, json_t **tree)
{
    struct buf quoted = {0};
    const char *start = scan.copied = scan.at;
    scan.quoted = &quoted;
    *tree = NULL;
    enum err rc = whole_body ? scan_body(&scan) : scan_value(&scan, 0);
    if (rc == ERR_OK)
        rc = build_piece(&scan, start, tree);
    buf_free(&quoted);
    return rc;
}

enum err wire_json_parse(const char *text, size_t len, const struct wire_limits *limits, json_t **tree,
                         struct errmsg *why)
{
    struct wire_limits resolved = wire_limits_resolve(limits);
    return load_piece(scan_start(text, len, &resolved, why), true, tree);
}

enum err wire_json_load(struct wire_json value, const struct wire_limits *limits, json_t **tree, struct errmsg *why)
{
    struct wire_limits resolved = wire_limits_resolve(limits);
    return load_piece((struct scan){.at = value.at, .end = value.end, .limits = &resolved, .why = why}, false, tree);
}

enum err wire_json_open(const char *text, size_t len, const struct wire_limits *limits, struct wire_json *root,
                        struct errmsg *why)
{
    struct wire_limits resolved = wire_limits_resolve(limits);
    struct scan scan = scan_start(text, len, &resolved, why);
    *root = (struct wire_json){body_skip_space(scan.at, scan.end), scan.end};
    return scan_body(&scan);
}

bool wire_json_is_object(struct wire_json value)
{
    return *value.at == '{';
}

bool wire_json_is_array(struct wire_json value)
{
    return *value.at == '[';
}

static struct scan scan_again(const char *at, const char *end)
{
    return (struct scan){.at = at, .end = end, .limits = &any_depth};
}

/* Moves past a value and its comma. False after the last of its group. */
static bool skip_to_sibling(struct scan *scan)
{
    return scan_value(scan, 0) == ERR_OK && take(scan, ',');
}

bool wire_json_next_member(struct wire_json object, char *name, size_t name_size, struct wire_json *value)
{
    bool first = value->at == NULL;
    struct scan scan = scan_again(first ? object.at : value->at, object.end);
    if (!(first ? take(&scan, '{') : skip_to_sibling(&scan)) || peek(&scan) != '"')
        return false;
    const char *start = scan.at + 1;
    scan_string(&scan);
    size_t len = (size_t)(scan.at - 1 - start) < name_size ? (size_t)(scan.at - 1 - start) : 0;
    *(char *)mempcpy(name, start, len) = '\0';
    take(&scan, ':');
    *value = (struct wire_json){body_skip_space(scan.at, scan.end), scan.end};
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
    struct scan scan = scan_again(first ? list.at + 1 : item->at, list.end);
    if ((!first && !skip_to_sibling(&scan)) || peek(&scan) == ']')
        return false;
    *item = (struct wire_json){scan.at, scan.end};
    return true;
}

size_t wire_json_count(struct wire_json list)
{
    size_t count = 0;
    for (struct wire_json item = {0}; wire_json_next(list, &item);)
        count++;
    return count;
}

/* A peer's every renewal names an instance, and nearly all names are plain ASCII, which needs no tree. */
bool wire_json_add_string(struct wire_json value, const struct wire_limits *limits, struct buf *out)
{
    if (*value.at != '"')
        return false;
    const char *start = value.at + 1, *end = start;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    if (*end == '"') {
        buf_add(out, start, (size_t)(end - start));
        return true;
    }
    json_t *tree;
    json_scratch_begin();
    enum err rc = wire_json_load(value, limits, &tree, NULL);
    if (rc == ERR_OK)
        buf_add_text(out, json_string_value(tree));
    json_scratch_end();
    out->failed |= rc == ERR_NOMEM;
    return rc == ERR_OK || rc == ERR_NOMEM;
}
