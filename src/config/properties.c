#include "properties.h"

#include <errno.h>
#include <stdlib.h>
#include <uniconv.h>
#include <unistr.h>

#include "muster/base/text.h"

#define BLANKS " \t\f"
#define LINE_ENDS "\r\n"

struct properties_reader {
    struct config_load *load;
    struct source *source;
    const char *at;
    unsigned line;
    bool default_encoding;
    bool beyond_ascii; /* in the present assignment, unescaped */
};

static bool at_line_end(const struct properties_reader *reader)
{
    return strchr(LINE_ENDS, *reader->at) != NULL;
}

static void line_skip(struct properties_reader *reader)
{
    reader->at += strcspn(reader->at, LINE_ENDS);
    reader->at += *reader->at == '\r';
    reader->at += *reader->at == '\n';
    reader->line++;
}

/* A final backslash joins the next line, without its indent. */
static void continuations_skip(struct properties_reader *reader)
{
    while (*reader->at == '\\' && strchr(LINE_ENDS, reader->at[1]) != NULL) {
        line_skip(reader);
        reader->at += strspn(reader->at, BLANKS);
    }
}

static void blanks_skip(struct properties_reader *reader)
{
    reader->at += strspn(reader->at, BLANKS);
    continuations_skip(reader);
}

/* The UTF-16 unit of the \uXXXX that comes next, or 0. */
static uint16_t unit_read(struct properties_reader *reader)
{
    reader->at += strlen("\\u");
    if (strspn(reader->at, DIGITS "abcdefABCDEF") < 4)
        return 0;
    char digits[5] = "";
    memcpy(digits, reader->at, 4);
    reader->at += 4;
    return (uint16_t)strtoul(digits, NULL, 16);
}

static void unicode_escape_read(struct properties_reader *reader, struct buf *text)
{
    uint16_t units[2] = {unit_read(reader), 0};
    if ((units[0] & 0xFC00) == 0xD800 && text_starts_with(reader->at, "\\u"))
        units[1] = unit_read(reader);
    ucs4_t character;
    uint8_t bytes[6] = {0};
    if (u16_mbtoucr(&character, units, 2) < 0 || character == 0 || u8_uctomb(bytes, character, sizeof bytes) < 0)
        load_problem(reader->load, AT_LINE(reader->source, reader->line),
                     "a \\u escape is not a character (write a backslash as \\\\)");
    else
        buf_add_text(text, (const char *)bytes);
}

static char byte_read(struct properties_reader *reader)
{
    static const char letters[] = "tnrf", controls[] = "\t\n\r\f";
    bool escaped = *reader->at == '\\';
    reader->at += escaped;
    char byte = *reader->at++;
    reader->beyond_ascii |= (unsigned char)byte > 127;
    const char *letter = escaped ? strchr(letters, byte) : NULL;
    return (char)(letter != NULL ? controls[letter - letters] : byte);
}

static const char *text_read(struct properties_reader *reader, const char *stops)
{
    struct buf text = {0};
    for (; strchr(stops, *reader->at) == NULL; continuations_skip(reader)) {
        if (text_starts_with(reader->at, "\\u"))
            unicode_escape_read(reader, &text);
        else
            buf_add_char(&text, byte_read(reader));
    }
    return arena_take(reader->load->arena, &text);
}

static void assignment_read(struct properties_reader *reader)
{
    unsigned line = reader->line;
    reader->beyond_ascii = false;
    const char *name = text_read(reader, "=:" BLANKS LINE_ENDS);
    blanks_skip(reader);
    reader->at += *reader->at == '=' || *reader->at == ':';
    blanks_skip(reader);
    const struct property *property =
        source_set(reader->load, reader->source, name, text_read(reader, LINE_ENDS), line);
    if (property != NULL && reader->beyond_ascii && reader->default_encoding)
        load_warning(reader->load, property, "is read as Latin-1, as Spring does; write other characters as \\uXXXX");
}

static bool is_separator(const char *line)
{
    return (*line == '#' || *line == '!') && text_starts_with(line + 1, "---") &&
           strchr(LINE_ENDS, line[4 + strspn(line + 4, BLANKS)]) != NULL;
}

/* Spring takes a separator for a comment if one of its kind is on the line before, or any comes before the next key. */
static void documents_read(struct properties_reader *reader)
{
    struct config_load *load = reader->load;
    unsigned separator = 0; /* the line of one that no key has followed yet */
    for (char comment_before = '\0'; *reader->at != '\0' && !load_failed(load); line_skip(reader)) {
        const char *line = reader->at;
        blanks_skip(reader);
        if (is_separator(line) && comment_before != *line) {
            separator = reader->line;
        } else if (*reader->at == '#' || *reader->at == '!') {
            if ((separator > 0 || is_separator(line)) && reader->source->properties != NULL)
                load_warning(load, AT_LINE(reader->source, separator > 0 ? separator : reader->line),
                             "starts no new document, since a comment is next to it; Spring reads it so too");
            separator = 0;
            comment_before = *reader->at;
        } else {
            comment_before = '\0';
            if (at_line_end(reader))
                continue;
            if (separator > 0 && (reader->source = source_new(load, SOURCE_FILE, reader->source->label)) == NULL)
                return;
            separator = 0;
            assignment_read(reader);
        }
    }
}

void properties_read(struct config_load *load, const char *path, const struct buf *bytes, const char *encoding)
{
    size_t bom = text_bom_len(buf_text(bytes), bytes->len), len = 0;
    char *converted = (char *)u8_conv_from_encoding(encoding != NULL ? encoding : "ISO-8859-1", iconveh_error,
                                                    buf_text(bytes) + bom, bytes->len - bom, NULL, NULL, &len);
    if (converted == NULL && errno == ENOMEM)
        load->arena->failure = ERR_NOMEM;
    else if (converted == NULL)
        load_problem(load, NULL, "%s cannot be read in the encoding %s", path, encoding);
    else if (memchr(converted, '\0', len) != NULL)
        load_problem(load, NULL, "%s: holds NUL bytes, as UTF-16 does; save it as UTF-8 or Latin-1", path);
    else
        documents_read(&(struct properties_reader){.load = load,
                                                   .source = source_new(load, SOURCE_FILE, path),
                                                   .at = arena_copy(load->arena, converted, len),
                                                   .line = 1,
                                                   .default_encoding = encoding == NULL});
    free(converted);
}
