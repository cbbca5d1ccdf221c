#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#include "../../src/store/row.h"
#include "muster/base/hash.h"
#include "muster/base/text.h"
#include "muster/registry/rules.h"
#include "muster/store/store.h"
#include "support/allocation.h"
#include "support/fake_clock.h"
#include "support/payloads.h"
#include "support/view_rig.h"

#define RETENTION MINUTES(20)

/* ---- Rows ---- */

static struct stamp any_stamp(struct random *random)
{
    wall_ms time = (wall_ms)(random_next(random) >> random_between(random, 1, 63)) | 1;
    return (struct stamp){time, random_next(random)};
}

static struct replica any_replica(struct random *random, struct instance *instance)
{
    struct replica replica = {.record.key = instance->key, .ages.idle = any_stamp(random).time};
    replica.record.cancellation = (struct cancellation){any_stamp(random), DIRTY_MAX};
    replica.record.override = (struct override){any_stamp(random), random_between(random, 0, STATUS_COUNT - 1), 7};
    if (random_between(random, 0, 3) == 0)
        return replica;
    replica.record.registration = (struct registration){.stamp = any_stamp(random),
                                                        .edit = any_stamp(random),
                                                        .instance = instance,
                                                        .dirty = any_stamp(random).time,
                                                        .reported = random_between(random, 0, STATUS_COUNT - 1),
                                                        .report_missing = random_between(random, 0, 1)};
    replica.ages.lease = any_stamp(random).time;
    replica.ages.listed = random_between(random, 0, 1);
    return replica;
}

static void expect_same(const struct replica *a, const struct replica *b)
{
    const struct record *x = &a->record, *y = &b->record;
    assert_int_equal(record_digest(x), record_digest(y));
    assert_true(x->cancellation.dirty == y->cancellation.dirty && x->override.dirty == y->override.dirty);
    assert_true(x->override.status == y->override.status && x->registration.reported == y->registration.reported);
    assert_int_equal(x->registration.report_missing, y->registration.report_missing);
    assert_true(a->ages.idle == b->ages.idle && a->ages.lease == b->ages.lease && a->ages.listed == b->ages.listed);
    assert_true(x->registration.instance == NULL ? y->registration.instance == NULL
                                                 : instance_equal(x->registration.instance, y->registration.instance));
}

TEST(a_row_reads_back_as_its_record)
{
    static const char *const samples[] = {"spring.json", "amazon.json", "odd-keys.json", "minimal.json", "fargo.xml"};
    struct random random = rig_seeded();
    struct buf scratch = {0};
    for (size_t i = 0; i < 200; i++) {
        struct served served = payload_accept_file(samples[i % COUNT_OF(samples)]);
        struct instance_unpacked unpacked;
        struct instance_fields *fields = instance_unpack(served.instance, &unpacked);
        fields->country_id = (int32_t)random_next(&random);
        fields->port.number = (int32_t)random_next(&random);
        struct instance *varied = instance_new(served.instance->key, fields);
        require(varied != NULL);
        served_release(&served);
        served.instance = varied;
        struct replica written = any_replica(&random, served.instance), read;
        struct row row = row_encode(&written, FAKE_CLOCK_EPOCH, &scratch);
        require(row_decode(&row, &read) == ERR_OK);
        expect_same(&written, &read);
        record_release(&read.record);
        served_release(&served);
    }
    buf_free(&scratch);
}

static enum err try_decode(struct row row)
{
    struct replica replica;
    enum err rc = row_decode(&row, &replica);
    record_release(&replica.record);
    return rc;
}

/* On an exact copy, so that a read past the end is caught. */
static enum err try_with_checksum(struct row row, const struct key *key)
{
    char *copy = malloc(row.len);
    require(copy != NULL);
    row.bytes = memcpy(copy, row.bytes, row.len);
    row.checksum = (int64_t)(hash_stable(row.bytes, row.len) ^ key->digest ^ (uint64_t)row.saved_at);
    enum err rc = try_decode(row);
    free(copy);
    return rc;
}

TEST(damage_to_a_row_is_noticed_and_never_read_past)
{
    struct served served = payload_accept_file("amazon.json");
    struct replica replica = {.record = {served.instance->key, .registration = {{1, 1}, .instance = served.instance}}};
    struct buf scratch = {0};
    struct row whole = row_encode(&replica, FAKE_CLOCK_EPOCH, &scratch), row = whole;
    size_t cuts_accepted = 0;
    for (row.len = 1; row.len < whole.len; row.len++)
        cuts_accepted += try_with_checksum(row, served.instance->key) == ERR_OK;
    assert_int_equal(cuts_accepted, 1); /* just before the registration */
    for (size_t i = 0; i < whole.len; i++) {
        scratch.data[i] = (char)~scratch.data[i];
        assert_int_equal(try_decode(whole), ERR_INVALID);
        assert_int_not_equal(try_with_checksum(whole, served.instance->key), ERR_NOMEM);
        scratch.data[i] = (char)~scratch.data[i];
    }
    row.id = "another";
    assert_int_equal(try_decode(row), ERR_INVALID);

    for (unsigned nth = 1, struck = true; struck; nth++) {
        allocation_fail_at(nth);
        enum err rc = try_decode(whole);
        struck = allocation_failed();
        assert_int_equal(rc, struck ? ERR_NOMEM : ERR_OK);
    }
    buf_free(&scratch);
    served_release(&served);
}

