#include "names.h"

#include <ctype.h>

const char *name_unbracket(struct arena *arena, const char *name)
{
    struct buf plain = {0};
    for (const char *at = name; *at != '\0'; at++) {
        if (*at != '[' && *at != ']')
            buf_add_char(&plain, *at);
        else if (*at == '[' && at > name && at[-1] != '.')
            buf_add_char(&plain, '.');
    }
    return arena_take(arena, &plain);
}

const char *name_canonical(struct arena *arena, const char *name)
{
    struct buf canonical = {0};
    for (; *name != '\0'; name++)
        if (*name != '-' && *name != '_')
            buf_add_char(&canonical, (char)tolower((unsigned char)*name));
    return arena_take(arena, &canonical);
}

bool name_is_kebab(const char *name)
{
    return name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.")] == '\0';
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

const char *name_after(const char *name, const char *prefix)
{
    for (;; name++, prefix++) {
        name += strspn(name, "-_");
        prefix += strspn(prefix, "-_");
        if (*prefix == '\0')
            return name;
        if (!same_letter(*name, *prefix))
            return NULL;
    }
}

bool name_equals(const char *a, const char *b)
{
    const char *rest = name_after(a, b);
    return rest != NULL && *rest == '\0';
}

const char *variable_after(const char *variable, const char *prefix)
{
    for (; *prefix != '\0'; prefix++) {
        if (same_letter(*variable, *prefix) || (*variable == '_' && (*prefix == '.' || *prefix == '-')))
            variable++;
        else if (*prefix != '-')
            return NULL;
    }
    return variable;
}
