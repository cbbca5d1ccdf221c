/* Who made an instance's latest changes: what is kept of that, and how much room it takes. */
#include <stdio.h>

#include "support/site.h"

static void drain(struct site *site, const char *id, const char *user, const char *reason)
{
    struct write *write = site_write(site);
    text_copy(write->author.user, sizeof write->author.user, user);
    write->reason = reason;
    assert_int_equal(registry_set_override(site->registry, SITE_APP, id, STATUS_OUT_OF_SERVICE, DIRTY_ABSENT, write),
                     ERR_OK);
}

static struct attributions *attributions_of(const struct site *site, const char *id)
{
    struct key *key = key_new(SITE_APP, id);
    struct attributions *packed = registry_attributions(site->registry, key);
    key_unref(key);
    require(packed != NULL);
    return packed;
}

static size_t size_of(const struct site *site, const char *id)
{
    struct attributions *packed = attributions_of(site, id);
    size_t len = packed->len;
    attributions_unref(packed);
    return len;
}

static void assert_setter(const struct site *site, const char *id, const char *user)
{
    struct attributions *packed = attributions_of(site, id);
    struct attribution_list list;
    attributions_unpack(packed, &list);
    const struct attribution *setter = attribution_find(&list, list.setter);
    assert_string_equal(setter != NULL ? setter->user : "nobody", user);
    attributions_unref(packed);
}

TEST(many_changes_take_no_more_room_than_a_few)
{
    struct site site = site_open(1);
    size_t after_few = 0;
    for (int round = 1; round <= 50; round++) {
        site_register(&site, "a", round, STATUS_UP);
        drain(&site, "a", "ann", "why");
        site_restore(&site, "a", STATUS_UNKNOWN);
        after_few = round == 3 ? size_of(&site, "a") : after_few;
    }
    assert_int_equal(size_of(&site, "a"), after_few);
    site_close(&site);
}

TEST(a_request_that_lost_to_another_is_heard_of_once)
{
    struct site one = site_open(1), other = site_open(2);
    site_register(&one, "a", 1, STATUS_UP);
    site_send(&one, &other, "a");
    drain(&one, "a", "ann", NULL);
    site_skip(&other, 10);
    drain(&other, "a", "bob", NULL);

    uint64_t head = registry_head(other.registry);
    site_send(&one, &other, "a");
    site_send(&one, &other, "a");
    assert_int_equal(registry_head(other.registry), head + 1);
    site_send(&other, &one, "a");
    assert_setter(&one, "a", "bob");
    assert_setter(&other, "a", "bob");
    site_close(&one);
    site_close(&other);
}

TEST(past_their_share_of_memory_authors_are_not_kept_until_there_is_room_again)
{
    struct registry_options options = site_options(1);
    options.max_bytes = 4 << 20;
    struct site site = site_open_with(options);
    char reason[ATTRIBUTION_REASON_SIZE];
    snprintf(reason, sizeof reason, "%0*d", RULE_REASON_MAX, 0);
    enum { COUNT = 1500 };
    site_register_many(&site, 0, COUNT);
    size_t total = 0;
    for (int number = 0; number < COUNT; number++) {
        for (int i = 0; i < ATTRIBUTIONS_RECENT; i++)
            drain(&site, site_id(number), "ann", reason);
        total += size_of(&site, site_id(number));
    }
    assert_in_range(total, options.max_bytes / 5, options.max_bytes / 4 + (size_t)COUNT * 16);
    assert_setter(&site, site_id(0), "ann");
    assert_setter(&site, site_id(COUNT - 1), "nobody");

    site_skip(&site, 1);
    for (int number = 0; number < COUNT; number++)
        site_cancel(&site, site_id(number));
    site_wait(&site, SITE_RETENTION + SECONDS(2));
    site_register(&site, "a", 1, STATUS_UP);
    for (int i = 0; i < ATTRIBUTIONS_RECENT; i++)
        drain(&site, "a", "bob", reason);
    assert_setter(&site, "a", "bob");
    site_close(&site);
}

TEST(stored_bytes_that_end_within_a_request_are_refused)
{
    struct attribution_list list = {.status = STATUS_UP, .since = 7};
    attribution_add(&list, &(struct attribution){{5, 1}, REQUEST_EDIT, STATUS_UP, "ann", "::1", "a:1", "why"});
    struct attributions *whole = attributions_pack(&list), *loaded;
    size_t accepted = 0;
    for (size_t len = 1; len <= whole->len; len++) {
        accepted += attributions_load(whole->bytes, len, &loaded) == ERR_OK;
        attributions_unref(loaded);
    }
    assert_int_equal(accepted, 2); /* with no request, and whole */
    attributions_unref(whole);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_changes_take_no_more_room_than_a_few),
        cmocka_unit_test(a_request_that_lost_to_another_is_heard_of_once),
        cmocka_unit_test(past_their_share_of_memory_authors_are_not_kept_until_there_is_room_again),
        cmocka_unit_test(stored_bytes_that_end_within_a_request_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
