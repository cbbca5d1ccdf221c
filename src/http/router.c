#include "router.h"

#include <assert.h>
#include <ctype.h>

#include "muster/base/text.h"

/* ---- Decoding ---- */

struct decoder {
    const char *in;
    char *out;
    bool saw_nul;
    unsigned char bits; /* of all bytes written */
};

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

/* Most of a path, and nothing that decode_until has to look at. */
static bool is_plain(char c)
{
    static const bool plain[256] = {['-'] = true, ['.'] = true, ['0' ... ':'] = true, ['@' ... '~'] = true};
    return plain[(unsigned char)c];
}

/* Decodes up to either stop, or the end, and closes the text with a NUL. */
static void decode_until(struct decoder *decoder, char stop, char other_stop, char plus)
{
    const char *in = decoder->in;
    char *out = decoder->out;
    unsigned char bits = 0;
    for (;; in++) {
        while (is_plain(*in))
            *out++ = *in++;
        char c = *in;
        if (c == '\0' || c == stop || c == other_stop)
            break;
        if (c == '+') {
            c = plus;
        } else if (c == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            c = (char)(hex_value(in[1]) * 16 + hex_value(in[2]));
            decoder->saw_nul |= c == '\0';
            in += 2;
        }
        bits |= (unsigned char)c;
        *out++ = c;
    }
    *out++ = '\0';
    decoder->in = in;
    decoder->out = out;
    decoder->bits |= bits;
}

static bool decoder_skip(struct decoder *decoder, char separator)
{
    bool found = *decoder->in == separator;
    decoder->in += found;
    return found;
}

static void decode_query(struct decoder *decoder)
{
    while (*decoder->in != '\0') {
        if (decoder_skip(decoder, '&'))
            continue;
        decode_until(decoder, '&', '=', ' ');
        decoder_skip(decoder, '=');
        decode_until(decoder, '&', '&', ' ');
    }
}

const char *target_path_of(const char *raw)
{
    const char *slash = *raw == '/' ? raw : raw + strcspn(raw, "/?");
    if (slash == raw || slash[-1] != ':' || !text_starts_with(slash, "//"))
        return raw;
    return slash + 2 + strcspn(slash + 2, "/?");
}

const char *target_parse(struct target *target, const char *raw)
{
    buf_clear(&target->text);
    /* The most growth is from "a&", which takes three bytes. */
    if (!buf_reserve(&target->text, strlen(raw) * 3 / 2 + 3))
        return "out of memory";

    struct decoder decoder = {.in = target_path_of(raw), .out = target->text.data};
    target->path = decoder.out;
    do
        decode_until(&decoder, '/', '?', '+');
    while (decoder_skip(&decoder, '/'));
    target->path_end = decoder.out - 1;

    target->query = decoder.out;
    if (decoder_skip(&decoder, '?'))
        decode_query(&decoder);
    target->query_end = decoder.out;

    if (decoder.saw_nul)
        return "the path or query holds a NUL character";
    if (!isascii(decoder.bits) && !text_is_utf8(target->path, (size_t)(decoder.out - target->path)))
        return "the path or query is not valid UTF-8";
    return NULL;
}

/* ---- Matching ---- */

static const char *const method_names[] = {"GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS", "OTHER"};

const char *http_method_name(enum http_method method)
{
    return method_names[method];
}

enum http_method router_method(const char *name)
{
    enum http_method method = HTTP_GET;
    while (method < HTTP_OTHER_METHOD && strcmp(name, method_names[method]) != 0)
        method++;
    return method;
}

/* The part of a path that is still to be matched. `at` rests on a segment, or at `end`. */
struct cursor {
    char *at, *end;
};

static void cursor_skip(struct cursor *cursor, size_t len)
{
    cursor->at += len;
    while (cursor->at < cursor->end && *cursor->at == '\0')
        cursor->at++;
}

/* Takes the segment that `*pattern` starts with from both. */
static bool take_literal(struct cursor *cursor, const char **pattern)
{
    const char *literal = *pattern;
    size_t len = 0;
    for (; literal[len] != '\0' && literal[len] != '/'; len++)
        if (cursor->at[len] != literal[len])
            return false;
    if (cursor->at[len] != '\0')
        return false;
    cursor_skip(cursor, len);
    *pattern += len;
    return true;
}

static bool take_mount(struct cursor *cursor, const struct http_mount *mount)
{
    if (mount->prefix == NULL)
        return false;
    cursor_skip(cursor, 0);
    for (const char *prefix = mount->prefix; *prefix != '\0';)
        if (*prefix == '/')
            prefix++;
        else if (!take_literal(cursor, &prefix))
            return false;
    if (mount->versioned && text_starts_with(cursor->at, "v2"))
        cursor_skip(cursor, strlen(cursor->at));
    return true;
}

/* Takes one optional segment, such as "for/NAME" or "live", and returns its value; NULL if it does not come next. */
static const char *take_segment(struct cursor *cursor, const char *form)
{
    if (!take_literal(cursor, &form))
        return NULL;
    if (*form == '\0')
        return "";
    const char *value = cursor->at;
    cursor_skip(cursor, strlen(value));
    return value;
}

/* Whether any was there. */
static bool take_segments(struct cursor *cursor, const struct http_mount *mount)
{
    const char *start = cursor->at;
    for (const char *const *form = mount->segments; form != NULL && *form != NULL; form++)
        take_segment(cursor, *form);
    return cursor->at != start;
}

