#include "foreign.h"

#include <stdio.h>

#include "muster/base/text.h"
#include "names.h"

#define LOADER(start, list) {FOREIGN_LOADER, .prefix = (start), .names = (list)},
#define STARTER(start, list, why) {FOREIGN_STARTER, .prefix = (start), .names = (list), .reason = (why)},
#define HARMLESS(start, list, why) {FOREIGN_HARMLESS, .prefix = (start), .names = (list), .reason = (why)},
#define WARNED(start, list, ...) {FOREIGN_WARNED, .prefix = (start), .names = (list), .reason = __VA_ARGS__},
#define REFUSED(start, list, ...) {FOREIGN_REFUSED, .prefix = (start), .names = (list), .reason = __VA_ARGS__},
#define REMOTE(start, list, ...) {FOREIGN_REMOTE, .prefix = (start), .names = (list), .reason = __VA_ARGS__},
#define UNLESS(values) .as_muster = (values)
#define OFF_WITH(key) .off_switch = (key)

static const struct foreign_keys table[] = {
#include "foreign.def"
};

static bool names_include(const char *names, const char *name, bool variable)
{
    while (*names != '\0') {
        char pattern[96];
        size_t len = strcspn(names, " ");
        bool open = names[len - 1] == '*';
        snprintf(pattern, sizeof pattern, "%.*s", (int)(len - open), names);
        const char *rest = (variable ? variable_after : name_after)(name, pattern);
        if (rest != NULL && (open || *rest == '\0'))
            return true;
        names += len + (names[len] == ' ');
    }
    return false;
}

const struct foreign_keys *foreign_find(const char *name, bool variable)
{
    for (const struct foreign_keys *keys = table; keys < table + COUNT_OF(table); keys++) {
        const char *rest = (variable ? variable_after : name_after)(name, keys->prefix);
        if (rest != NULL && names_include(keys->names, rest, variable))
            return keys;
    }
    return NULL;
}
