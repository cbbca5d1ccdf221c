#include "support/site.h"
#include "support/view_rig.h"

static struct instance *document;

static int make_document(void **state)
{
    (void)state;
    document = site_document(site_usual("a"));
    return 0;
}

static int free_document(void **state)
{
    (void)state;
    instance_unref(document);
    return 0;
}

/* These borrow the document, so only a copy of one may be changed. */
static struct record registered(wall_ms time, int64_t dirty, enum status reported)
{
    return (struct record){document->key, .registration = {{time, 1}, {0}, document, dirty, reported}};
}

static struct record cancelled(wall_ms time)
{
    return (struct record){document->key, .cancellation.stamp = {time, 1}};
}

static struct record overridden(wall_ms time, enum status status)
{
    return (struct record){document->key, .override = {{time, 1}, status}};
}

/* Both orders must give the same. The result borrows the document too. */
static struct record merged(struct record a, struct record b)
{
    struct record forth = record_copy(&a), back = record_copy(&b);
    record_merge(&forth, &b);
    record_merge(&back, &a);
    assert_int_equal(record_digest(&forth), record_digest(&back));
    struct record result = forth;
    record_release(&forth);
    record_release(&back);
    return result;
}

TEST(a_stamp_is_the_wall_time_raised_above_every_part)
{
    struct record edited = registered(50, 1, STATUS_UP);
    edited.registration.edit = (struct stamp){100, 1};
    const struct record records[] = {registered(100, 1, STATUS_UP), cancelled(100), overridden(100, STATUS_UP), edited};
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        assert_int_equal(record_next_stamp(&records[i], 200, 7).time, 200);
        assert_int_equal(record_next_stamp(&records[i], 100, 7).time, 101);
        assert_int_equal(record_next_stamp(&records[i], 20, 7).time, 101);
    }
}

TEST(the_node_id_only_breaks_ties)
{
    assert_true(stamp_compare((struct stamp){5, UINT64_MAX}, (struct stamp){5, 1}) > 0);
    assert_true(stamp_compare((struct stamp){5, UINT64_MAX}, (struct stamp){6, 1}) < 0);
    assert_int_equal(stamp_compare((struct stamp){5, 1}, (struct stamp){5, 1}), 0);
}

TEST(the_higher_dirty_time_wins_then_the_later_stamp_then_the_later_edit)
{
    assert_int_equal(merged(registered(10, 2, STATUS_UP), registered(20, 1, STATUS_DOWN)).registration.reported,
                     STATUS_UP);
    struct record edited = registered(10, 1, STATUS_STARTING);
    edited.registration.edit = (struct stamp){30, 1};
    assert_int_equal(merged(edited, registered(20, 1, STATUS_DOWN)).registration.reported, STATUS_DOWN);
    assert_int_equal(merged(edited, registered(10, 1, STATUS_UP)).registration.reported, STATUS_STARTING);
}

TEST(a_cancellation_discards_older_parts_and_spares_later_ones)
{
    struct record drained = merged(registered(10, 1, STATUS_UP), overridden(30, STATUS_DOWN));
    assert_non_null(merged(drained, cancelled(5)).registration.instance);
    assert_null(merged(drained, cancelled(20)).registration.instance);
    assert_int_equal(merged(drained, cancelled(20)).override.stamp.time, 30);
    assert_int_equal(merged(drained, cancelled(40)).override.stamp.time, 0);
    assert_int_equal(merged(cancelled(20), cancelled(40)).cancellation.stamp.time, 40);
}

TEST(a_cancelled_registration_does_not_beat_its_successor_by_dirty_time)
{
    struct record successor = merged(cancelled(20), registered(30, 1, STATUS_STARTING));
    assert_int_equal(merged(registered(10, 999, STATUS_UP), successor).registration.dirty, 1);
}

TEST(the_later_override_wins_even_if_it_is_a_removal)
{
    assert_int_equal(merged(overridden(10, STATUS_DOWN), overridden(20, STATUS_UP)).override.status, STATUS_UP);
    assert_int_equal(merged(overridden(10, STATUS_DOWN), overridden(20, STATUS_UNKNOWN)).override.status,
                     STATUS_UNKNOWN);
}