/* Takes `suffix`, such as "/status", from the far end, and leaves at least one character before it. */
static bool take_suffix(struct cursor *cursor, const char *suffix)
{
    for (size_t left = strlen(suffix); left > 0;) {
        const char *slash = memrchr(suffix, '/', left);
        size_t len = left - (size_t)(slash - suffix); /* with its slash */
        while (cursor->end[-1] == '\0')
            cursor->end--;
        if ((size_t)(cursor->end - cursor->at) <= len)
            return false;
        cursor->end -= len;
        if (*cursor->end != '\0' || memcmp(cursor->end + 1, slash + 1, len - 1) != 0)
            return false;
        left -= len;
    }
    return true;
}

struct candidate {
    struct match match;
    struct cursor span; /* empty without a spanning parameter */
};

static bool take_span(struct cursor cursor, const char *suffix, struct candidate *candidate)
{
    if (!take_suffix(&cursor, suffix))
        return false;
    candidate->match.trailing_slash = cursor.end[-1] == '\0';
    cursor.end -= candidate->match.trailing_slash;
    candidate->span = cursor;
    return true;
}

static bool take_pattern(struct cursor cursor, const char *pattern, struct candidate *candidate)
{
    for (size_t params = 0; *pattern != '\0';) {
        if (*pattern == '/') {
            pattern++;
        } else if (*pattern != '{') {
            if (!take_literal(&cursor, &pattern))
                return false;
        } else {
            if (cursor.at == cursor.end)
                return false;
            assert(params < HTTP_MAX_PARAMS);
            candidate->match.params[params++] = cursor.at;
            pattern = strchr(pattern, '}') + 1;
            if (pattern[-2] == '.')
                return take_span(cursor, pattern, candidate);
            cursor_skip(&cursor, strlen(cursor.at));
        }
    }
    return cursor.at == cursor.end;
}

static bool search_rows(const struct http_table *table, enum http_method method, const struct target *target,
                        bool with_segments, struct candidate *candidate)
{
    const struct http_mount *mount = NULL;
    struct cursor below_mount = {0};
    bool mounted = false;
    for (const struct http_route *row = table->routes; row < table->routes + table->route_count; row++) {
        if (row->method != method)
            continue;
        if (mount != &table->mounts[row->mount]) {
            mount = &table->mounts[row->mount];
            below_mount = (struct cursor){target->path, target->path_end};
            mounted = take_mount(&below_mount, mount);
            if (mounted && with_segments) {
                candidate->match.segments = below_mount.at;
                mounted = take_segments(&below_mount, mount);
            }
        }
        if (mounted && take_pattern(below_mount, row->pattern, candidate)) {
            candidate->match.route = row;
            return true;
        }
    }
    return false;
}

/* Optional segments are looked for second, so that a path without them pays nothing. */
static bool find_row(const struct http_table *table, enum http_method method, const struct target *target,
                     struct candidate *candidate)
{
    return search_rows(table, method, target, false, candidate) || search_rows(table, method, target, true, candidate);
}

bool router_match(const struct http_table *table, enum http_method method, struct target *target, struct match *match)
{
    struct candidate found = {.match.trailing_slash = target->path_end > target->path && target->path_end[-1] == '\0'};
    if (!find_row(table, method == HTTP_HEAD ? HTTP_GET : method, target, &found))
        return false;
    for (char *at = found.span.at; at != found.span.end; at++)
        if (*at == '\0')
            *at = '/';
    *match = found.match;
    return true;
}

void router_list_methods(const struct http_table *table, const struct target *target, struct buf *out)
{
    struct candidate unused;
    for (enum http_method method = HTTP_GET; method <= HTTP_DELETE; method++)
        if (find_row(table, method, target, &unused))
            buf_printf(out, "%s, %s", method_names[method], method == HTTP_GET ? "HEAD, " : "");
    if (out->len > 0)
        buf_add_text(out, "OPTIONS");
}

const char *router_not_found(const struct http_table *table, const struct target *target)
{
    for (const struct http_route *row = table->routes; row < table->routes + table->route_count; row++) {
        const struct http_mount *mount = &table->mounts[row->mount];
        if (mount->not_found != NULL && take_mount(&(struct cursor){target->path, target->path_end}, mount))
            return mount->not_found;
    }
    return NULL;
}

void router_show_segments(const struct http_table *table, const struct target *target, struct buf *out)
{
    for (const struct http_route *row = table->routes; row < table->routes + table->route_count; row++) {
        const struct http_mount *mount = &table->mounts[row->mount];
        struct cursor cursor = {target->path, target->path_end};
        if (!take_mount(&cursor, mount) || !take_segments(&cursor, mount))
            continue;
        buf_printf(out, "%s/", mount->prefix);
        for (const char *const *form = mount->segments; *form != NULL; form++)
            buf_printf(out, "[%s/]", *form);
        return;
    }
}

const char *match_segment(const struct match *match, const struct http_mount *mount, const struct target *target,
                          const char *name)
{
    if (match->segments == NULL)
        return NULL;
    struct cursor cursor = {match->segments, target->path_end};
    for (const char *const *form = mount->segments; *form != NULL; form++) {
        const char *value = take_segment(&cursor, *form);
        if (strcspn(*form, "/") == strlen(name) && text_starts_with(*form, name))
            return value;
    }
    return NULL;
}

const char *match_param(const struct match *match, const char *name)
{
    size_t len = strlen(name), index = 0;
    for (const char *at = match->route->pattern; (at = strchr(at, '{')) != NULL; index++) {
        at++;
        if (strncmp(at, name, len) == 0 && (at[len] == '}' || at[len] == '.'))
            return match->params[index];
    }
    return NULL;
}
