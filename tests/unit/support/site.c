#include "site.h"

#include <stdio.h>
#include <string.h>

struct registry_options site_options(uint64_t node_id)
{
    return (struct registry_options){
        .node_id = node_id,
        .lease_multiplier = 1,
        .retention = SITE_RETENTION,
        .sweep_interval = SECONDS(1),
        .guard = {.min_late = 10, .renewal_threshold = 0.85, .max_hold = MINUTES(15)},
        .max_instances = 200000,
        .max_bytes = 1 << 30,
        .log_capacity = 1024,
    };
}

struct site site_open_with(struct registry_options options)
{
    struct site site = {.registry = registry_new(&options), .now = {0, SITE_EPOCH}};
    require(site.registry != NULL);
    registry_sweep(site.registry, site.now);
    return site;
}

struct site site_open(uint64_t node_id)
{
    return site_open_with(site_options(node_id));
}

void site_close(struct site *site)
{
    registry_free(site->registry);
}

void site_skip(struct site *site, mono_ms time)
{
    site->now.mono += time;
    site->now.wall += time;
}

void site_wait(struct site *site, mono_ms time)
{
    mono_ms end = site->now.mono + time;
    for (mono_ms sweep = site->now.mono / 1000 * 1000 + 1000; sweep <= end; sweep += 1000) {
        site_skip(site, sweep - site->now.mono);
        registry_sweep(site->registry, site->now);
    }
    site_skip(site, end - site->now.mono);
}

struct write *site_write(const struct site *site)
{
    static struct write write;
    write = (struct write){.now = site->now, .author.origin = site->origin};
    return &write;
}

struct offer site_usual(const char *id)
{
    return (struct offer){id, NULL, 1, STATUS_UP, STATUS_UNKNOWN, SITE_INTERVAL / 1000, SITE_LEASE / 1000};
}

struct instance *site_document(struct offer offer)
{
    struct instance_fields fields = {
        .text = {[INSTANCE_ID] = offer.id, [INSTANCE_HOST_NAME] = "host", [INSTANCE_IP_ADDRESS] = "192.0.2.1"},
        .renewal_interval_s = offer.interval_s,
        .duration_s = offer.duration_s,
        .metadata = {&(struct pair){"note", offer.note}, offer.note != NULL},
    };
    struct key *key = key_new(SITE_APP, offer.id);
    require(key != NULL);
    struct instance *instance = instance_new(key, &fields);
    key_unref(key);
    require(instance != NULL);
    return instance;
}

enum err site_offer(struct site *site, struct offer offer)
{
    struct served given = {site_document(offer), offer.status, offer.override, .dirty = offer.dirty};
    enum err rc = registry_register(site->registry, &given, site_write(site), &site->why);
    served_release(&given);
    return rc;
}

void site_register(struct site *site, const char *id, int64_t dirty, enum status status)
{
    struct offer offer = site_usual(id);
    offer.dirty = dirty;
    offer.status = status;
    assert_int_equal(site_offer(site, offer), ERR_OK);
}

const char *site_id(int number)
{
    static char id[12];
    snprintf(id, sizeof id, "%d", number);
    return id;
}

void site_register_many(struct site *site, int first, int end)
{
    for (int number = first; number < end; number++)
        site_register(site, site_id(number), 1, STATUS_UP);
}

enum err site_renew(struct site *site, const char *id, int64_t dirty)
{
    return registry_renew(site->registry, SITE_APP, id, dirty, site->origin, site->now);
}

enum err site_cancel(struct site *site, const char *id)
{
    return registry_cancel(site->registry, SITE_APP, id, site_write(site));
}

void site_override(struct site *site, const char *id, enum status status)
{
    assert_int_equal(registry_set_override(site->registry, SITE_APP, id, status, DIRTY_ABSENT, site_write(site)),
                     ERR_OK);
}

void site_restore(struct site *site, const char *id, enum status value)
{
    assert_int_equal(registry_remove_override(site->registry, SITE_APP, id, value, site_write(site)), ERR_OK);
}

void site_edit(struct site *site, const char *id, const char *note)
{
    struct pairs changes = {&(struct pair){"note", note}, 1};
    assert_int_equal(registry_edit_metadata(site->registry, SITE_APP, id, changes, 1 << 20, site_write(site), NULL),
                     ERR_OK);
}

static void send_copy(const struct site *from, struct site *to, const char *id, bool restored)
{
    struct replica replica;
    require(registry_export(from->registry, SITE_APP, id, from->now, &replica) == ERR_OK);
    if (restored)
        replica.ages = (struct ages){.restored = true, .listed = true};
    struct write write = {.now = to->now, .author.origin = restored ? ORIGIN_DISK : ORIGIN_MUSTER_PEER};
    assert_int_equal(registry_merge(to->registry, &replica, to->now.mono, &write, NULL), ERR_OK);
    record_release(&replica.record);
}

void site_send(const struct site *from, struct site *to, const char *id)
{
    send_copy(from, to, id, false);
}

void site_send_restored(const struct site *from, struct site *to, const char *id)
{
    send_copy(from, to, id, true);
}

const char *site_shows(const struct site *site, const char *id)
{
    static char text[100];
    struct served served;
    struct replica replica;
    if (registry_get(site->registry, SITE_APP, id, site->now, &served, NULL) == ERR_OK) {
        const char *note = pairs_find(served.instance->common->metadata, "note");
        snprintf(text, sizeof text, "%s%s%s", status_name(served.status), note ? "/" : "", note ? note : "");
        served_release(&served);
        return text;
    }
    if (registry_export(site->registry, SITE_APP, id, site->now, &replica) != ERR_OK)
        return "unknown";
    record_release(&replica.record);
    return "unlisted";
}

static struct served get(const struct site *site, const char *id, struct lease *lease)
{
    struct served served;
    require(registry_get(site->registry, SITE_APP, id, site->now, &served, lease) == ERR_OK);
    served_release(&served);
    return served;
}

struct served site_served(const struct site *site, const char *id)
{
    return get(site, id, NULL);
}

struct lease site_lease(const struct site *site, const char *id)
{
    struct lease lease;
    get(site, id, &lease);
    return lease;
}

bool site_agrees(const struct site *a, const struct site *b)
{
    struct digests first, second;
    registry_digests(a->registry, &first);
    registry_digests(b->registry, &second);
    return memcmp(first.buckets, second.buckets, sizeof first.buckets) == 0;
}
