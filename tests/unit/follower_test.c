#include <stdio.h>
#include <string.h>

#include "muster/registry/follower.h"
#include "support/site.h"

/* Writes down what it is given: an id for a change, "*" for a resync. */
struct notes {
    struct follower follower;
    pthread_mutex_t lock;
    char text[256];
    int failures_left, wakes;
};

static enum err note(struct notes *notes, const char *text)
{
    if (notes->failures_left > 0) {
        notes->failures_left--;
        return ERR_NOMEM;
    }
    size_t len = strlen(notes->text);
    snprintf(notes->text + len, sizeof notes->text - len, "%s ", text);
    return ERR_OK;
}

static enum err note_change(void *ctx, const struct change *change)
{
    return note(ctx, change->key->id);
}

static enum err note_resync(void *ctx)
{
    return note(ctx, "*");
}

static void count_wake(void *ctx)
{
    ((struct notes *)ctx)->wakes++;
}

static struct site site_with_short_log(void)
{
    struct registry_options options = site_options(1);
    options.log_capacity = 4;
    return site_open_with(options);
}

static void notes_open(struct notes *notes, const struct site *site)
{
    *notes = (struct notes){.lock = PTHREAD_MUTEX_INITIALIZER};
    notes->follower = (struct follower){note_change, note_resync, notes, .lock = &notes->lock};
    follower_init(&notes->follower, site->registry);
}

TEST(a_subscriber_has_each_change_when_the_write_returns_and_none_once_it_has_left)
{
    struct site site = site_with_short_log();
    struct notes first, second, woken;
    site_register_many(&site, 0, 1);
    notes_open(&first, &site);
    notes_open(&second, &site);
    notes_open(&woken, &site);
    woken.follower.wake = count_wake;
    follower_subscribe(&first.follower);
    follower_subscribe(&second.follower);
    follower_subscribe(&woken.follower);

    site_register_many(&site, 1, 3);
    assert_int_equal(site_renew(&site, "1", DIRTY_ABSENT), ERR_OK);
    follower_unsubscribe(&first.follower);
    site_register_many(&site, 3, 9);
    assert_string_equal(first.text, "1 2 ");
    assert_string_equal(second.text, "1 2 3 4 5 6 7 8 ");
    assert_string_equal(woken.text, "");
    assert_int_equal(woken.wakes, 8);
    site_close(&site);
}

TEST(a_follower_that_fell_behind_resyncs_but_not_when_it_must_be_quick)
{
    struct site site = site_with_short_log();
    struct notes notes;
    notes_open(&notes, &site);
    site_register_many(&site, 0, 5);
    assert_int_equal(follower_try_catch_up(&notes.follower, 100), ERR_TIMEOUT);
    assert_string_equal(notes.text, "");
    assert_int_equal(follower_catch_up(&notes.follower), ERR_OK);
    site_register_many(&site, 5, 6);
    assert_int_equal(follower_try_catch_up(&notes.follower, 100), ERR_OK);
    assert_string_equal(notes.text, "* 5 ");
    site_close(&site);
}

TEST(what_failed_is_offered_again)
{
    struct site site = site_with_short_log();
    struct notes notes;
    notes_open(&notes, &site);
    site_register_many(&site, 0, 2);
    notes.failures_left = 1;
    assert_int_equal(follower_catch_up(&notes.follower), ERR_NOMEM);
    assert_int_equal(follower_catch_up(&notes.follower), ERR_OK);
    site_register_many(&site, 2, 9);
    notes.failures_left = 1;
    assert_int_equal(follower_catch_up(&notes.follower), ERR_NOMEM);
    assert_int_equal(follower_catch_up(&notes.follower), ERR_OK);
    assert_string_equal(notes.text, "0 1 * ");
    site_close(&site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_subscriber_has_each_change_when_the_write_returns_and_none_once_it_has_left),
        cmocka_unit_test(a_follower_that_fell_behind_resyncs_but_not_when_it_must_be_quick),
        cmocka_unit_test(what_failed_is_offered_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