/* ---- A store on a real directory, with a fake clock ---- */

struct site {
    char directory[32], file[64];
    struct fake_clock clock;
    size_t log_capacity, history_size;
    bool has_peers;
    struct registry *registry;
    struct history *history;
    struct store *store;
    _Atomic uint64_t settled;
};

static int site_setup(void **state)
{
    struct site *site = *state = malloc(sizeof *site);
    require(site != NULL);
    *site = (struct site){.directory = "/tmp/muster-store-XXXXXX", .log_capacity = 1024, .history_size = 100};
    require(mkdtemp(site->directory) != NULL);
    snprintf(site->file, sizeof site->file, "%s/muster.db", site->directory);
    fake_clock_init(&site->clock);
    return 0;
}

static void on_settled(void *site, uint64_t sequence)
{
    ((struct site *)site)->settled = sequence;
}

static void start(struct site *site)
{
    site->settled = 0;
    site->registry = registry_new(&(struct registry_options){1, .lease_multiplier = 1, .retention = RETENTION,
                                                             .sweep_interval = MINUTES(1), .max_instances = 10000,
                                                             .max_bytes = 1 << 30, .log_capacity = site->log_capacity});
    site->history = history_new(site->registry, site->history_size);
    struct store_options options = {.directory = site->directory,
                                    .registry = site->registry,
                                    .history = site->history,
                                    .clock = &site->clock.clock,
                                    .retention = RETENTION,
                                    .has_peers = site->has_peers,
                                    .settled = on_settled,
                                    .ctx = site};
    struct errmsg why;
    require(store_open(&options, &site->store, &why) == ERR_OK);
    AWAIT(store_status(site->store).commits > 0);
}

static void save(struct site *site)
{
    AWAIT(site->settled == registry_head(site->registry));
    assert_false(store_status(site->store).degraded);
}

static void stop(struct site *site)
{
    assert_true(store_close(site->store));
    history_free(site->history);
    registry_free(site->registry);
}

static void restart_after(struct site *site, mono_ms time)
{
    stop(site);
    fake_clock_advance(&site->clock, time);
    start(site);
}

static int site_teardown(void **state)
{
    struct site *site = *state;
    char log[72], note[72];
    snprintf(log, sizeof log, "%s-wal", site->file);
    snprintf(note, sizeof note, "%s/last-commit", site->directory);
    int rc = unlink(site->file) | unlink(log) | unlink(note) | rmdir(site->directory);
    free(site);
    return rc;
}

static struct write write_now(struct site *site)
{
    return (struct write){.now = site->clock.clock.now(&site->clock.clock)};
}

static void add_instance(struct site *site, const char *id)
{
    struct key *key = key_new("APP", id);
    struct instance_fields fields = {
        .text = {id, "host", "127.0.0.1", [INSTANCE_ASG_NAME] = "fleet"}, .renewal_interval_s = 30, .duration_s = 90};
    struct served served = {instance_new(key, &fields), STATUS_UP, STATUS_UNKNOWN, .dirty = DIRTY_ABSENT};
    struct write write = write_now(site);
    assert_int_equal(registry_register(site->registry, &served, &write, NULL), ERR_OK);
    served_release(&served);
    key_unref(key);
}

static void cancel(struct site *site, const char *id)
{
    struct write write = write_now(site);
    assert_int_equal(registry_cancel(site->registry, "APP", id, &write), ERR_OK);
}

static struct ages ages_of(struct site *site, const char *id)
{
    struct replica replica;
    require(registry_export(site->registry, "APP", id, write_now(site).now, &replica) == ERR_OK);
    record_release(&replica.record);
    return replica.ages;
}

static int keep_number(void *number, int columns, char **values, char **names)
{
    (void)columns, (void)names;
    return !text_to_int(values[0], number);
}

