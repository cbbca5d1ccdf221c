#include "muster/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unicase.h>
#include <unistr.h>

bool text_is_utf8(const char *bytes, size_t len)
{
    return u8_check((const uint8_t *)bytes, len) == NULL;
}

void text_mend_utf8(char *text)
{
    uint8_t *at = (uint8_t *)text, *end = at + strlen(text);
    while ((at = (uint8_t *)u8_check(at, (size_t)(end - at))) != NULL)
        *at = '?';
}

void text_copy(char *out, size_t size, const char *text)
{
    snprintf(out, size, "%s", text != NULL ? text : "");
    text_mend_utf8(out);
}

char *text_upper(const char *text)
{
    size_t size = strlen(text) + 1, ascii = 0;
    while (ascii < size && isascii(text[ascii]))
        ascii++;
    if (ascii < size)
        return (char *)u8_toupper((const uint8_t *)text, size, NULL, NULL, NULL, &size);

    /* Every heartbeat names an application, and the general rules cost a tenth of one. */
    char *upper = strdup(text);
    for (char *at = upper; at != NULL && *at != '\0'; at++)
        *at = (char)toupper(*at);
    return upper;
}

char *text_lower(const char *text)
{
    size_t size = strlen(text) + 1;
    return (char *)u8_tolower((const uint8_t *)text, size, NULL, NULL, NULL, &size);
}

bool text_to_int(const char *text, int64_t *value)
{
    if (!isdigit((unsigned char)text[*text == '-' || *text == '+']))
        return false;
    char *end;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno != 0 || *end != '\0')
        return false;
    *value = parsed;
    return true;
}

bool text_is_empty(const char *text)
{
    return text == NULL || *text == '\0';
}

const char *text_nonempty(const char *text)
{
    return text_is_empty(text) ? NULL : text;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

size_t text_bom_len(const char *bytes, size_t len)
{
    static const char bom[] = "\xEF\xBB\xBF";
    return len >= strlen(bom) && memcmp(bytes, bom, strlen(bom)) == 0 ? strlen(bom) : 0;
}

const char *text_skip_bom(const char *text)
{
    return text + text_bom_len(text, strlen(text));
}
