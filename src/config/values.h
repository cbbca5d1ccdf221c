/* values.h: turns text into a value of a row's type. No state. */
#pragma once
#include "arena.h"
#include "rows.h"

struct setting_value {
    union { /* laid out as the row's field */
        bool flag;
        int64_t number;
        double real;
        const char *text;
        struct text_list list;
    } as;
    const char *standard; /* the one spelling of a flag, number, choice or path; else NULL */
};

/* NULL on success. Otherwise what is wrong, to follow the quoted value: "is not true or false". */
const char *value_parse(struct arena *arena, const struct setting_row *row, const char *text,
                        struct setting_value *value);

bool value_is_false(struct arena *arena, const char *text);
