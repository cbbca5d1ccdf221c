/* What a protocol other than Eureka's gets from the catalog and the feed, and what scopes mean. */
#include "support/allocation.h"
#include "support/view_rig.h"

#include "muster/feed/feed.h"

static void expect_ids(const struct snapshot *snapshot, const char *expected)
{
    struct buf ids = {0};
    struct snapshot_cursor at = {0};
    for (const struct catalog_item *item; (item = snapshot_next(snapshot, &at)) != NULL;)
        buf_printf(&ids, "%s/%s ", item->key->app, item->key->id);
    assert_string_equal(buf_text(&ids), expected);
    buf_free(&ids);
}

TEST(a_snapshot_never_changes_and_the_feed_tells_when_it_is_outdated)
{
    struct node node;
    rig_start(&node, (struct setup){0});
    struct feed *feed = feed_new(&(struct feed_options){.registry = node.registries[LOCAL]});
    require(feed != NULL);
    rig_enrol(&node, (struct sample){.app = "B", .id = "2"});
    rig_enrol(&node, (struct sample){.app = "B", .id = "1"});
    rig_enrol(&node, (struct sample){.app = "BB", .id = "3"});
    struct snapshot one, all, later;
    require(catalog_snapshot(node.catalog, "B", node.now, &one) == ERR_OK);
    require(catalog_snapshot(node.catalog, NULL, node.now, &all) == ERR_OK);
    assert_int_equal(one.sequence, registry_head(node.registries[LOCAL]));

    struct feed_reader reader = {"B", one.sequence};
    assert_false(watermark_value(feed_watermark(feed, &reader)) > reader.sequence);
    rig_cancel(&node, LOCAL, "B", "never listed");
    assert_false(feed_has_changed(feed, &reader));
    rig_cancel(&node, LOCAL, "B", "1");
    assert_true(watermark_value(feed_watermark(feed, &reader)) > reader.sequence);
    assert_true(feed_has_changed(feed, &reader));

    require(catalog_snapshot(node.catalog, "B", node.now, &later) == ERR_OK);
    assert_false(feed_has_changed(feed, &(struct feed_reader){"B", later.sequence}));
    expect_ids(&one, "B/1 B/2 ");
    expect_ids(&all, "B/1 B/2 BB/3 ");
    expect_ids(&later, "B/2 ");
    snapshot_release(&one);
    snapshot_release(&all);
    snapshot_release(&later);
    require(catalog_snapshot(node.catalog, "A", node.now, &one) == ERR_OK);
    expect_ids(&one, "");
    snapshot_release(&one);
    feed_free(feed);
    rig_stop(&node);
}

/* ---- Scopes ---- */

static void expect_text(const char *only, const char *own, const char *expected)
{
    struct scope *scope, *again;
    require(scope_parse(only, own, &scope, NULL) == ERR_OK);
    assert_string_equal(scope_text(scope), expected);
    require(scope_parse(expected, NULL, &again, NULL) == ERR_OK);
    assert_string_equal(scope_text(again), expected);
    scope_unref(scope);
    scope_unref(again);
}

TEST(scopes_that_mean_the_same_have_one_text)
{
    expect_text("orders+Billing-*+ORDERS", "shop", "BILLING-*+ORDERS+SHOP");
    expect_text("shop", "Shop", "SHOP");
    expect_text("straße", "a*+b", "A??B+STRASSE");
}

static bool covers(const char *only, const char *app, const char *vip, const char *secure_vip)
{
    struct scope *scope;
    struct key *key = key_new(app, "1");
    require(key != NULL && scope_parse(only, NULL, &scope, NULL) == ERR_OK);
    const struct instance_fields common = {.text = {[INSTANCE_VIP] = vip, [INSTANCE_SECURE_VIP] = secure_vip}};
    const struct instance instance = {.key = key, .common = &common};
    bool covered = scope_covers(scope, &instance);
    if (vip == NULL && secure_vip == NULL)
        assert_int_equal(scope_covers_application(scope, app), covered);
    scope_unref(scope);
    key_unref(key);
    return covered;
}

TEST(a_name_matches_an_application_or_a_whole_vip_in_any_case)
{
    assert_true(covers("x+orders", "ORDERS", NULL, NULL));
    assert_false(covers("order", "ORDERS", NULL, NULL));
    assert_false(covers("orders", "ORDER", NULL, NULL));
    assert_true(covers("*-ap?", "SHOP-API", NULL, NULL));
    assert_true(covers("BLUE", "A", "red,,blue", NULL));
    assert_true(covers("blue", "A", "red", "Blue"));
    assert_false(covers("red*blue", "A", "red,blue", NULL));
    assert_true(covers("Größe", "A", "größe", NULL));

    static char long_vip[5001]; /* its upper case is three times as long */
    for (size_t i = 0; i + 2 < sizeof long_vip; i += 2)
        memcpy(long_vip + i, "\u0390", sizeof "\u0390");
    assert_true(covers("\u0390*", "A", long_vip, NULL));
}

static void expect_refusal(const char *only, const char *own, const char *cause)
{
    struct scope *scope = NULL;
    struct errmsg why;
    assert_int_equal(scope_parse(only, own, &scope, &why), ERR_INVALID);
    assert_null(scope);
    assert_non_null(strstr(why.text, cause));
}

TEST(a_bad_scope_is_refused_with_its_cause)
{
    expect_refusal("", NULL, "only: a name is empty");
    expect_refusal("a++b", NULL, "empty");
    expect_refusal("a+", NULL, "empty");
    expect_refusal("a", "", "for: a name is empty");
    expect_refusal("a,b", NULL, "plus sign");
    expect_refusal("a\n", NULL, "control");
    expect_refusal("a\xff", NULL, "UTF-8");
    struct buf text = {0};
    buf_printf(&text, "%0*d", SCOPE_MAX_NAME_BYTES + 1, 0);
    expect_refusal(text.data, NULL, "longer than 255");
    buf_clear(&text);
    for (int i = 0; i < SCOPE_MAX_NAMES; i++)
        buf_printf(&text, "%s%d", i > 0 ? "+" : "", i);
    struct scope *scope;
    require(scope_parse(text.data, "own", &scope, NULL) == ERR_OK);
    scope_unref(scope);
    buf_add_text(&text, "+more");
    expect_refusal(text.data, NULL, "at most 64 names");
    buf_free(&text);
}

TEST(parsing_survives_each_failed_allocation)
{
    bool struck = true;
    for (unsigned nth = 1; struck; nth++) {
        struct scope *scope = NULL;
        allocation_fail_at(nth);
        enum err rc = scope_parse("a+b*", "c", &scope, NULL);
        struck = allocation_failed();
        assert_int_equal(rc, struck ? ERR_NOMEM : ERR_OK);
        scope_unref(scope);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_never_changes_and_the_feed_tells_when_it_is_outdated),
        cmocka_unit_test(scopes_that_mean_the_same_have_one_text),
        cmocka_unit_test(a_name_matches_an_application_or_a_whole_vip_in_any_case),
        cmocka_unit_test(a_bad_scope_is_refused_with_its_cause),
        cmocka_unit_test(parsing_survives_each_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
