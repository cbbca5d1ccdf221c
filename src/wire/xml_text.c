#include "xml_text.h"

#include <ctype.h>
#include <expat.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unictype.h>
#include <unistr.h>

#include "muster/base/text.h"

/* An element needs a name. No other key is written like this, since none holds a NUL. */
#define EMPTY_NAME "_.0000"
#define UNIT_ESCAPE_LEN 6
#define BMP_SIZE 0x10000
#define REPLACEMENT 0xFFFD
#define LAST_CONTROL 0x9F

static void add_hex(struct buf *out, ucs4_t value, int min_digits)
{
    for (int digit = 3; digit >= 0; digit--)
        if (digit < min_digits || value >> (4 * digit) != 0)
            buf_add_char(out, "0123456789abcdef"[(value >> (4 * digit)) & 0xF]);
}

static void add_character(struct buf *out, ucs4_t c)
{
    uint8_t bytes[4];
    buf_add(out, bytes, (size_t)u8_uctomb(bytes, c, sizeof bytes));
}

static const char *next_character(const char *text, ucs4_t *c)
{
    return text + u8_mbtouc(c, (const uint8_t *)text, strnlen(text, 4));
}

static const char *const entities[128] = {
    ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\''] = "&apos;", ['\n'] = "\n", ['\t'] = "\t",
};

static bool is_xml_character(ucs4_t c)
{
    return c >= ' ' ? c != 0xFFFE && c != 0xFFFF : c == '\t' || c == '\n' || c == '\r';
}

static void add_special_character(struct buf *out, ucs4_t c)
{
    if (c < COUNT_OF(entities) && entities[c] != NULL) {
        buf_add_text(out, entities[c]);
    } else if (!is_xml_character(c)) {
        add_character(out, REPLACEMENT);
    } else if (c < BMP_SIZE && uc_is_general_category_withtable(c, UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cn)) {
        buf_add_text(out, "&#x");
        add_hex(out, c, 1);
        buf_add_char(out, ';');
    } else {
        add_character(out, c);
    }
}

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte <= '~' && entities[byte] == NULL;
}

void xml_add_text(struct buf *out, const char *text)
{
    for (;;) {
        size_t plain = 0;
        while (is_plain((unsigned char)text[plain]))
            plain++;
        buf_add(out, text, plain);
        if (text[plain] == '\0')
            return;
        ucs4_t c;
        text = next_character(text + plain, &c);
        add_special_character(out, c);
    }
}

void xml_add_compact_text(struct buf *out, const char *text)
{
    for (const char *at = text, *next; *at != '\0'; at = next) {
        ucs4_t c;
        next = next_character(at, &c);
        bool may_end_cdata = c == '>' && (at == text || at[-1] == ']');
        if (c == '&' || c == '<' || may_end_cdata || !is_xml_character(c) || c < ' ' || (c > '~' && c <= LAST_CONTROL))
            add_special_character(out, c);
        else
            buf_add(out, at, (size_t)(next - at));
    }
}

static bool is_fit_for_java(ucs4_t c, bool is_name)
{
    return is_name ? c != ':' : is_xml_character(c);
}

bool xml_is_fit_for_java(const char *text, bool is_name)
{
    bool fit = !is_name || *text != '\0';
    for (ucs4_t c; fit && *text != '\0'; fit = is_fit_for_java(c, is_name))
        text = next_character(text, &c);
    return fit;
}

void xml_add_fit_for_java(struct buf *out, const char *text, bool is_name)
{
    if (is_name && *text == '\0')
        add_character(out, REPLACEMENT);
    while (*text != '\0') {
        ucs4_t c;
        text = next_character(text, &c);
        add_character(out, is_fit_for_java(c, is_name) ? c : REPLACEMENT);
    }
}

enum legality { LEGALITY_UNKNOWN, LEGAL, ILLEGAL };

static enum legality ask_expat(ucs4_t c, bool first)
{
    struct buf element = {0};
    buf_add_text(&element, first ? "<" : "<a");
    add_character(&element, c);
    buf_add_text(&element, "/>");
    enum legality legality = LEGALITY_UNKNOWN;
    XML_Parser parser = element.failed ? NULL : XML_ParserCreate("UTF-8");
    if (parser != NULL && XML_Parse(parser, element.data, (int)element.len, true) == XML_STATUS_OK)
        legality = LEGAL;
    else if (parser != NULL && XML_GetErrorCode(parser) != XML_ERROR_NO_MEMORY)
        legality = ILLEGAL;
    XML_ParserFree(parser);
    buf_free(&element);
    return legality;
}

/* Expat, Go and XStream all keep to the long tables of XML 1.0's fourth edition, which allow less than the fifth's
 * ranges. Expat does not export its copy, so it is asked, once for each character. The colon is left out because it
 * would name a namespace. */
static bool is_name_character(struct buf *out, ucs4_t c, bool first)
{
    static atomic_uchar known[2][BMP_SIZE];
    if (c <= '~')
        return isalpha((int)c) || (!first && (isdigit((int)c) || c == '.' || c == '-'));
    if (c >= BMP_SIZE)
        return false;
    enum legality legality = known[first][c];
    if (legality == LEGALITY_UNKNOWN)
        known[first][c] = legality = ask_expat(c, first);
    out->failed |= legality == LEGALITY_UNKNOWN;
    return legality == LEGAL;
}

static void add_escaped_units(struct buf *out, ucs4_t c)
{
    uint16_t units[2];
    int count = u16_uctomb(units, c, COUNT_OF(units));
    for (int i = 0; i < count; i++) {
        buf_add_text(out, "_.");
        add_hex(out, units[i], 4);
    }
}

void xml_add_name(struct buf *out, const char *name)
{
    if (*name == '\0')
        buf_add_text(out, EMPTY_NAME);
    for (const char *at = name, *next; *at != '\0'; at = next) {
        ucs4_t c;
        next = next_character(at, &c);
        if (c == '_' || c == '$')
            buf_add_text(out, c == '_' ? "__" : "_-");
        else if (is_name_character(out, c, at == name))
            buf_add(out, at, (size_t)(next - at));
        else
            add_escaped_units(out, c);
    }
}

/* The UTF-16 unit that is escaped at `at`, or 0. */
static uint16_t escaped_unit(const char *at)
{
    char digits[5] = "";
    if (!text_starts_with(at, "_."))
        return 0;
    for (size_t i = 0; i < 4; i++)
        if (!isxdigit((unsigned char)(digits[i] = at[2 + i])))
            return 0;
    return (uint16_t)strtoul(digits, NULL, 16);
}

/* `at` is an underscore. Returns how many bytes it took from there. */
static size_t add_unescaped(struct buf *out, const char *at)
{
    if (at[1] == '_' || at[1] == '-') {
        buf_add_char(out, at[1] == '_' ? '_' : '$');
        return 2;
    }
    uint16_t units[2] = {escaped_unit(at)};
    if (units[0] != 0) {
        ucs4_t c;
        units[1] = escaped_unit(at + UNIT_ESCAPE_LEN);
        int count = u16_mbtoucr(&c, units, COUNT_OF(units));
        if (count > 0) {
            add_character(out, c);
            return (size_t)count * UNIT_ESCAPE_LEN;
        }
    }
    buf_add_char(out, *at);
    return 1;
}

void xml_add_unescaped_name(struct buf *out, const char *name)
{
    if (strcmp(name, EMPTY_NAME) == 0)
        return;
    for (const char *escape; (escape = strchr(name, '_')) != NULL; name = escape + add_unescaped(out, escape))
        buf_add(out, name, (size_t)(escape - name));
    buf_add_text(out, name);
}