static int64_t stop_and_ask(struct site *site, const char *sql)
{
    stop(site);
    sqlite3 *sqlite;
    int64_t number = -1;
    assert_int_equal(sqlite3_open(site->file, &sqlite), SQLITE_OK);
    sqlite3_db_config(sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    assert_int_equal(sqlite3_exec(sqlite, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_exec(sqlite, sql, keep_number, &number, NULL), SQLITE_OK);
    sqlite3_close(sqlite);
    return number;
}

static void a_store_that_the_change_log_overtakes_starts_again_from_a_snapshot(void **state)
{
    struct site *site = *state;
    site->log_capacity = 8;
    start(site);
    /* One slice of the sweep drops them all, which is more changes than the log holds. */
    for (int i = 0; i < 20; i++) {
        add_instance(site, rig_label("forgotten", i).text);
        cancel(site, rig_label("forgotten", i).text);
    }
    save(site);
    fake_clock_advance(&site->clock, RETENTION + 1);
    AWAIT(fake_clock_sleepers(&site->clock, RETENTION + 1 + SECONDS(30)) == 1);
    registry_sweep(site->registry, write_now(site).now);
    for (int i = 0; i < 500; i++)
        add_instance(site, rig_label("id", i).text);
    cancel(site, "id7");
    save(site);

    struct digests before, after;
    registry_digests(site->registry, &before);
    restart_after(site, 0);
    registry_digests(site->registry, &after);
    assert_memory_equal(&before, &after, sizeof before);
    assert_int_equal(registry_stats(site->registry).listed, 499);
    assert_int_equal(history_span(site->history).end, 1 + 40 + 500 + 1);
    assert_int_equal(stop_and_ask(site, "SELECT count(*) FROM history"), site->history_size);
}

static void a_listed_record_gets_a_fresh_term_and_the_others_age(void **state)
{
    struct site *site = *state;
    start(site);
    add_instance(site, "evicted");
    fake_clock_advance(&site->clock, SECONDS(91));
    registry_sweep(site->registry, write_now(site).now);
    add_instance(site, "listed");
    add_instance(site, "cancelled");
    cancel(site, "cancelled");
    struct write write = write_now(site);
    assert_int_equal(registry_set_group(site->registry, "blue", true, &write, NULL), ERR_OK);

    restart_after(site, MINUTES(5));
    struct ages listed = ages_of(site, "listed"), evicted = ages_of(site, "evicted");
    assert_true(listed.listed && listed.restored && listed.lease == 0);
    assert_true(!evicted.listed && evicted.idle == MINUTES(5) + SECONDS(91));
    assert_int_equal(ages_of(site, "cancelled").idle, MINUTES(5));

    restart_after(site, RETENTION);
    assert_true(ages_of(site, "listed").listed);
    assert_int_equal(registry_stats(site->registry).records, 2);
    assert_int_equal(stop_and_ask(site, "SELECT count(*) FROM records"), 2);
}

static void state_is_a_first_copy_for_the_retention_time_after_the_node_last_served(void **state)
{
    struct site *site = *state;
    site->has_peers = true;
    start(site);
    add_instance(site, "old");
    restart_after(site, 0);
    assert_false(store_gave_first_copy(site->store));
    store_notice_opening(site->store, true);
    restart_after(site, RETENTION);
    assert_true(store_gave_first_copy(site->store));

    /* Starts that never open must not make the state look younger, and a snapshot must spare what is held back. */
    site->log_capacity = 8;
    restart_after(site, 1);
    for (int i = 0; i < 20; i++)
        add_instance(site, rig_label("new", i).text);
    struct write write = write_now(site);
    assert_int_equal(registry_set_group(site->registry, "fleet", true, &write, NULL), ERR_OK);
    while (registry_apply_rules(site->registry, write.now)) /* 20 changes at once overtake the store */
        continue;
    restart_after(site, 0);
    assert_false(store_gave_first_copy(site->store));
    assert_int_equal(registry_stats(site->registry).listed, 20);
    store_notice_opening(site->store, false);
    assert_true(ages_of(site, "old").listed);
    stop(site);
}

static bool add_number(void *sum, const struct history_event *event)
{
    *(uint64_t *)sum += event->number;
    return true;
}

static void long_names_shorten_the_history(void **state)
{
    struct site *site = *state;
    site->history_size = 3000;
    start(site);
    char id[1001] = "";
    memset(id, 'x', sizeof id - 1);
    for (size_t i = 0; i < site->history_size; i++)
        add_instance(site, id);
    struct history_span span = history_span(site->history);
    assert_int_equal(span.end, site->history_size + 1);
    assert_in_range(span.end - span.first, 1000, site->history_size * HISTORY_BYTES_PER_EVENT / sizeof id);

    add_instance(site, "rare");
    for (size_t i = 0; i < 2000; i++)
        add_instance(site, "short");
    uint64_t found = 0;
    require(history_search(site->history, (struct history_query){"APP", "rare", .before = UINT64_MAX}, add_number,
                           &found) == ERR_OK);
    assert_int_equal(found, span.end);
    stop(site);
}

#define SITE_TEST(name) cmocka_unit_test_setup_teardown(name, site_setup, site_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_reads_back_as_its_record),
        cmocka_unit_test(damage_to_a_row_is_noticed_and_never_read_past),
        SITE_TEST(a_store_that_the_change_log_overtakes_starts_again_from_a_snapshot),
        SITE_TEST(a_listed_record_gets_a_fresh_term_and_the_others_age),
        SITE_TEST(state_is_a_first_copy_for_the_retention_time_after_the_node_last_served),
        SITE_TEST(long_names_shorten_the_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
