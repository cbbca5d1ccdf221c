/* Listings for one caller: scopes, deltas since a position, and waiting for a change. */
#include "support/allocation.h"
#include "support/view_rig.h"

static struct scope *scope_of(const char *only, const char *own)
{
    struct scope *scope = NULL;
    require(only == NULL || scope_parse(only, own, &scope, NULL) == ERR_OK);
    return scope;
}

static uint64_t position_now(struct node *node, struct view_query query)
{
    struct view_reply reply = rig_fetch(node, query);
    rope_unref(reply.body);
    return reply.position;
}

static size_t bytes_of(struct node *node, struct view_query query)
{
    struct rope *body = rig_fetch(node, query).body;
    size_t bytes = body->len;
    rope_unref(body);
    return bytes;
}

/* ---- A model client ---- */

struct client {
    struct view_query query;
    const char *apps, *vips; /* what its scope should cover: whole names between commas; NULL: everything */
    json_t *copy;
    uint64_t positions[2]; /* of the last two replies, the older first */
};

static bool is_among(const char *name, size_t len, const char *names)
{
    char item[48];
    snprintf(item, sizeof item, ",%.*s,", (int)len, name);
    return strstr(names, item) != NULL;
}

static bool should_cover(const struct client *client, json_t *instance)
{
    const char *app = rig_text_at(instance, "app"), *vips = json_string_value(json_object_get(instance, "vipAddress"));
    bool covered = client->apps == NULL || is_among(app, strlen(app), client->apps);
    for (size_t len; !covered && vips != NULL && *vips != '\0'; vips += len + (vips[len] == ','))
        covered = is_among(vips, len = strcspn(vips, ","), client->vips);
    return covered;
}

/* What the client should have is worked out from the whole listing, without the scope's code. */
static void expect_copy_is_right(struct client *client, struct node *node)
{
    json_t *whole = json_object(), *instance;
    const char *name;
    void *next;
    rig_client_fetch(whole, node, (struct view_query){VIEW_ALL, .regions = client->query.regions});
    json_object_foreach_safe(whole, next, name, instance)
    {
        if (!should_cover(client, instance))
            json_object_del(whole, name);
    }
    assert_true(json_equal(client->copy, whole));
    json_decref(whole);
}

static void poll_once(struct client *client, struct node *node, bool lose_reply)
{
    struct view_query query = client->query;
    query.kind = client->copy == NULL ? VIEW_ALL : VIEW_DELTA;
    query.since = client->positions[0];
    client->positions[0] = client->positions[1];
    client->positions[1] = position_now(node, query);
    if (client->copy == NULL)
        client->copy = json_object();
    if (lose_reply)
        return;
    rig_client_fetch(client->copy, node, query);
    expect_copy_is_right(client, node);
}

/* One out and one in, which leaves the hash as it was. */
static void replace_some(struct node *node, struct random *random, int regions)
{
    static int64_t generations[8];
    for (int i = 0; i < 3; i++) {
        int64_t which = random_between(random, 0, COUNT_OF(generations) - 1);
        struct label app = rig_label("APP", which), old = rig_label("r", generations[which]++);
        rig_cancel(node, (int)which % regions, app.text, old.text);
        rig_enrol(node,
                  (struct sample){(int)which % regions, app.text, rig_label("r", generations[which]).text, .vip = "a"});
    }
}

static void drop_all_that_is_cached(struct node *node)
{
    budget_charge(node->budget, SIZE_MAX / 2);
    budget_trim(node->budget, node->now.mono);
    budget_release(node->budget, SIZE_MAX / 2);
}

static void fail_a_read(struct node *node, struct view_query query, struct random *random)
{
    struct view_reply reply;
    allocation_fail_at((unsigned)random_between(random, 1, 30));
    enum err rc = view_read(node->view, &query, node->now, &reply);
    assert_true(allocation_failed() || rc == ERR_OK);
    if (rc == ERR_OK)
        rope_unref(reply.body);
}

