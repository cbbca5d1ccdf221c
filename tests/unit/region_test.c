/* A region's copy, against a scripted server and a clock that the test moves. */
#include "support/check.h"

#include <stdio.h>

#include "muster/base/random.h"
#include "muster/base/text.h"
#include "muster/cluster/region.h"
#include "muster/wire/render.h"
#include "support/allocation.h"

#define IDS 12

struct remote_instance {
    bool listed, changed;
    enum status status, override;
    int dirty;
};

static struct rig {
    struct remote_instance remote[IDS];
    long own_only_status, delta_status;
    int full_fetches;
    struct registry *local;
    struct region *region;
    mono_ms now;
} rig;

static void add_instance(struct buf *body, int id)
{
    const struct remote_instance *each = &rig.remote[id];
    buf_printf(body,
               "{\"instance\":[{\"app\":\"A\",\"instanceId\":\"%d\",\"hostName\":\"h\",\"ipAddr\":\"192.0.2.1\","
               "\"dataCenterInfo\":{\"name\":\"MyOwn\"},\"leaseInfo\":{\"durationInSecs\":1},\"status\":\"%s\","
               "\"overriddenStatus\":\"%s\",\"lastDirtyTimestamp\":%d,\"actionType\":\"%s\"}]},",
               id, status_name(each->status), status_name(each->override), each->dirty,
               each->listed ? "MODIFIED" : "DELETED");
}

static enum err answer(void *ctx, struct call *call, struct cancel *cancel, struct errmsg *why)
{
    (void)ctx, (void)cancel;
    bool delta = text_starts_with(call->path, "apps/delta");
    call->status = delta ? rig.delta_status : strchr(call->path, '?') != NULL ? rig.own_only_status : 200;
    rig.full_fetches += !delta && call->status == 200;
    size_t counts[STATUS_COUNT] = {0};
    buf_add_text(&call->reply, "{\"applications\":{\"application\":[");
    for (int id = 0; id < IDS; id++) {
        counts[rig.remote[id].status] += rig.remote[id].listed;
        if (delta ? rig.remote[id].changed : rig.remote[id].listed)
            add_instance(&call->reply, id);
    }
    char hash[WIRE_HASH_SIZE];
    wire_hash(hash, counts);
    buf_printf(&call->reply, "{}],\"apps__hashcode\":\"%s\"}}", hash);
    return call->reply.failed ? err_nomem(why) : call->status == 0 ? err_set(why, ERR_IO, "unreachable") : ERR_OK;
}

static int set_up(void **state)
{
    (void)state;
    static const struct wire_limits limits = {.nesting = 32, .piece_bytes = WIRE_DEFAULT_PIECE_BYTES};
    rig = (struct rig){.own_only_status = 200, .delta_status = 200};
    rig.local = registry_new(&(struct registry_options){
        .node_id = 1, .retention = MINUTES(20), .max_instances = IDS, .max_bytes = 1 << 20, .log_capacity = 16});
    rig.region = region_new(&(struct region_options){.name = "west",
                                                     .local = rig.local,
                                                     .max_instances = IDS,
                                                     .max_bytes = 1 << 20,
                                                     .limits = limits,
                                                     .use_delta = true,
                                                     .call = answer});
    return rig.local == NULL || rig.region == NULL;
}

static int tear_down(void **state)
{
    (void)state;
    region_free(rig.region);
    registry_free(rig.local);
    return 0;
}

static enum err refresh_after(mono_ms pause)
{
    struct errmsg why;
    rig.now += pause;
    /* The wall clock runs backwards, which must not matter. */
    return region_refresh(rig.region, (struct moment){rig.now, MINUTES(100000) - rig.now}, NULL, &why);
}

static void assert_copied(void)
{
    size_t listed = 0;
    for (int id = 0; id < IDS; id++) {
        char name[16];
        struct served served;
        snprintf(name, sizeof name, "%d", id);
        enum err rc = registry_get(region_registry(rig.region), "A", name, (struct moment){rig.now, 0}, &served, NULL);
        assert_int_equal(rc, rig.remote[id].listed ? ERR_OK : ERR_NOT_FOUND);
        if (rc != ERR_OK)
            continue;
        listed++;
        assert_int_equal(served.status, rig.remote[id].status);
        assert_int_equal(served.dirty, rig.remote[id].dirty);
        served_release(&served);
    }
    assert_int_equal(registry_stats(region_registry(rig.region)).records, listed);
}

