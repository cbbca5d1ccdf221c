#include "mask.h"

#include <ctype.h>
#include <fnmatch.h>

#include "muster/base/text.h"
#include "names.h"

bool mask_covers_name(struct arena *arena, const char *name)
{
    static const char *const patterns[] = {"*password", "*passwd", "*passphrase", "*pass",       "*pwd",
                                           "*secret",   "*token",  "*key",        "*credentials"};
    const char *canonical = name_canonical(arena, name);
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], canonical, 0) == 0)
            return true;
    return false;
}

/* A password may hold '/', ',' or '@' unescaped, so all from the first ':' to the last '@' before the next URL goes. */
const char *mask_urls(struct arena *arena, const char *text)
{
    struct buf masked = {0};
    while (*text != '\0') {
        const char *next = strstr(text, "://");
        const char *end = next != NULL ? next + strlen("://") : text + strlen(text);
        const char *at_sign = memrchr(text, '@', (size_t)(end - text));
        const char *colon = at_sign != NULL ? memchr(text, ':', (size_t)(at_sign - text)) : NULL;
        if (colon != NULL) {
            buf_printf(&masked, "%.*s:" MASK, (int)(colon - text), text);
            text = at_sign;
        }
        buf_add(&masked, text, (size_t)(end - text));
        text = end;
    }
    return arena_take(arena, &masked);
}

const char *mask_controls(struct arena *arena, const char *text)
{
    struct buf line = {0};
    for (; *text != '\0'; text++) {
        if (iscntrl((unsigned char)*text))
            buf_printf(&line, "\\x%02x", (unsigned)*text);
        else
            buf_add_char(&line, *text);
    }
    if (line.data != NULL)
        text_mend_utf8(line.data);
    return arena_take(arena, &line);
}
