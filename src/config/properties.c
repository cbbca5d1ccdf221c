#include "properties.h"

#include <stdlib.h>
#include <unistr.h>

#include "muster/base/text.h"

#define BLANKS " \t\f"
#define LINE_ENDS "\r\n"

struct reader {
    struct load *load;
    struct source *source;
    const char *at;
    unsigned line;
    bool beyond_ascii; /* in the present assignment, unescaped */
};

static bool at_line_end(const struct reader *reader)
{
    return strchr(LINE_ENDS, *reader->at) != NULL;
}

static void line_skip(struct reader *reader)
{
    reader->at += strcspn(reader->at, LINE_ENDS);
    reader->at += *reader->at == '\r';
    reader->at += *reader->at == '\n';
    reader->line++;
}

/* A final backslash joins the next line, without its indent. */
static void continuations_skip(struct reader *reader)
{
    while (*reader->at == '\\' && strchr(LINE_ENDS, reader->at[1]) != NULL) {
        line_skip(reader);
        reader->at += strspn(reader->at, BLANKS);
    }
}

static void blanks_skip(struct reader *reader)
{
    reader->at += strspn(reader->at, BLANKS);
    continuations_skip(reader);
}

/* One UTF-16 unit, or 0 for a malformed escape. */
static uint16_t unit_read(struct reader *reader)
{
    static const char letters[] = "tnrf", controls[] = "\t\n\r\f";
    bool escaped = *reader->at == '\\';
    reader->at += escaped;
    unsigned char byte = (unsigned char)*reader->at++;
    reader->beyond_ascii |= byte > 127;
    const char *letter = escaped ? strchr(letters, byte) : NULL;
    if (!escaped || byte != 'u')
        return letter != NULL ? (uint16_t)controls[letter - letters] : byte;
    char digits[5];
    size_t len = strnlen(reader->at, 4);
    *(char *)mempcpy(digits, reader->at, len) = '\0';
    if (strspn(digits, "0123456789abcdefABCDEF") != 4)
        return 0;
    reader->at += 4;
    return (uint16_t)strtoul(digits, NULL, 16);
}

static const char *text_read(struct reader *reader, const char *stops)
{
    struct buf text = {0};
    for (; strchr(stops, *reader->at) == NULL; continuations_skip(reader)) {
        uint16_t units[2] = {unit_read(reader), 0};
        if ((units[0] & 0xFC00) == 0xD800 && text_starts_with(reader->at, "\\u"))
            units[1] = unit_read(reader);
        ucs4_t character;
        uint8_t bytes[6] = {0};
        if (u16_mbtoucr(&character, units, 2) < 0 || character == 0 || u8_uctomb(bytes, character, sizeof bytes) < 0)
            load_problem(reader->load, AT_LINE(reader->source, reader->line),
                         "a \\u escape is not a character (write a backslash as \\\\)");
        else
            buf_add_text(&text, (const char *)bytes);
    }
    return arena_take(reader->load->arena, &text);
}

static void assignment_read(struct reader *reader)
{
    unsigned line = reader->line;
    reader->beyond_ascii = false;
    const char *name = text_read(reader, "=:" BLANKS LINE_ENDS);
    blanks_skip(reader);
    reader->at += *reader->at == '=' || *reader->at == ':';
    blanks_skip(reader);
    const struct property *property =
        source_set(reader->load, reader->source, name, text_read(reader, LINE_ENDS), line);
    if (property != NULL && reader->beyond_ascii)
        load_warning(reader->load, property, "is read as Latin-1, as Spring does; write other characters as \\uXXXX");
}

/* `#---` alone on its line, and not within a block of such comments. */
static bool line_splits_documents(const char *line, char previous, const char *next)
{
    if ((*line != '#' && *line != '!') || !text_starts_with(line + 1, "---"))
        return false;
    return strchr(LINE_ENDS, line[4 + strspn(line + 4, BLANKS)]) != NULL && previous != *line && *next != *line;
}

void properties_read(struct load *load, const char *path, const struct buf *text)
{
    struct reader reader = {load, source_new(load, SOURCE_FILE, path), buf_text(text), 1, false};
    if (strlen(reader.at) != text->len)
        load_problem(load, NULL, "%s: holds NUL bytes, as UTF-16 does; save it as UTF-8 or Latin-1", path);
    reader.at = text_skip_bom(reader.at);
    for (char previous = '\0'; reader.source != NULL && *reader.at != '\0' && !load_failed(load);) {
        const char *line = reader.at;
        blanks_skip(&reader);
        if (!at_line_end(&reader) && *reader.at != '#' && *reader.at != '!')
            assignment_read(&reader);
        line_skip(&reader);
        if (line_splits_documents(line, previous, reader.at))
            reader.source = source_new(load, SOURCE_FILE, path);
        previous = *line;
    }
}