static void list_silently(int id, bool listed)
{
    rig.remote[id] = (struct remote_instance){listed, false, STATUS_UP, STATUS_UNKNOWN, 1};
}

/* Changes nothing in the hash, and leaves no trace in the delta. */
static void swap_silently(int gone, int come)
{
    list_silently(gone, false);
    list_silently(come, true);
}

TEST(the_copy_serves_whatever_the_region_does_in_any_order)
{
    struct random seeded = {1};
    for (int round = 0; round < 400; round++) {
        uint64_t draw = random_next(&seeded);
        rig.remote[draw % IDS] = (struct remote_instance){(draw >> 8) % 4 != 0, true, (draw >> 16) % STATUS_COUNT,
                                                          (draw >> 24) % STATUS_COUNT, (int)((draw >> 32) % 5)};
        assert_int_equal(refresh_after(SECONDS(1)), ERR_OK);
        assert_copied();
    }
    assert_int_equal(rig.full_fetches, 1);

    uint64_t head = registry_head(region_registry(rig.region));
    assert_int_equal(refresh_after(MINUTES(60)), ERR_OK);
    assert_int_equal(registry_head(region_registry(rig.region)), head);
}

TEST(a_wrong_hash_or_a_refused_delta_brings_a_full_fetch)
{
    assert_int_equal(refresh_after(0), ERR_OK);
    list_silently(0, true);
    assert_int_equal(refresh_after(1), ERR_OK);
    assert_copied();
    rig.delta_status = 403;
    swap_silently(0, 1);
    assert_int_equal(refresh_after(1), ERR_OK);
    assert_copied();
}

TEST(what_the_hash_cannot_show_is_mended_after_a_gap_a_failure_or_ten_minutes)
{
    list_silently(0, true);
    assert_int_equal(refresh_after(0), ERR_OK);
    swap_silently(0, 1);
    assert_int_equal(refresh_after(MINUTES(2)), ERR_OK);
    assert_copied();

    swap_silently(1, 2);
    rig.delta_status = 0;
    assert_int_equal(refresh_after(1), ERR_IO);
    rig.delta_status = 200;
    assert_int_equal(refresh_after(1), ERR_OK);
    assert_copied();

    swap_silently(2, 3);
    for (int i = 0; i < 20; i++)
        assert_int_equal(refresh_after(SECONDS(30)), ERR_OK);
    assert_copied();
    assert_int_equal(rig.full_fetches, 4);
}

TEST(a_listing_that_includes_our_region_does_not_bring_our_instances_back)
{
    assert_int_equal(registry_cancel(rig.local, "A", "0", &(struct write){.now = {0, 1}}), ERR_NOT_FOUND);
    rig.own_only_status = 403;
    list_silently(0, true);
    list_silently(1, true);
    assert_int_equal(refresh_after(0), ERR_OK);
    list_silently(0, false);
    assert_copied();
}

TEST(a_failed_allocation_is_made_good_by_the_next_fetch)
{
    bool struck = true;
    list_silently(0, true);
    for (unsigned nth = 1; struck; nth++) {
        swap_silently((int)(nth + 1) % 2, (int)nth % 2);
        allocation_fail_at(nth);
        enum err rc = refresh_after(MINUTES(2));
        struck = allocation_failed();
        assert_true(rc == ERR_OK || (struck && rc == ERR_NOMEM));
        assert_int_equal(refresh_after(1), ERR_OK);
        assert_copied();
    }
}

#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RIG(the_copy_serves_whatever_the_region_does_in_any_order),
        WITH_RIG(a_wrong_hash_or_a_refused_delta_brings_a_full_fetch),
        WITH_RIG(what_the_hash_cannot_show_is_mended_after_a_gap_a_failure_or_ten_minutes),
        WITH_RIG(a_listing_that_includes_our_region_does_not_bring_our_instances_back),
        WITH_RIG(a_failed_allocation_is_made_good_by_the_next_fetch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
