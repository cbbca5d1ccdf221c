#include <expat.h>

#include "support/view_rig.h"

/* ---- Listings ---- */

TEST(an_application_or_vip_shows_exactly_its_instances)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol(&node, (struct sample){.app = "B", .id = "1", .vip = "x,y,x, z", .secure_vip = "s"});
    rig_enrol(&node, (struct sample){.app = "A", .id = "1", .vip = "x", .down = true});
    rig_expect(&node, (struct view_query){VIEW_APPLICATION, .name = "B"}, ": B/1");
    rig_expect(&node, (struct view_query){VIEW_VIP, .name = "x"}, "DOWN_1_UP_1_: A/1 B/1");
    rig_expect(&node, (struct view_query){VIEW_VIP, .name = " z"}, "UP_1_: B/1");
    rig_expect(&node, (struct view_query){VIEW_SECURE_VIP, .name = "s"}, "UP_1_: B/1");
    rig_expect(&node, (struct view_query){VIEW_SECURE_VIP, .name = "x"}, ":");
    rig_expect(&node, (struct view_query){VIEW_VIP, .name = "X"}, ":");
    rig_enrol(&node, (struct sample){.app = "B", .id = "1", .vip = "y", .note = "moved"});
    rig_expect(&node, (struct view_query){VIEW_VIP, .name = "x"}, "DOWN_1_: A/1");
    rig_expect(&node, (struct view_query){VIEW_VIP, .name = "y"}, "UP_1_: B/1=moved");
    rig_cancel(&node, LOCAL, "B", "1");
    rig_expect(&node, (struct view_query){VIEW_VIP, .name = "y"}, ":");
    assert_null(rig_fetch(&node, (struct view_query){VIEW_APPLICATION, .name = "B"}).body);
    rig_stop(&node);
}

static void count_xml_instance(void *count, const char *name, const char **attributes)
{
    (void)attributes;
    *(size_t *)count += strcmp(name, "instance") == 0;
}

static size_t count_xml_instances(const struct buf *text)
{
    size_t count = 0;
    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetUserData(parser, &count);
    XML_SetStartElementHandler(parser, count_xml_instance);
    assert_int_equal(XML_Parse(parser, text->data, (int)text->len, true), XML_STATUS_OK);
    XML_ParserFree(parser);
    return count;
}

static void expect_every_form(struct node *node, enum view_kind kind, const char *name, size_t instances)
{
    for (int form = 0; form < 4; form++) {
        struct view_query query = {kind, .name = name, .xml = form & 1, .compact = form & 2};
        struct buf plain = rig_fetch_text(node, query);
        assert_int_equal(query.xml ? count_xml_instances(&plain) : rig_count_instances(node, query), instances);
        query.gzip = true;
        struct buf unpacked = rig_fetch_text(node, query);
        assert_string_equal(buf_text(&unpacked), buf_text(&plain));
        buf_free(&plain);
        buf_free(&unpacked);
    }
}

TEST(every_form_is_well_formed_and_gzip_is_one_member_with_the_plain_text)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    expect_every_form(&node, VIEW_ALL, NULL, 0);
    rig_enrol_many(&node, 410, 200, NULL);
    expect_every_form(&node, VIEW_ALL, NULL, 410);
    expect_every_form(&node, VIEW_DELTA, NULL, 410);
    expect_every_form(&node, VIEW_APPLICATION, "APP0", 200);
    expect_every_form(&node, VIEW_APPLICATION, "APP2", 10);
    expect_every_form(&node, VIEW_VIP, "APP1", 200);
    rig_stop(&node);
}

TEST(the_node_marks_its_own_instance)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol(&node, (struct sample){.app = "A", .id = "myself"});
    struct buf text = rig_fetch_text(&node, LISTING);
    assert_non_null(strstr(buf_text(&text), "\"isCoordinatingDiscoveryServer\":\"true\""));
    buf_free(&text);
    rig_stop(&node);
}

/* ---- Regions ---- */

static void start_with_regions(struct node *node, bool fallback)
{
    rig_start(node, (struct setup){.regions = true, .fallback = fallback});
    rig_enrol(node, (struct sample){EAST, "APP0", "both", .note = "east"});
    rig_enrol(node, (struct sample){LOCAL, "APP0", "both", .note = "local"});
    rig_enrol(node, (struct sample){EAST, "APP0", "e", .vip = "v"});
    rig_enrol(node, (struct sample){WEST, "APP1", "w", .down = true});
    rig_enrol(node, (struct sample){WEST, "SECRET", "s", .vip = "v"});
}

TEST(named_regions_are_merged_and_the_local_instance_wins)
{
    struct node node;
    start_with_regions(&node, false);
    rig_expect(&node, LISTING, "UP_1_: APP0/both=local");
    rig_expect(&node, (struct view_query){VIEW_ALL, .regions = "eas,nowhere"}, "UP_1_: APP0/both=local");
    rig_expect(&node, (struct view_query){VIEW_VIP, .name = "v", .regions = "east"}, ":");
    assert_null(rig_fetch(&node, (struct view_query){VIEW_APPLICATION, .name = "APP1"}).body);
    rig_expect(&node, (struct view_query){VIEW_ALL, .regions = "WEST, east"},
               "DOWN_1_UP_2_: APP0/both=local APP0/e APP1/w");
    rig_expect(&node, (struct view_query){VIEW_DELTA, .regions = "east"}, "UP_2_: APP0/both=local APP0/e");
    rig_wait(&node, SECONDS(180));
    rig_cancel(&node, LOCAL, "APP0", "both");
    rig_wait(&node, SECONDS(5));
    rig_expect(&node, (struct view_query){VIEW_DELTA, .regions = "east"}, "UP_2_: APP0/both=east");
    rig_expect(&node, (struct view_query){VIEW_DELTA, .regions = "west"}, "DOWN_1_: -APP0/both=local");
    rig_stop(&node);
}