/* As if the clients had moved to another node. */
static void start_afresh(struct node *node, struct setup setup, struct client *clients, size_t count)
{
    rig_close_view(node);
    require(rig_open_view(node, setup, 11));
    for (size_t i = 0; i < count; i++)
        clients[i].positions[0] = clients[i].positions[1] = 0;
}

static void follow_with_clients(struct setup setup, const char *regions)
{
    struct client clients[] = {
        {.query.gzip = true},
        {.query.scope = scope_of("A", NULL), .apps = "", .vips = ",a,"},
        {.query.scope = scope_of("b+app2*", "app0"), .apps = ",APP0,APP2,APP20,APP21,APP22,", .vips = ",b,"},
        {.query.scope = scope_of("app1", NULL), .apps = ",APP1,", .vips = ""},
    };
    struct random random = rig_seeded();
    struct node node;
    int region_count = setup.regions ? REGIONS : 1;
    rig_start(&node, setup);
    for (int poll = 0; poll < 24; poll++) {
        if (poll > 0)
            replace_some(&node, &random, region_count);
        rig_churn(&node, &random, region_count, poll == 0 ? 300 : (int)random_between(&random, 0, poll % 5 ? 40 : 400));
        rig_wait(&node, SECONDS(30));
        if (poll % 7 == 6)
            drop_all_that_is_cached(&node);
        if (poll == 2 && setup.log_capacity == 0)
            start_afresh(&node, setup, clients, COUNT_OF(clients));
        for (struct client *client = clients; client < clients + COUNT_OF(clients); client++) {
            client->query.regions = regions;
            fail_a_read(&node, client->query, &random);
            poll_once(client, &node, poll > 3 && poll % 2 == 0 && random_between(&random, 0, 1) == 0);
        }
    }
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        assert_true(json_object_size(clients[i].copy) > 0);
        json_decref(clients[i].copy);
        scope_unref(clients[i].query.scope);
    }
    rig_stop(&node);
}

TEST(a_listing_and_the_deltas_since_equal_the_listing)
{
    follow_with_clients((struct setup){0}, NULL);
}

TEST(the_same_holds_across_regions_and_behind_the_log)
{
    follow_with_clients((struct setup){.regions = true, .fallback = true}, NULL);
    follow_with_clients((struct setup){.regions = true, .log_capacity = 4, .unhooked = true}, "east");
}

/* ---- Deltas since a position ---- */

TEST(a_delta_starts_at_a_usable_position_and_is_the_usual_one_otherwise)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    uint64_t start = position_now(&node, LISTING);
    assert_true(start > 0);
    rig_enrol(&node, (struct sample){.app = "A", .id = "old"});
    rig_wait(&node, SECONDS(100));
    rig_enrol(&node, (struct sample){.app = "A", .id = "1"});
    uint64_t middle = position_now(&node, DELTA);
    rig_enrol(&node, (struct sample){.app = "A", .id = "2", .note = "first"});
    rig_cancel(&node, LOCAL, "A", "1");
    rig_enrol(&node, (struct sample){.app = "A", .id = "2", .note = "second"});
    rig_enrol(&node, (struct sample){.app = "B", .id = "3"});
    uint64_t end = position_now(&node, DELTA);
    rig_expect(&node, (struct view_query){VIEW_DELTA, .since = middle}, "UP_3_: A/2=second -A/1 B/3");
    rig_expect(&node, (struct view_query){VIEW_DELTA, .since = end - 1}, "UP_3_: B/3");
    rig_expect(&node, (struct view_query){VIEW_DELTA, .since = end}, "UP_3_:");
    rig_expect(&node, (struct view_query){VIEW_DELTA, .since = end + 1}, "UP_3_: A/2=second A/old -A/1 B/3");
    rig_wait(&node, SECONDS(100));
    struct view_reply usual = rig_fetch(&node, DELTA),
                      late = rig_fetch(&node, (struct view_query){VIEW_DELTA, .since = start});
    assert_ptr_equal(usual.body, late.body);
    rope_unref(usual.body);
    rope_unref(late.body);
    rig_stop(&node);
}

