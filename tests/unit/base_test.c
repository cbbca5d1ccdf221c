#include "support/allocation.h"
#include "support/check.h"

#include "muster/base/blob.h"
#include "muster/base/err.h"
#include "muster/base/text.h"

TEST(buffer_writes_numbers_and_json_strings)
{
    struct buf buf = {0};
    buf_add_int(&buf, INT64_MIN);
    buf_add_int(&buf, 0);
    buf_add_json_string(&buf, "a\"\\\n\x01é");
    assert_string_equal(buf_text(&buf), "-92233720368547758080\"a\\\"\\\\\\n\\u0001é\"");
    buf_free(&buf);
}

TEST(failed_buffer_gives_no_blob)
{
    struct buf buf = {0};
    allocation_fail_at(1);
    buf_add_text(&buf, "lost");
    assert_true(allocation_failed());
    buf_add_text(&buf, "later");
    assert_null(blob_from_buf(&buf));
    buf_free(&buf);
}

TEST(message_can_wrap_itself)
{
    struct errmsg why;
    err_write(&why, "inner \xff");
    assert_int_equal(err_set(&why, ERR_INVALID, "outer: %s", why.text), ERR_INVALID);
    assert_string_equal(why.text, "outer: inner ?");
}

TEST(upper_case_follows_unicode)
{
    const char *cases[][2] = {{"orders-v2", "ORDERS-V2"}, {"größe", "GRÖSSE"}, {"", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *upper = text_upper(cases[i][0]);
        assert_string_equal(upper, cases[i][1]);
        free(upper);
    }
}

TEST(integers_are_strict)
{
    int64_t value = 0;
    assert_true(text_to_int("-12", &value));
    assert_int_equal(value, -12);
    const char *bad[] = {"", "-", " 1", "1 ", "1.0", "0x1", "9223372036854775808"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(text_to_int(bad[i], &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffer_writes_numbers_and_json_strings),
        cmocka_unit_test(failed_buffer_gives_no_blob),
        cmocka_unit_test(message_can_wrap_itself),
        cmocka_unit_test(upper_case_follows_unicode),
        cmocka_unit_test(integers_are_strict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
