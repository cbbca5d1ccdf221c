/* The one reader of durations. */
#include "muster/base/duration.h"
#include "muster/base/text.h"
#include "support/check.h"

TEST(every_spelling_gives_its_length)
{
    static const struct {
        const char *text;
        mono_ms length;
    } forms[] = {{"7", 7000},
                 {"500ms", 500},
                 {" +30S", 30000},
                 {"2 m", 120000},
                 {"1h", 3600000},
                 {"1d", 86400000},
                 {"1500us", 1},
                 {"-5s", -5000},
                 {"PT1M0.5S", 60500},
                 {"p1dt1h", 90000000},
                 {"99999999999999999999d", INT64_C(1) << 62}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        mono_ms length = 0;
        assert_true(duration_from_text(forms[i].text, 1000, &length));
        assert_int_equal(length, forms[i].length);
    }
}

TEST(other_text_is_refused)
{
    static const char *const texts[] = {"", "s", "1.5h", "5x", "1e3", "0x10", "5s5", "P", "PT", "P1H", "PT1D", "PT-1S"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(duration_from_text(texts[i], 1, &(mono_ms){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_its_length),
        cmocka_unit_test(other_text_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
