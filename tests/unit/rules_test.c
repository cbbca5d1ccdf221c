/* Rules in one registry, and between two. */
#include "muster/registry/rules.h"
#include "support/allocation.h"
#include "support/site.h"

static struct rule_fields drain(const char *name)
{
    return (struct rule_fields){.name = name, .match[RULE_APP] = SITE_APP, .drains = true};
}

/* Valid until the next call. */
static struct rule_fields note(const char *name, const char *value)
{
    static struct pair pair;
    pair = (struct pair){"note", value};
    return (struct rule_fields){.name = name, .match[RULE_APP] = SITE_APP, .metadata = {&pair, 1}};
}

static void apply(struct site *site)
{
    while (registry_apply_rules(site->registry, site->now))
        continue;
}

static enum err offer(struct site *site, struct rule_fields fields)
{
    struct rule *rule = rule_new(&fields);
    require(rule != NULL);
    enum err rc = registry_set_rule(site->registry, rule, site_write(site), &site->why);
    rule_unref(rule);
    return rc;
}

static void set(struct site *site, struct rule_fields fields)
{
    assert_int_equal(offer(site, fields), ERR_OK);
    apply(site);
}

static void end(struct site *site, const char *name)
{
    assert_int_equal(registry_remove_rule(site->registry, name, NULL, site_write(site), NULL), ERR_OK);
    apply(site);
}

static void send_record(const struct site *from, struct site *to, const char *app, const char *id, struct write *write)
{
    struct replica replica;
    require(registry_export(from->registry, app, id, from->now, &replica) == ERR_OK);
    assert_int_equal(registry_merge(to->registry, &replica, to->now.mono, write, NULL), ERR_OK);
    record_release(&replica.record);
}

static void send_rule(const struct site *from, struct site *to, const char *name)
{
    struct write *write = site_write(to);
    write->author.origin = ORIGIN_MUSTER_PEER;
    send_record(from, to, KEY_APP_OF_RULES, name, write);
}

static struct offer with_note(const char *value, int64_t dirty, enum status status)
{
    struct offer offer = site_usual("a");
    offer.note = value;
    offer.dirty = dirty;
    offer.status = status;
    return offer;
}

TEST(a_merged_rule_holds_at_once_for_newcomers_and_for_the_rest_when_it_is_applied)
{
    struct site site = site_open(1), peer = site_open(2);
    struct last_change change;
    site_register(&site, "a", 1, STATUS_UP);
    set(&peer, drain("all"));
    send_rule(&peer, &site, "all");
    site_register(&site, "b", 1, STATUS_UP);
    assert_shows(&site, "a", "UP");
    assert_shows(&site, "b", "OUT_OF_SERVICE");

    /* Its change is dated by the last step, not by the first. */
    assert_true(registry_apply_rules(site.registry, site.now));
    assert_int_equal(registry_last_change(site.registry, KEY_APP_OF_RULES, "all", &change), ERR_OK);
    assert_int_equal(change.time, MONO_NEVER);
    site_skip(&site, 700);
    apply(&site);
    assert_int_equal(registry_last_change(site.registry, KEY_APP_OF_RULES, "all", &change), ERR_OK);
    assert_true(change.time == 700 && change.sequence == registry_head(site.registry));
    assert_shows(&site, "a", "OUT_OF_SERVICE");
    assert_false(registry_apply_rules(site.registry, site.now));

    /* A rule is no instance. */
    assert_int_equal(registry_cancel(site.registry, KEY_APP_OF_RULES, "all", site_write(&site)), ERR_NOT_FOUND);
    assert_int_equal(registry_cancel(site.registry, KEY_APP_OF_GROUPS, "all", site_write(&site)), ERR_NOT_FOUND);
    assert_int_equal(registry_stats(site.registry).records, 3);
    site_close(&site);
    site_close(&peer);
}

