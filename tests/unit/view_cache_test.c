#include <zlib.h>

#include "support/view_rig.h"

static uint64_t chunks_rendered_by(struct node *node, struct view_query query)
{
    uint64_t before = view_stats(node->view).chunks_rendered;
    rope_unref(rig_fetch(node, query).body);
    return view_stats(node->view).chunks_rendered - before;
}

TEST(a_reply_is_shared_until_a_change_and_the_quick_read_never_renders)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol(&node, (struct sample){.app = "A", .id = "1"});
    struct view_reply again, first = rig_fetch(&node, DELTA),
                             xml = rig_fetch(&node, (struct view_query){VIEW_DELTA, .xml = true});
    assert_int_equal(registry_renew(node.registries[LOCAL], "A", "1", DIRTY_ABSENT, ORIGIN_CLIENT, node.now), ERR_OK);
    require(view_read_quick(node.view, &DELTA, node.now, &again));
    assert_ptr_equal(again.body, first.body);
    assert_int_equal(first.body->count, 1);
    assert_string_equal(again.etag, first.etag);
    assert_string_not_equal(xml.etag, first.etag);
    rope_unref(again.body);

    rig_enrol(&node, (struct sample){.app = "A", .id = "1", .note = "changed"});
    assert_false(view_read_quick(node.view, &DELTA, node.now, &again));
    again = rig_fetch(&node, DELTA);
    assert_string_not_equal(again.etag, first.etag);
    rope_unref(again.body);
    rope_unref(first.body);
    rope_unref(xml.body);
    rig_stop(&node);
}

TEST(a_change_renders_one_chunk)
{
    const struct view_query queries[] = {
        LISTING, DELTA, {VIEW_APPLICATION, .name = "APP0"}, {VIEW_VIP, .name = "APP0"}};
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol_many(&node, 1000, 600, NULL);
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        assert_true(chunks_rendered_by(&node, queries[i]) >= 4);
    rig_enrol(&node, (struct sample){.app = "APP0", .id = "i300", .vip = "APP0", .down = true});
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        assert_int_equal(chunks_rendered_by(&node, queries[i]), 1);
    rig_stop(&node);
}

TEST(an_unchanged_chunk_still_fits_when_the_one_before_it_goes)
{
    static char note[200000]; /* a chunk each */
    memset(note, 'x', sizeof note - 1);
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol_many(&node, 4, 2, note);
    assert_int_equal(chunks_rendered_by(&node, LISTING), 4);
    rig_cancel(&node, LOCAL, "APP1", "i2");
    assert_int_equal(rig_count_instances(&node, LISTING), 3);
    rig_cancel(&node, LOCAL, "APP0", "i0");
    assert_int_equal(rig_count_instances(&node, LISTING), 2);
    rig_stop(&node);
}

static void renew_all(struct node *node, int count, int per_app)
{
    for (int i = 0; i < count; i++) {
        struct label app = rig_label("APP", i / per_app), id = rig_label("i", i);
        enum err rc =
            registry_renew(node->registries[LOCAL], app.text, id.text, DIRTY_ABSENT, ORIGIN_CLIENT, node->now);
        assert_true(rc == ERR_OK || rc == ERR_NOT_FOUND);
    }
}

/* A compressed piece refers to the text before it, which heartbeats, removals and refreshes all change. Reading the
 * text checks its CRC. */
TEST(compressed_pieces_stay_right_whatever_happens_to_their_neighbours)
{
    struct random random = rig_seeded();
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol_many(&node, 600, 20, NULL);
    for (int round = 0; round < 40; round++) {
        rig_wait(&node, random_between(&random, 1, SECONDS(20)));
        if (round == 20)
            node.now.wall *= 10; /* lease times get another digit */
        renew_all(&node, 600, 20);
        for (int i = 0; i < 8; i++) {
            int64_t n = random_between(&random, 0, 599);
            struct label app = rig_label("APP", n / 20), id = rig_label("i", n);
            rig_enrol(&node, (struct sample){.app = app.text, .id = id.text, .note = rig_label("n", round).text});
            if (i % 2 == 0)
                rig_cancel(&node, LOCAL, app.text, id.text);
        }
        for (int form = 0; form < 4; form++) {
            struct view_query query = {form & 1 ? VIEW_DELTA : VIEW_ALL, .xml = form & 2, .gzip = true};
            struct buf text = rig_fetch_text(&node, query);
            assert_int_equal(strlen(buf_text(&text)), text.len);
            buf_free(&text);
        }
    }
    rig_stop(&node);
}