/* The changes of a fleet of 50,000 in which 1% are replaced each minute. */
TEST(a_fleet_that_asks_for_two_polls_gets_a_third_of_the_bytes_from_few_shared_replies)
{
    struct random random = rig_seeded();
    struct node node;
    uint64_t positions[200];
    size_t usual = 0, since = 0;
    rig_start(&node, (struct setup){0});
    for (size_t second = 0; second < COUNT_OF(positions); second++) {
        for (int i = 0; i < 17; i++) {
            struct label app = rig_label("APP", random_between(&random, 0, 2499));
            struct label id = rig_label("i", random_between(&random, 0, INT32_MAX));
            rig_enrol(&node, (struct sample){.app = app.text, .id = id.text, .vip = app.text});
        }
        rig_wait(&node, SECONDS(1));
        require(catalog_position(node.catalog, node.now, &positions[second]) == ERR_OK);
        if (second < 185)
            continue;
        usual += bytes_of(&node, (struct view_query){VIEW_DELTA, .gzip = true});
        since += bytes_of(&node, (struct view_query){VIEW_DELTA, .gzip = true, .since = positions[second - 60]});
    }
    print_message("%.3f of the bytes\n", (double)since / (double)usual);
    assert_in_range(since, usual / 4, usual * 36 / 100);

    for (size_t back = 1; back < 70; back += 17) {
        uint64_t position = positions[COUNT_OF(positions) - 1 - back];
        size_t changes = 17 * back;
        assert_in_range(rig_count_instances(&node, (struct view_query){VIEW_DELTA, .since = position}), changes,
                        changes + changes / 16);
    }

    struct view_query query = {VIEW_DELTA, .gzip = true};
    int unready = 0;
    for (query.since = positions[138]; query.since <= positions[141]; query.since++) {
        struct view_reply reply = {0};
        unready += !view_read_quick(node.view, &query, node.now, &reply);
        rope_unref(reply.body);
        bytes_of(&node, query);
    }
    assert_in_range(unready, 0, 3);
    uint64_t before = view_stats(node.view).chunks_rendered;
    query.since = positions[140];
    rig_enrol(&node, (struct sample){.app = "APP1000", .id = "one more"});
    bytes_of(&node, query);
    assert_in_range(view_stats(node.view).chunks_rendered - before, 1, 8);
    rig_stop(&node);
}

/* ---- Scopes ---- */

TEST(an_instance_that_changes_its_vip_leaves_one_scope_and_enters_another)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    struct view_query blue = {VIEW_DELTA, .scope = scope_of("blue", NULL)},
                      both = {VIEW_DELTA, .scope = scope_of("blue+green", NULL)};
    rig_enrol(&node, (struct sample){.app = "A", .id = "1", .vip = "blue"});
    rig_enrol(&node, (struct sample){.app = "A", .id = "2", .secure_vip = "x,Blue"});
    rig_wait(&node, SECONDS(180));
    rig_enrol(&node, (struct sample){.app = "A", .id = "1", .vip = "green"});
    rig_cancel(&node, LOCAL, "A", "2");
    rig_enrol(&node, (struct sample){.app = "A", .id = "2", .vip = "red"});
    rig_expect(&node, blue, ": -A/1 -A/2");
    rig_expect(&node, both, "UP_1_: A/1 -A/2");
    rig_wait(&node, SECONDS(180));
    rig_expect(&node, blue, ":");
    scope_unref(blue.scope);
    scope_unref(both.scope);
    rig_stop(&node);
}