TEST(an_override_comes_before_a_rule_and_a_rule_before_a_verdict)
{
    struct site site = site_open(1);
    struct key *key = key_new(SITE_APP, "a");
    site_register(&site, "a", 1, STATUS_UP);
    uint32_t registration = site_served(&site, "a").registration;
    assert_int_equal(registry_set_verdict(site.registry, key, registration, VERDICT_DOWN, site_write(&site)), ERR_OK);
    set(&site, drain("all"));
    assert_int_equal(site_served(&site, "a").reason, STATUS_BY_RULE);
    site_override(&site, "a", STATUS_UP);
    assert_shows(&site, "a", "UP");
    site_restore(&site, "a", STATUS_UNKNOWN);
    end(&site, "all");
    assert_int_equal(site_served(&site, "a").reason, STATUS_BY_CHECK);
    key_unref(key);
    site_close(&site);
}

TEST(the_later_rule_wins_though_its_node_has_a_slow_clock)
{
    struct site site = site_open(1), fast = site_open(2);
    fast.now.wall += MINUTES(5);
    site_register(&site, "a", 1, STATUS_UP);
    set(&fast, note("first", "1"));
    send_rule(&fast, &site, "first");
    set(&site, note("second", "2"));
    assert_shows(&site, "a", "UP/2");
    site_close(&site);
    site_close(&fast);
}

TEST(an_expired_rule_stays_ended_whatever_clocks_and_peers_say)
{
    struct site site = site_open(1), slow = site_open(2);
    struct rule_fields fields = drain("all");
    fields.until = site.now.wall + SECONDS(10);
    site_register(&site, "a", 1, STATUS_UP);
    set(&site, fields);
    send_rule(&site, &slow, "all");
    site_skip(&site, SECONDS(10) - 1);
    apply(&site);
    assert_shows(&site, "a", "OUT_OF_SERVICE");
    site_skip(&site, 1);
    apply(&site);
    assert_shows(&site, "a", "UP");

    site.now.wall -= MINUTES(1);
    send_rule(&slow, &site, "all");
    send_rule(&site, &slow, "all");
    assert_int_equal(registry_rule_stats(site.registry).rules + registry_rule_stats(slow.registry).rules, 0);
    site_wait(&slow, SITE_RETENTION + SECONDS(1));
    assert_int_equal(registry_stats(slow.registry).records, 0);
    site_close(&site);
    site_close(&slow);
}

TEST(rules_are_bounded_but_one_can_always_be_replaced_ended_or_taken_from_a_peer)
{
    struct site site = site_open(1), peer = site_open(2);
    for (int i = 0; i < RULES_MAX; i++)
        assert_int_equal(offer(&site, drain(site_id(i))), ERR_OK);
    assert_int_equal(offer(&site, drain("more")), ERR_FULL);
    assert_int_equal(offer(&site, note("0", "x")), ERR_OK);
    set(&peer, drain("theirs"));
    send_rule(&peer, &site, "theirs");
    assert_int_equal(registry_rule_stats(site.registry).rules, RULES_MAX + 1);

    for (int i = 1; i < RULE_RECORDS_MAX; i++) {
        assert_int_equal(offer(&peer, drain(site_id(i))), ERR_OK);
        assert_int_equal(registry_remove_rule(peer.registry, site_id(i), NULL, site_write(&peer), NULL), ERR_OK);
    }
    assert_int_equal(offer(&peer, drain("more")), ERR_FULL);
    site_wait(&peer, SITE_RETENTION + SECONDS(1));
    assert_int_equal(offer(&peer, drain("more")), ERR_OK);
    site_close(&site);
    site_close(&peer);
}

TEST(all_rules_together_add_a_bounded_size_to_an_instance)
{
    struct site site = site_open(1);
    char value[400] = {0};
    memset(value, 'x', sizeof value - 1);
    site_register(&site, "a", 1, STATUS_UP);
    for (int i = 0; i < 3; i++) {
        struct rule_fields fields = note(site_id(i), "");
        fields.metadata.items = &(struct pair){fields.name, value};
        set(&site, fields);
    }
    struct served served;
    require(registry_get(site.registry, SITE_APP, "a", site.now, &served, NULL) == ERR_OK);
    struct pairs metadata = served.instance->common->metadata;
    assert_true(pairs_find(metadata, "2") != NULL && pairs_find(metadata, "1") != NULL);
    assert_null(pairs_find(metadata, "0"));
    served_release(&served);
    site_close(&site);
}

