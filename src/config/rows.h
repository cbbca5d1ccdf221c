/* rows.h: settings.def as an array. */
#pragma once
#include "muster/config/types.h"

#define LIST_MAX 1000 /* items of a list, and pairs of a map */

enum value_type {
    TYPE_BOOL,
    TYPE_INT,
    TYPE_REAL,
    TYPE_DURATION,
    TYPE_BYTES,
    TYPE_TEXT,
    TYPE_CHOICE,
    TYPE_FILE,
    TYPE_PATH,
    TYPE_URL,
    TYPE_LIST,
    TYPE_URLS,
};

struct setting_row {
    const char *name, *alias, *fallback, *help;
    const char *low, *high, *choices, *unit;
    size_t offset, size;  /* of its field */
    enum value_type type; /* of a map's values */
    bool is_map, reloadable, secret, login, ignored, lenient;
};

enum row_id {
#define SECTION(title)
#define SETTING(type, field, ...) ROW_##field,
#include "muster/config/settings.def"
#undef SETTING
#undef SECTION
    ROW_COUNT
};

extern const struct setting_row rows[ROW_COUNT];

/* The title of the section that starts at this row, or NULL. */
const char *row_section(enum row_id id);