TEST(a_scope_of_applications_also_finds_a_vip_that_takes_one_of_their_names)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    struct view_query query = {VIEW_ALL, .scope = scope_of("a+c", NULL)};
    rig_enrol(&node, (struct sample){.app = "A", .id = "1", .vip = "a"});
    rig_enrol(&node, (struct sample){.app = "AA", .id = "2", .vip = "aa"});
    rig_expect(&node, query, "UP_1_: A/1");
    rig_enrol(&node, (struct sample){.app = "B", .id = "3", .secure_vip = "b,c"});
    rig_expect(&node, query, "UP_2_: A/1 B/3");
    rig_enrol(&node, (struct sample){.app = "C", .id = "4"});
    rig_expect(&node, query, "UP_3_: A/1 B/3 C/4");
    drop_all_that_is_cached(&node);
    rig_expect(&node, query, "UP_3_: A/1 B/3 C/4");
    rig_cancel(&node, LOCAL, "B", "3");
    rig_expect(&node, query, "UP_2_: A/1 C/4");
    scope_unref(query.scope);
    rig_stop(&node);
}

TEST(a_scope_has_a_past_in_regions_that_nobody_had_asked_for)
{
    struct node node;
    rig_start(&node, (struct setup){.regions = true});
    rig_enrol(&node, (struct sample){EAST, "A", "hidden", .vip = "blue"});
    rig_enrol(&node, (struct sample){EAST, "A", "renamed", .vip = "blue"});
    rig_enrol(&node, (struct sample){EAST, "A", "uncovered", .vip = "red"});
    rig_enrol(&node, (struct sample){LOCAL, "A", "uncovered", .vip = "blue"});
    rig_wait(&node, SECONDS(180));
    rig_enrol(&node, (struct sample){LOCAL, "A", "hidden", .vip = "red"});
    rig_enrol(&node, (struct sample){EAST, "A", "renamed", .vip = "red"});
    rig_cancel(&node, LOCAL, "A", "uncovered");
    struct view_query query = {VIEW_DELTA, .regions = "east", .scope = scope_of("blue", NULL)};
    rig_expect(&node, query, ": -A/hidden -A/renamed -A/uncovered");
    scope_unref(query.scope);
    rig_stop(&node);
}

TEST(changes_outside_a_scope_leave_its_replies_as_they_are)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol_many(&node, 100, 10, NULL);
    struct scope *scope = scope_of("app1+app2*", NULL);
    const struct view_query queries[] = {{VIEW_ALL, .scope = scope},
                                         {VIEW_DELTA, .scope = scope},
                                         {VIEW_DELTA, .scope = scope, .since = position_now(&node, LISTING)}};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        struct view_reply before = rig_fetch(&node, queries[i]), after;
        rig_enrol_many(&node, 10, 10, rig_label("", (int64_t)i).text);
        require(view_read_quick(node.view, &queries[i], node.now, &after));
        assert_ptr_equal(after.body, before.body);
        assert_true(after.position > before.position);
        rope_unref(before.body);
        rope_unref(after.body);
        drop_all_that_is_cached(&node);
        after = rig_fetch(&node, queries[i]);
        assert_string_equal(after.etag, before.etag);
        rope_unref(after.body);
    }
    scope_unref(scope);
    rig_stop(&node);
}

TEST(many_scopes_stay_within_the_budget_and_outdated_documents_that_they_hold_are_counted)
{
    static char note[20000];
    const size_t limit = 1 << 20;
    struct node node;
    rig_start(&node, (struct setup){.budget = limit});
    memset(note, 'x', sizeof note - 1);
    for (int i = 0; i < 200; i++) {
        note[0] = (char)('a' + i % 2);
        rig_enrol(&node, (struct sample){.app = "A", .id = "1", .note = note});
        struct scope *scope = scope_of("a", rig_label("caller", i).text);
        assert_true(bytes_of(&node, (struct view_query){VIEW_ALL, .gzip = true, .scope = scope}) < 1000);
        scope_unref(scope);
        if (i == 20)
            assert_true(budget_stats(node.budget).used > 20 * sizeof note);
        budget_trim(node.budget, node.now.mono);
        assert_true(budget_stats(node.budget).used <= limit);
    }
    rig_wait(&node, VIEW_MAX_LEASE_AGE);
    assert_int_equal(budget_stats(node.budget).used, 0);
    rig_stop(&node);
}

/* ---- Waiting ---- */