TEST(metadata_that_found_no_memory_is_set_at_the_next_try)
{
    struct site site = site_open(1);
    site_register(&site, "a", 1, STATUS_UP);
    assert_int_equal(offer(&site, note("r", "set")), ERR_OK);
    allocation_fail_at(1);
    apply(&site);
    assert_true(allocation_failed());
    apply(&site);
    assert_shows(&site, "a", "UP/set");
    site_close(&site);
}

static struct site steered_site(void)
{
    struct site site = site_open(1);
    assert_int_equal(site_offer(&site, with_note("own", 5, STATUS_UP)), ERR_OK);
    set(&site, drain("drain"));
    set(&site, note("note", "set"));
    site_skip(&site, 10);
    return site;
}

static void end_both(struct site *site)
{
    end(site, "drain");
    end(site, "note");
}

TEST(what_a_java_peer_copied_from_the_listing_does_not_become_the_instances_own)
{
    struct site site = steered_site();
    site.origin = ORIGIN_JAVA_PEER;
    assert_int_equal(site_offer(&site, with_note("set", 5, STATUS_OUT_OF_SERVICE)), ERR_OK);
    end_both(&site);
    assert_shows(&site, "a", "UP/own");
    assert_int_equal(site_offer(&site, with_note("set", 5, STATUS_OUT_OF_SERVICE)), ERR_OK);
    assert_shows(&site, "a", "UP/own");

    /* An edit there counts, and so does a new report once the rule has ended. */
    assert_int_equal(site_offer(&site, with_note("edited", 5, STATUS_OUT_OF_SERVICE)), ERR_OK);
    assert_shows(&site, "a", "UP/edited");
    assert_int_equal(site_offer(&site, with_note("set", 6, STATUS_OUT_OF_SERVICE)), ERR_OK);
    assert_shows(&site, "a", "OUT_OF_SERVICE/set");
    site_close(&site);
}

TEST(a_restart_that_java_keeps_out_of_service_is_no_report)
{
    struct site site = steered_site();
    site.origin = ORIGIN_JAVA_PEER;
    assert_int_equal(site_offer(&site, with_note("new", 6, STATUS_OUT_OF_SERVICE)), ERR_OK);
    end_both(&site);
    assert_shows(&site, "a", "UP/new");
    site_close(&site);
}

TEST(an_echo_that_a_node_without_rules_has_stamped_is_put_right_on_both)
{
    struct site site = steered_site(), old = site_open(2);
    site_skip(&old, 20);
    old.origin = ORIGIN_JAVA_PEER;
    assert_int_equal(site_offer(&old, with_note("set", 5, STATUS_OUT_OF_SERVICE)), ERR_OK);
    struct write *write = site_write(&site);
    write->author.origin = ORIGIN_MUSTER_PEER;
    write->from_first_protocol = true;
    send_record(&old, &site, SITE_APP, "a", write);
    site_send(&site, &old, "a");
    end_both(&site);
    assert_shows(&site, "a", "UP/own");
    assert_shows(&old, "a", "UP/own");
    site_close(&site);
    site_close(&old);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_merged_rule_holds_at_once_for_newcomers_and_for_the_rest_when_it_is_applied),
        cmocka_unit_test(an_override_comes_before_a_rule_and_a_rule_before_a_verdict),
        cmocka_unit_test(the_later_rule_wins_though_its_node_has_a_slow_clock),
        cmocka_unit_test(an_expired_rule_stays_ended_whatever_clocks_and_peers_say),
        cmocka_unit_test(rules_are_bounded_but_one_can_always_be_replaced_ended_or_taken_from_a_peer),
        cmocka_unit_test(all_rules_together_add_a_bounded_size_to_an_instance),
        cmocka_unit_test(metadata_that_found_no_memory_is_set_at_the_next_try),
        cmocka_unit_test(what_a_java_peer_copied_from_the_listing_does_not_become_the_instances_own),
        cmocka_unit_test(a_restart_that_java_keeps_out_of_service_is_no_report),
        cmocka_unit_test(an_echo_that_a_node_without_rules_has_stamped_is_put_right_on_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