TEST(fallback_shows_every_region_to_a_read_that_names_none)
{
    struct node node;
    start_with_regions(&node, true);
    rig_expect(&node, LISTING, "DOWN_1_UP_2_: APP0/both=local APP0/e APP1/w");
    rig_expect(&node, DELTA, "DOWN_1_UP_2_: APP0/both=local APP0/e APP1/w");
    rig_expect(&node, (struct view_query){VIEW_ALL, .regions = "west"}, "DOWN_1_UP_1_: APP0/both=local APP1/w");
    rig_expect(&node, (struct view_query){VIEW_VIP, .name = "v"}, "UP_1_: APP0/e");
    rig_expect(&node, (struct view_query){VIEW_APPLICATION, .name = "APP0"}, ": APP0/both=local");
    rig_expect(&node, (struct view_query){VIEW_APPLICATION, .name = "APP1"}, ": APP1/w");
    assert_null(rig_fetch(&node, (struct view_query){VIEW_APPLICATION, .name = "SECRET"}).body);
    rig_stop(&node);
}

TEST(a_single_instance_is_found_locally_and_then_in_a_region)
{
    struct node node;
    start_with_regions(&node, false);
    rig_enrol(&node, (struct sample){LOCAL, "ZED", "e", .note = "local"});
    const char *const found[][2] = {{"e", "ZED"}, {"w", "APP1"}, {"both", "APP0"}};
    struct key *key;
    for (size_t i = 0; i < COUNT_OF(found); i++) {
        require(catalog_find_key(node.catalog, found[i][0], node.now, &key) == ERR_OK);
        assert_string_equal(key->app, found[i][1]);
        key_unref(key);
    }
    assert_int_equal(catalog_find_key(node.catalog, "bot", node.now, &key), ERR_NOT_FOUND);
    assert_int_equal(catalog_find_key(node.catalog, "s", node.now, &key), ERR_NOT_FOUND);
    struct served served;
    assert_int_equal(catalog_get_remote(node.catalog, "SECRET", "s", node.now, &served), ERR_NOT_FOUND);
    require(catalog_get_remote(node.catalog, "APP1", "w", node.now, &served) == ERR_OK);
    assert_int_equal(served.status, STATUS_DOWN);
    served_release(&served);
    rig_stop(&node);
}

/* ---- Visits ---- */

static void note_application(void *seen, const char *app, const struct status_counts *counts)
{
    buf_printf(seen, "%s %zu+%zu;", app, counts->by_status[STATUS_UP], counts->by_status[STATUS_DOWN]);
}

TEST(applications_are_visited_in_order_with_their_counts)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol_many(&node, 330, 160, NULL);
    rig_enrol(&node, (struct sample){.app = "APP", .id = "1", .down = true});
    struct buf seen = {0};
    assert_int_equal(catalog_visit_applications(node.catalog, node.now, note_application, &seen), ERR_OK);
    assert_string_equal(buf_text(&seen), "APP 0+1;APP0 160+0;APP1 160+0;APP2 10+0;");
    struct status_counts counts;
    require(catalog_count(node.catalog, node.now, &counts) == ERR_OK);
    assert_int_equal(counts.by_status[STATUS_UP], 330);
    buf_free(&seen);
    rig_stop(&node);
}

struct pager {
    char app[48], id[48];
    size_t seen;
};

static bool page_of_100(void *ctx, const struct served *served)
{
    struct pager *pager = ctx;
    const struct key *key = served->instance->key;
    int order = strcmp(pager->app, key->app);
    assert_true(order < 0 || (order == 0 && strcmp(pager->id, key->id) < 0));
    text_copy(pager->app, sizeof pager->app, key->app);
    text_copy(pager->id, sizeof pager->id, key->id);
    return ++pager->seen % 100 != 0;
}

TEST(pages_show_each_instance_once_even_if_the_last_one_seen_has_left)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    rig_enrol_many(&node, 328, 30, NULL);
    struct pager pager = {0};
    for (size_t page = 1; page <= 4; page++) {
        struct pager after = pager;
        assert_int_equal(catalog_visit_instances(node.catalog, after.app, after.id, node.now, page_of_100, &pager),
                         ERR_OK);
        assert_int_equal(pager.seen, page < 4 ? page * 100 : 328);
        if (page == 2)
            rig_cancel(&node, LOCAL, pager.app, pager.id);
    }
    rig_stop(&node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_application_or_vip_shows_exactly_its_instances),
        cmocka_unit_test(every_form_is_well_formed_and_gzip_is_one_member_with_the_plain_text),
        cmocka_unit_test(the_node_marks_its_own_instance),
        cmocka_unit_test(named_regions_are_merged_and_the_local_instance_wins),
        cmocka_unit_test(fallback_shows_every_region_to_a_read_that_names_none),
        cmocka_unit_test(a_single_instance_is_found_locally_and_then_in_a_region),
        cmocka_unit_test(applications_are_visited_in_order_with_their_counts),
        cmocka_unit_test(pages_show_each_instance_once_even_if_the_last_one_seen_has_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