TEST(compressed_pieces_are_no_larger_than_the_text_compressed_whole)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol_many(&node, 2000, 20, NULL);
    rig_wait(&node, SECONDS(7));
    renew_all(&node, 2000, 20);
    struct view_query query = {VIEW_ALL, .gzip = true};
    struct buf text = rig_fetch_text(&node, query);
    uLongf whole = compressBound(text.len);
    Bytef *room = malloc(whole);
    require(room != NULL && compress2(room, &whole, (const Bytef *)text.data, text.len, 6) == Z_OK);
    struct rope *body = rig_fetch(&node, query).body;
    assert_in_range(body->len, 1, whole);
    rope_unref(body);
    free(room);
    buf_free(&text);
    rig_stop(&node);
}

TEST(chunks_join_up_again_when_most_instances_have_left)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol_many(&node, 1000, 1000, NULL);
    for (int i = 0; i < 1000; i++) {
        struct label id = rig_label("i", i);
        if (i % 20 != 0)
            rig_cancel(&node, LOCAL, "APP0", id.text);
    }
    assert_int_equal(chunks_rendered_by(&node, LISTING), 1);
    assert_int_equal(rig_count_instances(&node, LISTING), 50);
    rig_stop(&node);
}

TEST(lease_times_are_refreshed_in_time_and_a_few_chunks_at_once)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol_many(&node, 3000, 20, NULL);
    uint64_t chunks = chunks_rendered_by(&node, LISTING);
    struct label registered = rig_label("\"lastRenewalTimestamp\":", node.now.wall);
    rig_wait(&node, SECONDS(10));
    renew_all(&node, 3000, 20);
    struct buf before = rig_fetch_text(&node, LISTING);
    assert_non_null(strstr(buf_text(&before), registered.text));
    for (mono_ms waited = SECONDS(10); waited < VIEW_MAX_LEASE_AGE; waited += SECONDS(10)) {
        rig_wait(&node, SECONDS(10));
        assert_true(chunks_rendered_by(&node, LISTING) < chunks / 2);
    }
    struct buf after = rig_fetch_text(&node, LISTING);
    assert_null(strstr(buf_text(&after), registered.text));
    buf_free(&before);
    buf_free(&after);
    rig_stop(&node);
}

TEST(only_forms_in_use_are_kept)
{
    const struct view_query packed = {VIEW_ALL, .gzip = true, .compact = true};
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol_many(&node, 1000, 20, NULL);
    struct rope *body = rig_fetch(&node, packed).body;
    size_t packed_bytes = budget_stats(node.budget).used;
    assert_in_range(packed_bytes, body->len, 2 * body->len + 1000 * 40);
    rope_unref(body);
    uint64_t chunks = chunks_rendered_by(&node, (struct view_query){VIEW_ALL, .compact = true});
    assert_true(budget_stats(node.budget).used > 2 * packed_bytes);
    for (int i = 0; i < 3; i++) {
        rig_wait(&node, MINUTES(1));
        assert_int_equal(chunks_rendered_by(&node, packed), 0);
    }
    assert_in_range(budget_stats(node.budget).used, packed_bytes / 4, packed_bytes);
    assert_int_equal(chunks_rendered_by(&node, (struct view_query){VIEW_ALL, .compact = true}), chunks);
    rig_stop(&node);
}

TEST(large_documents_make_short_chunks_and_named_replies_stay_within_the_budget)
{
    static char note[60000];
    memset(note, 'x', sizeof note - 1);
    struct buf vips = {0};
    for (int i = 0; i < 40; i++)
        buf_printf(&vips, "v%d,", i);
    struct node node;
    const size_t limit = 8 << 20;
    rig_start(&node, (struct setup){.budget = limit});
    for (int i = 0; i < 16; i++) {
        struct label id = rig_label("i", i);
        rig_enrol(&node, (struct sample){.app = "A", .id = id.text, .vip = vips.data, .note = note});
    }
    for (int i = 0; i < 40; i++) {
        struct label vip = rig_label("v", i);
        assert_true(chunks_rendered_by(&node, (struct view_query){VIEW_VIP, .name = vip.text}) >= 4);
        budget_trim(node.budget, node.now.mono);
    }
    assert_in_range(budget_stats(node.budget).used, limit / 2, limit);
    assert_int_equal(chunks_rendered_by(&node, (struct view_query){VIEW_VIP, .name = "v39"}), 0);
    buf_free(&vips);
    rig_stop(&node);
}

/* ---- Threads ---- */

