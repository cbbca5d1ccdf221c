/* The history keeps its events in compressed blocks, which no reader may notice. */
#include "muster/store/history.h"
#include "support/site.h"
#include "support/view_rig.h"

static struct site site;

static int start(void **state)
{
    (void)state;
    site = site_open(1);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    site_close(&site);
    return 0;
}

/* Every field follows from the number. Valid until the next call. */
static struct history_event event_of(uint64_t number)
{
    struct history_event event = {number, (wall_ms)number, 0, (wall_ms)(3 * number), {0}};
    event.text[HISTORY_ID] = site_id((int)number);
    event.text[HISTORY_RULE] = "last";
    return event;
}

struct reading {
    uint64_t next;
    int step;
    size_t left; /* visits before it stops */
};

static bool expect_next(void *ctx, const struct history_event *event)
{
    struct reading *reading = ctx;
    struct history_event expected = event_of(reading->next);
    assert_int_equal(event->number, expected.number);
    assert_true(event->time == expected.time && event->last_heartbeat == expected.last_heartbeat);
    for (size_t i = 0; i < HISTORY_TEXTS; i++)
        assert_string_equal(event->text[i], expected.text[i] != NULL ? expected.text[i] : "");
    reading->next += (uint64_t)reading->step;
    return --reading->left > 0;
}

static void expect_reads(struct history *history, struct history_span kept, struct random *random)
{
    struct history_span span = history_span(history);
    assert_true(span.first == kept.first && span.end == kept.end);
    uint64_t middle = (uint64_t)random_between(random, (int64_t)kept.first, (int64_t)kept.end);
    size_t most = (size_t)random_between(random, 1, 400), below = middle - kept.first, above = kept.end - middle;

    struct reading reading = {middle - 1, -1, most};
    require(history_search(history, (struct history_query){.before = middle}, expect_next, &reading) == ERR_OK);
    assert_int_equal(most - reading.left, below < most ? below : most);
    reading = (struct reading){middle, 1, most};
    require(history_read(history, (struct history_span){middle, UINT64_MAX}, expect_next, &reading) == ERR_OK);
    assert_int_equal(most - reading.left, above < most ? above : most);
    reading = (struct reading){kept.first, 1, SIZE_MAX};
    require(history_read(history, (struct history_span){0, middle}, expect_next, &reading) == ERR_OK);
    assert_int_equal(reading.next, middle);
}

TEST(the_newest_events_are_read_in_order_from_any_point)
{
    static const size_t capacities[] = {0, 1, 127, 128, 129, 300};
    struct random random = rig_seeded();
    for (const size_t *capacity = capacities; capacity < capacities + COUNT_OF(capacities); capacity++) {
        struct history *history = history_new(site.registry, *capacity);
        require(history != NULL);
        for (uint64_t number = 1; number < 700; number++) {
            struct history_event event = event_of(number);
            history_record(history, &event);
            uint64_t end = *capacity > 0 ? number + 1 : 1;
            expect_reads(history, (struct history_span){end > *capacity ? end - *capacity : 1, end}, &random);
        }
        history_free(history);
    }
}

TEST(a_gap_among_restored_events_drops_those_before_it)
{
    static const struct history_span runs[] = {{5, 400}, {401, 402}, {1000, 1200}};
    struct random random = rig_seeded();
    struct history *history = history_new(site.registry, 1000);
    require(history != NULL);
    for (const struct history_span *run = runs; run < runs + COUNT_OF(runs); run++) {
        for (uint64_t number = run->first; number < run->end; number++) {
            struct history_event event = event_of(number);
            history_restore(history, &event);
            expect_reads(history, (struct history_span){run->first, number + 1}, &random);
        }
    }
    history_free(history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newest_events_are_read_in_order_from_any_point),
        cmocka_unit_test(a_gap_among_restored_events_drops_those_before_it),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
