/* Points in time, as the history's filters take them. */
#include "muster/base/timestamp.h"

#include <stdlib.h>
#include <time.h>

#include "muster/base/text.h"
#include "support/check.h"

#define NOON INT64_C(1772452800000) /* 2026-03-02T12:00Z */

TEST(every_spelling_gives_its_time)
{
    static const struct {
        const char *text;
        wall_ms time;
    } forms[] = {{"1772452800123", NOON + 123},
                 {"2026-03-02T12:00Z", NOON},
                 {"2026-03-02T12:00:01.25Z", NOON + 1250},
                 {"2026-03-02T13:30:00+01:30", NOON},
                 {"2026-03-02T13:00:00 01:00", NOON},
                 {"2026-03-02T07:00-0500", NOON},
                 {"2026-03-02 14:00", NOON},
                 {"2026-03-03", NOON + MINUTES(600)},
                 {"90m", NOON - MINUTES(90)},
                 {"99999d", 1},
                 {"0", 1}};
    setenv("TZ", "EET-2", 1);
    tzset();
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        wall_ms time = 0;
        assert_true(timestamp_from_text(forms[i].text, NOON, &time));
        assert_int_equal(time, forms[i].time);
    }
}

TEST(other_text_is_refused)
{
    static const char *const texts[] = {
        "",           "60",       "1772452800",       "-1h",           "today",
        "2026-02-30", "26-03-02", "2026-03-02T25:00", "2026-03-02T12", "2026-03-02T12:00 CET"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(timestamp_from_text(texts[i], NOON, &(wall_ms){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_its_time),
        cmocka_unit_test(other_text_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