enum { RACE_READERS = 3, RACE_READS = 30 };

struct race {
    struct node node;
    atomic_int written; /* the note of the last write that has returned */
    atomic_int finished;
    struct scope *scope;
};

static void *race_read(void *ctx)
{
    struct race *race = ctx;
    for (int i = 0; i < RACE_READS; i++) {
        int written = atomic_load(&race->written);
        struct view_query query = {
            .kind = i % 4, .name = "APP1", .gzip = i % 3 == 0, .scope = i % 8 < 4 ? NULL : race->scope};
        json_t *reply = rig_fetch_json(&race->node, query), *instances = rig_instances_of(reply), *instance;
        int64_t shown = -1;
        size_t at;
        json_array_foreach(instances, at, instance) {
            if (strcmp(rig_text_at(instance, "instanceId"), "marker") == 0)
                require(text_to_int(rig_text_at(json_object_get(instance, "metadata"), "note"), &shown));
        }
        assert_true(shown >= written);
        json_decref(instances);
        json_decref(reply);
        if (query.kind == VIEW_ALL) {
            json_t *copy = json_object();
            rig_client_fetch(copy, &race->node, query);
            json_decref(copy);
        }
    }
    atomic_fetch_add(&race->finished, 1);
    return NULL;
}

static void race_write(struct race *race, int number)
{
    struct label note = rig_label("", number);
    rig_enrol(&race->node, (struct sample){.app = "APP1", .id = "marker", .vip = "APP1", .note = note.text});
    atomic_store(&race->written, number);
}

TEST(under_constant_change_every_reader_gets_an_answer_as_new_as_its_request)
{
    struct random random = rig_seeded();
    struct race race = {0};
    rig_start(&race.node, (struct setup){.regions = true, .fallback = true, .budget = 200000});
    require(scope_parse("app1*+b", NULL, &race.scope, NULL) == ERR_OK);
    race_write(&race, 0);
    pthread_t readers[RACE_READERS];
    for (int i = 0; i < RACE_READERS; i++)
        require(pthread_create(&readers[i], NULL, race_read, &race) == 0);
    for (int number = 1; atomic_load(&race.finished) < RACE_READERS; number++) {
        rig_churn(&race.node, &random, REGIONS, 2);
        race_write(&race, number);
        assert_int_equal(view_maintain(race.node.view, race.node.now), ERR_OK);
        budget_trim(race.node.budget, race.node.now.mono);
    }
    for (int i = 0; i < RACE_READERS; i++)
        pthread_join(readers[i], NULL);
    scope_unref(race.scope);
    rig_stop(&race.node);
}

static void *read_listing(void *node)
{
    return rig_fetch(node, (struct view_query){VIEW_ALL, .gzip = true}).body;
}

TEST(readers_that_come_together_share_one_rendering)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol_many(&node, 3000, 20, NULL);
    uint64_t chunks = chunks_rendered_by(&node, LISTING);
    pthread_t readers[4];
    void *bodies[COUNT_OF(readers)];
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        require(pthread_create(&readers[i], NULL, read_listing, &node) == 0);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        pthread_join(readers[i], &bodies[i]);
    assert_int_equal(view_stats(node.view).chunks_rendered, 2 * chunks);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        rope_unref(bodies[i]);
    rig_stop(&node);
}

int main(void)
{
    json_object_seed(0); /* before any thread needs it */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_is_shared_until_a_change_and_the_quick_read_never_renders),
        cmocka_unit_test(a_change_renders_one_chunk),
        cmocka_unit_test(an_unchanged_chunk_still_fits_when_the_one_before_it_goes),
        cmocka_unit_test(compressed_pieces_stay_right_whatever_happens_to_their_neighbours),
        cmocka_unit_test(compressed_pieces_are_no_larger_than_the_text_compressed_whole),
        cmocka_unit_test(chunks_join_up_again_when_most_instances_have_left),
        cmocka_unit_test(lease_times_are_refreshed_in_time_and_a_few_chunks_at_once),
        cmocka_unit_test(only_forms_in_use_are_kept),
        cmocka_unit_test(large_documents_make_short_chunks_and_named_replies_stay_within_the_budget),
        cmocka_unit_test(under_constant_change_every_reader_gets_an_answer_as_new_as_its_request),
        cmocka_unit_test(readers_that_come_together_share_one_rendering),
    };
#ifdef __SANITIZE_THREAD__ /* the others start no thread, and are slow under it */
    cmocka_set_test_filter("*reader*");
#endif
    return cmocka_run_group_tests(tests, NULL, NULL);
}