static bool has_risen(struct catalog_wait wait)
{
    return watermark_value(wait.watermark) > wait.after;
}

TEST(a_change_wakes_all_whom_it_concerns)
{
    const char *const scopes[] = {NULL, "a", "B", "app2*", "*3", "app1+app0"};
    struct random random = rig_seeded();
    struct node node;
    rig_start(&node, (struct setup){.regions = true, .fallback = true});
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        struct view_query query = {VIEW_DELTA, .scope = scope_of(scopes[i], NULL)};
        for (int round = 0; round < 100; round++) {
            struct catalog_wait wait;
            query.since = position_now(&node, query);
            require(view_is_unchanged(node.view, &query, node.now, &wait));
            assert_false(has_risen(wait));
            rig_churn(&node, &random, REGIONS, 1);
            bool risen = has_risen(wait), changed = rig_count_instances(&node, query) > 0;
            assert_true(risen || !changed);
            assert_int_equal(view_is_unchanged(node.view, &query, node.now, &wait), !changed);
        }
        scope_unref(query.scope);
    }
    rig_stop(&node);
}

TEST(a_change_wakes_few_others)
{
    enum { WAITERS = 1000 };
    static struct catalog_wait waits[WAITERS];
    struct node node;
    rig_start(&node, (struct setup){0});
    for (int i = 0; i < WAITERS; i++) {
        char only[40];
        snprintf(only, sizeof only, "orders%d+billing%d-*", i, i);
        struct scope *scope = scope_of(only, NULL);
        waits[i] = catalog_await(node.catalog, scope);
        scope_unref(scope);
    }
    rig_enrol(&node, (struct sample){.app = "OTHER", .id = "1", .vip = "billing7-eu"});
    int woken = 0;
    for (int i = 0; i < WAITERS; i++)
        woken += has_risen(waits[i]);
    assert_true(has_risen(waits[7]));
    assert_in_range(woken, 1, WAITERS / 10);
    rig_stop(&node);
}

/* One sweep makes more changes than a writer takes in for the catalog. */
TEST(a_waiter_is_woken_for_a_change_that_the_catalog_has_not_reached)
{
    struct node node;
    rig_start(&node, (struct setup){.log_capacity = 4});
    rig_enrol_many(&node, 100, 1, NULL);
    struct view_query query = {VIEW_DELTA, .scope = scope_of("app50", NULL)};
    struct catalog_wait wait;
    query.since = position_now(&node, query);
    require(view_is_unchanged(node.view, &query, node.now, &wait));
    registry_sweep(node.registries[LOCAL], (struct moment){node.now.mono + MINUTES(10), node.now.wall});
    assert_true(has_risen(wait));
    assert_false(view_is_unchanged(node.view, &query, node.now, &wait));
    rig_expect(&node, query, ": -APP50/i50");
    scope_unref(query.scope);
    rig_stop(&node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_listing_and_the_deltas_since_equal_the_listing),
        cmocka_unit_test(the_same_holds_across_regions_and_behind_the_log),
        cmocka_unit_test(a_delta_starts_at_a_usable_position_and_is_the_usual_one_otherwise),
        cmocka_unit_test(a_fleet_that_asks_for_two_polls_gets_a_third_of_the_bytes_from_few_shared_replies),
        cmocka_unit_test(an_instance_that_changes_its_vip_leaves_one_scope_and_enters_another),
        cmocka_unit_test(a_scope_of_applications_also_finds_a_vip_that_takes_one_of_their_names),
        cmocka_unit_test(a_scope_has_a_past_in_regions_that_nobody_had_asked_for),
        cmocka_unit_test(changes_outside_a_scope_leave_its_replies_as_they_are),
        cmocka_unit_test(many_scopes_stay_within_the_budget_and_outdated_documents_that_they_hold_are_counted),
        cmocka_unit_test(a_change_wakes_all_whom_it_concerns),
        cmocka_unit_test(a_change_wakes_few_others),
        cmocka_unit_test(a_waiter_is_woken_for_a_change_that_the_catalog_has_not_reached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