TEST(an_override_yields_only_to_a_newer_report_of_ill_health)
{
    static const enum status over_a_newer_report[STATUS_COUNT] = {
        [STATUS_DOWN] = STATUS_DOWN,       [STATUS_STARTING] = STATUS_STARTING,
        [STATUS_UNKNOWN] = STATUS_UNKNOWN, [STATUS_OUT_OF_SERVICE] = STATUS_UP,
        [STATUS_UP] = STATUS_UP,
    };
    for (enum status reported = 0; reported < STATUS_COUNT; reported++) {
        struct record record = registered(10, 5, reported);
        assert_int_equal(status_of_record(&record), reported);
        record.override = (struct override){{20, 1}, STATUS_UP, 5};
        assert_int_equal(status_of_record(&record), STATUS_UP);
        record.override.dirty = 4;
        assert_int_equal(status_of_record(&record), over_a_newer_report[reported]);
        record.override.status = STATUS_UNKNOWN;
        assert_int_equal(status_of_record(&record), reported);
    }
}

static struct record any_part(struct random *random)
{
    wall_ms time = random_between(random, 1, 1000) * 3;
    int64_t kind = random_between(random, 0, 3);
    if (kind == 0)
        return cancelled(time + 1);
    return kind == 1 ? overridden(time + 2, STATUS_DOWN) : registered(time, random_between(random, 1, 3), STATUS_UP);
}

/* A copy may drop a registration for one that a later cancellation discards, so it takes exchanges both ways. */
TEST(copies_agree_after_exchanging_whatever_each_has_taken)
{
    struct random random = rig_seeded();
    for (int round = 0; round < 2000; round++) {
        struct record copies[3] = {any_part(&random), any_part(&random), any_part(&random)};
        for (size_t i = 0; i < 6; i++)
            copies[i % 3] = merged(copies[i % 3], any_part(&random));
        for (size_t i = 0; i < 4; i++)
            copies[i % 3] = copies[(i + 1) % 3] = merged(copies[i % 3], copies[(i + 1) % 3]);
        struct record copy = record_copy(&copies[0]);
        for (size_t i = 0; i < 3; i++) {
            assert_int_equal(record_digest(&copies[i]), record_digest(&copy));
            assert_false(record_merge(&copy, &copies[i]));
        }
        record_release(&copy);
    }
}

TEST(the_digest_covers_every_stamp_and_the_dirty_time)
{
    struct record record = registered(10, 1, STATUS_UP);
    uint64_t before = record_digest(&record);
    struct stamp *stamps[] = {&record.cancellation.stamp, &record.registration.stamp, &record.registration.edit,
                              &record.override.stamp};
    for (size_t i = 0; i < COUNT_OF(stamps); i++) {
        stamps[i]->time++;
        assert_int_not_equal(record_digest(&record), before);
        stamps[i]->time--;
        stamps[i]->node++;
        assert_int_not_equal(record_digest(&record), before);
        stamps[i]->node--;
    }
    record.registration.dirty++;
    assert_int_not_equal(record_digest(&record), before);
}

/* Nodes of different releases compare these. The values are the xxhsum program's, for the bytes that the manual gives.
 */
TEST(digests_never_change)
{
    struct record record = registered(10, 2, STATUS_UP);
    assert_int_equal(record.key->digest, 0xe1c0da62b4dab3a6);
    assert_int_equal(record_digest(&record), 0x983969ed4fc53bf1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stamp_is_the_wall_time_raised_above_every_part),
        cmocka_unit_test(the_node_id_only_breaks_ties),
        cmocka_unit_test(the_higher_dirty_time_wins_then_the_later_stamp_then_the_later_edit),
        cmocka_unit_test(a_cancellation_discards_older_parts_and_spares_later_ones),
        cmocka_unit_test(a_cancelled_registration_does_not_beat_its_successor_by_dirty_time),
        cmocka_unit_test(the_later_override_wins_even_if_it_is_a_removal),
        cmocka_unit_test(an_override_yields_only_to_a_newer_report_of_ill_health),
        cmocka_unit_test(copies_agree_after_exchanging_whatever_each_has_taken),
        cmocka_unit_test(the_digest_covers_every_stamp_and_the_dirty_time),
        cmocka_unit_test(digests_never_change),
    };
    return cmocka_run_group_tests(tests, make_document, free_document);
}
