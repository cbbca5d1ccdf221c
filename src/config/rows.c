#include "rows.h"

/* A row's type names the type of its values, and whether it is a map of them. */
#define SHAPE_BOOL .type = TYPE_BOOL
#define SHAPE_INT .type = TYPE_INT
#define SHAPE_REAL .type = TYPE_REAL
#define SHAPE_DURATION .type = TYPE_DURATION
#define SHAPE_BYTES .type = TYPE_BYTES
#define SHAPE_TEXT .type = TYPE_TEXT
#define SHAPE_CHOICE .type = TYPE_CHOICE
#define SHAPE_FILE .type = TYPE_FILE
#define SHAPE_PATH .type = TYPE_PATH
#define SHAPE_URL .type = TYPE_URL
#define SHAPE_LIST .type = TYPE_LIST
#define SHAPE_BOOL_MAP .type = TYPE_BOOL, .is_map = true
#define SHAPE_INT_MAP .type = TYPE_INT, .is_map = true
#define SHAPE_DURATION_MAP .type = TYPE_DURATION, .is_map = true
#define SHAPE_TEXT_MAP .type = TYPE_TEXT, .is_map = true
#define SHAPE_CHOICE_MAP .type = TYPE_CHOICE, .is_map = true
#define SHAPE_FILE_MAP .type = TYPE_FILE, .is_map = true
#define SHAPE_PATH_MAP .type = TYPE_PATH, .is_map = true
#define SHAPE_URL_MAP .type = TYPE_URL, .is_map = true
#define SHAPE_LIST_MAP .type = TYPE_LIST, .is_map = true
#define SHAPE_URLS_MAP .type = TYPE_URLS, .is_map = true

#define RANGE(from, to) .low = (from), .high = (to)
#define CHOICES(words) .choices = (words)
#define UNIT(suffix) .unit = (suffix)
#define ALIAS(older) .alias = (older)
#define RELOADABLE .reloadable = true
#define SECRET .secret = true
#define LOGIN SECRET, .login = true
#define IGNORED .ignored = true
#define LENIENT .lenient = true

const struct setting_row rows[ROW_COUNT] = {
#define SECTION(title)
#define SETTING(shape, field, key, initial, ...)                                                                       \
    {SHAPE_##shape,                                                                                                    \
     .offset = offsetof(struct settings, field),                                                                       \
     .size = sizeof(setting_##shape),                                                                                  \
     .name = (key),                                                                                                    \
     .fallback = (initial),                                                                                            \
     .help = __VA_ARGS__},
#include "muster/config/settings.def"
#undef SETTING
#undef SECTION
};

const char *row_section(enum row_id id)
{
    static const char *const lines[] = {
#define SECTION(title) title,
#define SETTING(...) NULL,
#include "muster/config/settings.def"
#undef SETTING
#undef SECTION
    };
    const char *const *line = lines;
    for (size_t passed = 0; passed < id; line++)
        passed += *line == NULL;
    return *line;
}
